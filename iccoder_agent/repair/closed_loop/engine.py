"""The closed-loop search from start to end: shortlist, trials, and confirmation on the test's own simulator."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from iccoder_agent.design.expressions import Place
from iccoder_agent.errors import EnvironmentFault
from iccoder_agent.mutate.mutant import Mutant
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.confine import require_strong_sandbox
from iccoder_agent.process.cores import usable_cores
from iccoder_agent.repair.candidate import Candidate
from iccoder_agent.repair.closed_loop.direct import DirectTrials
from iccoder_agent.repair.closed_loop.entry import Shortlist, Widening
from iccoder_agent.repair.closed_loop.listing import Listing
from iccoder_agent.repair.closed_loop.search import ClosedLoopSearch, Pass
from iccoder_agent.repair.closed_loop.worth import favours
from iccoder_agent.repair.runner import Runner
from iccoder_agent.repair.validation import Validated, Validator
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.result import RunResult
from iccoder_agent.sim.verilator.install import find_verilator
from iccoder_agent.trace.result import Trace
from iccoder_agent.workspace.paths import Workspace

_CALLS_SHARE = 0.25  # Of the time left.
_MOST_FIXES, _MOST_NEAR = 4, 3
# Edits that get a run of the test's own simulator: the trace's best, and those that can have no switch.
_MOST_TRACED, _MOST_DECLARATIONS, _MOST_WIDENINGS = 1, 2, 3
_DECLARATIONS = ("width", "parameter", "sign", "blocking", "edge", "sensitivity")
_LIKELY_WIDENING = 0.2  # Below this worth are counters and pointers that are meant to wrap.
_UNLISTED = 0.3  # Of its prior, what an edit that the shortlist has not rated is taken to be worth.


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
        self._shortlist: Future[Shortlist] = Future()
        self._first: Collection[Place] = ()
        self._favours: dict[Place, float] = {}
        self._judged: set[int] = set()
        self._confirmed: list[Validated] = []
        self.direct = DirectTrials(runner, progress)
        self._unlikely_widenings: list[Widening] = []
        self.search = ClosedLoopSearch(runner, folder, cancel, progress)

    def explore(self, listing: Listing, first: Collection[Place], *, on_verilator: bool) -> None:
        """Those lines go first. It can run beside the trace."""
        self._first, found = first, Shortlist([], [])
        try:
            self.search.add(found := listing.result(self._cancel))
            self.search.promote(lambda entry: entry.place in first)
        finally:
            self._shortlist.set_result(found)
        if on_verilator:
            self.search.run(self._end_of_search)

    def consider(self, trace: Trace, validator: Validator) -> None:
        """What cured the failure in the trace's replay goes first. Its best is tried even if no build ends in time."""
        curing, shortlist = [lead.mutant for lead in trace.mutants if lead.quality], self._shortlist.result()
        favoured = {(mutant.file, mutant.splices) for mutant in curing}
        factors = self._favours = favours([(it.file, it.line) for it in trace.suspects if it.score])
        self.search.favour(factors)
        self.search.promote(
            lambda entry: entry.place in self._first or (entry.mutant.file, entry.mutant.splices) in favoured
        )
        worths = {(it.mutant.file, it.mutant.splices): it.worth for it in shortlist.entries}
        declarations = [mutant for mutant in curing if mutant.operator in _DECLARATIONS]
        edits: dict[tuple[tuple[Mutant, ...], ...], float] = {
            ((mutant,),): worths.get((mutant.file, mutant.splices), _UNLISTED * mutant.prior)
            for mutant in (*curing[:_MOST_TRACED], *declarations[:_MOST_DECLARATIONS])
        }

        def traced(steps: Sequence[Sequence[Mutant]], worth: float) -> float:
            return worth * factors.get((steps[0][0].file, steps[0][0].line), 1)

        widenings = [replace(it, worth=traced(it.steps, it.worth)) for it in shortlist.widenings]
        widenings.sort(key=lambda it: -it.worth)
        likely = [it for it in widenings[:_MOST_WIDENINGS] if it.worth >= _LIKELY_WIDENING]
        self._unlikely_widenings = widenings[len(likely) :]
        edits = {steps: traced(steps, worth) for steps, worth in edits.items()}
        for steps, worth in (edits | {it.steps: it.worth for it in likely}).items():
            if not self.search.passes or time.monotonic() < self._end_of_search():
                self.direct.attempt(steps, worth, validator)
        until = time.monotonic() + _CALLS_SHARE * (self._deadline - time.monotonic())
        for mutant in shortlist.nested_calls:
            if not self.direct.fixes and time.monotonic() < until:
                self.direct.attempt([[mutant]], _UNLISTED * mutant.prior, validator)

    def confirm(self, validator: Validator) -> None:
        """The best pass of each line in turn. If none holds and there is time, the search goes on."""
        self._progress("confirming the best edits")
        while True:
            with ThreadPoolExecutor(usable_cores(), "confirm") as pool:
                while self._has_time() and (passes := self._next_to_confirm()):
                    list(pool.map(lambda found: self._confirm(found, validator), passes))
            trials = self.search.trials
            if self.fixes() or not self._has_time():
                return
            self.search.passes.clear()
            self.search.run(self._end_of_search)
            if self.search.trials == trials:
                break
        for widening in self._unlikely_widenings:
            if not self.fixes() and self._has_time():
                self.direct.attempt(widening.steps, widening.worth, validator)

    def do_without_verilator(self, validator: Validator) -> None:
        """A hundredth of the trials, but the right edit is often among the first hundred."""
        entries = sorted(self.search.entries, key=lambda entry: entry.place not in self._first)
        self.direct.work_down(entries, validator, self._has_time)

    def fixes(self) -> list[Validated]:
        """The best of each line, best first. The search's score of an edit holds, since it has tried other seeds."""
        scores = {_edits(_in_order(it)): it.score for it in self.search.passes}
        direct = (
            replace(it, score=scores.get(_edits([lead.mutant for lead in it.candidate.leads]), it.score))
            for it in self.direct.fixes
        )
        best: dict[Place, Validated] = {}
        for fix in sorted([*self._confirmed, *direct], key=lambda it: -it.score):
            best.setdefault(fix.candidate.places()[0], fix)
        return list(best.values())

    def unconfirmed(self) -> list[Pass]:
        """The best of each other line that passed in Verilator, best first."""
        confirmed = {validated.candidate.places()[0] for validated in self.fixes()}
        best: dict[Place, Pass] = {}
        for found in sorted(self.search.passes, key=lambda it: -it.score):
            if id(found) not in self._judged and place_of(found) not in confirmed:
                best.setdefault(place_of(found), found)
        return list(best.values())

    def near_a_pass(self) -> dict[Place, str]:
        """The likeliest lines, each with its reason, if the edits that pass only make up for the fault."""
        clues, passing = self.search.clues, {entry.place for it in self.search.passes for entry in it.entries}
        worths: dict[Place, float] = defaultdict(float)
        for entry in self.search.entries:
            worths[entry.place] += entry.worth
        files = {file for file, _ in passing}
        near = [it for it in worths if it not in passing and (it[0] in files or clues.fed_by(it))]
        near.sort(key=lambda it: -math.sqrt(worths[it] * self._favours.get(it, 1)) * clues.odds(it))

        def reason(place: Place) -> str:
            fed = next((f"it feeds {file}:{line}," for file, line in clues.fed_by(place)[-1:]), "it is in a file")
            return f"a guess: no edit of this line passed, but {fed} where one did"

        return {place: reason(place) for place in near[:_MOST_NEAR]}

    @property
    def _confirmation_seconds(self) -> float:
        return 2 + 1.5 * self._runner.baseline.seconds * self.search.lengthening

    def _end_of_search(self) -> float:
        return self._deadline - self._confirmation_seconds * (1.5 if self.search.passes else 1)

    def _has_time(self) -> bool:
        return time.monotonic() + (self._confirmation_seconds / 2 if self._confirmed else 0) < self._deadline

    def _next_to_confirm(self) -> list[Pass]:
        return self.unconfirmed()[: min(usable_cores(), _MOST_FIXES - len(self._confirmed))]

    def _confirm(self, found: Pass, validator: Validator) -> None:
        validated = validator.validate(Candidate.of(self._runner.case.sources, _in_order(found)))
        self._judged.add(id(found))
        if validated:
            self._confirmed.append(replace(validated, score=found.score, other_seeds=(found.salts_failed, found.salts)))


def place_of(found: Pass) -> Place:
    return _in_order(found)[0].file, _in_order(found)[0].line


def _edits(mutants: list[Mutant]) -> object:
    return tuple((mutant.file, mutant.splices) for mutant in mutants)


def _in_order(found: Pass) -> list[Mutant]:
    """From the end of the file, so that each one's offsets still hold."""
    return sorted((entry.mutant for entry in found.entries), key=lambda mutant: mutant.splices, reverse=True)
