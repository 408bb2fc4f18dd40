"""A simulator's message, placed in the user's own file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

Kind = Literal["", "syntax", "unsupported", "unknown module", "declared twice", "missing include", "bad parameter"]


@dataclass(frozen=True)
class Diagnostic:
    severity: str
    file: str  # Empty, with line 0, when the simulator named no place.
    line: int
    message: str
    kind: Kind = ""  # Of the messages that something is done about.
    subject: str = ""  # The module, file or parameter of such a message.
    rule: str = ""  # Of lint.
    fix: str = ""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}: " if self.file else ""
        return f"{place}{self.severity}: {self.message}" + (f" [{self.rule}]" if self.rule else "")

    def as_json(self) -> dict[str, Any]:
        found = {"severity": self.severity, "file": self.file, "line": self.line, "message": self.message}
        return found | {"rule": self.rule, "fix": self.fix} if self.rule else found


def classified(item: Diagnostic, patterns: Mapping[Kind, str]) -> Diagnostic:
    """A pattern's group is the subject."""
    for kind, pattern in patterns.items():
        if found := re.search(pattern, item.message):
            return replace(item, kind=kind, subject=next(filter(None, found.groups()), ""))
    return item
