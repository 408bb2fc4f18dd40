"""Shell completion: the script that a shell loads, and the answers that the script asks for."""

from argparse import Action, ArgumentParser, Namespace
from collections.abc import Iterable

from argcomplete.completers import DirectoriesCompleter, FilesCompleter
from argcomplete.finders import CompletionFinder
from argcomplete.shell_integration import shellcode

_PATHS = ("PATH", "RTL", "TB", "VCD", "FILE")


def print_script(options: Namespace) -> int:
    print(shellcode(["iccoder-agent"], use_defaults=False, shell=options.shell))
    return 0


def complete(parser: ArgumentParser) -> None:
    """Answers the shell, and exits."""
    CompletionFinder()(parser, always_complete_options=False, default_completer=_values)  # type: ignore[arg-type]


def _values(prefix: str, action: Action, **_: object) -> Iterable[str]:
    if action.metavar == "TOOL":
        from iccoder_agent.handlers.catalogue import TOOLS

        return list(TOOLS)
    if action.metavar == "DIR":
        return DirectoriesCompleter()(prefix=prefix)
    return FilesCompleter()(prefix=prefix) if action.metavar in _PATHS else ()
