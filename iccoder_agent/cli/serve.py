"""The `mcp` command."""

import os
import sys
from argparse import Namespace
from collections.abc import AsyncIterator

from iccoder_agent.cli.wiring import open_toolbox, run_until_stopped
from iccoder_agent.mcp.server import ToolServer
from iccoder_agent.ui.stdin import InputLines
from iccoder_agent.ui.terminal import inert


def serve(options: Namespace) -> int:
    async def work() -> int:
        with open_toolbox(options, "agent", may_use_model=True) as toolbox:
            if os.isatty(0):
                print("Serving MCP on standard input, which is meant for a host. Ctrl-D ends it.", file=sys.stderr)
            await ToolServer(toolbox, inert).serve_stdio(_input_lines())
        return 0

    return run_until_stopped(work())


async def _input_lines() -> AsyncIterator[str]:
    lines = InputLines()
    while (line := await lines.next()) is not None:
        if line.strip():
            yield line
