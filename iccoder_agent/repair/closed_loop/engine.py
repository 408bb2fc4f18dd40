"""The closed-loop search from start to end: shortlist, trials, and confirmation on the test's own simulator."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from iccoder_agent.design.expressions import Place
from iccoder_agent.errors import EnvironmentFault
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.confine import require_strong_sandbox
from iccoder_agent.process.cores import usable_cores
from iccoder_agent.process.worker import Worker
from iccoder_agent.repair import worker_calls
from iccoder_agent.repair.candidate import Candidate
from iccoder_agent.repair.closed_loop.search import ClosedLoopSearch, Pass
from iccoder_agent.repair.runner import Runner
from iccoder_agent.repair.validation import Validated, Validator
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.result import RunResult
from iccoder_agent.sim.verilator.install import find_verilator
from iccoder_agent.trace.result import RankedMutant
from iccoder_agent.workspace.paths import Workspace

_SHORTLIST_SHARE = 0.3  # Of the time left.
_MOST_FIXES = 4
_MOST_UNSWITCHED = 3


def why_unavailable(workspace: Workspace, case: TestCase, baseline: RunResult) -> str:
    if case.driver:
        return f"it needs a testbench in Verilog, which {case.testbench} is not"
    if baseline.verdict != "fail" or case.duration:
        return "it needs a test that ends by itself"
    try:
        require_strong_sandbox(workspace.settings.sandbox, "What Verilator builds")
        find_verilator()
    except EnvironmentFault as fault:
        return str(fault).removesuffix(".")
    return ""


class ClosedLoopEngine:
    """Cancellation arrives as `Cancelled`; all that was found until then stays in the attributes."""

    def __init__(
        self, runner: Runner, folder: Path, deadline: float, cancel: Cancel, progress: Callable[[str], None]
    ) -> None:
        self._runner, self._deadline, self._cancel, self._progress = runner, deadline, cancel, progress
        self._confirmation_seconds = 2 + 1.5 * runner.baseline.seconds
        self._judged: set[int] = set()
        self._favoured: set[object] = set()
        self.search = ClosedLoopSearch(runner, folder, cancel, progress)
        self.validated: list[Validated] = []

    def explore(self) -> None:
        """Needs nothing of the trace, so it can run beside it, with a worker of its own."""
        runner, baseline = self._runner, self._runner.baseline
        assert baseline.dump
        dump = baseline.dump.relative_to(runner.workspace.root).as_posix()
        seconds = _SHORTLIST_SHARE * (self._deadline - time.monotonic())
        given = runner.workspace, runner.case.sources, dump, baseline.log.failures, seconds
        with closing(Worker(runner.workspace.limits)) as worker:
            self.search.add(worker.call(worker_calls.shortlist.shortlist, *given, cancel=self._cancel))
        self._promote()
        self.search.run(self._end_of_search)

    def consider(self, traced: Sequence[RankedMutant], validator: Validator) -> None:
        """What cured the failure in the trace's replay goes first. An edit of a declaration can have no switch."""
        curing = [lead for lead in traced if lead.quality]
        self._favoured = {(lead.mutant.file, lead.mutant.splices) for lead in curing}
        self._promote()
        for lead in [lead for lead in curing if lead.mutant.operator in ("width", "parameter")][:_MOST_UNSWITCHED]:
            candidate = Candidate(self._runner.case.sources).plus(lead)
            if self._runner.quick(candidate.sources).verdict == "pass" and (found := validator.validate(candidate)):
                self.validated.append(replace(found, score=lead.mutant.prior**4))

    def confirm(self, validator: Validator) -> None:
        """The best pass of each line in turn. If none holds and there is time, the search goes on."""
        self._progress("confirming the best edits")
        while True:
            with ThreadPoolExecutor(usable_cores(), "confirm") as pool:
                while self._has_time() and (passes := self._next_to_confirm()):
                    list(pool.map(lambda found: self._confirm(found, validator), passes))
            trials = self.search.trials
            if self.validated or not self._has_time():
                return
            self.search.passes.clear()
            self.search.run(self._end_of_search)
            if self.search.trials == trials:
                return

    def unconfirmed(self) -> list[Pass]:
        """The best of each other line that passed in Verilator, best first."""
        confirmed = {validated.candidate.places()[0] for validated in self.validated}
        best: dict[Place, Pass] = {}
        for found in sorted(self.search.passes, key=lambda it: -it.score):
            if id(found) not in self._judged and place_of(found) not in confirmed:
                best.setdefault(place_of(found), found)
        return list(best.values())

    def _promote(self) -> None:
        self.search.promote(lambda entry: (entry.mutant.file, entry.mutant.splices) in self._favoured)

    def _end_of_search(self) -> float:
        return self._deadline - self._confirmation_seconds * (1.5 if self.search.passes else 1)

    def _has_time(self) -> bool:
        return time.monotonic() + (self._confirmation_seconds if self.validated else 0) < self._deadline

    def _next_to_confirm(self) -> list[Pass]:
        return self.unconfirmed()[: min(usable_cores(), _MOST_FIXES - len(self.validated))]

    def _confirm(self, found: Pass, validator: Validator) -> None:
        entries = sorted(found.entries, key=lambda entry: entry.mutant.splices, reverse=True)
        candidate = Candidate(self._runner.case.sources)
        for entry in entries:  # From the end of the file, so that each one's offsets still hold.
            candidate = candidate.plus(RankedMutant(entry.mutant, 0, 0))
        validated = validator.validate(candidate)
        self._judged.add(id(found))
        if validated:
            salts = found.salts_passed, found.salts
            self.validated.append(replace(validated, score=found.score, other_seeds=salts))


def place_of(found: Pass) -> Place:
    last = max(found.entries, key=lambda entry: entry.mutant.splices).mutant
    return last.file, last.line
