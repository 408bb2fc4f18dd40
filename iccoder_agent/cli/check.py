"""The `check` command."""

from argparse import Namespace

from iccoder_agent.cli.outputs import OutputKind, output_file
from iccoder_agent.cli.tools import person_at_terminal, show_result
from iccoder_agent.cli.wiring import from_shell, open_toolbox, run_until_stopped
from iccoder_agent.handlers.designs import LINT
from iccoder_agent.ui.sarif import OPENING, sarif

SARIF = OutputKind("--sarif", "SARIF log", ".sarif", OPENING.encode())


def check(options: Namespace) -> int:
    log = output_file(SARIF, options.sarif)

    async def work() -> int:
        with open_toolbox(options, "auto") as toolbox:
            workspace = toolbox.workspace
            arguments = {"rtlPath": ",".join(from_shell(workspace, path) for path in options.paths), "top": options.top}
            result = await toolbox.call(LINT, arguments, person_at_terminal(toolbox))
        show_result(options, result)
        if log:
            log.write(sarif(result.findings.diagnostics, workspace.root), options)
        return int(result.is_error or (options.strict and bool(result.findings.diagnostics)))

    return run_until_stopped(work())
