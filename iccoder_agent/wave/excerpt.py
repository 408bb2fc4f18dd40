"""Cuts an excerpt of bounded size from a dump. Runs in the worker."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median_low

from iccoder_agent.errors import UsageError
from iccoder_agent.wave.dump import Dump, open_dump
from iccoder_agent.wave.lanes import Excerpt, Lane, Segment, bus_text, short_text
from iccoder_agent.wave.model import Value, Variable
from iccoder_agent.wave.times import to_ticks
from iccoder_agent.workspace.paths import Workspace

MOST_LANES = 24
MOST_SEGMENTS = 1000
_CYCLES_BEFORE, _MOST_CYCLES_BEFORE, _CYCLES_AFTER = 10, 300, 4


def between(workspace: Workspace, path: str, names: Sequence[str], first: str, last: str) -> Excerpt:
    """`first` and `last` are times as typed; empty ones stand for the dump's own."""
    dump = open_dump(workspace, path)
    shown = names[:MOST_LANES]
    dump.load(shown)
    final = dump.end_time or max((time for name in shown for time in dump.changes(name).times[-1:]), default=0)
    start, end = to_ticks(first or "0", dump.tick), to_ticks(last, dump.tick) if last else final
    if start > final:
        raise UsageError(f"{dump.path} ends at {dump.time(final)}, before {first}; give an earlier --from.")
    if last and end <= start:
        raise UsageError(f"There is no time between {first or 0} and {last}; give a later --to.")
    return _cut(dump, names, start, min(end, final), _typical_gap(dump, shown, start), [])


def around(
    workspace: Workspace,
    path: str,
    names: Sequence[str],
    moment: int,
    causes: Sequence[int],
    is_clock: Callable[[str], bool],
) -> Excerpt:
    """These signals and their clock near `moment`, reaching back to the times in `causes` where that is not far."""
    dump = open_dump(workspace, path)
    present = [name for name in dict.fromkeys(names) if name in dump.variables]
    absent = [name for name in dict.fromkeys(names) if name not in dump.variables]
    clock = _find_clock(dump, present, moment, is_clock)
    cycle = 2 * _typical_gap(dump, [clock], moment) if clock else _typical_gap(dump, present[:MOST_LANES], moment)
    near = [time for time in causes if abs(moment - time) <= _MOST_CYCLES_BEFORE * cycle]
    start = max(0, min([moment - _CYCLES_BEFORE * cycle, *(time - 2 * cycle for time in near)]))
    latest = max([moment, *near])
    end = latest + _CYCLES_AFTER * cycle + cycle // 2
    if dump.end_time is not None:  # With a margin, since a run often stops at its failure.
        end = min(end, max(dump.end_time, latest + -(-cycle // 2)))
    notes = [f"Not in the dump, so not drawn: {', '.join(absent[:5])}."] if absent else []
    return _cut(dump, list(dict.fromkeys([clock, *present] if clock else present)), start, end, cycle, notes)


def _cut(dump: Dump, names: Sequence[str], start: int, end: int, cycle: int, notes: list[str]) -> Excerpt:
    if len(names) > MOST_LANES:
        notes = [*notes, f"Only the first {MOST_LANES} of {len(names)} signals are drawn."]
    names, end = names[:MOST_LANES], max(end, start + 1)
    dump.load(names)
    return Excerpt(dump.path, dump.tick, start, end, cycle, [_lane(dump, name, start, end) for name in names], notes)


def _lane(dump: Dump, name: str, start: int, end: int) -> Lane:
    variable, changes = dump.variables[name], dump.between(name, start, end)
    times, values = changes.times, changes.values
    position = bisect_left(times, start + 1)
    is_idle = variable.kind == "event" and start not in times[:position]
    segments = [Segment(start, "low", "") if is_idle else _segment(variable, start, changes.at(start))]
    # Changes that fall in one slot become two segments at most, which bounds the whole.
    slot = (end - start) // (MOST_SEGMENTS // 2 - 1) + 1 if len(times) >= MOST_SEGMENTS else 1
    while position < len(times):
        after = bisect_left(times, times[position] + slot, position)
        if after - position > 1:
            if len(segments) > 1 and segments[-2].shape == "busy" and times[position] - segments[-1].start < slot:
                segments.pop()
            else:
                segments.append(Segment(times[position], "busy", ""))
        segments.append(_segment(variable, times[after - 1], values[after - 1]))
        position = after
    return Lane(name, variable.kind == "event" or (variable.kind == "bits" and variable.width == 1), segments)


def _segment(variable: Variable, time: int, value: Value) -> Segment:
    if variable.kind == "event":
        return Segment(time, "event", "")
    if variable.kind != "bits":
        return Segment(time, "value", short_text(str(value)))
    text = bus_text(variable.bits(value))
    if isinstance(value, int):
        return Segment(time, "value" if variable.width > 1 else "high" if value else "low", text)
    return Segment(time, "x" if str(value).strip("z") else "z", text)


def _find_clock(dump: Dump, names: Sequence[str], moment: int, is_clock: Callable[[str], bool]) -> str | None:
    """A running clock in the scope of one of these signals or above it, outermost first."""
    scopes = {name[: dot.start()] for name in names for dot in re.finditer(r"\.", name)}
    clocks: dict[str, list[str]] = {}
    for name, variable in dump.variables.items():
        scope, _, leaf = name.rpartition(".")
        if scope in scopes and variable.width == 1 and variable.kind == "bits" and is_clock(leaf):
            clocks.setdefault(scope, []).append(name)
    candidates = [name for scope in sorted(clocks, key=lambda it: it.count(".")) for name in clocks[scope]][:8]
    dump.load(candidates)
    return next((name for name in candidates if len(dump.around(name, moment).times) > 2), None)


def _typical_gap(dump: Dump, names: Sequence[str], moment: int) -> int:
    dump.load(names)
    gaps = [later - earlier for name in names for earlier, later in pairwise(dump.around(name, moment).times)]
    return median_low(gaps) if gaps else max(1, moment // _CYCLES_BEFORE)
