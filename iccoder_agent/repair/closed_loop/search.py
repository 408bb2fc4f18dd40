"""Works down the shortlist in batches, one on each core, and keeps every mutant that passes.

A pass can be luck: a mutant may only shift the timing, so that the random stimulus misses the bug. So each is run again
with other random numbers (salts). That is a score and not a gate, since a correct design may fail some seeds. A mutant
that only puts the failure off is carried into later batches, and tried together with others.
"""

import itertools
import re
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from math import prod
from pathlib import Path

from iccoder_agent.design.expressions import Place
from iccoder_agent.errors import Cancelled
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.cores import usable_cores
from iccoder_agent.repair.closed_loop.batch import Batch, NotBuilt, Trial, TrialResult, shape_of
from iccoder_agent.repair.closed_loop.clues import CLEARLY_LATER, Clues, odds_by_failure
from iccoder_agent.repair.closed_loop.entry import Entry, Shortlist
from iccoder_agent.repair.closed_loop.refusals import OUTLINING, Refusal
from iccoder_agent.repair.closed_loop.reproduction import NotReproduced, Reproduction, reproduce
from iccoder_agent.repair.closed_loop.wiring import Wire, Wiring
from iccoder_agent.repair.closed_loop.worth import LIKELY, OUTRANKED
from iccoder_agent.repair.runner import Runner

# Each mutant in a program slows the others a little, so a batch is only large enough to be worth its build.
_FIRST_BATCH, _LARGEST_BATCH, _SMALLEST_BATCH = 400, 1200, 40
_OWN_BUILD = 600  # The test itself takes about as long to build as this many mutants.
_OWN_BUILDS_A_BATCH = 8  # A batch may take this many times that part of its build.
_STUCK_BUILD = 4  # Times the usual. One mutant can keep a compiler busy for minutes.
_CHUNK_SECONDS = 1.0  # Between looks at the clock.
_OVERRUN = 1.5  # A trial that goes on this many times as long as any that passed has hung.
_MORE_TIME, _MOST_EXTENSIONS = 6, 20  # For a trial that got beyond the failure and ran out of time. It may have hung.
_FAILED_SALT, _MOST_FAILED_SALTS = 0.25, 4
_FIRST_SALTS = 2  # A pass that fails these is spared the rest.
_MOST_HELPS, _MOST_PAIRS, _NEAR_LINES = 6, 100, 6
_UPSTREAM = 20  # On the worth that a mutant counts for, if its line feeds one with a pass.
_PAIR = 0.3  # Two mistakes are this much less likely than the less likely of them.


@dataclass(frozen=True)
class Pass:
    entries: tuple[Entry, ...]
    salts_failed: int = 0
    salts: int = 0  # Tried.

    @property
    def score(self) -> float:
        failed = _MOST_FAILED_SALTS if self.salts_failed == self.salts > 0 else self.salts_failed
        worth = min(entry.worth for entry in self.entries) * _PAIR ** (len(self.entries) - 1)
        return worth * _FAILED_SALT ** min(failed, _MOST_FAILED_SALTS)


class ClosedLoopSearch:
    def __init__(self, runner: Runner, folder: Path, cancel: Cancel, progress: Callable[[str], None]) -> None:
        self._runner, self._folder, self._cancel, self._progress = runner, folder, cancel, progress
        self._lock, self._numbers = threading.RLock(), itertools.count()
        self._extensions = itertools.count()
        self._entries: list[Entry] = []
        self._pending: list[int] = []
        self._wires = frozenset[Wire]()
        self._baseline: Reproduction | None = None
        self._failing_lines = {_kind_of(failure.line): failure.line for failure in runner.baseline.log.failures}
        self._misleading: set[str] = set()
        self._refusals: set[Refusal] = set()
        self._latest_pass = 0
        self._to_build, self._to_try = 0.004, 0.015  # Seconds for each mutant, until they are measured.
        self._has_timed_a_build = False
        self._helps: dict[int, float] = {}  # A mutant → how many times later its first failure comes.
        self._promoted: set[int] = set()
        self._feeders: Mapping[Place, frozenset[Place]] = {}
        self._effects: dict[Place, float] = {}
        self.passes: list[Pass] = []
        self.trials = 0
        self.trials_to_first_pass: int | None = None

    def add(self, shortlist: Shortlist) -> None:
        self._entries, self._pending = list(shortlist.entries), list(range(len(shortlist.entries)))
        self._wires, self._feeders = shortlist.wires, shortlist.feeders

    def promote(self, is_wanted: Callable[[Entry], bool]) -> None:
        with self._lock:
            self._promoted.update(number for number in self._pending if is_wanted(self._entries[number]))

    def favour(self, factors: Mapping[Place, float]) -> None:
        with self._lock:
            for number, entry in enumerate(self._entries):
                if factor := max(factors.get(place, 0) for place in entry.acts_at):
                    self._entries[number] = replace(entry, worth=entry.worth * factor, urgency=entry.urgency * factor)
            self.passes = [replace(it, entries=tuple(map(self._current, it.entries))) for it in self.passes]

    def _current(self, entry: Entry) -> Entry:
        return next(it for it in self._entries if it.mutant is entry.mutant)

    @property
    def entries(self) -> list[Entry]:
        """Tried or not, the most urgent first."""
        return sorted(self._entries, key=lambda entry: -entry.urgency)

    @property
    def clues(self) -> Clues:
        by_score = sorted(self.passes, key=lambda it: it.score)
        return Clues(self._feeders, self._effects, {entry.place: it.score for it in by_score for entry in it.entries})

    @property
    def is_exhausted(self) -> bool:
        return not self._contenders(self._pending)

    @property
    def lengthening(self) -> float:
        """How many times as long as the failing run a passing one is, as far as is known."""
        return max(1, self._latest_pass / max(1, self._baseline.end)) if self._baseline else 1

    def run(self, deadline: Callable[[], float]) -> None:
        """Until the deadline, which may move, or until nothing that is left could tie with a pass."""
        with ThreadPoolExecutor(usable_cores(), "closed-loop") as pool:
            for work in [pool.submit(self._work, deadline) for _ in range(usable_cores())]:
                work.result()

    def _work(self, deadline: Callable[[], float]) -> None:
        while numbers := self._next_batch(deadline() - time.monotonic()):
            self._try(numbers, deadline)

    def _contenders(self, numbers: Iterable[int]) -> list[int]:
        """Those that could tie with the best pass, or be the fault that an unlikely pass only makes up for."""
        best, fed_by = max((it.score for it in self.passes), default=0), cache(self.clues.fed_by)

        def contends(entry: Entry) -> bool:
            return entry.worth * (_UPSTREAM if best < LIKELY and fed_by(entry.place) else 1) >= OUTRANKED * best

        return [number for number in numbers if contends(self._entries[number])]

    def _in_order(self, numbers: list[int]) -> list[int]:
        """One that first acts after the failure goes last, since it could only mend a second fault."""
        odds, baseline = cache(self.clues.odds), self._baseline

        def turn(number: int) -> tuple[bool, bool, float]:
            entry = self._entries[number]
            is_too_late = baseline is not None and baseline.has_failed_before(entry.start)
            return is_too_late, number not in self._promoted, -entry.urgency * odds(entry.place)

        return sorted(numbers, key=turn)

    def _build_seconds(self, mutants: int) -> float:
        return self._to_build * (_OWN_BUILD + mutants)

    def _next_batch(self, seconds: float) -> list[int]:
        with self._lock:
            own = self._build_seconds(0)
            size = int(min(seconds - own, _OWN_BUILDS_A_BATCH * own) / (self._to_build + self._to_try))
            if size < _SMALLEST_BATCH and seconds < 2 * self._build_seconds(_SMALLEST_BATCH):
                return []
            size = min(max(size, _SMALLEST_BATCH), _LARGEST_BATCH if self._baseline else _FIRST_BATCH)
            wiring, contenders = Wiring(self._wires), self._in_order(self._contenders(self._pending))
            admitted = (number for number in contenders if wiring.admits(self._entries[number].wires))
            numbers = contenders if len(contenders) <= size else list(itertools.islice(admitted, size))
            taken = set(numbers := numbers or contenders[:size])
            self._pending = [number for number in self._pending if number not in taken]
            return numbers

    def _try(self, numbers: list[int], deadline: Callable[[], float], halvings: int = 2) -> None:
        started = time.monotonic()
        try:
            batch, baseline = self._build([*numbers, *self._best_helps()], deadline)
        except NotBuilt:
            if self._baseline is None:  # The test itself may be what Verilator cannot build.
                self._build([], deadline)[0].discard()
            for half in (numbers[::2], numbers[1::2]) if halvings else ():  # No one mutant could be blamed.
                if time.monotonic() + self._build_seconds(len(half)) < deadline():
                    self._try(half, deadline, halvings - 1)
            return
        built, own = time.monotonic(), set(numbers)
        to_build = (built - started) / (_OWN_BUILD + len(numbers))
        self._to_build = (self._to_build + to_build) / 2 if self._has_timed_a_build else to_build
        self._has_timed_a_build = True
        try:
            done = self._run(batch, baseline, [(number,) for number in batch.numbers if number in own], deadline)
            self._to_try = (time.monotonic() - built) / done if done else self._to_try
            if not self.passes:
                self._run(batch, baseline, self._pairs(batch), deadline)
        finally:
            batch.discard()

    def _build(self, numbers: list[int], deadline: Callable[[], float]) -> tuple[Batch, Reproduction]:
        runner = self._runner
        for keeps_delays in (self._baseline.keeps_delays,) if self._baseline else (False, True):
            batch = self._batch_by(deadline, numbers, keeps_delays)
            if not self._baseline and (found := reproduce(batch, runner, keeps_delays=keeps_delays)):
                self._baseline = found
            if self._baseline and self._baseline.keeps_delays == keeps_delays:
                return batch, self._baseline
            batch.discard()
            if not batch.lost_delays:
                break
        if not self._baseline and batch.is_outlined:
            self._refusals.add(OUTLINING)
        if self._baseline or batch.is_outlined:
            return self._build(numbers, deadline)
        raise NotReproduced("its run does not reproduce the failure, which may be an X or a race")

    def _batch_by(self, deadline: Callable[[], float], numbers: list[int], keeps_delays: bool) -> Batch:
        """A build that outlasted the search would leave no time to confirm what has already passed."""
        runner, mutants = self._runner, {number: self._entries[number].switches for number in numbers}
        folder = self._folder / f"batch-{next(self._numbers)}"
        stop, started = self._cancel.child(), time.monotonic()

        def is_overdue() -> bool:
            now, longest = time.monotonic(), _STUCK_BUILD * self._build_seconds(len(numbers))
            return (self._has_timed_a_build and now - started > longest) or now > deadline()

        try:
            with stop.when(is_overdue):
                return Batch(
                    runner.workspace, runner.case, mutants, folder, stop,
                    keeps_delays=keeps_delays, refusals=self._refusals,
                )  # fmt: skip
        except NotBuilt:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        except Cancelled:
            shutil.rmtree(folder, ignore_errors=True)
            self._cancel.check()
            raise NotBuilt("Verilator did not build the test within the budget") from None

    def _run(
        self, batch: Batch, baseline: Reproduction, trials: list[tuple[int, ...]], deadline: Callable[[], float]
    ) -> int:
        """Gives how many were tried."""
        done, each = 0, max(self._to_try, baseline.first_failure.seconds)
        while trials and (left := deadline() - time.monotonic()) > 0:
            started, size = time.monotonic(), 1 + int(min(left, _CHUNK_SECONDS) / each)
            chunk, trials = trials[:size], trials[size:]
            starts = (min(self._entries[it].start for it in numbers) * baseline.follows_the_dump for numbers in chunk)
            planned = list(map(Trial, chunk, itertools.repeat(baseline.salt), starts))
            results = self._results(batch, baseline, planned, deadline)
            done, each = done + len(chunk), (time.monotonic() - started) / len(chunk)
            with self._lock:
                self.trials += len(chunk)
            curing: list[tuple[int, ...]] = []
            for numbers, result in zip(chunk, results, strict=True):
                if baseline.is_cured_by(result):
                    curing.append(numbers)
                    self.trials_to_first_pass = self.trials_to_first_pass or self.trials
                elif len(numbers) == 1:
                    self._learn(numbers[0], result, baseline.first_failure)
            self._salt(batch, baseline, curing, deadline)
            self._progress(f"{self.trials} simulations, {len(self.passes)} passing")
        with self._lock:
            self._pending[:0] = [numbers[0] for numbers in trials if len(numbers) == 1]
        return done

    def _learn(self, number: int, result: TrialResult, original: TrialResult) -> None:
        with self._lock:
            place = self._entries[number].place
            self._effects[place] = max(self._effects.get(place, 0), odds_by_failure(result, original))
            if (gain := _gain(result, original)) >= CLEARLY_LATER:
                self._helps[number] = gain

    def _results(
        self, batch: Batch, baseline: Reproduction, trials: list[Trial], deadline: Callable[[], float]
    ) -> list[TrialResult]:
        """Also learns how long a pass takes, so that later trials stop sooner."""
        results = self._run_for(baseline.cpu_seconds, batch, baseline, trials)
        for position, result in enumerate(results):
            # With less than its usual time left, it would only be cut again.
            seconds = min(_MORE_TIME * baseline.cpu_seconds, deadline() - time.monotonic())
            if seconds > baseline.cpu_seconds and self._deserves_more_time(baseline, result):
                [results[position]] = self._run_for(seconds, batch, baseline, [trials[position]])
        self._latest_pass = max([self._latest_pass, *(it.time for it in results if baseline.is_cured_by(it))])
        return results

    def _run_for(self, seconds: float, batch: Batch, baseline: Reproduction, trials: list[Trial]) -> list[TrialResult]:
        """Also learns which lines are failures, at which later trials stop."""
        with self._lock:
            lines = [line for (shape, _), line in self._failing_lines.items() if shape not in self._misleading]
        end = max((self._latest_pass, *baseline.passing_ends))
        end = int(_OVERRUN * max(end, baseline.first_failure.time)) if end else 0
        results = batch.run(trials, seconds, lines, end, baseline.watch)
        again = [position for position, result in enumerate(results) if result.is_cut_wrongly]
        with self._lock:
            self._failing_lines |= {_kind_of(it.log.line): it.log.line for it in results if it.log.verdict == "fail"}
            self._misleading.update(shape for position in again for shape in results[position].last_shapes)
        repeated = batch.run([trials[position] for position in again], seconds, [], end, baseline.watch)
        for position, result in zip(again, repeated, strict=True):
            results[position] = result
        return results

    def _deserves_more_time(self, baseline: Reproduction, result: TrialResult) -> bool:
        """A run that fails at its first check says little of how long a passing one takes."""
        is_cut = result.seconds >= 0.99 * baseline.cpu_seconds and not result.passes and result.log.verdict != "fail"
        return is_cut and result.time > baseline.end and next(self._extensions) < _MOST_EXTENSIONS

    def _salt(
        self, batch: Batch, baseline: Reproduction, passing: list[tuple[int, ...]], deadline: Callable[[], float]
    ) -> None:
        failed, tried = dict.fromkeys(passing, 0), dict.fromkeys(passing, 0)
        hopeful = [numbers for numbers in passing if self._contenders(numbers)]
        for salts in (baseline.other_salts[:_FIRST_SALTS], baseline.other_salts[_FIRST_SALTS:]):
            trials = [Trial(numbers, salt) for numbers in hopeful for salt in salts]
            for trial, result in zip(trials, self._results(batch, baseline, trials, deadline), strict=True):
                tried[trial.mutants] += 1
                failed[trial.mutants] += not result.passes
            hopeful = [numbers for numbers in hopeful if failed[numbers] < _FIRST_SALTS]
        with self._lock:
            self.passes += [Pass(tuple(self._entries[n] for n in it), failed[it], tried[it]) for it in passing]

    def _best_helps(self) -> list[int]:
        """The best of each line."""
        with self._lock:
            ranked = sorted(self._helps, key=lambda number: self._entries[number].worth * min(self._helps[number], 4))
        by_line = {self._entries[it].place: it for it in ranked}
        return sorted(by_line.values(), key=ranked.index, reverse=True)[:_MOST_HELPS]

    def _pairs(self, batch: Batch) -> list[tuple[int, ...]]:
        """A help with another, or with a mutant a few lines away."""

        def are_partners(first: int, second: int) -> bool:
            own, other = self._entries[first].mutant, self._entries[second].mutant
            is_near = other.file == own.file and abs(other.line - own.line) <= _NEAR_LINES
            return other.line != own.line and (is_near or second in self._helps) and batch.can_combine((first, second))

        def worth(pair: tuple[int, ...]) -> float:
            return prod(self._entries[it].worth * self._helps.get(it, 0.2) for it in pair)

        firsts = [first for first in self._best_helps() if first in batch.numbers]
        pairs = {tuple(sorted(pair)) for pair in itertools.product(firsts, batch.numbers) if are_partners(*pair)}
        return sorted(sorted(pairs), key=worth, reverse=True)[:_MOST_PAIRS]


def _kind_of(line: str) -> tuple[str, tuple[bool, ...]]:
    """A trial only stops at a line that has its zeros in the same places."""
    return shape_of(line), tuple(word == "0" for word in re.findall(r"[A-Za-z0-9]+", line))


def _gain(result: TrialResult, original: TrialResult) -> float:
    """How much later the first failure comes, or else how many times fewer failures there are."""
    if result.log.verdict != "fail" or shape_of(result.log.line) != shape_of(original.log.line):
        return 0
    return max(result.time / max(1, original.time), original.log.failure_count / max(1, result.log.failure_count))
