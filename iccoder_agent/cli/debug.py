"""The `debug` command."""

from argparse import Namespace

from iccoder_agent.cli.tools import design_arguments, person_at_terminal, show_result
from iccoder_agent.cli.wiring import open_toolbox, run_until_stopped
from iccoder_agent.handlers.debugging import DEBUG


def debug(options: Namespace) -> int:
    async def work() -> int:
        with open_toolbox(options, "auto") as toolbox:
            result = await toolbox.call(
                DEBUG, design_arguments(toolbox.workspace, options), person_at_terminal(toolbox)
            )
        show_result(options, result)
        return result.exit_code if result.is_error else 0

    return run_until_stopped(work())
