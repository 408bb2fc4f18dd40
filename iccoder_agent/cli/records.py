"""`undo` and `log`."""

import time
from argparse import Namespace

from iccoder_agent.cli.wiring import open_toolbox, open_workspace
from iccoder_agent.ui.terminal import inert, print_json
from iccoder_agent.workspace import journal


def undo(options: Namespace) -> int:
    with open_toolbox(options, "auto") as toolbox:
        print(inert(toolbox.undo()))
    return 0


def log(options: Namespace) -> int:
    entries = [entry for entry in journal.read(open_workspace(options)) if options.task in (None, entry.task)]
    entries = entries[-options.last :]
    if options.json:
        print_json({"entries": entries})
        return 0
    for entry in entries:
        when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(entry.time))
        changed = f"; changed {', '.join(entry.changed)}" if entry.changed else ""
        line = f"{when}  {entry.task}  {entry.outcome:9} {entry.tool}: {entry.subject} ({entry.approval}{changed})"
        print(inert(line).replace("\n", "\\n"))
    if not entries:
        print("Nothing has been run in this workspace yet.")
    return 0
