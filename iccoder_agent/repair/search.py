"""The search: rounds of what-if replay and real simulation, going on from an edit that clearly helps.

The replay tries thousands of mutants a second against the recorded run, but cannot see a testbench that reacts. A
simulation is exact, but some hundred times dearer. So the replay proposes and the simulator decides. When no single
mutant passes, one that clearly puts the failure off becomes the root of a further, shorter search, to three edits deep.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from iccoder_agent.design.expressions import Place
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.cores import usable_cores
from iccoder_agent.process.worker import Worker
from iccoder_agent.repair import worker_calls
from iccoder_agent.repair.candidate import Candidate, Leads
from iccoder_agent.repair.runner import Runner
from iccoder_agent.repair.validation import Validated, Validator
from iccoder_agent.sim.result import RunResult
from iccoder_agent.trace.result import RankedMutant

# The replay is many times cheaper than a simulation, but blind to a testbench that reacts. So in each round it goes
# on, with this many times the work of a trace, while the other cores simulate edits that it has not picked.
_EFFORT = 2
_ROUNDS, _ROUNDS_AFTER_A_HELP = 7, 1
_MOST_CURING = 24  # Edits that cured something in the replay, simulated in one round.
_BATCH = 8
_SIMULATIONS_BETWEEN_HELPS = 150
_MOST_EDITS = 3
_PLAUSIBLE_ENOUGH = 0.53  # Finding such a fix ends the search after its round; a lesser one gets one round more.
_MOST_FIXES = 8
_CLEARLY_LATER = 1.5
_SCORE_POWER, _FAILED_SEED = 4, 0.1  # These put a plausibility on the scale of the closed-loop search's scores.


@dataclass
class Attempt:
    """One simulated candidate."""

    candidate: Candidate
    verdict: str
    gain: float  # Its progress as a multiple of its parent's.
    followed: bool = False

    @property
    def clearly_helps(self) -> bool:
        return self.gain >= _CLEARLY_LATER or (self.gain >= 1 and self.candidate.leads[-1].quality >= 0.5)

    @property
    def priority(self) -> float:
        lead = self.candidate.leads[-1]
        return lead.mutant.prior * (0.5 + lead.quality) * math.sqrt(min(self.gain, 20))


@dataclass
class _Node:
    """A failing design from which edits are tried: the original, or one that an edit has helped."""

    candidate: Candidate
    result: RunResult  # With a dump.
    tried: set[object] = field(default_factory=set)
    attempts: list[Attempt] = field(default_factory=list)

    def untried(self, leads: Leads) -> list[RankedMutant]:
        return [lead for lead in leads.edits if (lead.mutant.file, lead.mutant.splices) not in self.tried]


class Search:
    """Cancellation arrives as `Cancelled`; all that was found until then stays in the attributes."""

    def __init__(
        self, runner: Runner, validator: Validator, worker: Worker, cancel: Cancel, progress: Callable[[str], None]
    ) -> None:
        self._runner, self._validator, self._progress = runner, validator, progress
        self._worker, self._cancel = worker, cancel
        self._original = Candidate(runner.case.sources)
        self._jobs = usable_cores()
        self.leads: Leads | None = None
        self.attempts: list[Attempt] = []  # Of single edits to the original.
        self.validated: list[Validated] = []
        self.seeds_failed: dict[int, int] = {}  # By position in `validated`.
        self.simulations = 0
        self.simulations_to_first_fix: int | None = None

    def run(self, best: list[RankedMutant], earlier: "Search | None") -> None:
        """`best` is the trace's own mutants, which need no further replay. It goes on from an earlier search."""
        root = _Node(self._original, self._runner.baseline, attempts=self.attempts)
        if earlier:
            self.simulations, self.leads = earlier.simulations, earlier.leads
            self.attempts += (it for it in earlier.attempts if it.verdict != "pass")
            root.tried = {(it.mutant.file, it.mutant.splices) for each in self.attempts for it in each.candidate.leads}
            best = root.untried(Leads(best, [], {}))
        with ThreadPoolExecutor(self._jobs, "fix-search") as self._pool:
            self._simulate(root, _spread([lead for lead in best if lead.quality], _MOST_CURING) or best[:1])
            self._explore(root, _ROUNDS)
            if len(self.validated) > 1:
                self._progress("comparing the fixes on other seeds")
                counts = self._pool.map(
                    self._validator.other_seeds_failed, [validated.candidate for validated in self.validated]
                )
                self.seeds_failed = dict(enumerate(counts))

    def fixes(self) -> list[Validated]:
        """The most plausible first."""
        scored = [
            replace(
                it, score=it.candidate.plausibility**_SCORE_POWER * _FAILED_SEED ** self.seeds_failed.get(position, 0)
            )
            for position, it in enumerate(self.validated)
        ]
        order = sorted(enumerate(scored), key=lambda it: (self.seeds_failed.get(it[0], 0), -it[1].score))
        by_place: Counter[tuple[Place, ...]] = Counter()
        fixes = []
        for _, validated in order:  # More than two at one place are mostly the same thing in other words.
            by_place[places := tuple(validated.candidate.places())] += 1
            fixes += [validated] * (by_place[places] <= 2)
        return fixes

    def _explore(self, node: _Node, rounds: int) -> None:
        leads = self._leads(node, 0)
        if leads is None:
            return
        if node.candidate.leads:
            self._simulate(node, _spread([lead for lead in node.untried(leads) if lead.quality], _MOST_CURING))
        with ThreadPoolExecutor(1, "fix-replay") as replaying:
            for number in range(rounds):
                had_a_fix = bool(self.validated)
                if had_a_fix and (node.candidate.leads or self._has_a_plausible_fix()):
                    return
                better = replaying.submit(self._leads, node, _EFFORT)
                while not self.validated and not better.done() and (batch := node.untried(leads)[:_BATCH]):
                    self._simulate(node, batch, until_a_fix=True)
                leads = better.result() or leads
                self._simulate(node, _spread([lead for lead in node.untried(leads) if lead.quality], _MOST_CURING))
                if had_a_fix:
                    return
                if number % 2 == 0:
                    self._follow_a_help(node)
        while (
            not node.candidate.leads
            and not self.validated
            and (batch := node.untried(leads)[:_SIMULATIONS_BETWEEN_HELPS])
        ):
            self._simulate(node, batch, until_a_fix=True)
            self._follow_a_help(node)

    def _has_a_plausible_fix(self) -> bool:
        return any(validated.candidate.plausibility >= _PLAUSIBLE_ENOUGH for validated in self.validated)

    def _leads(self, node: _Node, effort: float) -> Leads | None:
        assert node.result.dump
        dump = node.result.dump.relative_to(self._runner.workspace.root).as_posix()
        given = self._runner.workspace, node.candidate.sources, dump, node.result.log.failures, effort
        leads = self._worker.call(worker_calls.leads.find_leads, *given, cancel=self._cancel)
        if not node.candidate.leads:
            self.leads = leads
        return leads

    def _simulate(self, node: _Node, leads: list[RankedMutant], until_a_fix: bool = False) -> None:
        before = self._runner.progress(node.result)
        for candidate, result in self._results(
            node, leads, lambda: len(self.validated) >= (1 if until_a_fix else _MOST_FIXES)
        ):
            self.simulations += 1
            # The first failure can come long before the end, so a promising edit that outlasts it may be passing.
            if result.verdict == "timeout" and candidate.leads[-1].quality > 0.8 and self._runner.ended_early:
                result = self._runner.patient(candidate.sources)
            node.attempts.append(
                Attempt(candidate, result.verdict, self._runner.progress(result) / before if before else 0)
            )
            is_new = all(candidate.texts != validated.candidate.texts for validated in self.validated)
            if result.verdict == "pass" and is_new and self._needs_every_edit(candidate):
                if validated := self._validator.validate(candidate):
                    self.validated.append(validated)
                    self.simulations_to_first_fix = self.simulations_to_first_fix or self.simulations
                else:
                    node.attempts[-1].verdict = "rejected"
            self._progress(f"{self.simulations} simulations, {len(self.validated)} passing")

    def _results(
        self, node: _Node, leads: list[RankedMutant], enough: Callable[[], bool]
    ) -> Iterator[tuple[Candidate, RunResult]]:
        """In order, a few ahead on other cores."""
        running: list[tuple[Candidate, Future[RunResult]]] = []
        pending = leads[::-1]
        while True:
            while pending and len(running) < 2 * self._jobs and not enough():
                lead = pending.pop()
                node.tried.add((lead.mutant.file, lead.mutant.splices))
                candidate = node.candidate.plus(lead)
                running.append((candidate, self._pool.submit(self._runner.quick, candidate.sources)))
            if not running:
                return
            candidate, future = running.pop(0)
            yield candidate, future.result()

    def _needs_every_edit(self, candidate: Candidate) -> bool:
        """A last edit that is enough by itself makes those before it noise. It is then tried alone."""
        last = candidate.leads[-1]
        if len(candidate.leads) < 2 or self.leads is None:
            return True
        line = candidate.places()[-1]
        alone = next(
            (
                it
                for it in self.leads.edits
                if ((it.mutant.file, it.mutant.line), it.mutant.summary) == (line, last.mutant.summary)
            ),
            None,
        )
        if alone is None:
            return True
        known = len(self.validated)
        self._simulate(_Node(self._original, self._runner.baseline, attempts=self.attempts), [alone])
        return self.attempts[-1].verdict != "pass" and len(self.validated) == known

    def _follow_a_help(self, node: _Node) -> None:
        if self.validated or len(node.candidate.leads) + 1 >= _MOST_EDITS:
            return
        best = max(
            (attempt for attempt in node.attempts if attempt.clearly_helps and not attempt.followed),
            key=lambda it: it.priority,
            default=None,
        )
        if best:
            best.followed = True
            result = self._runner.dumped(best.candidate.sources)
            self.simulations += 1
            if result.dump:
                self._explore(_Node(best.candidate, result), _ROUNDS_AFTER_A_HELP)
                self._runner.discard(result)


def _spread(leads: list[RankedMutant], most: int) -> list[RankedMutant]:
    """The best few of each line before more of any one."""
    seen: dict[Place, int] = {}
    ranked = []
    for position, lead in enumerate(leads):
        count = seen[lead.mutant.file, lead.mutant.line] = seen.get((lead.mutant.file, lead.mutant.line), 0) + 1
        ranked.append((count > 4, position, lead))
    return [lead for _, _, lead in sorted(ranked)[:most]]
