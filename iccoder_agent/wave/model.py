"""What every reader gives: variables, and their settled values over time."""

import operator
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, groupby, islice
from typing import Literal, Protocol

# Bits are an int when each is 0 or 1, else a lower-case string of the full width.
Value = int | str | float
Kind = Literal["bits", "real", "string", "event"]

_BATCH = 1024  # Few enough pairs to stay in the processor's cache, and to leave the collector asleep.


@dataclass(frozen=True)
class Variable:
    name: str
    width: int
    kind: Kind

    @property
    def unknown(self) -> str:
        return "x" * self.width if self.kind == "bits" else "x"

    def bits(self, value: Value) -> str:
        return f"{value:0{self.width}b}" if isinstance(value, int) else str(value)

    def show(self, value: Value, states: Mapping[int, str] | None = None) -> str:
        text = show_bits(value, self.width) if self.kind == "bits" else str(value)
        return f"{states[value]}({text})" if states and isinstance(value, int) and value in states else text


@dataclass(frozen=True)
class Changes:
    times: Sequence[int]
    values: Sequence[Value]
    unknown: Value  # Before the first change.

    def at(self, time: int) -> Value:
        position = bisect_right(self.times, time)
        return self.values[position - 1] if position else self.unknown


class ReaderFailed(Exception):
    """This reader cannot read the file, though the other may."""


class Reader(Protocol):
    name: str
    variables: dict[str, Variable]

    def read(self, names: Sequence[str]) -> list[Sequence[tuple[int, Value]]]:
        """Each variable's raw changes, in time order."""


def settle(variable: Variable, raw: Sequence[tuple[int, Value]], start: int = 0, end: int | None = None) -> Changes:
    """Keeps the last value at each time, and only if it is new. Written with iterators, for millions of changes."""
    start, end, _ = slice(max(0, start), end).indices(len(raw))
    times: list[int] = []
    values: list[Value] = []
    for first in range(start, end, _BATCH):
        batch = raw[first : min(end, first + _BATCH)]
        times += map(operator.itemgetter(0), batch)
        values += map(operator.itemgetter(1), batch)
    is_last = [*map(operator.ne, times, islice(times, 1, None)), True]
    if not all(is_last):
        times, values = list(compress(times, is_last)), list(compress(values, is_last))
    compared = list(map(repr, values)) if variable.kind == "real" else values  # NaN differs from itself.
    is_new = [True, *map(operator.ne, compared, islice(compared, 1, None))]
    if variable.kind != "event" and not all(is_new):
        times, values = list(compress(times, is_new)), list(compress(values, is_new))
    return Changes(times, values, variable.unknown)


def concatenate(words: Sequence[tuple[Variable, Changes]]) -> list[tuple[int, Value]]:
    """The first word lowest."""
    bits = [variable.unknown for variable, _ in words]
    events = (
        (time, at, value) for at, (_, it) in enumerate(words) for time, value in zip(it.times, it.values, strict=True)
    )
    joined: list[tuple[int, Value]] = []
    for time, changed in groupby(sorted(events, key=operator.itemgetter(0)), key=operator.itemgetter(0)):
        for _, position, value in changed:
            bits[position] = words[position][0].bits(value)
        whole = "".join(reversed(bits))
        joined.append((time, int(whole, 2) if whole.isdigit() else whole))
    return joined


def show_bits(value: Value, width: int) -> str:
    """Short, in Verilog's own notation."""
    if isinstance(value, int):
        digits = f"{value:0{(width + 3) // 4}x}"  # All of them, or 0fffffff is misread as ffffffff.
        return str(value) if width == 1 else f"{width}'d{value}" if value < 10 else f"{width}'h{digits}"
    return str(value)[0] if len(set(str(value))) == 1 else f"{width}'b{value}"
