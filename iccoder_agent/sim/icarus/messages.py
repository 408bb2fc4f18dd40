"""The formats of Icarus's messages."""

import re
from collections.abc import Collection
from dataclasses import replace

from iccoder_agent.sim.diagnostic import Diagnostic, Kind, classified

# While it runs.
REPORT = re.compile(r"(ERROR|FATAL|WARNING|INFO): (?:\./)*(.{1,300}?):(\d+): ?(.*)")
TIME_STAMP = re.compile(r"\s+Time: (\d+)\s+Scope:")
CHATTER = re.compile(r"(?:VCD|FST) (?:info|warning)|\s+Time: \d+\s+Scope: |WARNING: .{1,300}: \$readmem")
FINISH = re.compile(r":\d+: \$(?:finish|stop) called at ")
UNREAD_DATA = re.compile(r"Unable to open|[Ii]nvalid input|not a valid|non-printable")
MISSING_DATA = re.compile(r"\$readmem[hb]: Unable to open (.+) for reading")

# While it compiles.
_PLACED = re.compile(r"(?:\./)*(.*?):(\d+):?\s*(?:(error|warning|sorry|internal error|vvp\.tgt \w+)\s*:)?\s*(.*)", re.I)
_SUMMARY = re.compile(r"\d+ error\(s\)|\*\*\*|\s|I give up|Elaboration failed|error: Code generation had|$")
_KINDS: dict[Kind, str] = {
    "syntax": r"syntax error",
    "unsupported": r"^Icarus does not support",
    "unknown module": r"Unknown module type: (\S+)",
    "declared twice": r"'(\S+)' has already been declared|Module (\S+) was already declared",
    "missing include": r"Include file (.*) not found|malformed `include",
}
_BAD_PARAMETER = re.compile(r"parameter `?([\w$]+)`? not found|override \w+ `([\w$]+)`|for defparam: \S+\.([\w$]+)")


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
    return list(dict.fromkeys(map(_classified, found)))


def _classified(item: Diagnostic) -> Diagnostic:
    if not item.file and (found := _BAD_PARAMETER.search(item.message)):
        return replace(item, kind="bad parameter", subject=next(filter(None, found.groups())))
    return classified(item, _KINDS)
