"""Edits that get a run of the test's own simulator, where Verilator has no switch for them or cannot run the test."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from iccoder_agent.mutate.mutant import Mutant
from iccoder_agent.process.cores import usable_cores
from iccoder_agent.repair.candidate import Candidate
from iccoder_agent.repair.closed_loop.entry import Entry
from iccoder_agent.repair.closed_loop.worth import OUTRANKED
from iccoder_agent.repair.runner import Runner
from iccoder_agent.repair.validation import Validated, Validator


class DirectTrials:
    def __init__(self, runner: Runner, progress: Callable[[str], None]) -> None:
        self._runner, self._progress, self._lock = runner, progress, threading.Lock()
        self.fixes: list[Validated] = []
        self.runs = 0
        self.runs_to_first_fix: int | None = None

    def attempt(self, steps: Sequence[Sequence[Mutant]], worth: float, validator: Validator) -> None:
        """`steps` is ever larger forms of one edit. Those in between are only worth a run if the last one passes."""
        run = self._runner.patient if self._runner.ended_early else self._runner.quick

        def passes(candidate: Candidate) -> bool:
            self.runs += 1
            return run(candidate.sources).verdict == "pass"

        first, *others = (Candidate.of(self._runner.case.sources, mutants) for mutants in steps)
        if passes(first):
            self._keep(first, worth, validator)
        elif others and passes(others[-1]):
            self._keep(next(filter(passes, others[:-1]), others[-1]), worth, validator)

    def work_down(self, entries: Iterable[Entry], validator: Validator, has_time: Callable[[], bool]) -> None:
        """On every core, until nothing that is left could tie with a fix."""
        pending = filter(self._could_tie, entries)

        def work() -> None:
            while has_time():
                with self._lock:
                    if (entry := next(pending, None)) is None:
                        return
                    self.runs += 1
                candidate = Candidate.of(self._runner.case.sources, [entry.mutant])
                if self._runner.until_it_fails(candidate.sources).verdict == "pass":
                    self._keep(candidate, entry.worth, validator)
                self._progress(f"{self.runs} simulations, {len(self.fixes)} passing")

        with ThreadPoolExecutor(usable_cores(), "direct") as pool:
            for done in [pool.submit(work) for _ in range(usable_cores())]:
                done.result()

    def _could_tie(self, entry: Entry) -> bool:
        return all(
            entry.worth >= OUTRANKED * fix.score and entry.place != fix.candidate.places()[0] for fix in self.fixes
        )

    def _keep(self, candidate: Candidate, worth: float, validator: Validator) -> None:
        if found := validator.validate(candidate):
            self.fixes.append(replace(found, score=worth))
            self.runs_to_first_fix = self.runs_to_first_fix or self.runs
