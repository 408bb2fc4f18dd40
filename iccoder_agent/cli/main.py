"""The entry point. It loads nothing before it has taken charge of Ctrl-C."""

import os
import sys

_INTERRUPTED = 130  # As `errors.Cancelled`, which is not loaded yet.


def main() -> None:
    try:
        import signal

        # An import can swallow a KeyboardInterrupt or turn it into another error. Before and after the command
        # there is nothing to clean up, so Ctrl-C just leaves. A shell's background job goes on ignoring it.
        usual = signal.getsignal(signal.SIGINT)
        at_once = usual if usual is signal.SIG_IGN else lambda *_: os._exit(_INTERRUPTED)
        signal.signal(signal.SIGINT, at_once)
        from iccoder_agent.cli.launch import launch

        try:
            code = launch(before_command=lambda: signal.signal(signal.SIGINT, usual))
        finally:
            signal.signal(signal.SIGINT, at_once)
    except KeyboardInterrupt:
        # What was half built, such as an event loop, would complain as it is collected.
        sys.unraisablehook = lambda _: None
        import warnings

        warnings.simplefilter("ignore")
        code = _INTERRUPTED
    sys.exit(code)
