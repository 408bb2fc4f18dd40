"""Stage 4: which mutants are run in the replay, and in what order, within a fixed amount of work.

A mutant that cures the failure and breaks nothing points at its line. There are far more mutants than can be run, so
this is a best-first search, with each mutant moving through ever dearer steps:

1. Generated, when its site's turn comes. Its priority starts as its prior times the site's nearness to the failure.
2. Prepared: compiled, and probed against the recorded events for its first effect. With none before the failure, it is
   dropped. One that lies dormant until just before the failure is promoted, since all that passed would still pass.
3. Rehearsed, if the run is long: switched on only shortly before the failure. A cure promotes it. Otherwise it is set
   back, and gets a longer rehearsal if its turn comes again.
4. Run from the start, and judged by the `Oracle`.

One queue holds steps 1 and 2, another steps 3 and 4, and they take turns. A mutant of a declaration needs the design
elaborated again, so those have shares of the budget to themselves.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from iccoder_agent.design.model import Site
from iccoder_agent.design.sources import Sources
from iccoder_agent.mutate.mutant import Mutant
from iccoder_agent.mutate.statements import StatementMutator, is_mutable
from iccoder_agent.mutate.surroundings import Surroundings
from iccoder_agent.replay.events import Events
from iccoder_agent.trace.ranking.declaration_mutants import DeclarationMutants
from iccoder_agent.trace.ranking.findings import Finding
from iccoder_agent.trace.ranking.mutant_runner import CompiledMutant, MutantRunner
from iccoder_agent.trace.ranking.nearness import nearness_of
from iccoder_agent.trace.ranking.oracle import Oracle, ReplayOutcome
from iccoder_agent.trace.ranking.slicing import Cause, Slice

# Shares of the budget, for the phases of `run`. The last two are spent only while no cure is convincing.
_FIRST_PASS, _INDICATED_DECLARATIONS, _OTHER_DECLARATIONS, _SECOND_PASS = 0.9, 0.25, 0.3, 0.6
_CONVINCING, _PLAUSIBLE = 0.9, 0.5  # The quality and the prior of a cure that ends the search.
_HELPFUL = 0.5  # The quality at which a changed constant makes its line's parameters worth mutating.
_NEAR_A_CONSTANT = ("off by one", "constant", "operator")
_PREPARING, _RUNNING = 0.5, 0.8  # The share of the work left that each queue gets in its turn.
_GENERATE = 35  # The work of making one mutant.
_MOST_CAUSES_PROBED = 150

# A batch of mutants is made when its best is likely to be due, so these stand for that one's prior.
_BEST_LOCAL, _BEST_INSERTION, _BEST_FROM_SCOPE = 0.9, 0.6, 0.7
_INSERTION, _FROM_SCOPE = 0.8, 0.75  # Such mutants are many, so each waits longer.
_OUTSIDE = 0.1  # The nearness of a site that is off the way to the failure.

_SHORT_RUN = 50  # Steps. A run that starts within this of the beginning is no rehearsal.
_BLIND_WINDOW = 8 * _SHORT_RUN  # For a mutant with no known effect in the slice.
_LONGEST_BUILD_UP = 12 * _SHORT_RUN
_WINDOW_GROWTH = 6  # Few rehearsals then reach the start of any run.
_LENGTH_PENALTY = 0.15  # An exponent, small so that cheap runs go first only among near equals.
_TOLERANCE = 5.0  # A mutant that breaks this much is abandoned, and taken up again only if there is time.
_REHEARSED = 0.6  # What a cure counts for until the whole run has been replayed.

# Factors of a mutant's priority.
_DORMANT = 5  # The most that is gained by a first effect just before the failure.
_LATE = 0.5  # The share of the run after which a first effect counts as dormant.
_OFF_THE_SLICE = 0.3  # It acts early, yet changes no event that is known to lead to the failure.
_CURED_IN_REHEARSAL = 4  # Times its quality: a cure should be confirmed before anything else is tried.
_MOVED_IN_REHEARSAL, _IDLE_IN_REHEARSAL, _ABANDONED_IN_REHEARSAL = 0.7, 0.45, 0.2
_ABANDONED = 0.4  # The outputs that it broke may never have been checked.


@dataclass
class MutantResult:
    """A mutant, and all that the replay has shown of it so far."""

    mutant: Mutant
    site: Site | None
    initial_priority: float  # Before it is tried: how plausible the mutant is, and how near the failure.
    outcome: ReplayOutcome | None = None  # None if it was not tried.
    quality: float = 0.0
    cause: Cause | None = None  # Where in the slice it first makes a difference.
    priority: float = 0.0  # The initial one, adjusted by what has been seen of it so far.
    never_held: bool = False  # It cures the failure in a condition that was false throughout the replay.

    @property
    def nearness(self) -> float:
        return self.initial_priority / self.mutant.prior


@dataclass
class _Pending:
    """A mutant in the queue of runs."""

    result: MutantResult
    compiled: CompiledMutant | None = None
    window: int = 0  # How many steps before the failure the next run starts.
    effect: int = 0  # The first step at which the mutant changes anything.
    tolerance: float = _TOLERANCE


class MutationAnalysis:
    """Fills `results`. `run` does the work of one trace, and `go_on` adds to it."""

    def __init__(
        self, events: Events, oracle: Oracle, sources: Sources, found: Slice, findings: list[Finding], budget: float
    ) -> None:
        self._events, self._oracle, self._slice, self._findings = events, oracle, found, findings
        self._model = events.replay.machine.model
        around = Surroundings(self._model, sources)
        self._statements, self._declarations = StatementMutator(around), DeclarationMutants(around)
        self._runner = MutantRunner(events, oracle, sources)
        self._budget = budget
        self._is_widened = False
        self._to_prepare: list[tuple[float, int, Callable[[], None]]] = []
        self._known: set[object] = set()
        self._queue: list[tuple[float, int, _Pending]] = []
        self._order = itertools.count()
        self._causes_of: dict[Site, list[Cause]] = {}
        self.results: list[MutantResult] = []
        self.nearness: dict[Site, float] = {}  # For one copy of each statement in the slice, nearest first.
        for site, nearness in sorted(nearness_of(found, events, oracle), key=lambda pair: -pair[1]):
            if not any(copy in self.nearness for copy in self._statements.copies(site)):
                self.nearness[site] = nearness

    def run(self) -> None:
        budget = self._budget
        for site, nearness in self.nearness.items():
            self._plan(site, nearness)
        self._work_through_queues(_FIRST_PASS * budget)
        best = sorted(self.results, key=lambda result: -result.quality)[:4]
        helped = [
            it.site for it in best if it.site and it.quality > _HELPFUL and it.mutant.operator in _NEAR_A_CONSTANT
        ]
        indicated = [
            *self._declarations.expected(self._oracle.mismatches[0], self.nearness),
            *self._declarations.indicated(self._findings, self.nearness, helped),
        ]
        self._elaborate(
            self._new((mutant, None, nearness) for mutant, nearness in indicated), _INDICATED_DECLARATIONS * budget
        )
        if not self._is_convinced():
            self._elaborate(self._other_declarations(), _OTHER_DECLARATIONS * budget)
        if not self._is_convinced():
            self._work_through_queues(_SECOND_PASS * budget)

    def go_on(self, effort: float) -> None:
        """Does more work, and widens the analysis to the lines outside the slice."""
        self._other_declarations()
        if effort and not self._is_widened:
            self._is_widened = True
            for site in self._model.sites:
                if is_mutable(site) and not any(copy in self.nearness for copy in self._statements.copies(site)):
                    self._plan(site, _OUTSIDE)
        self._work_through_queues(effort * self._budget)

    def _causes(self, site: Site) -> list[Cause]:
        if site not in self._causes_of:
            found = (cause for copy in self._statements.copies(site) for cause in self._slice.causes.get(copy, ()))
            self._causes_of[site] = sorted(found, key=lambda cause: cause.distance)
        return self._causes_of[site]

    def _insertions(self, site: Site) -> Iterator[Mutant]:
        signals = [cause.signal for cause in self._causes(site)] or site.process.writes[:8]
        return self._statements.insertions(site, {signal.leaf for signal in signals})

    def _plan(self, site: Site, nearness: float) -> None:
        """Mutants are made only when their turn comes: a large design has tens of thousands."""

        def generate(mutants: Callable[[Site], Iterator[Mutant]], eagerness: float) -> None:
            results = self._new((mutant, site, nearness) for mutant in mutants(site))
            self._runner.work += _GENERATE * (3 + len(results))
            for result in results if site.process in self._events.replay.machine else ():
                self._later(result.initial_priority * eagerness, partial(self._prepare, _Pending(result)))

        if site.kind == "gap":
            self._later(nearness * _BEST_INSERTION, partial(generate, self._insertions, _INSERTION))
        else:
            self._later(nearness * _BEST_LOCAL, partial(generate, self._statements.local, 1))
        self._later(
            nearness * _BEST_FROM_SCOPE * _FROM_SCOPE, partial(generate, self._statements.from_scope, _FROM_SCOPE)
        )

    def _later(self, urgency: float, work: Callable[[], None]) -> None:
        heapq.heappush(self._to_prepare, (-urgency, next(self._order), work))

    def _new(self, mutants: Iterable[tuple[Mutant, Site | None, float]]) -> list[MutantResult]:
        added = []
        for mutant, site, nearness in mutants:
            if (mutant.file, mutant.splices) not in self._known:
                self._known.add((mutant.file, mutant.splices))
                added.append(MutantResult(mutant, site, mutant.prior * nearness, priority=mutant.prior * nearness))
        self.results += added
        return added

    def _elaborate(self, results: list[MutantResult], work: float) -> None:
        until = self._runner.work + work
        for result in sorted(results, key=lambda result: -result.initial_priority):
            if self._runner.work < until:
                self._record(result, self._runner.run_elaborated(result.mutant))

    def _push(self, pending: _Pending, priority: float) -> None:
        pending.result.priority = priority
        length = min(pending.window, self._oracle.first_step - pending.effect)
        heapq.heappush(
            self._queue, (-priority / max(1, length / _SHORT_RUN) ** _LENGTH_PENALTY, next(self._order), pending)
        )

    def _work_through_queues(self, work: float) -> None:
        """Preparing a mutant is cheap, and shows whether it lay dormant. So that goes first, then takes turns."""
        runner, until = self._runner, self._runner.work + work
        while (self._to_prepare or self._queue) and runner.work < until:
            turn_ends = runner.work + _PREPARING * (until - runner.work) + _GENERATE
            while self._to_prepare and runner.work < turn_ends:
                heapq.heappop(self._to_prepare)[2]()
            turn_ends = runner.work + _RUNNING * (until - runner.work) + _GENERATE
            while self._queue and runner.work < turn_ends:
                self._advance(heapq.heappop(self._queue)[2])

    def _advance(self, pending: _Pending) -> None:
        """Far into a run, a mutant is rehearsed near the failure before it earns a replay from the start."""
        result, start = pending.result, self._oracle.first_step - pending.window
        assert pending.compiled
        if start > _SHORT_RUN:
            rehearsal = self._runner.run(pending.compiled, pending.tolerance, start)
            cures = self._oracle.cures_first(rehearsal)
            result.quality = max(result.quality, _REHEARSED * self._oracle.quality(rehearsal))
            result.outcome = rehearsal if cures else result.outcome
            pending.window = self._oracle.first_step if cures else _WINDOW_GROWTH * pending.window
            if cures:
                factor = 1 + _CURED_IN_REHEARSAL * result.quality
            elif rehearsal.abandoned:
                factor = _ABANDONED_IN_REHEARSAL
            else:
                factor = _MOVED_IN_REHEARSAL if rehearsal.moved else _IDLE_IN_REHEARSAL
            self._push(pending, result.priority * factor)
        else:
            self._record(result, outcome := self._runner.run(pending.compiled, pending.tolerance))
            if outcome.abandoned:
                pending.tolerance = math.inf
                self._push(pending, result.priority * _ABANDONED)

    def _prepare(self, pending: _Pending) -> None:
        result, site = pending.result, pending.result.site
        assert site
        if site.process.kind == "initial":
            return self._record(result, self._runner.run_elaborated(result.mutant))
        if (compiled := self._runner.prepare(result.mutant)) is None:
            return None
        failure, effect = self._oracle.first_step, self._runner.first_effect(compiled)
        if effect > failure:
            return self._record(result, ReplayOutcome(is_inert=True))
        causes = self._causes(site)
        if site.kind == "gap":
            written = {signal for signals in compiled.reads.values() for signal in signals[:1]}
            causes = [cause for cause in causes if cause.signal in written]
        probed = causes[:_MOST_CAUSES_PROBED]
        event = self._runner.first_difference(compiled, [cause.event for cause in probed])
        result.cause = next((cause for cause in probed if cause.event is event), None)
        is_inert = event is None and bool(causes) and len(compiled.functions) == len(self._statements.copies(site))
        if is_inert and self._slice.is_complete and probed == causes:  # It changes nothing on the way to the failure.
            return self._record(result, ReplayOutcome())
        # A value that is built up over many cycles, as in a shift register, needs the mutant in all of them.
        flowing = sorted((cause.event for cause in probed if cause.is_direct), key=lambda it: it.step)
        flowing = [it for it in flowing if self._oracle.first_step - it.step < _LONGEST_BUILD_UP]
        event = self._runner.first_difference(compiled, flowing) or event
        pending.compiled, pending.effect = compiled, effect
        pending.window = _SHORT_RUN + self._oracle.first_step - event.step if event else _BLIND_WINDOW
        # A long run that passed vouches for the line, unless the mutant would have made no difference in all that time.
        dormant = effect / (failure + _SHORT_RUN)
        if dormant > _LATE:
            pending.window = failure  # A run from the start skips straight to the first effect.
        return self._push(
            pending,
            result.priority * (_OFF_THE_SLICE if is_inert and dormant < _LATE else 1) * (1 + _DORMANT * dormant**2),
        )

    def _record(self, result: MutantResult, outcome: ReplayOutcome) -> None:
        result.outcome, result.quality = outcome, self._oracle.quality(outcome)
        if result.quality and result.site and result.site.kind == "test":
            copies = (it for it in self._statements.copies(result.site) if it.process in self._events.replay.machine)
            result.never_held = not any(event.result for copy in copies for event in self._events.of(copy))

    def _is_convinced(self) -> bool:
        return any(result.quality >= _CONVINCING and result.mutant.prior >= _PLAUSIBLE for result in self.results)

    def _other_declarations(self) -> list[MutantResult]:
        return self._new((mutant, None, nearness) for mutant, nearness in self._declarations.others(self.nearness))
