"""Finds the lines that match a regular expression. Runs in the worker, where a timer can stop a slow pattern."""

import re
import signal
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace import text
from iccoder_agent.workspace.paths import Workspace

_SECONDS_A_FILE = 3
_MOST_MATCHES = 200
_LONGEST_LINE = 200
_MOST_NAMED = 3


@dataclass
class Matches:
    shown: list[tuple[str, int, str]] = field(default_factory=list)  # File, line and its text.
    total: int = 0
    notes: list[str] = field(default_factory=list)


class _TooSlow(Exception):
    pass


def search_files(workspace: Workspace, paths: list[str], pattern: str) -> Matches:
    try:
        compiled = re.compile(pattern, re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise IccoderError(
            f"The pattern is not a regular expression: {error}. "
            f"Put \\ before each of []()$.*+?|^{{}} that is plain text."
        ) from None
    found, skipped = Matches(), defaultdict[str, list[str]](list)
    for path in paths:
        why = f"unreadable or over {workspace.limits.cite('max_file')}"
        try:
            data, why = workspace.read_bytes(path), "binary"
            content = text.decode(data, path)
        except IccoderError:
            skipped[why].append(path)
            continue
        lines = _within_the_time(compiled, content, path)
        found.total += len(lines)
        found.shown += [(path, *line) for line in lines[: _MOST_MATCHES - len(found.shown)]]
    if found.total > len(found.shown):
        found.notes.append(f"These are the first {len(found.shown)} of {found.total}; narrow the pattern or the path.")
    found.notes += (not_searched(names, why) for why, names in skipped.items())
    return found


def not_searched(paths: list[str], why: str) -> str:
    more = f" and {len(paths) - _MOST_NAMED} more" if len(paths) > _MOST_NAMED else ""
    return f"Not searched ({why}): {', '.join(paths[:_MOST_NAMED])}{more}."


def _within_the_time(pattern: re.Pattern[str], content: str, path: str) -> list[tuple[int, str]]:
    def stop(*_: object) -> None:
        raise _TooSlow

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, _SECONDS_A_FILE)
    try:
        return list(_matching_lines(pattern, content))
    except _TooSlow:
        raise IccoderError(
            f"The search was stopped: the pattern took over {_SECONDS_A_FILE} s on {path}. "
            "Simplify it; a repeat inside a repeat, such as (a+)+, is the usual cause."
        ) from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _matching_lines(pattern: re.Pattern[str], content: str) -> Iterator[tuple[int, str]]:
    """Line by line, as grep does, unless the pattern itself names a line end."""
    lines = content.removesuffix("\n").split("\n") if content else []
    if not re.search(r"\n|(?<!\\)(?:\\\\)*\\n", pattern.pattern):
        matches = enumerate(map(pattern.search, lines), 1)
        yield from ((number, _around(lines[number - 1], match.start())) for number, match in matches if match)
        return
    number, offset = 0, 0
    for match in pattern.finditer(content):
        number, offset = number + content.count("\n", offset, match.start()), match.start()
        if number < len(lines):
            yield number + 1, _around(lines[number], 0)


def _around(line: str, column: int) -> str:
    start = max(0, min(column - _LONGEST_LINE // 4, len(line) - _LONGEST_LINE))
    before, after = "…" if start else "", "…" if start + _LONGEST_LINE < len(line) else ""
    return before + line[start : start + _LONGEST_LINE] + after
