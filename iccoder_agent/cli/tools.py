"""The commands that call one tool: `call`, `design` and `sim`. Each loads no more tools than it needs."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from iccoder_agent.cli.places import for_editors
from iccoder_agent.cli.wiring import from_shell, open_toolbox, run_until_stopped
from iccoder_agent.errors import IccoderError, UsageError
from iccoder_agent.handlers.person import Nobody, Person
from iccoder_agent.handlers.tool import Tool, ToolResult
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.ui.terminal import coloured, console, print_json
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.text import decode_loosely


def call(options: Namespace) -> int:
    from iccoder_agent.handlers.catalogue import TOOLS, unknown_tool

    if options.tool not in TOOLS:
        raise UsageError(unknown_tool(options.tool))
    text = (
        decode_loosely(sys.stdin.buffer.read()).removeprefix("\ufeff")
        if options.arguments == "-"
        else options.arguments
    )
    try:
        arguments = json.loads(text.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f'The arguments are not JSON ({error}); write them like \'{{"path": "a.v"}}\'.') from None

    def show(result: ToolResult) -> None:
        print_json(result.as_mcp(structured=True))

    return call_one(options, TOOLS[options.tool], lambda _: arguments, show)


def design(options: Namespace) -> int:
    from iccoder_agent.handlers.designs import DESIGN_QUERY

    asked = {"name": options.name, "top": options.top}
    return call_one(options, DESIGN_QUERY, lambda space: {"rtlPath": from_shell(space, options.rtl)} | asked)


def sim(options: Namespace) -> int:
    from iccoder_agent.handlers.verilog import SIMULATION

    extras = {"dumpModules": options.dump_modules, "vcdDir": options.vcd_dir}
    return call_one(options, SIMULATION, lambda workspace: design_arguments(workspace, options) | extras)


def design_arguments(workspace: Workspace, options: Namespace) -> dict[str, Any]:
    """One path is the testbench, unless a test is named."""
    rtl, bench = options.rtl or "", options.testbench or ""
    if not bench and not options.test:
        rtl, bench = "", rtl
    if not bench and not options.test:
        raise UsageError("Name a testbench, as in `sim tb/tb.v`, or a test, with --test NAME.")
    defines = (text.partition("=") for text in options.define or ())
    given = {
        "rtlPath": from_shell(workspace, rtl), "tbPath": from_shell(workspace, bench), "test": options.test,
        "parameters": dict(options.param or ()), "plusargs": options.plusarg, "top": options.top,
        "defines": {name: value if assigned else True for name, assigned, value in defines},
        "duration": options.duration,
    }  # fmt: skip
    return {name: value for name, value in given.items() if value} | {"seed": options.seed}


def person_at_terminal(toolbox: Toolbox) -> Person:
    if toolbox.gate.mode == "auto" or not (os.isatty(0) and os.isatty(1)):
        return Nobody()
    from iccoder_agent.ui.plain import PlainFace
    from iccoder_agent.ui.stdin import InputLines

    return PlainFace(InputLines())


def show_result(options: Namespace, result: ToolResult) -> None:
    if options.json:
        print_json(result.structured or {"error": result.text})
    if result.structured is None:
        failure = IccoderError(result.text)
        failure.exit_code = result.exit_code
        raise failure
    if not options.json:
        console().print(coloured(for_editors(result, options.workspace)))


def call_one(
    options: Namespace,
    tool: Tool[Any],
    arguments: Callable[[Workspace], Any],
    show: Callable[[ToolResult], None] | None = None,
) -> int:
    async def work() -> int:
        with open_toolbox(options, "auto", may_use_model=tool.asks_the_model) as toolbox:
            result = await toolbox.call(tool, arguments(toolbox.workspace), person_at_terminal(toolbox))
        show(result) if show else show_result(options, result)
        return result.exit_code if result.is_error else 0

    return run_until_stopped(work())
