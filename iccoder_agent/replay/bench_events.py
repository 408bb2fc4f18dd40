"""Reads what the probes in a testbench wrote, as runs of the model's sites."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from iccoder_agent.design.expressions import Expr, Span
from iccoder_agent.design.model import Site
from iccoder_agent.replay.bench_probes import Probe


class _Answers(NamedTuple):
    probe: Probe
    values: list[str]
    caller: "_Answers | None"  # A task's arguments are asked about where it is called.


class Event(NamedTuple):
    """One run of a statement."""

    time: int
    site: Site
    answers: _Answers

    def asked(self, node: Expr, what: str) -> str:
        answers: _Answers | None = self.answers
        while answers and node.span:
            if (column := answers.probe.columns.get((node.span, what))) is not None:
                return answers.values[column]
            answers = answers.caller
        return ""


def read_events(probes: Sequence[Probe], record: Iterable[str]) -> list[Event]:
    """A task's statement has a copy for each call, and the latest call says which one ran."""
    routines = {probe.statement: frozenset(it.calls[-1] for it in probe.copies if it.calls) for probe in probes}
    entered: dict[Span, set[frozenset[Span]]] = defaultdict(set)
    for site in (site for probe in probes for site in probe.copies):
        for outer, inner in zip(site.calls, site.calls[1:], strict=False):
            routines[inner] |= {outer}
    for routine in routines.values():
        for call in routine:
            entered[call].add(routine)
    calls: dict[frozenset[Span], tuple[tuple[Span, ...], _Answers]] = {}  # The latest of each task.
    chosen: dict[tuple[str, tuple[Span, ...], str], list[Site]] = {}
    events: list[Event] = []
    for line in record:
        number, time, *values, scope = line.split(" ", 2 + len(probes[int(line[: line.index(" ")])].printed))
        probe = probes[int(number)]
        stack, caller = calls.get(routines[probe.statement], ((), None))
        answers = _Answers(probe, values, caller)
        for routine in () if probe.is_after else entered.get(probe.statement, ()):
            calls[routine] = (*stack, probe.statement), answers
        if (key := (number, stack, scope)) not in chosen:
            chosen[key] = _running(probe.copies, stack, scope)
        for site in chosen[key]:
            events.append(Event(int(time), site, answers))
    return events


def _running(copies: list[Site], stack: tuple[Span, ...], scope: str) -> list[Site]:
    """Those of that call and instance. A call that passes several arguments has a site for each."""

    def fit(site: Site) -> tuple[int, bool]:
        names = (site.scope.path, *(it.name for it in (*site.writes, *site.reads) if site.calls))
        shared = (takewhile(bool, map(eq, name.split("."), scope.rstrip().split("."))) for name in names)
        return max(map(sum, shared)), site.calls == stack

    best = max(map(fit, copies), default=None)
    found = [site for site in copies if fit(site) == best]
    return [site for site in found if site.kind == "argument" and site.calls == found[0].calls] or found[:1]
