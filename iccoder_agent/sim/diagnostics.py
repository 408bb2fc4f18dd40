"""Icarus's messages, placed in the user's own files."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

_PLACED = re.compile(r"(?:\./)*(.+?):(\d+):?\s*(?:(error|warning|sorry|internal error|vvp\.tgt \w+)\s*:)?\s*(.*)", re.I)
_AT_RUN_TIME = re.compile(r"(ERROR|FATAL|WARNING): (?:\./)*(.+?):(\d+): ?(.*)")
_SUMMARY = re.compile(r"\d+ error\(s\)|\*\*\*|\s|I give up|Elaboration failed|error: Code generation had|$")


@dataclass(frozen=True)
class Diagnostic:
    severity: str
    file: str  # Empty, with line 0, when Icarus named no place.
    line: int
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}: " if self.file else ""
        return f"{place}{self.severity}: {self.message}"


def compile_diagnostics(output: str, files: Collection[str]) -> list[Diagnostic]:
    found: list[Diagnostic] = []
    for line in output.splitlines():
        match = _PLACED.fullmatch(line)
        if not match:
            if not _SUMMARY.match(line):
                severity = "warning" if line.lower().startswith("warning") else "error"
                found.append(Diagnostic(severity, "", 0, re.sub(r"^(?:warning|error): ", "", line)))
        elif match[4].startswith(":") and found:
            found[-1] = replace(found[-1], message=f"{found[-1].message} {match[4].lstrip(': ')}")
        else:
            file, number, kind, message = match[1], int(match[2]), (match[3] or "").lower(), match[4]
            if "sorry" in kind:
                message = f"Icarus does not support this: {message}"
            severity = "warning" if "warning" in kind else "error"
            found.append(Diagnostic(severity, *((file, number) if file in files else ("", 0)), message))
    return list(dict.fromkeys(found))


def run_diagnostics(output: str, files: Collection[str], most: int = 20) -> list[Diagnostic]:
    """From `$error`, `$fatal`, `$warning`, assertions and vvp's own complaints."""
    found = []
    for match in _AT_RUN_TIME.finditer(output):
        if match[2] in files:
            severity = "warning" if match[1] == "WARNING" else "error"
            found.append(Diagnostic(severity, match[2], int(match[3]), match[4] or "assertion failed"))
            if len(found) == most:
                break
    return found
