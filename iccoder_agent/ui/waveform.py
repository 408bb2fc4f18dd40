"""Draws an excerpt in a terminal, one row for each signal. Nothing is told by colour alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from iccoder_agent.ui.failure_wave import Mark
from iccoder_agent.ui.terminal import inert
from iccoder_agent.wave.lanes import Excerpt, Lane, Segment, round_times

_ASCII = str.maketrans("▁▔╱╲│─▒↑▲┬…", "_-/\\|=#^^+~")
_STYLES = {"low": "green", "high": "green", "value": "cyan", "x": "red", "z": "yellow", "event": "green", "busy": "dim"}
_LEVELS = {"low": "▁", "high": "▔", "x": "x", "z": "z", "event": "▁", "busy": "▒"}
_EXPECTED = "  expected"
_LEAST_CYCLE_CELLS, _MOST_CYCLE_CELLS = 6, 10


@dataclass(frozen=True)
class _Axis:
    start: int
    end: int
    cells: int

    def column(self, time: int) -> int:
        return max(0, time - self.start) * (self.cells - 1) // (self.end - self.start)


def draw(excerpt: Excerpt, width: int, marks: Sequence[Mark] = (), *, ascii_only: bool = False) -> Text:
    """With marks, it shows as many cycles around the first as can be read; otherwise the whole excerpt."""
    scope = excerpt.scope
    names = [_one_line(lane.name.removeprefix(scope)) for lane in excerpt.lanes]
    margin = max(1, min(width // 3, max(map(cell_len, [*names, _EXPECTED * bool(marks)]))))
    axis = _choose_axis(excerpt, max(2, width - margin - 1), marks)
    rows: list[tuple[str, Text]] = [("", row) for row in _ruler(excerpt, axis)]
    marks = [mark for mark in marks if axis.start <= mark.time <= axis.end]
    for name, lane in zip(names, excerpt.lanes, strict=True):
        rows.append((name, _lane(lane, axis)))
        if own := [mark for mark in marks if mark.signal == lane.name]:
            rows.append((_EXPECTED, _labels([(mark.time, f"▲{mark.expected}") for mark in own], axis, "bold red")))
    lines = [Text.assemble(_fit_name(name, margin), " ", row) for name, row in rows] if excerpt.lanes else []
    for line in lines:
        line.rstrip()
    legend = [f"Names are under {_one_line(scope[:-1])}."] * bool(scope)
    legend += ["Buses are in hex."] * any(not lane.is_bit for lane in excerpt.lanes)
    legend += ["▲ marks a mismatch."] * bool(marks and excerpt.lanes)
    legend += ["▒ is several changes in one column."] * any("▒" in line.plain for line in lines)
    if cell_len(" ".join(legend)) <= width:
        legend = [" ".join(legend)] * bool(legend)
    drawing = Text("\n").join([*lines, *(Text(inert(line), "dim") for line in [*legend, *excerpt.notes])])
    if ascii_only:
        drawing.plain = drawing.plain.translate(_ASCII).encode("ascii", "replace").decode()
    return drawing


def _choose_axis(excerpt: Excerpt, cells: int, marks: Sequence[Mark]) -> _Axis:
    if not marks:
        return _Axis(excerpt.start, excerpt.end, cells)
    longest = max((len(segment.text) for lane in excerpt.lanes for segment in lane.segments), default=0)
    cycle_cells = min(_MOST_CYCLE_CELLS, max(_LEAST_CYCLE_CELLS, longest + 2 - longest % 2))
    cycles = max(1, (cells - 1) // cycle_cells)
    span = cycles * excerpt.cycle
    start = max(excerpt.start, min(excerpt.end, marks[0].time + span // 4) - span)
    end = min(excerpt.end, start + span)
    # A whole number of cells for each half cycle keeps a clock even.
    halves = max(1, 2 * (end - start) // excerpt.cycle)
    return _Axis(start, end, max(1, (cells - 1) // halves) * halves + 1 if halves < cells else cells)


def _ruler(excerpt: Excerpt, axis: _Axis) -> list[Text]:
    times = round_times(axis.start, axis.end, axis.cells // (len(excerpt.time(axis.end)) + 4))
    columns = {axis.column(time) for time in times}
    line = "".join("┬" if column in columns else "─" for column in range(axis.cells))
    labels = [(time, excerpt.time(time)) for time in times]
    fitting = [(time, label) for time, label in labels if axis.column(time) + len(label) <= axis.cells]
    return [_labels(fitting, axis, "dim"), Text(line, "dim")]


def _labels(labels: Sequence[tuple[int, str]], axis: _Axis, style: str) -> Text:
    by_column = dict(sorted({axis.column(time): label for time, label in reversed(labels)}.items()))
    row = ""
    for (column, label), after in zip(by_column.items(), [*list(by_column)[1:], axis.cells], strict=False):
        row = row.ljust(column) + _fit(label, after - column)
    return Text(row, style)


def _lane(lane: Lane, axis: _Axis) -> Text:
    first = max(at for at, segment in enumerate(lane.segments) if segment.start <= axis.start)
    visible = [segment for segment in lane.segments[first:] if segment.start <= axis.end]
    groups = [(column, list(group)) for column, group in groupby(visible, lambda it: axis.column(it.start))]
    row, before = Text(), visible[0]
    for (column, group), after in zip(groups, [*(column for column, _ in groups[1:]), axis.cells], strict=True):
        segment = group[-1]
        is_crowded = len(group) > 1 + (column == 0) or segment.shape == "busy"
        edge = "▒" if is_crowded else _edge(lane, before, segment)
        room = after - column - len(edge)
        row.append(edge, "dim" if is_crowded else _STYLES[segment.shape])
        if lane.is_bit or segment.shape == "busy":
            row.append(_LEVELS[segment.shape] * room, _STYLES[segment.shape])
        else:
            text = _fit(_one_line(segment.text), room)
            row.append(text + "─" * (room - cell_len(text)), _STYLES[segment.shape])
        before = segment
    return row


def _edge(lane: Lane, before: Segment, segment: Segment) -> str:
    if segment.shape == "event":
        return "↑"
    if segment is before:
        return ""
    if not lane.is_bit:
        return "│"
    return {("low", "high"): "╱", ("high", "low"): "╲"}.get((before.shape, segment.shape), "")


def _fit(text: str, cells: int) -> str:
    if cell_len(text) <= cells:
        return text
    return set_cell_size(text, cells - 1) + "…" if cells > 1 else text[:cells] if text[0] == "▲" else "…" * cells


def _fit_name(name: str, cells: int) -> str:
    """The end of a name says the most."""
    if cell_len(name) > cells:
        name = "…" + next(name[at:] for at in range(len(name) + 1) if cell_len(name[at:]) < cells)
    return set_cell_size(name, cells)


def _one_line(text: str) -> str:
    return inert(text).replace("\n", " ").replace("\t", " ")
