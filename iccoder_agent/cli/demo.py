"""`demo`: the bundled stopwatch, which has one real bug, traced through the embedded backend and then fixed."""

import os
import shutil
import tempfile
from argparse import Namespace
from importlib import resources

from iccoder_agent.cli.arguments import parse_arguments
from iccoder_agent.cli.converse import run
from iccoder_agent.cli.debug import DebugCommand
from iccoder_agent.handlers.tool import ToolResult
from iccoder_agent.sim.icarus.install import find_icarus
from iccoder_agent.trace.result import Debugged, Fix
from iccoder_agent.ui.terminal import coloured, console
from iccoder_agent.workspace.settings import NO_MODEL

_RTL, _TESTBENCH = "rtl", "tb/tb_stopwatch.v"


def demo(options: Namespace) -> int:
    find_icarus()
    folder = tempfile.mkdtemp(prefix="iccoder-demo-")
    shutil.copytree(
        str(resources.files("iccoder_agent.embedded") / "demo"),
        folder,
        dirs_exist_ok=True,
        copy_function=shutil.copyfile,
    )
    print(f"A stopwatch fails its testbench. Its files are in {folder}\n")
    shared = vars(options) | {"workspace": folder, "backend": None, "model": NO_MODEL, "task": None, "json": False}
    if code := run(Namespace(**shared, message=f"debug {_RTL} {_TESTBENCH}")):
        return code
    print("\nSearching for an edit with which the testbench passes…", flush=True)
    search = parse_arguments(["debug", _RTL, _TESTBENCH, "--fix", "--html", os.path.join(folder, "report.html")])
    return _DemoSearch(Namespace(**vars(search) | shared)).run()


class _DemoSearch(DebugCommand):
    def show(self, result: ToolResult) -> None:
        if not (result.findings and result.findings.fixes):  # Otherwise the turn has told the story already.
            super().show(result)

    def conclude(self, found: Debugged, applied: Fix | None) -> int:
        if not found.fixes:
            return 1
        fix = found.fixes[0]
        console().print(coloured(f"\n{fix.diff}"))
        console().print("\nThe unchanged testbench passes with this edit, which is not proof that it is right.")
        console().print(f"Verified fix: {fix.file}:{fix.line}", style="bold green")
        return 0
