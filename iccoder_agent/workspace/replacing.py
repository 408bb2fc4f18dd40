"""Replaces a piece of a text, and explains why a piece is not found."""

import difflib
from typing import NamedTuple

from iccoder_agent.errors import IccoderError

_MOST_NAMED = 10
_MOST_SHOWN = 12  # Lines.
_LONGEST_SHOWN = 200


class Replaced(NamedTuple):
    text: str
    lines: list[int]  # Where each new piece starts.


def replace_piece(text: str, old: str, new: str, name: str, *, everywhere: bool) -> Replaced:
    first = text.find(old)
    if first < 0:
        raise IccoderError(f"oldText is not in {name}, so nothing was changed. {_nearest(text, old)}")
    if not everywhere and (second := text.find(old, first + 1)) >= 0:  # The two may overlap.
        lines = _starts(text.split(old), old) if text.count(old) > 1 else [_line(text, first), _line(text, second)]
        raise IccoderError(
            f"oldText is in {name} {len(lines)} times, at {line_list(lines)}, so nothing was changed. "
            "Add the lines around the one that you mean, or set replaceAll."
        )
    kept = text.split(old)
    return Replaced(new.join(kept), _starts(kept, new))


def line_list(lines: list[int]) -> str:
    distinct = list(dict.fromkeys(lines))
    more = f" and {len(distinct) - _MOST_NAMED} more" if len(distinct) > _MOST_NAMED else ""
    return f"{'lines' if distinct[1:] else 'line'} {', '.join(map(str, distinct[:_MOST_NAMED]))}{more}"


def _line(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _starts(kept: list[str], between: str) -> list[int]:
    lines, line = [], 1
    for part in kept[:-1]:
        lines.append(line := line + part.count("\n"))
        line += between.count("\n")
    return lines


def _nearest(text: str, old: str) -> str:
    """Anchored on the piece's longest line, which is the least likely to be everywhere."""
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    squeezed, pieces = (["".join(line.split())[:_LONGEST_SHOWN] for line in it] for it in (lines, wanted))
    anchor = max(pieces, key=len)
    alike = {line for line in squeezed if anchor and anchor in line}
    alike = alike or set(difflib.get_close_matches(anchor, set(squeezed) - {""}, 3, 0.6))
    starts = [max(0, at - pieces.index(anchor)) for at, line in enumerate(squeezed) if line in alike]
    if not starts:
        return "Nothing in it is much like that; find the place with file_search."
    start = max(starts, key=lambda at: len(set(pieces) & set(squeezed[at : at + len(pieces)])))
    only_spaces = "".join(pieces) in "".join(squeezed[start : start + len(pieces)])
    shown = (line[:_LONGEST_SHOWN] for line in lines[start : start + min(len(wanted), _MOST_SHOWN)])
    how = ", and differs only in spaces, tabs or line breaks" if only_spaces else ""
    return "\n".join([f"The nearest text starts at line {start + 1}{how}:", *shown])
