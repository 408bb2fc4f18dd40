"""The entry point, and the one place where failures become exit codes."""

import importlib
import os
import sys
from contextlib import suppress
from typing import NoReturn

from iccoder_agent.cli.arguments import parse_arguments
from iccoder_agent.errors import Cancelled, EnvironmentFault, IccoderError, describe_os_error


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = _run()
        sys.stdout.flush()
    except IccoderError as error:
        code = _report(str(error), error.exit_code)
    except KeyboardInterrupt:
        code = Cancelled.exit_code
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
    sys.exit(code)


def _run() -> int:
    options = parse_arguments(sys.argv[1:])
    if os.name != "posix":
        raise EnvironmentFault("iccoder-agent needs Linux or macOS. On Windows, run it inside WSL 2.")
    # Each command imports only what it uses, which keeps start-up short.
    module, _, function = options.handler.partition(":")
    code: int = getattr(importlib.import_module(f"iccoder_agent.cli.{module}"), function)(options)
    return code


def _report(message: str, code: int) -> int:
    from iccoder_agent.ui.terminal import inert

    print(f"iccoder-agent: {inert(message)}", file=sys.stderr)
    return code
