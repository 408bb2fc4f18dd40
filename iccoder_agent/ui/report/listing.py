"""Source files and diffs as rows of highlighted text."""

import re
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import NamedTuple

from pygments.lexers.hdl import SystemVerilogLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String

_WHOLE_FILE_LINES, _CONTEXT_LINES, _LONGEST_LINE = 600, 40, 1000
_STYLES = (
    (Comment.Preproc, "macro"),
    (Comment, "comment"),
    (Keyword, "keyword"),
    (Number, "number"),
    (String, "string"),
    (Name.Builtin, "macro"),
    (Name.Constant, "macro"),
    (Operator, "operator"),
)
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")

Tokens = list[tuple[str, str]]  # A style, which may be empty, and its text.


class DiffRow(NamedTuple):
    kind: str  # "head", "same", "removed" or "added".
    number: int | None
    tokens: Tokens


def source_blocks(text: str, wanted: Collection[int]) -> list[list[tuple[int, Tokens]]]:
    """Runs of numbered lines: the whole file, or of a long one the parts near the wanted lines."""
    lines = text.removesuffix("\n").split("\n")
    reach = len(lines) if len(lines) <= _WHOLE_FILE_LINES else _CONTEXT_LINES
    shown = {near for line in wanted for near in range(max(1, line - reach), min(len(lines), line + reach) + 1)}
    blocks = []
    for _, run in groupby(enumerate(sorted(shown)), lambda pair: pair[1] - pair[0]):
        numbers = [number for _, number in run]
        blocks.append(list(zip(numbers, _highlighted([lines[number - 1] for number in numbers]), strict=True)))
    return blocks


def diff_rows(diff: str) -> Iterator[DiffRow]:
    old = new = old_left = new_left = 0
    for line in diff.removesuffix("\n").split("\n"):
        # Counting tells a removed line that starts with "--" from a file's heading.
        if (old_left > 0 or new_left > 0) and line[:1] in " +-":
            kind = {"+": "added", "-": "removed"}.get(line[:1], "same")
            yield DiffRow(kind, new if kind == "added" else old, _highlighted([line[1:]])[0])
            old, old_left = old + (kind != "added"), old_left - (kind != "added")
            new, new_left = new + (kind != "removed"), new_left - (kind != "removed")
        elif hunk := _HUNK.match(line):
            yield from [DiffRow("head", None, [("", "⋯")])] * bool(old)
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
        elif not line.startswith("--- "):
            old = 0 if line.startswith("+++ ") else old
            yield DiffRow("head", None, [("", re.sub(r"^\+\+\+ (b/)?", "", line))])


def _highlighted(lines: list[str]) -> list[Tokens]:
    text = "".join(f"{line[:_LONGEST_LINE]}{'…' * (len(line) > _LONGEST_LINE)}\n" for line in lines)
    rows: list[Tokens] = [[]]
    for _, token, value in SystemVerilogLexer().get_tokens_unprocessed(text):
        style = next((style for kind, style in _STYLES if token in kind), "")
        first, *others = value.split("\n")
        rows[-1].append((style, first))
        rows += [[(style, part)] for part in others]
    return [
        [(style, "".join(part for _, part in run)) for style, run in groupby(row, lambda token: token[0])]
        for row in rows[: len(lines)]
    ]
