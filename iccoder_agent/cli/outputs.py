"""The files that a command writes because the person named them, wherever they lie."""

import os
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

from iccoder_agent.design.filelist import LIST_SUFFIXES
from iccoder_agent.design.index import HEADER_SUFFIXES, SOURCE_SUFFIXES
from iccoder_agent.errors import UsageError
from iccoder_agent.ui.terminal import console, inert
from iccoder_agent.workspace.atomic import write_bytes
from iccoder_agent.workspace.paths import Workspace, explained


@dataclass(frozen=True)
class OutputKind:
    option: str
    title: str
    suffix: str
    opening: bytes  # How such a file starts.


REPORT = OutputKind("--html", "Report", ".html", b"<!doctype html")
SAVE_FILE = OutputKind("--gtkw", "GTKWave save file", ".gtkw", b"[*]")


class OutputFile:
    """Made before the work starts, so that a slip in the name costs nothing."""

    def __init__(self, kind: OutputKind, given: str) -> None:
        self._kind, self._given = kind, given
        self.path = Path(os.path.realpath(given))
        self._check()

    def write(self, text: str, options: Namespace) -> None:
        self._check()
        with explained(self._given, "write"):
            self.path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(Workspace(self.path.parent), self.path.name, text.encode("utf-8", "surrogateescape"))
        console(stderr=options.json).print(inert(f"{self._kind.title}: {self.path}"))

    def _check(self) -> None:
        kind, path = self._kind, self.path
        if path.suffix.lower() in (*SOURCE_SUFFIXES, *HEADER_SUFFIXES, *LIST_SUFFIXES):
            problem = "is the name of a source file"
        elif self._given.endswith("/") or (path.exists() and not path.is_file()):
            problem = "is not an ordinary file"
        elif path.exists() and path.suffix.lower() != kind.suffix and not self._is_empty_or_of_this_kind():
            problem = "holds something else, which would be lost"
        else:
            return
        raise UsageError(f"{kind.option} {self._given!r} {problem}; give a name such as failure{kind.suffix}.")

    def _is_empty_or_of_this_kind(self) -> bool:
        with explained(self._given, "read"), self.path.open("rb") as file:
            return file.read(len(self._kind.opening)).lower() in (b"", self._kind.opening)


def output_file(kind: OutputKind, given: str | None) -> OutputFile | None:
    return None if given is None else OutputFile(kind, given)
