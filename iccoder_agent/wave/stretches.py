"""A VCD's changes in stretches of time. pywellen maps a whole file at once, so a large one is given to it in parts."""

import itertools
import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any, BinaryIO

from iccoder_agent.wave.model import Value
from iccoder_agent.wave.tidy import TidyFile, pieces, spool
from iccoder_agent.workspace.settings import MIB

Change = tuple[int, Value]

STRETCH_SIZE = 24 * MIB
_HEADERS_PER_STRETCH = 50  # Each stretch repeats the declarations, which must stay a small share of it.
_LOOK_AROUND = 1 << 16
# A time on a line of its own, after a whole change. After `b101` alone, `#7` would be a code.
_TIME_LINE = re.compile(rb"\n(?:[01xzXZ]\S+|[bBrRsS]\S* \S+)\r?\n(?=#\d+\r?\n)")


def boundaries(source: TidyFile) -> list[int]:
    """The offsets at which stretches start, then the file's end."""
    assert source.header
    descriptor, found = source.file.fileno(), [source.header.body_offset]
    end, size = os.fstat(descriptor).st_size, max(STRETCH_SIZE, _HEADERS_PER_STRETCH * found[0])
    position = found[0] + size
    while position < end:
        near = os.pread(descriptor, _LOOK_AROUND, position)
        line = _TIME_LINE.search(near)
        if line and b"$end" not in near:  # Otherwise it may be inside a comment.
            found.append(position + line.end())
            position += size
        else:
            position += _LOOK_AROUND
    return [*found, end]


def stretch_files(source: TidyFile, header: bytes) -> Iterator[BinaryIO]:
    """Each stretch as a dump of its own, under these declarations. It is deleted when the next is taken."""
    for start, end in itertools.pairwise(boundaries(source)):
        with spool(itertools.chain([header], pieces(source.file, start, end)), "the dump") as file:
            yield file


class Chained(Sequence[Change]):
    """One signal's changes in each stretch, as one sequence. None is converted until it is asked for."""

    def __init__(self, parts: Iterable[Sequence[Change]]) -> None:
        self._parts: list[Sequence[Change]] = []
        for part in parts:
            reached = self._parts[-1][len(self._parts[-1]) - 1][0] if self._parts else 0
            if len(part) and part[0][0] < reached:  # Where time runs backwards, the changes are left out.
                part = list(part)[bisect_left(part, reached, key=itemgetter(0)) :]
            if len(part):
                self._parts.append(part)
        self._starts = [0, *itertools.accumulate(map(len, self._parts))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Change]:
        return itertools.chain.from_iterable(self._parts)

    def __getitem__(self, index: Any) -> Any:
        wanted = range(len(self))[index]
        if isinstance(wanted, int):
            number = bisect_right(self._starts, wanted) - 1
            return self._parts[number][wanted - self._starts[number]]
        found: list[Change] = []
        for part, start in zip(self._parts, self._starts, strict=False):
            first, last = max(0, wanted.start - start), min(len(part), wanted.stop - start)
            if first < last:
                found += part[first:last]
        return found
