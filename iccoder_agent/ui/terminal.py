"""Writes to a terminal or a pipe. Text from a model, a file or a log is never taken for markup or escape codes."""

import re
import sys
from typing import Any

from rich.console import Console
from rich.text import Text

from iccoder_agent.workspace.state import to_json

# Control characters, and those that reorder text so that a diff could read differently from what is written.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LINE_STYLES = (
    (re.compile(r"Verdict: pass|No errors\."), "bold green"),
    (re.compile(r"Verdict: unchecked"), "bold yellow"),
    (re.compile(r"Verdict: |\d+ errors?\.$|Failure at "), "bold red"),
    (re.compile(r"\S.*?:\d+: error:"), "red"),
    (re.compile(r"\S.*?:\d+: warning:|Note: "), "yellow"),
    (re.compile(r"\S.*?:\d+: #1 |Fix \d"), "bold"),
    (re.compile(r"\+"), "green"),
    (re.compile(r"-"), "red"),
    (re.compile(r"@@"), "cyan"),
)


def inert(text: str) -> str:
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def coloured(text: str) -> Text:
    """A tool's result or a diff, with its lines coloured by their kind."""
    lines = (
        Text(line, next((style for pattern, style in _LINE_STYLES if pattern.match(line)), ""))
        for line in inert(text).rstrip("\n").split("\n")
    )
    return Text("\n").join(lines)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def console(*, stderr: bool = False) -> Console:
    return _Console(stderr=stderr, soft_wrap=True, markup=False, highlight=False, emoji=False)


def print_json(value: Any) -> None:
    # Some readers split lines at these too.
    data = to_json(value).replace("\u2028".encode(), rb"\u2028").replace("\u2029".encode(), rb"\u2029")
    sys.stdout.buffer.write(data.replace("\x85".encode(), rb"\u0085") + b"\n")
    sys.stdout.buffer.flush()
