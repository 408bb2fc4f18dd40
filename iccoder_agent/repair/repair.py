"""One search from start to end, within its budget, by the engine that suits the test's cost.

Where a simulation is cheap, the trace's replay proposes edits and the test's own simulator tries each (`search`). That
takes a second or two on a small design, less than Verilator needs to build anything. Where a simulation is dear, or
that search has found nothing in its share of the budget, thousands of mutants go into Verilator (`closed_loop`). If
Verilator cannot run the test, the first of those mutants are tried one by one.
"""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from iccoder_agent.design.expressions import Place
from iccoder_agent.errors import Cancelled, IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.worker import Worker
from iccoder_agent.repair.budget import Budget
from iccoder_agent.repair.candidate import Candidate
from iccoder_agent.repair.closed_loop.engine import ClosedLoopEngine, place_of, why_unavailable
from iccoder_agent.repair.closed_loop.listing import Listing
from iccoder_agent.repair.confidence import ambiguity_of
from iccoder_agent.repair.rerank import rerank
from iccoder_agent.repair.runner import Runner
from iccoder_agent.repair.search import Search
from iccoder_agent.repair.since import Bisection
from iccoder_agent.repair.validation import Validated, Validator
from iccoder_agent.sim.result import RunResult
from iccoder_agent.trace.result import Debugged, Fix, Suspect, Trace
from iccoder_agent.workspace import text
from iccoder_agent.workspace.diffs import git_patch, readable_diff
from iccoder_agent.workspace.paths import Workspace

if TYPE_CHECKING:
    from iccoder_agent.model.settings import ModelSettings

_MOST_SUSPECTS = 20
_MOST_REJECTIONS = 3
_DEAR_SECONDS = 0.3  # With runs as long as this, one at a time, a minute is good for only a few hundred edits.
_LARGE_DESIGN = 400  # Lines.
_LUCKY = 2  # A pass that fails so many other seeds says less of its line than the trace does.
_LEAST_CLOSED_LOOP_SECONDS = 15  # For the shortlist, one build and one confirmation.
_LEAST_LEFT_OVER = 8  # Seconds. With fewer, a second engine would not get beyond its start.
_FIRST_ENGINE_SHARE = 0.4
_BY_CHANCE = 150  # Simulations. A fix that took more was not what the replay pointed at, so its rivals are sought.
_SMALL_REVERSION = 3  # Lines. A larger one undoes work that was meant, so a smaller fix is sought too.


class Repair:
    def __init__(
        self, workspace: Workspace, worker: Worker, found: Debugged, baseline: RunResult, folder: Path, budget: Budget
    ) -> None:
        self._workspace, self._worker, self._found, self._baseline = workspace, worker, found, baseline
        self._folder, self._budget = folder, budget
        self._validators: list[Validator] = []
        self._search: Search | None = None
        self._engine: ClosedLoopEngine | None = None
        self._listing = Listing(workspace, found.case, baseline, budget)
        self._reversion: Validated | None = None
        self._culprits: list[Place] = []
        self._ran_out = False
        self._outcome = (
            "the unchanged testbench passes" if found.verdict in ("fail", "timeout") else "the symptom is gone"
        )

    def run(
        self,
        trace: Callable[[], Trace],
        originals: Mapping[str, bytes],
        since: Bisection | None,
        model: "ModelSettings | None" = None,
    ) -> None:
        """Fills in the trace, the fixes and the notes. `originals` is the editable files as they were read."""
        if not model:
            return self._search_edits(trace, originals, since)
        from iccoder_agent.repair.model_patches import ModelPatches

        found, is_wanted = self._found, False
        patches = ModelPatches(model, self._workspace, self._worker, originals, self._budget)

        def trace_and_ask() -> Trace:
            patches.start(found, traced := trace(), self._baseline, self._folder / "model")
            return traced

        try:
            self._search_edits(trace_and_ask, originals, since)
            is_wanted = all(fix.ambiguity for fix in found.fixes)
        finally:
            patches.finish(is_wanted=is_wanted)
        found.notes.append(patches.note)
        found.simulations += patches.simulations
        if patches.fix:
            self._add_patch(patches.fix, originals)
        return None

    def _add_patch(self, patch: Validated, originals: Mapping[str, bytes]) -> None:
        """After the search's own fixes, since free text can fit a test more easily than one small edit can."""
        found, doubt = self._found, "a model wrote it with the test in view, and only these tests have checked it"
        assert found.trace
        if all(fix.texts != patch.candidate.texts for fix in found.fixes):
            found.fixes.append(replace(_as_fix(self._workspace, patch, originals, doubt), origin="model"))
            found.simulations_to_first_fix = found.simulations_to_first_fix or found.simulations
            ranked = rerank(found.trace.suspects, [], [], [*self._fixes(), patch], [], found.sources, self._outcome)
            found.trace.suspects = ranked[:_MOST_SUSPECTS]

    def _search_edits(
        self, trace: Callable[[], Trace], originals: Mapping[str, bytes], since: Bisection | None
    ) -> None:
        found, budget = self._found, self._budget
        if since and since.culprits:
            found.trace = trace()
            self._revert(since.undone(since.culprits), since.places)
        with closing(self._listing):
            obstacle = "" if self._reversion and len(self._culprits) <= _SMALL_REVERSION else self._seek(trace)
        assert found.trace
        self._conclude(found.trace, originals)
        if obstacle:
            found.notes.append(
                f"Edits were simulated one at a time. The fast search on Verilator was not used: {obstacle}."
            )
        if budget.is_stopped:
            found.notes.append("The search was stopped early.")
        elif self._ran_out:
            found.notes.append(f"The search used its {budget.seconds:g} s; a larger budget tries more.")
        elif self._search and not self._search.leads:
            found.notes.append("No edit could be made: the search needs a design that the slang front end can replay.")

    def _seek(self, trace: Callable[[], Trace]) -> str:
        """Gives why the closed-loop search was not used, if it was wanted."""
        found = self._found
        obstacle = (
            why_unavailable(self._workspace, found.case, self._baseline)
            if self._budget.seconds >= _LEAST_CLOSED_LOOP_SECONDS
            else "the budget is too short"
        )
        is_dear = self._baseline.seconds > _DEAR_SECONDS or self._baseline.simulator == "verilator"
        if not obstacle and self._is_large() and self._has_left(_LEAST_CLOSED_LOOP_SECONDS):
            self._listing.start()  # It is nearly always wanted, and the trace leaves a core idle.
        if not obstacle and not is_dear:
            found.trace = found.trace or trace()
            is_dear = self._is_blind()
        if not obstacle and not is_dear:
            self._one_at_a_time(_FIRST_ENGINE_SHARE)
        if not obstacle and (is_dear or self._wants_a_second_engine()):
            obstacle = self._from_the_shortlist(trace, on_verilator=True)
        found.trace = found.trace or trace()
        wants_the_shortlist = self._is_large() and self._is_blind() and self._is_open(_LEAST_CLOSED_LOOP_SECONDS)
        if wants_the_shortlist and not self._engine and (fault := self._from_the_shortlist(trace, on_verilator=False)):
            found.notes.append(f"Only the trace's own edits were tried, since no others could be listed: {fault}.")
        is_first = not self._search and not self._engine
        if is_first or ((not self._search or self._ran_out) and self._is_open(_LEAST_LEFT_OVER)):
            self._one_at_a_time(1)
        return obstacle if is_dear or (self._ran_out and not self._edits()) else ""

    def _is_blind(self) -> bool:
        """Whether the replay proposes no edit, or none that stands out among very many."""
        trace = self._found.trace
        assert trace
        return not trace.mutants or (trace.is_weak and self._is_large())

    def _is_large(self) -> bool:
        files, benches = self._found.sources.files, self._found.sources.bench_files
        return sum(it.text.count("\n") for path, it in files.items() if path not in benches) > _LARGE_DESIGN

    def _wants_a_second_engine(self) -> bool:
        to_first = self._search and self._search.simulations_to_first_fix
        is_unsettled = to_first > _BY_CHANCE if to_first else self._ran_out
        return is_unsettled and self._has_left(_LEAST_CLOSED_LOOP_SECONDS)

    def _is_open(self, seconds: float) -> bool:
        """Whether a fix is still wanted, with that long to find it."""
        return self._has_left(seconds) and not self._edits()

    def _has_left(self, seconds: float) -> bool:
        return self._budget.seconds_left > seconds and not self._budget.is_stopped

    @contextmanager
    def _share(self, fraction: float) -> Iterator[tuple[Runner, Cancel]]:
        with self._budget.share(fraction, None if self._validators else self._baseline.seconds) as stop:
            yield Runner(self._workspace, self._found.case, self._baseline, self._folder, stop), stop
        self._ran_out = stop.requested

    def _validator(self, runner: Runner, stop: Cancel) -> Validator:
        failing = {mismatch.signal for mismatch in self._found.trace.mismatches} if self._found.trace else set()
        self._validators.append(Validator(runner, failing, self._worker, stop))
        return self._validators[-1]

    def _revert(self, candidate: Candidate, places: list[Place]) -> None:
        self._culprits = places
        with self._share(1) as (runner, stop):
            self._reversion = self._validator(runner, stop).validate(candidate)

    def _one_at_a_time(self, fraction: float) -> None:
        assert self._found.trace
        with self._share(fraction) as (runner, stop):
            earlier = self._search
            self._search = Search(runner, self._validator(runner, stop), self._worker, stop, self._budget.report)
            self._search.run(self._found.trace.mutants, earlier)

    def _from_the_shortlist(self, trace: Callable[[], Trace], *, on_verilator: bool) -> str:
        """Gives why the edits could not be listed, or not be tried on Verilator."""
        found, budget, obstacle = self._found, self._budget, ""
        with self._share(1) as (runner, stop), ThreadPoolExecutor(1, "explore") as pool:
            engine = self._engine = ClosedLoopEngine(runner, self._folder, budget.deadline, stop, budget.report)
            exploring = pool.submit(engine.explore, self._listing, self._culprits, on_verilator=on_verilator)
            try:
                found.trace = found.trace or trace()
                engine.consider(found.trace, validator := self._validator(runner, stop))
            except BaseException:
                stop.request()
                raise
            try:
                exploring.result()
                if on_verilator:
                    engine.confirm(validator)
            except Cancelled:
                raise
            except IccoderError as error:
                obstacle = str(error).removesuffix(".")
            if not on_verilator or (obstacle and (self._search or self._is_blind())):
                engine.do_without_verilator(validator)
        self._ran_out = not engine.fixes() and (self._ran_out or not engine.search.is_exhausted)
        return obstacle

    def _edits(self) -> list[Validated]:
        """What the searches found, best first."""
        listed = self._engine.fixes() if self._engine else []
        places = [it.candidate.places()[0] for it in listed]
        replayed = (
            it for it in (self._search.fixes() if self._search else ()) if it.candidate.places()[0] not in places
        )
        return [*listed, *replayed]

    def _fixes(self) -> list[Validated]:
        """Once the changes that broke the test are known, an edit elsewhere only makes up for them."""
        if not self._reversion:
            return self._edits()
        within = [it for it in self._edits() if set(it.candidate.places()) <= set(self._culprits)]
        return [*within, replace(self._reversion, score=min((it.score for it in within), default=1))]

    def _conclude(self, trace: Trace, originals: Mapping[str, bytes]) -> None:
        found, search, engine, fixes = self._found, self._search, self._engine, self._fixes()
        rivals = [(fix.candidate.places()[0], fix.score) for fix in (fixes[:-1] if self._reversion else fixes)]
        passing: list[Suspect] = []
        if search:
            to_first = search.simulations_to_first_fix
            found.simulations_to_first_fix = to_first and found.simulations + to_first
            found.simulations += search.simulations
        if engine:
            if first := engine.search.trials_to_first_pass or engine.direct.runs_to_first_fix:
                found.simulations_to_first_fix = found.simulations_to_first_fix or found.simulations + first
            found.simulations += engine.search.trials + engine.direct.runs
            for other in (it for it in engine.unconfirmed() if not self._reversion or place_of(it) in self._culprits):
                rivals.append((place := place_of(other), other.score))
                summary = " and ".join(entry.mutant.summary for entry in other.entries)
                reason = f"with {summary}, the testbench passes in the fast search; it was not confirmed"
                if other.salts_failed < _LUCKY:
                    passing.append(Suspect(*place, reason, found.sources.line(*place).strip()))
            near = engine.near_a_pass() if fixes and trace.is_weak and not self._reversion else {}
            passing += (Suspect(*place, reason, found.sources.line(*place).strip()) for place, reason in near.items())
        if fixes:
            found.simulations_to_first_fix = found.simulations_to_first_fix or found.simulations
        is_from_the_shortlist = bool(engine and engine.fixes() and not self._reversion)
        traced = [(it.file, it.line) for it in trace.suspects if it.score] if is_from_the_shortlist else None
        found.fixes = [_as_fix(self._workspace, fix, originals, ambiguity_of(fix, rivals, traced)) for fix in fixes]
        leads, attempts = (search.leads, search.attempts) if search else (None, [])
        ranked = rerank(
            trace.suspects, leads.suspects if leads else [], attempts, fixes, passing, found.sources, self._outcome
        )
        trace.suspects = ranked[:_MOST_SUSPECTS]
        chains = (leads.chains.get((it.file, it.line)) for it in trace.suspects) if leads else ()
        trace.chain = next(filter(None, chains), trace.chain)
        for validator in self._validators[-1:]:
            found.notes += _validation_notes(validator, fixes)


def _validation_notes(validator: Validator, fixes: list[Validated]) -> list[str]:
    notes = validator.rejections[:_MOST_REJECTIONS]
    if not fixes and (candidate := validator.unfinished):
        file, line = candidate.places()[0]
        notes.append(f"{file}:{line}: {candidate.summary} passes, but the search ended before it was validated.")
    if fixes and fixes[0].still_fails:
        notes.append(f"With the first fix, these fail as they did before: {', '.join(fixes[0].still_fails[:5])}.")
    if fixes and validator.not_run:
        more = f" and {len(validator.not_run) - 5} more" if len(validator.not_run) > 5 else ""
        notes.append(f"The fixes were not tried on {', '.join(validator.not_run[:5])}{more}; run `regress`.")
    return notes


def _as_fix(workspace: Workspace, validated: Validated, originals: Mapping[str, bytes], ambiguity: str) -> Fix:
    texts = validated.candidate.texts
    return Fix(
        *validated.candidate.places()[0],
        summary=validated.candidate.summary,
        diff="".join(readable_diff(path, text.decode(originals[path], path), new) for path, new in texts.items()),
        patch="".join(
            git_patch(path, originals[path], text.encode_like(new, originals[path], path), workspace.root)
            for path, new in texts.items()
        ),
        texts=texts,
        also_passes=validated.also_passes,
        ambiguity=ambiguity,
    )
