"""Sends one message to iccoder-agent and puts its prompts to you: json_lines_client.py MESSAGE [OPTION...]"""

import json
import subprocess
import sys
from typing import Any


def main(message: str, *options: str) -> int:
    command = [sys.executable, "-m", "iccoder_agent", "--json", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as agent:

        def send(**fields: Any) -> None:
            print(json.dumps(fields), file=agent.stdin, flush=True)

        send(type="message", text=message)
        for event in map(json.loads, agent.stdout or ()):
            match event["type"]:
                case "text":
                    print(event["text"], end="")
                case "step":
                    print(f"[{event['status']}] {event['label']}")
                case "notice":
                    print(f"{event['level']}: {event['text']}")
                case "confirm":
                    print(event.get("diff") or event.get("title") or f"{event['tool']} {event['arguments']}")
                    send(type="answer", id=event["id"], approved=input("Approve? [y/N] ") == "y")
                case "question":
                    send(type="answer", id=event["id"], customInput=input(f"{event['question']} {event['options']} "))
                case "turn_end":
                    return int(event["status"] != "done")  # Leaving closes the agent's input, which ends it.
    return agent.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
