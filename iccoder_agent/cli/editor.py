"""The `acp` command."""

import os
import stat
from argparse import Namespace

from iccoder_agent.acp.server import EditorServer
from iccoder_agent.cli.converse import open_conversation
from iccoder_agent.cli.wiring import chosen_model, open_workspace, run_until_stopped
from iccoder_agent.errors import UsageError


def serve(options: Namespace) -> int:
    if options.task:
        raise UsageError("acp takes no --task, since the editor names each session; resume one from the editor.")
    if not all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in (os.fstat(it).st_mode for it in (0, 1))):
        raise UsageError("acp is for an editor to start, with pipes; in a terminal, run iccoder-agent with no command.")

    def at(folder: str, task: str | None = None) -> Namespace:
        workspace = folder if options.workspace == "." else options.workspace
        return Namespace(**vars(options) | {"workspace": workspace, "task": task})

    server = EditorServer(
        lambda folder, task, face: open_conversation(at(folder, task), face),
        lambda folder: open_workspace(at(folder)),
        takes_context=bool(chosen_model(options) or options.backend),
    )

    async def work() -> int:
        await server.serve_stdio()
        return 0

    return run_until_stopped(work())
