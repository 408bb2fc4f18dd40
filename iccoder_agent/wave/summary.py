"""`waveform_summary`: what some signals did, in a few lines each."""

import operator
from collections import Counter
from collections.abc import Callable, Mapping
from itertools import compress, islice, repeat
from typing import Any

from iccoder_agent.wave.dump import Dump, open_dump
from iccoder_agent.wave.model import Changes, Variable
from iccoder_agent.wave.names import find_signals, split_list
from iccoder_agent.wave.times import to_ticks
from iccoder_agent.workspace.paths import Workspace

_SIGNALS_DESCRIBED = 200
_CHANGES_SHOWN = 12
_SPANS_SHOWN = 4
_CLOCK_SAMPLE = 20_000
_MOST_STATES, _STATE_SAMPLE = 64, 400


Summary = tuple[str, list[dict[str, Any]]]  # The text, and an object for each signal.
States = Mapping[int, str]  # A signal's, by code.


def summarise(
    workspace: Workspace,
    path: str,
    signals: str,
    checkpoints: str,
    states_of: Callable[[Dump, list[str]], Mapping[str, States]] = lambda dump, names: {},
) -> Summary:
    dump = open_dump(workspace, path)
    times = {typed: to_ticks(typed, dump.tick) for typed in split_list(checkpoints)}
    if not split_list(signals):
        return _listing(dump)
    names = list(dict.fromkeys(name for typed in split_list(signals) for name in find_signals(dump.variables, typed)))
    lines = [_heading(dump), *dump.notes]
    if len(names) > _SIGNALS_DESCRIBED:
        lines.append(
            f"{len(names)} signals match; these are the first {_SIGNALS_DESCRIBED}. Name fewer to get the rest."
        )
        del names[_SIGNALS_DESCRIBED:]
    if late := [typed for typed, time in times.items() if dump.end_time is not None and time > dump.end_time]:
        lines.append(f"The dump ends before {', '.join(late)}; the last values are given.")
    dump.load(names)
    found, named = [], states_of(dump, names)
    for name in names:
        variable, changes, states = dump.variables[name], dump.changes(name), named.get(name, {})
        count = len(changes.times) if variable.kind == "event" else max(0, len(changes.times) - 1)
        size = f"{variable.width} bit{'s' * (variable.width > 1)}" if variable.kind == "bits" else variable.kind
        lines.append(f"{name} ({size}): {count} change{'s' * (count != 1)}")
        if times:
            lines.append(
                "  at " + ", ".join(f"{typed}: {variable.show(changes.at(at), states)}" for typed, at in times.items())
            )
        if name not in dump.descriptions or dump.descriptions[name][0] != states:
            dump.descriptions[name] = states, _behaviour(dump, variable, changes, states)
        lines += (f"  {line}" for line in dump.descriptions[name][1])
        values = {typed: variable.bits(changes.at(time)) for typed, time in times.items()}
        found.append({"name": name, "width": variable.width, "changes": count, "at": values})
        if in_state := {
            typed: states[it] for typed, at in times.items() if isinstance(it := changes.at(at), int) and it in states
        }:
            found[-1]["states"] = in_state
    return "\n".join(lines), found


def has_few_values(dump: Dump, name: str) -> bool:
    """As a state has. One bit that changes all the time is no state worth a name."""
    variable, values = dump.variables[name], dump.first_values(name, _STATE_SAMPLE)
    is_busy_bit = variable.width == 1 and len(values) == _STATE_SAMPLE
    return variable.kind == "bits" and not is_busy_bit and len(set(values)) <= _MOST_STATES


def _heading(dump: Dump) -> str:
    unit = f"time unit {dump.time(1)}" if dump.tick else "no timescale"
    end = "" if dump.end_time is None else f", ends at {dump.time(dump.end_time)}"
    return f"{dump.path}: {len(dump.variables)} signals, {unit}{end}"


def _listing(dump: Dump) -> Summary:
    variables = sorted(dump.variables.values(), key=lambda variable: (variable.name.count("."), variable.name))
    lines = [variable.name + f" [{variable.width}]" * (variable.width > 1) for variable in variables]
    found = [{"name": variable.name, "width": variable.width} for variable in variables]
    return "\n".join([_heading(dump), *dump.notes, *lines]), found


def _behaviour(dump: Dump, variable: Variable, changes: Changes, states: States) -> list[str]:
    times, values = changes.times, changes.values
    if clock := _clock(dump, variable, changes):
        lines = [clock]
    else:
        shown = [f"{dump.time(time)}={variable.show(changes.at(time), states)}" for time in times[:_CHANGES_SHOWN]]
        if len(times) > _CHANGES_SHOWN:
            shown.append(f"… last {dump.time(times[-1])}={variable.show(values[-1], states)}")
        lines = [" ".join(shown) or "never has a value"]
    if variable.kind == "bits" and str in set(map(type, values)):
        positions = compress(range(len(values)), map(isinstance, values, repeat(str)))
        starts = (position for position in positions if not position or not isinstance(values[position - 1], str))
        spans = [_unknown_span(dump, changes, start) for start in islice(starts, _SPANS_SHOWN + 1)]
        lines.append("X/Z: " + ", ".join(spans[:_SPANS_SHOWN]) + ", and more" * (len(spans) > _SPANS_SHOWN))
    return lines


def _unknown_span(dump: Dump, changes: Changes, start: int) -> str:
    later = (position for position in range(start, len(changes.times)) if isinstance(changes.values[position], int))
    end = next(later, None)
    return f"{dump.time(changes.times[start])} to {'the end' if end is None else dump.time(changes.times[end])}"


def _clock(dump: Dump, variable: Variable, changes: Changes) -> str | None:
    if variable.width != 1 or variable.kind != "bits":
        return None
    rises = list(compress(changes.times[:_CLOCK_SAMPLE], map(operator.eq, changes.values, repeat(1))))
    if len(rises) < 4:
        return None
    period, count = Counter(map(operator.sub, rises[1:], rises)).most_common(1)[0]
    if count < max(3, 0.9 * (len(rises) - 2)):
        return None
    first, last = dump.time(rises[0]), dump.time(changes.times[-1])
    return f"clock: period {dump.time(period)}, first high at {first}, last edge at {last}"
