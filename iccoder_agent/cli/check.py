"""The `check` command."""

from argparse import Namespace
from pathlib import Path

from iccoder_agent.cli.outputs import OutputKind, output_file
from iccoder_agent.cli.tools import call_one, show_result
from iccoder_agent.cli.wiring import from_shell
from iccoder_agent.handlers.designs import LINT
from iccoder_agent.handlers.tool import ToolResult
from iccoder_agent.sim.diagnostic import Diagnostic
from iccoder_agent.ui.sarif import OPENING, sarif
from iccoder_agent.workspace.paths import Workspace

SARIF = OutputKind("--sarif", "SARIF log", ".sarif", OPENING.encode())


def check(options: Namespace) -> int:
    log, found = output_file(SARIF, options.sarif), list[Diagnostic]()

    def arguments(workspace: Workspace) -> dict[str, str]:
        return {"rtlPath": ",".join(from_shell(workspace, path) for path in options.paths), "top": options.top}

    def show(result: ToolResult) -> None:
        show_result(options, result)
        found.extend(result.findings.diagnostics)
        if log:
            log.write(sarif(found, Path(options.workspace).resolve()), options)

    return call_one(options, LINT, arguments, show) or int(options.strict and bool(found))
