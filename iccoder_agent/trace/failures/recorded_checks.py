"""The checks that failed and those that passed, as the testbench's own record shows them (see `replay.bench_probes`).

A check is the condition above a statement that printed a failure. If it only asks whether a count of errors is 0, the
conditions under which that was counted are the checks. Each alternative of `a != b || c != d` is one of its own.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import takewhile
from operator import or_
from typing import NamedTuple

from iccoder_agent.design.codegen import NotCompilable, constant_value, evaluate
from iccoder_agent.design.expressions import EQUALITIES, Expr, Signal, Span, is_op
from iccoder_agent.design.model import Site
from iccoder_agent.replay.bench_events import Event
from iccoder_agent.replay.bench_history import BenchHistory, Read, Walk
from iccoder_agent.replay.bench_probes import BenchProbes, terms_of
from iccoder_agent.replay.bit_slices import earliest
from iccoder_agent.replay.questions import STEERING, Step, is_tally
from iccoder_agent.replay.recording import Recording
from iccoder_agent.replay.samples import Samples
from iccoder_agent.trace.failures.bench_checks import BenchChecks
from iccoder_agent.trace.failures.bench_runs import is_watchdog
from iccoder_agent.trace.failures.criteria import MOST_FAILURES, Criterion, SlicingCriteria
from iccoder_agent.trace.failures.failed_checks import FailedCheck

_MOST_FOLLOWED = 200  # Failures that are followed to the design, to find which left it first.
_MOST_READS = 100_000  # For all of them, about a second. Each failure of a running digest walks all of it again.
_BURST = 30  # Instants. Wrong words that follow each other so closely have one cause, which the first shows best.


class _Outcome(NamedTuple):
    event: int
    reads: list[Read]


class RecordedChecks:
    def __init__(
        self, recording: Recording, probes: BenchProbes, events: list[Event], printers: Sequence[Site]
    ) -> None:
        """`printers` may have printed the log's failures."""
        self._model, self._probes, self._events = recording.model, probes, events
        self._fails_if: dict[Span | None, bool] = {}  # By a check's statement.
        self._totals: set[Span | None] = set()  # Terms that only sum up other checks.
        spans = {site.span for site in printers}
        for site, time in {it.site: it.time for it in events if it.site.span in spans}.items():
            guards = [
                it for it in site.guards if not self._model.reactive.isdisjoint(it[0].reads) and not _throttles(*it)
            ]
            if guards and not is_watchdog(recording, guards[-1][0], time):
                self._add(*guards[-1])
        self.failed: list[_Outcome] = []
        self._passed: list[_Outcome] = []
        for number, event in enumerate(events):
            if event.site.statement and event.site.statement in self._fails_if:
                for is_failure, reads in self._outcomes(number, event):
                    (self.failed if is_failure else self._passed).append(_Outcome(number, reads))

    @property
    def first_time(self) -> int:
        return self._events[self.failed[0].event].time

    @property
    def is_late(self) -> bool:
        """Part of the first failure is of something that the testbench gathered."""
        checks, time = BenchChecks(self._model), self.first_time
        first = (it for it in self.failed[:_MOST_FOLLOWED] if self._events[it.event].time == time)
        return not all(
            checks.reads_an_output(signal for read in it.reads for signal in read.node.reads()) for it in first
        )

    def criteria(self, samples: Samples) -> SlicingCriteria:
        history, vouched = BenchHistory(self._model, self._probes, self._events, samples), Walk()
        passed, failed = (
            [it for it in outcomes if self._events[it.event].time <= samples.times[-1] + 1]
            for outcomes in (self._passed, self.failed)
        )
        passing = history.of_reads((read for outcome in passed for read in outcome.reads), vouched)
        most_reads = history.reads_followed + _MOST_READS
        affordable = takewhile(lambda _: history.reads_followed < most_reads, _sampled(failed))
        followed = sorted((self._followed(it, history, vouched, samples) for it in affordable), key=lambda it: it[0])
        bursts: list[Criterion] = []
        for made, criterion in followed:
            if bursts and made - bursts[-1].until <= _BURST and criterion.since == made:
                bursts[-1] = bursts[-1]._replace(until=made)
            elif criterion.steps:
                bursts.append(criterion._replace(until=made))
        is_complete = len(followed) == len(failed) and len(bursts) <= MOST_FAILURES
        return SlicingCriteria(bursts[:MOST_FAILURES], passing, is_complete, history)

    def _followed(
        self, failure: _Outcome, history: BenchHistory, vouched: Walk, samples: Samples
    ) -> tuple[int, Criterion]:
        """With the last instant at which the testbench read from the design for it."""
        event = self._events[failure.event]
        steps, checked = history.of_reads(failure.reads, Walk(vouched, is_wrong=True)), samples.instant(event.time)
        seen = 1 << checked if _is_rule(event.site) else _nearest(steps)
        since = earliest(seen) if seen else self._last_pass(failure, samples)
        steps += history.missed(failure.reads, min(since, checked), checked)
        return seen.bit_length() - 1 if seen else checked, Criterion(FailedCheck(event.site, event.time), steps, since)

    def _last_pass(self, failure: _Outcome, samples: Samples) -> int:
        time = self._events[failure.event].time
        times = (self._events[it.event].time for it in self._passed)
        return samples.instant(max((it for it in times if it < time), default=0))

    def _add(self, test: Site, outcome: bool) -> None:
        if test.statement and test.value and test.statement not in self._fails_if:
            self._fails_if[test.statement] = outcome
            for term in terms_of(test.value):
                if counted := self._counting(term, outcome):
                    self._totals.add(term.span)
                    for guard in counted:
                        self._add(*guard)

    def _counting(self, term: Expr, outcome: bool) -> list[tuple[Site, bool]]:
        """If the term fails as soon as one error is counted or flagged, the conditions under which that is done."""
        if len(signals := term.reads()) != 1 or signals[0].dimensions or signals[0] not in self._probes.written:
            return []
        fails = [value for value in (0, 1, 2) if _holds(term, signals[0], value) == outcome]
        is_flag, found = signals[0].width == 1, list[tuple[Site, bool]]()
        for signal in signals if is_flag or fails == [1, 2] else ():
            for site in self._model.drivers.get(signal, ()):
                if site.value and is_tally(site):
                    is_counted = bool(site.reads) or constant_value(site.value) in fails
                    found += site.guards[-1:] * is_counted
                elif site.value and not is_flag and all(is_op(it, "+") or not it.operands for it in site.value.walk()):
                    signals += (it for it in site.reads if it in self._probes.written and it not in signals)
        return [guard for guard in found if guard[0].statement and not self._model.reactive.isdisjoint(guard[0].reads)]

    def _outcomes(self, number: int, event: Event) -> Iterator[tuple[bool, list[Read]]]:
        condition, fails_if = event.site.value, self._fails_if[event.site.statement]
        assert condition
        terms = terms_of(condition)
        truths = [event.asked(term, "truth") for term in terms]
        if not all(truths):
            terms, truths = [condition], [event.asked(condition, "truth")]
        fails = [(truth == "1") == fails_if for truth in truths]
        if not truths[0]:
            return
        called = [Read(number, it.value) for it in self._probes.inlined(event.site) if it.value]
        if _is_rule(event.site):
            called += (Read(number, test.value) for test, _ in event.site.guards if test.value)
        if len(terms) == 1 or is_op(condition, "||") == fails_if:
            for term, is_failure in zip(terms, fails, strict=True):
                if term.span not in self._totals:
                    yield is_failure, [*_compared(number, event, term, is_failure), *called]
            return
        # As in `valid && data != want`, where the other terms only say whether the check applies.
        unequal = ("!=", "!==") if fails_if else ("==", "===")
        compared = [it for it in terms if is_op(it, *unequal) and it.operands[0].width > 1] or terms
        if all(is_failure or term in compared for term, is_failure in zip(terms, fails, strict=True)):
            reads = [read for term in compared for read in _compared(number, event, term, all(fails))]
            yield all(fails), [*reads, *called, *(Read(number, it, -1, STEERING) for it in terms if it not in compared)]


def _sampled(failed: list[_Outcome]) -> list[_Outcome]:
    """The first failures, and some from all over the rest, which may have left the design earlier."""
    first, rest = failed[: _MOST_FOLLOWED // 2], failed[_MOST_FOLLOWED // 2 :]
    return first + rest[:: -(-2 * len(rest) // _MOST_FOLLOWED) or 1]


def _is_rule(test: Site) -> bool:
    """It compares no data: it asks whether what has just happened was allowed, as a protocol's checker does."""
    assert test.value
    is_vector = (is_op(it, *EQUALITIES) and it.operands[0].width > 1 for it in terms_of(test.value))
    return test.process.kind == "clocked" and not any(is_vector)


def _compared(number: int, event: Event, term: Expr, is_failure: bool) -> list[Read]:
    if not (is_failure and is_op(term, *EQUALITIES) and (difference := event.asked(term, "difference"))):
        return [Read(number, term)]
    bits = int("".join(digit if digit in "0123456789abcde" else "f" for digit in difference), 16) or -1
    return [Read(number, side, bits) for side in term.operands]


def _nearest(steps: list[Step]) -> int:
    """The instants at which the design's values were read, as data if any were."""
    least = min((step.cost for step in steps), default=0)
    return reduce(or_, (step.instants for step in steps if step.cost == least), 0)


def _holds(term: Expr, signal: Signal, value: int) -> bool | None:
    with suppress(NotCompilable):
        return bool(evaluate(term, {signal.slot: value & (1 << signal.width) - 1}))
    return None


def _throttles(test: Site, outcome: bool) -> bool:
    """As `if (errors < 10)` does."""
    counts = (site for site in test.process.sites if site.writes == test.reads and site.reads and is_tally(site))
    return outcome and test.value is not None and is_op(test.value, "<", "<=") and any(counts)
