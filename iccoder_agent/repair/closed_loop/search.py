"""Works down the shortlist in batches, one on each core, and keeps every mutant that passes.

A pass can be luck: a mutant may only shift the timing, so that the random stimulus misses the bug. So each is run again
with other random numbers on which the original fails too. That is a score and not a gate, since a correct design may
fail some seeds. A mutant that only puts the failure off is carried into later batches, and tried together with others.
"""

import itertools
import re
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import prod
from pathlib import Path

from iccoder_agent.errors import IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.cores import usable_cores
from iccoder_agent.repair.closed_loop.batch import Batch, NotBuilt, Trial, TrialResult, shape_of
from iccoder_agent.repair.closed_loop.entry import Entry
from iccoder_agent.repair.runner import Runner
from iccoder_agent.sim.log.failures import read_failure

_FIRST_BATCH, _LARGEST_BATCH, _SMALLEST_BATCH = 400, 1000, 40
_CHUNK_SECONDS = 1.0  # Between looks at the clock.
_SLOWDOWN, _SLOWDOWN_AFTER_AN_EARLY_END = 3, 12  # Beyond these multiples of the original's time, a trial has hung.
_SALTS, _TELLING_SALTS, _MOST_SALTED = 10, 6, 24
_LUCK = 0.15  # What a pass is worth when it fails with all the other random numbers.
_MOST_HELPS, _MOST_PAIRS, _NEAR_LINES = 6, 150, 6
_CLEARLY_LATER = 1.2
_PAIR = 0.3  # Two mistakes are this much less likely than the less likely of them.
_OUTRANKED = 0.08  # The search ends when what is left is worth less than this share of a sure pass.
_UNKNOWN_VALUE = re.compile(r"\b[0-9a-f]*[xz][0-9a-fxz]*\b(?<!\b0x)", re.IGNORECASE)


class NotReproduced(IccoderError):
    pass


@dataclass(frozen=True)
class Pass:
    entries: tuple[Entry, ...]
    salts_passed: int = 0
    salts: int = 0  # Tried, of those with which the original fails.

    @property
    def score(self) -> float:
        share = self.salts_passed / self.salts if self.salts else 1.0
        worth = min(entry.worth for entry in self.entries) * prod(_PAIR for _ in self.entries[1:])
        return worth * (_LUCK + (1 - _LUCK) * share) ** 2


@dataclass(frozen=True)
class _Baseline:
    result: TrialResult
    keeps_delays: bool
    salts: tuple[int, ...]
    cpu_seconds: float


class ClosedLoopSearch:
    def __init__(self, runner: Runner, folder: Path, cancel: Cancel, progress: Callable[[str], None]) -> None:
        self._runner, self._folder, self._cancel, self._progress = runner, folder, cancel, progress
        self._lock, self._numbers = threading.RLock(), itertools.count()
        self._entries: list[Entry] = []
        self._pending: list[int] = []
        self._baseline: _Baseline | None = None
        self._failing_lines = {shape_of(failure.line): failure.line for failure in runner.baseline.log.failures}
        self._misleading: set[str] = set()
        self._build_seconds, self._seconds_each = 4.0, 0.015  # Until they are measured.
        self.helps: dict[int, float] = {}  # A mutant → how many times later its first failure comes.
        self.passes: list[Pass] = []
        self.trials = 0
        self.trials_to_first_pass: int | None = None

    def add(self, entries: Sequence[Entry]) -> None:
        self._entries, self._pending = list(entries), list(range(len(entries)))

    def promote(self, is_wanted: Callable[[Entry], bool]) -> None:
        with self._lock:
            self._pending.sort(key=lambda number: not is_wanted(self._entries[number]))

    def best_helps(self) -> list[Entry]:
        return [self._entries[number] for number in self._best_helps()]

    @property
    def is_exhausted(self) -> bool:
        return not self._pending

    def run(self, deadline: Callable[[], float]) -> None:
        """Until the deadline, which may move, or until nothing that is left could outrank a pass."""
        with ThreadPoolExecutor(usable_cores(), "closed-loop") as pool:
            for work in [pool.submit(self._work, deadline) for _ in range(usable_cores())]:
                work.result()

    def _work(self, deadline: Callable[[], float]) -> None:
        while numbers := self._next_batch(deadline() - time.monotonic()):
            self._try(numbers, deadline)

    def _next_batch(self, seconds: float) -> list[int]:
        with self._lock:
            sure = max((it.score for it in self.passes if it.salts_passed == it.salts), default=0)
            size = int((seconds - self._build_seconds) / self._seconds_each)
            size = min(size, _LARGEST_BATCH if self._baseline else _FIRST_BATCH)
            taken = self._pending[:size] if size >= _SMALLEST_BATCH else []
            if all(self._entries[number].worth < _OUTRANKED * sure for number in taken):
                return []
            del self._pending[:size]
            return taken

    def _try(self, numbers: list[int], deadline: Callable[[], float], halvings: int = 2) -> None:
        started = time.monotonic()
        try:
            batch, baseline = self._build([*numbers, *self._best_helps()])
        except NotBuilt:
            if not halvings:  # With no mutant to blame, each half is tried, in case one of them is sound.
                if self._baseline is None:
                    self._build([])
                return
            for half in (numbers[::2], numbers[1::2]):
                if time.monotonic() + self._build_seconds < deadline():
                    self._try(half, deadline, halvings - 1)
            return
        built, own = time.monotonic(), set(numbers)
        try:
            done = self._run(batch, baseline, [(number,) for number in batch.numbers if number in own], deadline)
            self._build_seconds = min(self._build_seconds, built - started)
            self._seconds_each = (time.monotonic() - started - self._build_seconds) / max(1, done) or self._seconds_each
            if not self.passes:
                self._run(batch, baseline, self._pairs(batch), deadline)
        finally:
            batch.discard()

    def _build(self, numbers: list[int]) -> tuple[Batch, _Baseline]:
        runner, mutants = self._runner, {number: self._entries[number].switches for number in numbers}
        for keeps_delays in (self._baseline.keeps_delays,) if self._baseline else (False, True):
            folder = self._folder / f"batch-{next(self._numbers)}"
            batch = Batch(runner.workspace, runner.case, mutants, folder, self._cancel, keeps_delays=keeps_delays)
            self._baseline = self._baseline or self._measure(batch, keeps_delays)
            if self._baseline and self._baseline.keeps_delays == keeps_delays:
                return batch, self._baseline
            batch.discard()
            if not batch.lost_delays:
                break
        if self._baseline:
            return self._build(numbers)
        raise NotReproduced("its run does not reproduce the failure, which may be an X or a race")

    def _measure(self, batch: Batch, keeps_delays: bool) -> _Baseline | None:
        original = self._runner.baseline
        [result] = batch.run([Trial()], 2 * original.seconds + 1, [])
        if result.passes or shape_of(result.log.line) != shape_of(original.log.line):
            return None
        ours, theirs = (read_failure(log.line, [], []).line.split() for log in (result.log, original.log))
        if ours != theirs and not _UNKNOWN_VALUE.search(original.log.line):
            return None
        is_short = self._runner.ended_early or self._runner.baseline_gave_up
        limit = result.seconds * (_SLOWDOWN_AFTER_AN_EARLY_END if is_short else _SLOWDOWN) + 0.02
        [first] = batch.run([Trial()], limit, [*self._failing_lines.values()])
        salts = range(1, _SALTS + 1) if batch.draws_random_numbers else range(0)
        others = batch.run([Trial(salt=salt) for salt in salts], limit, [*self._failing_lines.values()])
        failing = [salt for salt, other in zip(salts, others, strict=True) if not other.passes]
        return _Baseline(first, keeps_delays, tuple(failing[:_TELLING_SALTS]), limit)

    def _run(
        self, batch: Batch, baseline: _Baseline, trials: list[tuple[int, ...]], deadline: Callable[[], float]
    ) -> int:
        """Gives how many were tried."""
        done, each = 0, baseline.result.seconds + 0.001
        while done < len(trials) and (left := deadline() - time.monotonic()) > 0:
            started = time.monotonic()
            chunk = trials[done : done + 1 + int(min(left, _CHUNK_SECONDS) / each)]
            results = self._results(batch, baseline, [self._trial(numbers) for numbers in chunk])
            done, each = done + len(chunk), (time.monotonic() - started) / len(chunk)
            passing = [numbers for numbers, result in zip(chunk, results, strict=True) if result.passes]
            found = self._salted(batch, baseline, passing)
            with self._lock:
                self.trials += len(chunk)
                self.passes += found
                if found:
                    self.trials_to_first_pass = self.trials_to_first_pass or self.trials
                for (number, *others), result in zip(chunk, results, strict=True):
                    if not others and (gain := _gain(result, baseline.result)) >= _CLEARLY_LATER:
                        self.helps[number] = gain
            self._progress(f"{self.trials} simulations, {len(self.passes)} passing")
        with self._lock:
            self._pending[:0] = [numbers[0] for numbers in trials[done:] if len(numbers) == 1]
        return done

    def _trial(self, numbers: tuple[int, ...]) -> Trial:
        return Trial(numbers, start=min(self._entries[number].start for number in numbers))

    def _results(self, batch: Batch, baseline: _Baseline, trials: list[Trial]) -> list[TrialResult]:
        """Also learns which lines are failures, so that later trials stop at them."""
        with self._lock:
            lines = [line for shape, line in self._failing_lines.items() if shape not in self._misleading]
        results = batch.run(trials, baseline.cpu_seconds, lines)
        again = [position for position, result in enumerate(results) if result.is_cut_wrongly]
        with self._lock:
            self._failing_lines |= {shape_of(it.log.line): it.log.line for it in results if it.log.verdict == "fail"}
            self._misleading.update(shape for position in again for shape in results[position].last_shapes)
        for position, result in zip(
            again, batch.run([trials[it] for it in again], baseline.cpu_seconds, []), strict=True
        ):
            results[position] = result
        return results

    def _salted(self, batch: Batch, baseline: _Baseline, passing: list[tuple[int, ...]]) -> list[Pass]:
        """Those that fail the first two salts are spared the rest."""
        passed = dict.fromkeys(passing, 0)
        hopeful = passing[:_MOST_SALTED]
        for salts in (baseline.salts[:2], baseline.salts[2:]):
            trials = [Trial(numbers, salt) for numbers in hopeful for salt in salts]
            for trial, result in zip(trials, self._results(batch, baseline, trials), strict=True):
                passed[trial.mutants] += result.passes
            hopeful = [numbers for numbers in hopeful if passed[numbers]]
        return [
            Pass(tuple(self._entries[number] for number in numbers), count, len(baseline.salts))
            for numbers, count in passed.items()
        ]

    def _best_helps(self) -> list[int]:
        """The best of each line."""
        with self._lock:
            ranked = sorted(self.helps, key=lambda number: self._entries[number].worth * min(self.helps[number], 4))
        by_line = {(self._entries[it].mutant.file, self._entries[it].mutant.line): it for it in ranked}
        return sorted(by_line.values(), key=ranked.index, reverse=True)[:_MOST_HELPS]

    def _pairs(self, batch: Batch) -> list[tuple[int, ...]]:
        """A help with another, or with a mutant a few lines away."""

        def partners(first: int) -> Iterable[tuple[int, ...]]:
            own = self._entries[first].mutant
            for number in batch.numbers:
                other = self._entries[number].mutant
                is_near = other.file == own.file and 0 < abs(other.line - own.line) <= _NEAR_LINES
                if (is_near or (number in self.helps and other.line != own.line)) and batch.can_combine(
                    (first, number)
                ):
                    yield first, number

        pairs = (pair for first in self._best_helps() if first in batch.numbers for pair in partners(first))
        return sorted(pairs, key=lambda pair: -prod(self._entries[it].worth * self.helps.get(it, 0.2) for it in pair))[
            :_MOST_PAIRS
        ]


def _gain(result: TrialResult, original: TrialResult) -> float:
    """How much later the first failure comes, or else how many times fewer failures there are."""
    if result.passes or result.log.verdict != "fail" or shape_of(result.log.line) != shape_of(original.log.line):
        return 0
    return max(result.time / max(1, original.time), original.log.failure_count / max(1, result.log.failure_count))
