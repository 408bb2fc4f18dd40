"""`waveform_query`: the samples of a dump at which a condition holds. Runs in the worker."""

import operator
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress, islice, repeat
from typing import Any

from iccoder_agent.design.logic import Bits, Unknown, floating_mask, known_ones, unknown_mask
from iccoder_agent.errors import IccoderError
from iccoder_agent.query.condition import Compiled, compile_expression
from iccoder_agent.query.naming import Naming
from iccoder_agent.query.question import Question
from iccoder_agent.replay.values import from_dump
from iccoder_agent.wave.dump import Dump, open_dump
from iccoder_agent.wave.model import Value, Variable
from iccoder_agent.wave.names import NAME, UnknownSignal, find_signals, split_list
from iccoder_agent.wave.times import to_ticks
from iccoder_agent.workspace.paths import Workspace

_MOST_COLUMNS = 64
_BLOCK = 1 << 16  # Samples that are evaluated together.


@dataclass(frozen=True)
class _Column:
    label: str
    variable: Variable
    expression: Compiled | None = None

    @property
    def names(self) -> list[str]:
        return [it.name for it in self.expression.inputs] if self.expression else [self.variable.name]


class _Samples:
    """Values just before each edge of a clock, or as they settled at each change."""

    def __init__(self, dump: Dump, times: Sequence[int], is_before: bool) -> None:
        self._dump, self.times = dump, times
        self._find = bisect_left if is_before else bisect_right

    def values(self, name: str, first: int, last: int) -> list[Value]:
        """Before the first sample, a signal is unknown."""
        changes, times = self._dump.changes(name), self.times[max(0, first) : max(0, last)]
        low, high = (self._find(changes.times, it) for it in (times[0], times[-1])) if times else (0, 0)
        held = [changes.values[low - 1] if low else changes.unknown, *changes.values[low:high]]
        found = map(held.__getitem__, map(partial(self._find, changes.times[low:high]), times))
        return [*repeat(changes.unknown, last - first - len(times)), *found]

    def states(self, expression: Compiled, first: int, last: int) -> Iterator[Sequence[Bits]]:
        columns = (self.values(name, first - age, last - age) for name, age in expression.inputs)
        bits = [[*map(from_dump, it)] if str in set(map(type, it)) else it for it in columns]
        return zip(*bits, strict=True) if bits else repeat((), last - first)


def find_rows(workspace: Workspace, path: str, question: Question) -> tuple[str, dict[str, Any]]:
    dump = open_dump(workspace, path)
    naming = Naming(workspace, dump)
    condition = compile_expression(question.when, dump, naming) if question.when.strip() else None
    columns, notes = _columns(question, condition, dump, naming)
    names = [*(name for it in columns for name in it.names), *(condition.typed.values() if condition else ())]
    start, end = _window(question, dump)
    samples, where = _sampled(dump, question.clock, list(dict.fromkeys(names)), start)
    first, last = (
        bisect_left(samples.times, start),
        bisect_right(samples.times, end) if end is not None else len(samples.times),
    )
    shown, total, undecided = _matching(samples, condition, first, last, question.limit)
    states = naming.states(it.variable.name for it in columns if not it.expression) if shown else {}
    lines, rows = [f"{total} of {last - first} {where}{' match' if condition else ''}."], []
    for position in shown:
        values = {it.label: _value(samples, it, position) for it in columns}
        named = {it.label: states.get(it.variable.name, {}) for it in columns}
        cells = (f"{it.label}={it.variable.show(values[it.label], named[it.label])}" for it in columns)
        lines.append(f"{dump.time(samples.times[position])}: {' '.join(cells)}")
        row = {
            "time": samples.times[position],
            "values": {it.label: it.variable.bits(values[it.label]) for it in columns},
        }
        whole = {label: value for label, value in values.items() if isinstance(value, int)}
        in_state = {label: named[label][value] for label, value in whole.items() if value in named[label]}
        rows.append(row | {"states": in_state} if in_state else row)
    if total > len(shown) > 0:
        after = dump.time(samples.times[shown[-1]] + 1)
        notes.append(f"These are the first {len(shown)}; for more, raise limit, or set from to {after}.")
    if undecided:
        notes.append(f"The condition is X at {undecided} more; $isunknown(…) finds those.")
    notes += [*dump.notes, *(naming.notes if states else ())]
    return "\n".join([*lines, *(f"Note: {it}" for it in notes)]), {"rows": rows, "total": total, "notes": notes}


def _columns(
    question: Question, condition: Compiled | None, dump: Dump, naming: Naming
) -> tuple[list[_Column], list[str]]:
    columns: list[_Column] = []
    for typed in split_list(question.signals):
        is_plain = (
            re.fullmatch(rf"{NAME}|[\w$.\[\]*?]*(?:(?<!\w)\*|\*(?!\w)|\?)[\w$.\[\]*?]*", typed)
            or typed in dump.variables
        )
        try:
            names = find_signals(dump.variables, typed) if is_plain else []
        except UnknownSignal:
            if not typed.endswith("]") or "*" in typed:
                raise
            names = []
        is_glob = "*" in typed or "?" in typed
        columns += (_Column(name if is_glob else typed, dump.variables[name]) for name in names)
        if not names:
            expression = compile_expression(typed, dump, naming)
            columns.append(_Column(typed, Variable("", expression.width, "bits"), expression))
    if not columns and condition:
        columns = [_Column(typed, dump.variables[name]) for typed, name in condition.typed.items()]
    if not columns and not question.clock.strip():
        raise IccoderError("Give a condition as when, such as valid && !ready, or name some signals.")
    notes = [f"Only the first {_MOST_COLUMNS} of {len(columns)} signals are given."] if columns[_MOST_COLUMNS:] else []
    return columns[:_MOST_COLUMNS], notes


def _window(question: Question, dump: Dump) -> tuple[int, int | None]:
    start = to_ticks(question.start, dump.tick) if question.start.strip() else 0
    end = to_ticks(question.end, dump.tick) if question.end.strip() else None
    if dump.end_time is not None and start > dump.end_time:
        raise IccoderError(f"{dump.path} ends at {dump.time(dump.end_time)}, before {question.start}; start earlier.")
    if end is not None and end < start:
        raise IccoderError(f"{question.end} is before {question.start}; give a later end.")
    return start, end


def _sampled(dump: Dump, clock: str, names: list[str], start: int) -> tuple[_Samples, str]:
    if not clock.strip():
        dump.load(names)
        times = {time for name in names for time in dump.changes(name).times}
        return _Samples(dump, sorted(times | {start}), False), "changes"
    edge, typed = re.findall(r"^[@(\s]*(?:(posedge|negedge)\s)?(.*?)[)\s]*$", clock, re.DOTALL)[0]
    found = find_signals(dump.variables, typed.strip())
    if found[1:] or (dump.variables[found[0]].width, dump.variables[found[0]].kind) != (1, "bits"):
        raise IccoderError(f"The clock {typed.strip()!r} is not one signal of one bit; name one that is.")
    dump.load([*names, *found])
    changes, level = dump.changes(found[0]), int(edge != "negedge")
    is_edge = map(operator.eq, islice(changes.values, 1, None), repeat(level))  # The first value is no edge.
    edges = list(compress(islice(changes.times, 1, None), is_edge))
    return _Samples(dump, edges, True), f"samples just before {'rising' if level else 'falling'} edges of {found[0]}"


def _matching(
    samples: _Samples, condition: Compiled | None, first: int, last: int, most: int
) -> tuple[list[int], int, int]:
    """The first positions, how many match, and at how many the condition is X."""
    if not condition:
        return list(range(first, min(last, first + most))), last - first, 0
    shown: list[int] = []
    total = undecided = 0
    for start in range(first, last, _BLOCK):
        end = min(last, start + _BLOCK)
        outcomes = list(map(condition.holds, samples.states(condition, start, end)))
        hits = list(compress(range(start, end), outcomes))
        shown += hits[: most - len(shown)]
        total += len(hits)
        undecided += operator.countOf(map(type, outcomes), Unknown)
    return shown, total, undecided


def _value(samples: _Samples, column: _Column, position: int) -> Value:
    if not column.expression:
        return samples.values(column.variable.name, position, position + 1)[0]
    bits = column.expression.value(next(samples.states(column.expression, position, position + 1)))
    if not unknown_mask(bits):
        return int(bits)
    ones, unknown, floating = known_ones(bits), unknown_mask(bits), floating_mask(bits)
    places = reversed(range(column.variable.width))
    return "".join("xz"[floating >> at & 1] if unknown >> at & 1 else str(ones >> at & 1) for at in places)
