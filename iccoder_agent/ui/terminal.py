"""Writes to a terminal or a pipe. Text from a model, a file or a log is never taken for markup or escape codes."""

import json
import re
import sys
from typing import Any

from rich.console import Console
from rich.text import Text

from iccoder_agent.workspace.state import to_json

# Control characters, and those that reorder text so that a diff could read differently from what is written.
_ACTIVE_CHARACTERS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u206f\ud800-\udfff"
_ACTIVE = re.compile(f"[{_ACTIVE_CHARACTERS}]")
_ESCAPED_IN_JSON = re.compile(f"[{_ACTIVE_CHARACTERS}\u2028\u2029]")  # Some readers split lines at the last two.
_LINE_STYLES = (
    (re.compile(r"Verdict: pass|No errors\.(?! \d+ warning)"), "bold green"),
    (re.compile(r"Verdict: unchecked|No errors\."), "bold yellow"),
    (re.compile(r"Verdict: |\d+ errors?\.(?:$| \d)|Failure at "), "bold red"),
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
    """One line of strict JSON that is safe on a terminal. A number that is not finite becomes null."""
    data = to_json(value)
    if b"NaN" in data or b"Infinity" in data:
        data = to_json(json.loads(data, parse_constant=lambda _: None))
    line = _ESCAPED_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", data.decode())
    sys.stdout.buffer.write(line.encode() + b"\n")
    sys.stdout.buffer.flush()
