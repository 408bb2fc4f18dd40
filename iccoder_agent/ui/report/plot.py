"""The geometry of the report's waveform. Across, all is in per cent, so that the drawing can stretch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rich.cells import cell_len

from iccoder_agent.ui.failure_wave import Mark
from iccoder_agent.wave.lanes import Excerpt, Lane, round_times

ROW_HEIGHT = 30  # As in the style sheet.
_LEAST_WIDTH, _CYCLE_WIDTH, _LETTER_WIDTH = 560, 40, 7.4
_LEVELS = {"high": 6, "low": 24, "event": 24}


class Box(NamedTuple):
    left: float
    width: float
    shape: str
    label: str  # As much of `text` as fits.
    text: str


@dataclass
class Row:
    name: str
    signal: str = ""  # Empty in a row of expected values.
    path: str = ""
    boxes: list[Box] = field(default_factory=list)
    readings: list[tuple[float, str]] = field(default_factory=list)  # For the value at the cursor.
    is_failing: bool = False


class Plot:
    def __init__(self, excerpt: Excerpt, marks: Sequence[Mark]) -> None:
        self._excerpt = excerpt
        self.scope = excerpt.scope
        longest = max((len(segment.text) for lane in excerpt.lanes for segment in lane.segments), default=0)
        self._cycle_width = max(_CYCLE_WIDTH, min(longest, 16) * _LETTER_WIDTH + 14)
        cycles = (excerpt.end - excerpt.start) / excerpt.cycle
        self.width = round(min(50_000, max(_LEAST_WIDTH, cycles * self._cycle_width)))
        times = round_times(excerpt.start, excerpt.end, self.width // 70)
        self.ticks = [(self._across(time), excerpt.time(time)) for time in times if time < excerpt.end]
        self.failure = self.place(marks[0].time) if marks else None
        self.rows: list[Row] = []
        for lane in excerpt.lanes:
            own = [mark for mark in marks if mark.signal == lane.name and self.place(mark.time) is not None]
            self.rows += [self._row(lane, bool(own)), *([self._expected(own)] if own else [])]
        self.height = ROW_HEIGHT * (len(self.rows) + 1)

    def place(self, time: int | None) -> float | None:
        """None outside the drawing."""
        return self._across(time) if time is not None and self._excerpt.start <= time <= self._excerpt.end else None

    def _across(self, time: int) -> float:
        return round(100 * (time - self._excerpt.start) / (self._excerpt.end - self._excerpt.start), 4)

    def _row(self, lane: Lane, is_failing: bool) -> Row:
        row, is_joined = Row(lane.name.removeprefix(self.scope), lane.name, is_failing=is_failing), False
        for segment, end in self._excerpt.spans(lane):
            left, right = self._across(segment.start), self._across(end)
            row.readings.append((left, segment.text))
            if segment.shape in _LEVELS:
                pulse = f"L{left} {_LEVELS['high']}" if segment.shape == "event" and is_joined else ""
                row.path += f"{pulse}{'L' if is_joined else 'M'}{left} {_LEVELS[segment.shape]}H{right}"
            else:
                row.boxes.append(self._box(left, right - left, segment.shape, segment.text))
            is_joined = segment.shape in _LEVELS
        return row

    def _expected(self, marks: Sequence[Mark]) -> Row:
        """The testbench tells what it wanted only at the moments when it complained."""
        row, width = Row("expected", readings=[(0, "")]), 100 * (self._cycle_width - 4) / self.width
        for mark in sorted(marks, key=lambda mark: mark.time):
            middle = self._across(mark.time)
            row.boxes.append(self._box(max(0, min(100 - width, middle - width / 2)), width, "expected", mark.expected))
            row.readings += [(round(middle - 0.0001, 4), mark.expected), (round(middle + 0.0001, 4), "")]
        return row

    def _box(self, left: float, width: float, shape: str, text: str) -> Box:
        room = int((width * self.width / 100 - 6) / _LETTER_WIDTH)
        label = text if cell_len(text) <= room else text[: room - 1] + "…" if room > 1 else ""
        return Box(round(left, 4), round(width, 4), shape, label, text)
