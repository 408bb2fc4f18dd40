"""The slicing criterion of a failed check: the words and bits that it read, and the instant."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from operator import or_
from typing import NamedTuple

from iccoder_agent.design.codegen import NotCompilable, function, locate, value_source
from iccoder_agent.design.expressions import EQUALITIES, Expr, Ref, Select, Signal, indices, is_op
from iccoder_agent.design.logic import Bits, differing
from iccoder_agent.design.model import Site
from iccoder_agent.replay.bench_history import BenchHistory
from iccoder_agent.replay.bench_probes import terms_of
from iccoder_agent.replay.dependences import Dependences
from iccoder_agent.replay.execution import base_of, waits
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.questions import Result, Step, Value
from iccoder_agent.replay.recording import Recording
from iccoder_agent.trace.failures.checked_values import printed_value
from iccoder_agent.trace.failures.failed_checks import FailedCheck, FailedChecks
from iccoder_agent.trace.failures.printed_lines import BASES

MOST_FAILURES = 6
_MOST_SOLVED = 1 << 16  # Values of a loop's counter that are tried against a printed address.


class Criterion(NamedTuple):
    check: FailedCheck
    steps: list[Step]
    since: int | None = None  # The instant from which the checked value was gathered, as a digest is.
    until: int = 0  # That of the last wrong word in the burst that this one began.


class SlicingCriteria(NamedTuple):
    failing: list[Criterion]
    passing: list[Step]
    is_complete: bool  # Every check but those is known to have passed.
    history: BenchHistory | None = None


class Criteria:
    """From the dump alone."""

    def __init__(self, dependences: Dependences, recording: Recording, checks: FailedChecks) -> None:
        self._dependences, self._recording, self._checks = dependences, recording, checks
        self._samples = dependences.run.samples

    def of_run(self, mismatches: Sequence[Mismatch]) -> SlicingCriteria:
        """`mismatches` stand in for the checks when the testbench is not at hand."""
        failed, is_complete = self._checks.found, self._checks.is_complete
        if failing := [Criterion(it, steps) for it in failed[:MOST_FAILURES] if (steps := self.of_check(it))]:
            is_all = is_complete and len(failed) <= MOST_FAILURES and not failed[0].is_hang
            return SlicingCriteria(failing, self.of_passing(failed, is_complete), is_all)
        stated = [Criterion(FailedCheck(None, it.time), self.of_mismatch(it)) for it in mismatches[:MOST_FAILURES]]
        return SlicingCriteria(stated, [], False)

    def of_mismatch(self, mismatch: Mismatch) -> list[Step]:
        signal, last = self._recording.model.by_name[mismatch.signal], self._samples.instant(mismatch.sampled_at + 1)
        first = last if mismatch.since is None else self._samples.instant(mismatch.since)
        wrong, size = mismatch.wrong_bits, signal.word
        words = ((word, wrong >> word * size & (1 << size) - 1) for word in range(signal.width // size))
        return [Step(Value(signal, word, bits), (2 << last) - (1 << first)) for word, bits in words if bits]

    def of_passing(self, failed: list[FailedCheck], is_complete: bool) -> list[Step]:
        """The other runs of the checks that failed. Unless `is_complete`, only those before the last known failure."""
        steps: list[Step] = []
        for test in dict.fromkeys(check.test for check in failed):
            own = [check for check in failed if check.test is test]
            wrong = [step for check in own for step in self.of_check(check)]
            words = {it[:2] for it, *_ in wrong if isinstance(it, Value) and self._is_compared_whole(it.signal, test)}
            instants = self._runs(test) & ~reduce(or_, (3 << self._samples.instant(it.time) >> 1 for it in own))
            if own[0].is_hang:  # Each wait ended well until what is awaited last changed.
                awaited = (it.signal for it, *_ in wrong if isinstance(it, Value) and not it.signal.dimensions)
                changes = [self._samples.changes(it).bit_length() for it in awaited]
                instants = (1 << min(filter(None, changes), default=0)) - 1
            elif not is_complete:
                instants &= (1 << self._samples.instant(failed[-1].time)) - 1
            steps += self._of(FailedCheck(test, 0), instants) if not words else ()
            for array in dict.fromkeys(array for array, _ in words):
                end = array.width // array.word if is_complete else max(word for it, word in words if it is array)
                right = (word for word in self._dependences.written_words(array) if word < end)
                values = (Value(array, word, (1 << array.word) - 1) for word in right if (array, word) not in words)
                steps += (Step(value, wrong[0].instants) for value in values)
        return steps

    def _is_compared_whole(self, array: Signal, test: Site | None) -> bool:
        """In a loop that takes no time, as at the end of a test."""
        if not array.dimensions or test is None or test.process.kind != "initial" or not test.guards:
            return False
        return not any(site.kind == "wait" and test.guards[-1] in site.guards for site in test.process.sites)

    def _runs(self, test: Site | None) -> int:
        """A check in a process that waits ran whenever the loop around it came to its next turn."""
        samples = self._samples
        for loop, _ in reversed(test.guards) if test and waits(test.process) else ():
            for counter in (it for it in loop.reads if it.temporary and samples.is_dumped(it)):
                at_edges = samples.changes_at_edges(counter)
                return samples.changes(counter) ^ at_edges | at_edges >> 1
        return samples.always

    def of_check(self, check: FailedCheck) -> list[Step]:
        return self._of(check, 1 << self._samples.instant(check.time))

    def _of(self, check: FailedCheck, instant: int) -> list[Step]:
        test = check.test
        if test is None:
            # A loop that has run out of turns no longer looks at what it polled, so each term is read alone.
            terms = (term for site in self._checks.awaited if site.value for term in terms_of(site.value))
            return [step for term in terms for step in self._read(term, -1, check, instant)]
        assert test.value
        if test.kind != "test":  # One of several checks moved this counter.
            return [Step(Value(test.writes[0], 0, 1), (instant | instant << 1) & self._samples.always)]
        bits = self._wrong_bits(test.value, check)
        if test.process.kind == "initial" or waits(test.process):
            parts = test.value.operands if bits != -1 else [test.value]
            return [step for part in parts for step in self._read(part, bits, check, instant)]
        visits = self._dependences.run.execution(test.process).visits.get(test, [])
        steps = [Step(Result(it, 1), it.mask & instant) for it in visits if it.mask & instant]
        steps = steps or [Step(Result(it, 1), instant) for it in visits[:1]]
        return steps or list(self._read(test.value, -1, check, instant))

    def _wrong_bits(self, condition: Expr, check: FailedCheck) -> int:
        if is_op(condition, *EQUALITIES):
            one, other = (printed_value(it, check.values, it.width) for it in condition.operands)
            if one is not None and other is not None:
                return int(differing(one, other)) or -1
        return -1

    def _read(self, node: Expr, bits: int, check: FailedCheck, instant: int) -> Iterator[Step]:
        """A loop over a memory takes no time, so only the printed line can say which word it had come to."""
        words: dict[Signal, int] = {}
        for part in node.walk():
            if isinstance(part, Select) and (array := base_of(part)) and array.dimensions and array not in words:
                with suppress(NotCompilable, KeyError):
                    offset = locate(part)[1]
                    low = offset if isinstance(offset, int) else function(offset)(self._solved(part, check))
                    if isinstance(low, int) and 0 <= low < array.width:
                        words[array] = low // array.word
        for step in self._dependences.waiting.reads(node, bits, instant):
            value = step.question
            assert isinstance(value, Value)
            if value.signal in words:
                wrong = bits & (1 << value.signal.word) - 1 if node.width == value.signal.word else value.bits
                step = step._replace(question=Value(value.signal, words[value.signal], wrong))
            elif check.test and value.signal in check.test.process.writes and not value.signal.dimensions:
                # If the check woke at a clock edge, what it had just assigned shows only in the next sample.
                shown = (instant << (check.time - 1 in self._samples.times) | instant) & self._samples.always
                step = step._replace(instants=self._dependences.waiting.before_clearing(value.signal, shown))
            yield step

    def _solved(self, select: Select, check: FailedCheck) -> dict[int, Bits]:
        """The variables of an index, by slot. One that was printed as part of an address is found by trying."""
        state: dict[int, Bits] = defaultdict(int)
        for signal in (signal for index in indices(select) for signal in index.reads()):
            shown = [it for it in check.values if it.specifier in BASES and it.argument.reads() == [signal]]
            if shown and (value := printed_value(shown[0].argument, shown, shown[0].argument.width)) is not None:
                spell = function(value_source(shown[0].argument))
                tried = [value] if isinstance(shown[0].argument, Ref) else range(_MOST_SOLVED)
                state[signal.slot] = next((it for it in tried if spell({signal.slot: it}) == value), -1)
            elif signal in self._recording.dumped and not signal.temporary and check.time:
                state[signal.slot] = self._recording.at(signal, check.time - 1)
            else:
                raise NotCompilable(signal.name)
        return state
