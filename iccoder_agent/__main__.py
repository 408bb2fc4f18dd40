from iccoder_agent.cli.main import main

main()
