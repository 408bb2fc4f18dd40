try:
    from iccoder_agent.cli.main import main
except KeyboardInterrupt:
    raise SystemExit(130) from None

main()
