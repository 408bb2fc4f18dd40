"""A few signals over a stretch of time, as plain values that any face can draw."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

from iccoder_agent.wave.times import format_time

_LONGEST_VALUE = 66

# "busy" stands for more changes than are worth keeping apart; "x" is also for a bus with only some bits unknown.
Shape = Literal["low", "high", "value", "x", "z", "event", "busy"]


class Segment(NamedTuple):
    start: int
    shape: Shape
    text: str


@dataclass(frozen=True)
class Lane:
    name: str
    is_bit: bool
    segments: list[Segment]  # The first starts with the excerpt, and each lasts until the next.


@dataclass(frozen=True)
class Excerpt:
    dump: str
    tick: Fraction | None
    start: int
    end: int  # Later than `start`.
    cycle: int  # The clock's period, or else a typical gap between changes. It sets the scale.
    lanes: list[Lane]
    notes: list[str]

    def time(self, ticks: int) -> str:
        return format_time(ticks, self.tick)

    def spans(self, lane: Lane) -> Iterator[tuple[Segment, int]]:
        """Each segment, with its end."""
        return zip(lane.segments, [*(segment.start for segment in lane.segments[1:]), self.end], strict=True)

    @property
    def scope(self) -> str:
        """What all the names start with, up to a dot."""
        paths = [lane.name.split(".")[:-1] for lane in self.lanes]
        shared = next((at for at, parts in enumerate(zip(*paths, strict=False)) if len(set(parts)) > 1), None)
        return "".join(f"{part}." for part in min(paths, key=len, default=[])[:shared])


def round_times(start: int, end: int, most: int) -> range:
    """Times for an axis: multiples of 1, 2 or 5 times a power of ten."""
    least = max(1, (end - start) // max(1, most))
    unit = 10 ** (len(str(least)) - 1)
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
    return range(-(-start // step) * step, end + 1, step)


def bus_text(bits: str) -> str:
    """In hex, as `%h` prints it: a digit that is only partly unknown is in upper case."""
    if not bits.strip("01"):
        return short_text(f"{int(bits, 2):0{(len(bits) + 3) // 4}x}")
    nibbles = [bits[max(0, end - 4) : end] for end in range(len(bits), 0, -4)]
    return short_text("".join(map(_digit, reversed(nibbles))))


def _digit(nibble: str) -> str:
    if not nibble.strip("01"):
        return f"{int(nibble, 2):x}"
    letter = "x" if nibble.strip("01z") else "z"
    return letter.upper() if nibble.strip(letter) else letter


def short_text(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 17]}…{text[-16:]}"
