"""Where two dumps first differ. Runs in the worker."""

import itertools
from dataclasses import dataclass
from fractions import Fraction

from iccoder_agent.errors import IccoderError
from iccoder_agent.wave.dump import Dump, open_dump
from iccoder_agent.wave.model import Changes, Value, Variable
from iccoder_agent.wave.names import find_signals, split_list
from iccoder_agent.wave.times import format_time
from iccoder_agent.workspace.paths import Workspace

_LOADED_TOGETHER = 256
_MOST_NAMED = 5
_OUTER_SCOPES = 2  # That may differ, as Verilator's TOP or the testbench's name does.


@dataclass(frozen=True)
class Difference:
    signal: str
    time: int  # In the first dump's units, rounded down.
    when: str
    value: str  # For people.
    other: str
    bits: tuple[str, str]


@dataclass(frozen=True)
class Comparison:
    differences: list[Difference]  # The first of each signal, earliest first.
    compared: int
    notes: list[str]  # What was not compared.


def compare(workspace: Workspace, dump_path: str, other_path: str, signals: str) -> Comparison:
    """Up to the end of the shorter dump."""
    dump, other = open_dump(workspace, dump_path), open_dump(workspace, other_path)
    if (dump.tick is None) != (other.tick is None):
        raise IccoderError("Only one of the dumps has a timescale, so their times cannot be compared.")
    tick = min(dump.tick, other.tick) if dump.tick and other.tick else None
    scales = [int(it.tick / tick) if it.tick and tick else 1 for it in (dump, other)]
    twins, notes = _twins(dump, other)
    asked = [name for typed in split_list(signals) for name in find_signals(dump.variables, typed)]
    names = [name for name in dict.fromkeys(asked or dump.variables) if name in twins]
    notes += _listed(f"Only in {dump.path}", [name for name in asked or dump.variables if name not in twins])
    notes += _listed(f"Only in {other.path}", [] if asked else sorted(other.variables.keys() - twins.values()))
    notes += _listed(
        "Of different widths", [it for it in names if dump.variables[it].width != other.variables[twins[it]].width]
    )
    if not names:
        raise IccoderError(" ".join(["The dumps have no such signal in common.", *notes]))
    ends = [it.end_time * scale for it, scale in zip((dump, other), scales, strict=True) if it.end_time is not None]
    if len(set(ends)) > 1:
        first, second = (format_time(it, tick) for it in ends)
        notes.append(f"{dump.path} ends at {first} and {other.path} at {second}; they are compared up to the earlier.")
    found = []
    for start in range(0, len(names), _LOADED_TOGETHER):
        dump.load(batch := names[start : start + _LOADED_TOGETHER])
        other.load([twins[name] for name in batch])
        for name in batch:
            sides = _scaled(dump.changes(name), scales[0]), _scaled(other.changes(twins[name]), scales[1])
            variables = dump.variables[name], other.variables[twins[name]]
            if (time := _first_difference(*sides)) is not None and time <= min(ends, default=time):
                found.append((time, _difference(variables, [it.at(time) for it in sides], time, scales[0], tick)))
    ordered = [difference for _, difference in sorted(found, key=lambda it: it[0])]
    return Comparison(ordered, len(names), [*notes, *dump.notes, *other.notes])


def _twins(dump: Dump, other: Dump) -> tuple[dict[str, str], list[str]]:
    """Each name of the first, with the other's for the same signal."""
    if shared := [name for name in dump.variables if name in other.variables]:
        return dict(zip(shared, shared, strict=True)), []
    best: dict[str, str] = {}
    for depths in itertools.product(range(_OUTER_SCOPES + 1), repeat=2):
        ours, theirs = (
            {name.split(".", depth)[-1]: name for name in it.variables if name.count(".") >= depth}
            for it, depth in zip((dump, other), depths, strict=True)
        )
        best = max(best, {name: theirs[rest] for rest, name in ours.items() if rest in theirs}, key=len)
    example = next(iter(best.items()), None)
    return best, [f"No full name is in both, so {example[0]} is taken for {example[1]}, and so on."] if example else []


def _scaled(changes: Changes, scale: int) -> Changes:
    return changes if scale == 1 else Changes([time * scale for time in changes.times], changes.values, changes.unknown)


def _first_difference(ours: Changes, theirs: Changes) -> int | None:
    if ours == theirs:
        return None
    pairs = itertools.zip_longest(*(zip(it.times, it.values, strict=True) for it in (ours, theirs)))
    times = (min(change[0] for change in pair if change) for pair in pairs if pair[0] != pair[1])
    return next((time for time in times if _plain(ours.at(time)) != _plain(theirs.at(time))), None)


def _plain(value: Value) -> str:
    """Without what only the width adds. As text, since NaN differs from itself."""
    return value[0] if isinstance(value, str) and set(value) in ({"x"}, {"z"}) else str(value)


def _difference(
    variables: tuple[Variable, Variable], values: list[Value], time: int, scale: int, tick: Fraction | None
) -> Difference:
    (ours, theirs), (value, other) = variables, values
    bits = ours.bits(value), theirs.bits(other)
    return Difference(ours.name, time // scale, format_time(time, tick), ours.show(value), theirs.show(other), bits)


def _listed(title: str, names: list[str]) -> list[str]:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return [f"{title}: {', '.join(names[:_MOST_NAMED])}{more}."] if names else []
