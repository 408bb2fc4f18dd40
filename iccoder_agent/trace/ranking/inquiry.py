"""Stage 4's experiments: which edits are put to the what-if replay, in what order, within a fixed amount of work."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from iccoder_agent.design.model import Site
from iccoder_agent.design.sources import Sources
from iccoder_agent.mutate.at_sites import SiteEdits, is_editable
from iccoder_agent.mutate.edit import Edit
from iccoder_agent.mutate.surroundings import Surroundings
from iccoder_agent.replay.events import Events
from iccoder_agent.trace.ranking.declaration_leads import DeclarationLeads
from iccoder_agent.trace.ranking.findings import Finding
from iccoder_agent.trace.ranking.nearness import nearness_of
from iccoder_agent.trace.ranking.oracle import Oracle, Verdict
from iccoder_agent.trace.ranking.slicing import Cause, Slice
from iccoder_agent.trace.ranking.what_if import EditedSites, WhatIf

_TOLERANCE = 5.0  # An edit that breaks this much is abandoned, and taken up again only if there is time.
_CONVINCING = 0.9
_OUTSIDE = 0.1  # The nearness of a site that is off the way to the failure.
_SHORT_RUN = 50  # Steps.
_REHEARSED = 0.6  # What a cure counts for until the whole run has been replayed.
_DORMANT = 5  # How much more hopeful an edit is if its first effect comes just before the failure.
_WIDE = 0.75  # Edits that bring in another name are many, so each waits longer.
_PREPARING = 0.5  # The share of the work that goes first to making and preparing edits.
_GENERATE = 35
_NEAR_A_CONSTANT = ("off by one", "constant", "operator")
_MOST_CAUSES_PROBED = 150


@dataclass
class Trial:
    edit: Edit
    site: Site | None
    promise: float  # Before it is tried: how plausible the edit is, and how near the failure.
    verdict: Verdict | None = None  # None if it was not tried.
    quality: float = 0.0
    cause: Cause | None = None  # Where in the slice it first makes a difference.
    hope: float = 0.0  # Its promise, adjusted by what has been seen of it so far.


@dataclass
class _Attempt:
    trial: Trial
    edited: EditedSites | None = None
    window: int = 0  # How many steps before the failure the next run starts.
    effect: int = 0  # The first step at which the edit changes anything.
    tolerance: float = _TOLERANCE


class Inquiry:
    def __init__(
        self, events: Events, oracle: Oracle, sources: Sources, found: Slice, findings: list[Finding], budget: float
    ) -> None:
        self._events, self._oracle, self._slice, self._findings = events, oracle, found, findings
        self._model = events.replay.machine.model
        around = Surroundings(self._model, sources)
        self._site_edits, self._declarations = SiteEdits(around), DeclarationLeads(around)
        self._what_if = WhatIf(events, oracle, sources)
        self._budget = budget
        self._is_widened = False
        self._to_prepare: list[tuple[float, int, Callable[[], None]]] = []
        self._known: set[object] = set()
        self._queue: list[tuple[float, int, _Attempt]] = []
        self._order = itertools.count()
        self._causes_of: dict[Site, list[Cause]] = {}
        self.trials: list[Trial] = []
        self.nearness: dict[Site, float] = {}  # For one copy of each statement in the slice, nearest first.
        for site, nearness in sorted(nearness_of(found, events, oracle), key=lambda pair: -pair[1]):
            if not any(copy in self.nearness for copy in self._site_edits.copies(site)):
                self.nearness[site] = nearness

    def run(self) -> None:
        budget = self._budget
        for site, nearness in self.nearness.items():
            self._plan(site, nearness)
        self._work_through_queues(0.9 * budget)
        best = sorted(self.trials, key=lambda trial: -trial.quality)[:4]
        helped = [it.site for it in best if it.site and it.quality > 0.5 and it.edit.kind in _NEAR_A_CONSTANT]
        indicated = self._declarations.indicated(self._findings, self.nearness, helped)
        self._elaborate(self._new((edit, None, nearness) for edit, nearness in indicated), 0.25 * budget)
        if not self._is_convinced():
            self._elaborate(self._other_declarations(), 0.3 * budget)
        if not self._is_convinced():
            self._work_through_queues(0.6 * budget)

    def go_on(self, effort: float) -> None:
        """Does more work, and widens the inquiry to the lines outside the slice."""
        self._other_declarations()
        if effort and not self._is_widened:
            self._is_widened = True
            for site in self._model.sites:
                if is_editable(site) and not any(copy in self.nearness for copy in self._site_edits.copies(site)):
                    self._plan(site, _OUTSIDE)
        self._work_through_queues(effort * self._budget)

    def _causes(self, site: Site) -> list[Cause]:
        if site not in self._causes_of:
            found = (cause for copy in self._site_edits.copies(site) for cause in self._slice.causes.get(copy, ()))
            self._causes_of[site] = sorted(found, key=lambda cause: cause.distance)
        return self._causes_of[site]

    def _simple(self, site: Site) -> Iterator[Edit]:
        if site.kind != "gap":
            return self._site_edits.simple(site)
        signals = [cause.signal for cause in self._causes(site)] or site.process.writes[:8]
        return self._site_edits.insertions(site, {signal.leaf for signal in signals})

    def _plan(self, site: Site, nearness: float) -> None:
        """Edits are made only when their turn comes: a large design has tens of thousands."""

        def generate(edits: Callable[[Site], Iterator[Edit]], eagerness: float) -> None:
            trials = self._new((edit, site, nearness) for edit in edits(site))
            self._what_if.work += _GENERATE * (3 + len(trials))
            for trial in trials if site.process in self._events.replay.machine else ():
                self._later(trial.promise * eagerness, partial(self._prepare, _Attempt(trial)))

        is_gap = site.kind == "gap"
        self._later(nearness * (0.6 if is_gap else 0.9), partial(generate, self._simple, 0.8 if is_gap else 1))
        self._later(nearness * 0.7 * _WIDE, partial(generate, self._site_edits.wide, _WIDE))

    def _later(self, urgency: float, work: Callable[[], None]) -> None:
        heapq.heappush(self._to_prepare, (-urgency, next(self._order), work))

    def _new(self, edits: Iterable[tuple[Edit, Site | None, float]]) -> list[Trial]:
        added = []
        for edit, site, nearness in edits:
            if (edit.file, edit.splices) not in self._known:
                self._known.add((edit.file, edit.splices))
                added.append(Trial(edit, site, edit.prior * nearness, hope=edit.prior * nearness))
        self.trials += added
        return added

    def _elaborate(self, trials: list[Trial], work: float) -> None:
        until = self._what_if.work + work
        for trial in sorted(trials, key=lambda trial: -trial.promise):
            if self._what_if.work < until:
                self._record(trial, self._what_if.run_elaborated(trial.edit))

    def _push(self, attempt: _Attempt, hope: float) -> None:
        attempt.trial.hope = hope
        length = min(attempt.window, self._oracle.first_step - attempt.effect)
        heapq.heappush(self._queue, (-hope / max(1, length / _SHORT_RUN) ** 0.15, next(self._order), attempt))

    def _work_through_queues(self, work: float) -> None:
        """Preparing an edit is cheap, and shows whether it lay dormant. So that goes first, then takes turns."""
        what_if, until = self._what_if, self._what_if.work + work
        while (self._to_prepare or self._queue) and what_if.work < until:
            turn_ends = what_if.work + _PREPARING * (until - what_if.work) + _GENERATE
            while self._to_prepare and what_if.work < turn_ends:
                heapq.heappop(self._to_prepare)[2]()
            turn_ends = what_if.work + 0.8 * (until - what_if.work) + _GENERATE
            while self._queue and what_if.work < turn_ends:
                self._advance(heapq.heappop(self._queue)[2])

    def _advance(self, attempt: _Attempt) -> None:
        """Far into a run, an edit is rehearsed near the failure before it earns a replay from the start."""
        trial, start = attempt.trial, self._oracle.first_step - attempt.window
        assert attempt.edited
        if start > _SHORT_RUN:
            rehearsal = self._what_if.run(attempt.edited, attempt.tolerance, start)
            cures = self._oracle.cures_first(rehearsal)
            trial.quality = max(trial.quality, _REHEARSED * self._oracle.quality(rehearsal))
            trial.verdict = rehearsal if cures else trial.verdict
            attempt.window = self._oracle.first_step if cures else 6 * attempt.window
            setback = 0.2 if rehearsal.abandoned else 0.7 if rehearsal.moved else 0.45
            self._push(attempt, trial.hope * (1 + 4 * trial.quality if cures else setback))
        else:
            self._record(trial, verdict := self._what_if.run(attempt.edited, attempt.tolerance))
            if verdict.abandoned:
                attempt.tolerance = math.inf
                self._push(attempt, trial.hope * 0.4)

    def _prepare(self, attempt: _Attempt) -> None:
        trial, site = attempt.trial, attempt.trial.site
        assert site
        if site.process.kind == "initial":
            return self._record(trial, self._what_if.run_elaborated(trial.edit))
        if (edited := self._what_if.prepare(trial.edit)) is None:
            return None
        failure, effect = self._oracle.first_step, self._what_if.first_effect(edited)
        if effect > failure:
            return self._record(trial, Verdict(is_inert=True))
        causes = self._causes(site)
        if site.kind == "gap":
            written = {signal for signals in edited.reads.values() for signal in signals[:1]}
            causes = [cause for cause in causes if cause.signal in written]
        probed = causes[:_MOST_CAUSES_PROBED]
        event = self._what_if.first_difference(edited, [cause.event for cause in probed])
        trial.cause = next((cause for cause in probed if cause.event is event), None)
        is_inert = event is None and bool(causes) and len(edited.functions) == len(self._site_edits.copies(site))
        if is_inert and self._slice.is_complete and probed == causes:  # It changes nothing on the way to the failure.
            return self._record(trial, Verdict())
        # A value that is built up over many cycles, as in a shift register, needs the edit in all of them.
        flowing = sorted((cause.event for cause in probed if cause.is_direct), key=lambda it: it.step)
        flowing = [it for it in flowing if self._oracle.first_step - it.step < 12 * _SHORT_RUN]
        event = self._what_if.first_difference(edited, flowing) or event
        attempt.edited, attempt.effect = edited, effect
        attempt.window = _SHORT_RUN + self._oracle.first_step - event.step if event else 8 * _SHORT_RUN
        # A long run that passed vouches for the line, unless the edit would have made no difference in all that time.
        dormant = effect / (failure + _SHORT_RUN)
        if dormant > 0.5:
            attempt.window = failure  # A run from the start skips straight to the first effect.
        return self._push(
            attempt, trial.hope * (0.3 if is_inert and dormant < 0.5 else 1) * (1 + _DORMANT * dormant**2)
        )

    def _record(self, trial: Trial, verdict: Verdict) -> None:
        trial.verdict, trial.quality = verdict, self._oracle.quality(verdict)

    def _is_convinced(self) -> bool:
        return any(trial.quality >= _CONVINCING and trial.edit.prior >= 0.5 for trial in self.trials)

    def _other_declarations(self) -> list[Trial]:
        return self._new((edit, None, nearness) for edit, nearness in self._declarations.others(self.nearness))
