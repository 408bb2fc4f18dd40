"""Loads and runs the command. This is the one place where failures become exit codes."""

import gc
import importlib
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress

from iccoder_agent.cli.arguments import parse_arguments
from iccoder_agent.errors import Cancelled, EnvironmentFault, IccoderError, describe_os_error
from iccoder_agent.handlers.worker_modules import LINT_MODULES, QUERY_MODULES, SUMMARY_MODULES, TRACE_MODULES
from iccoder_agent.workspace.settings import take_model_key

# By command, or by the tool of `call`.
_WORKER_MODULES = {
    "wave": SUMMARY_MODULES,
    "waveform_summary": SUMMARY_MODULES,
    "waveform_query": QUERY_MODULES,
    "check": LINT_MODULES,
    "lint": LINT_MODULES,
    "debug": TRACE_MODULES,
    "waveform_trace": TRACE_MODULES,
    "fix_search": TRACE_MODULES,
}


def launch(before_command: Callable[[], object]) -> int:
    """`before_command` is called once the command is loaded."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = _run(before_command)
        sys.stdout.flush()
    except IccoderError as error:
        code = _report(str(error), error.exit_code)
    except BrokenPipeError:  # The reader has gone, as with `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        code = Cancelled.exit_code
    except OSError as error:
        code = _report(
            f"{describe_os_error(error)}: {error.filename or 'input or output'}.", EnvironmentFault.exit_code
        )
    except Exception as error:
        if os.environ.get("ICCODER_DEBUG"):
            raise
        code = _report(f"internal error, please report it (ICCODER_DEBUG=1 shows where): {error!r}", 1)
    return code


def _run(before_command: Callable[[], object]) -> int:
    take_model_key()
    options = parse_arguments(sys.argv[1:])
    if os.name != "posix":
        raise EnvironmentFault("iccoder-agent needs Linux or macOS. On Windows, run it inside WSL 2.")
    # Each command imports only what it uses, which keeps start-up short.
    module, _, function = options.handler.partition(":")
    _start_worker_ahead(options.tool if function == "call" else module, options)
    gc.disable()  # What imports make lives to the end, so the collector need never walk it, not even at exit.
    command = getattr(importlib.import_module(f"iccoder_agent.cli.{module}"), function)
    gc.freeze()
    gc.enable()
    before_command()
    code: int = command(options)
    return code


def _start_worker_ahead(work: str, options: Namespace) -> None:
    """Its imports then run beside ours."""
    if work in _WORKER_MODULES:
        from iccoder_agent.process.worker_start import start_ahead

        start_ahead(options.max_memory, _WORKER_MODULES[work])


def _report(message: str, code: int) -> int:
    from iccoder_agent.ui.terminal import inert

    print(f"iccoder-agent: {inert(message)}", file=sys.stderr)
    return code
