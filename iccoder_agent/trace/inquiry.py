"""Stage 4's experiments: which edits are put to the what-if replay, in what order, within a fixed amount of work."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from iccoder_agent.design.expressions import Const, Ref, Signal
from iccoder_agent.design.model import Site
from iccoder_agent.design.sources import Sources
from iccoder_agent.trace.edits.at_sites import SiteEdits, is_editable
from iccoder_agent.trace.edits.declarations import DeclarationEdits
from iccoder_agent.trace.edits.edit import Edit
from iccoder_agent.trace.edits.surroundings import Surroundings
from iccoder_agent.trace.events import Events
from iccoder_agent.trace.findings import Finding
from iccoder_agent.trace.oracle import Oracle, Verdict
from iccoder_agent.trace.slicing import Cause, Slice
from iccoder_agent.trace.what_if import EditedSites, WhatIf

_TOLERANCE = 5.0  # An edit that breaks this much is abandoned, and taken up again only if there is time.
_CONVINCING = 0.9
_UNREACHED, _OUTSIDE = 0.35, 0.1  # The nearness of a site beyond the end of the walk, and off its way.
_SHORT_RUN = 50  # Steps.
_REHEARSED = 0.6  # What a cure counts for until the whole run has been replayed.
_DORMANT = 5
# Preparing an edit is cheap and shows whether it lay dormant, so it goes ahead of running others.
_SIMPLE_FIRST, _WIDE_FIRST = 4, 2.5
_GENERATE = 25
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
        self._site_edits, self._declarations = SiteEdits(around), DeclarationEdits(around)
        self._what_if = WhatIf(events, oracle, sources)
        self._budget = budget
        self._exhausted: set[Site] = set()
        self._known: set[object] = set()
        self._queue: list[tuple[float, int, _Attempt]] = []
        self._order = itertools.count()
        self._causes_of: dict[Site, list[Cause]] = {}
        self.trials: list[Trial] = []
        self.nearness: dict[Site, float] = {}  # For one copy of each statement in the slice, nearest first.
        for site, nearness in sorted(self._nearness(), key=lambda pair: -pair[1]):
            if not any(copy in self.nearness for copy in self._site_edits.copies(site)):
                self.nearness[site] = nearness

    def run(self) -> None:
        budget = self._budget
        replayed = [site for site in self.nearness if site.process in self._events.replay.machine]
        self._enqueue(self._generated(replayed, self._simple, 0.1 * budget), _SIMPLE_FIRST)
        self._enqueue(self._generated(replayed, self._site_edits.wide, 0.15 * budget))
        self._work_through_queue(0.9 * budget)
        self._elaborate(self._new(self._indicated_declarations()), 0.25 * budget)
        if not self._is_convinced():
            self._elaborate(self._new(self._other_declarations()), 0.3 * budget)
        if not self._is_convinced():
            self._work_through_queue(self._what_if.work + 0.6 * budget)

    def go_on(self, effort: float) -> None:
        """Widens the inquiry to edits that it had no time for: in the slice, and then outside it."""
        self._new(self._other_declarations())
        if not effort:
            return
        most = len(self.trials) + 0.15 * effort * self._budget / _GENERATE
        outside = [site for site in self._model.sites if is_editable(site) and site is self._site_edits.copies(site)[0]]
        for site in dict.fromkeys((*self.nearness, *outside)):
            if len(self.trials) < most and site not in self._exhausted:
                self._exhausted.add(site)
                edits = (*self._simple(site), *self._site_edits.wide(site))
                trials = self._new((edit, site, self.nearness.get(site, _OUTSIDE)) for edit in edits)
                self._enqueue(trials if site.process in self._events.replay.machine else [])
        self._work_through_queue(self._what_if.work + 0.85 * effort * self._budget)

    def _nearness(self) -> Iterator[tuple[Site, float]]:
        for site, causes in self._slice.causes.items():
            if is_editable(site):
                # A statement that seldom ran before the failure has had little chance to prove itself.
                runs = sum(
                    event.step <= self._oracle.first_step and bool(event.result or site.kind == "gap")
                    for event in self._events.of(site)
                )
                yield site, (0.6 + 0.4 / math.log2(2 + runs)) / (1 + 0.03 * min(cause.distance for cause in causes))
        for site, distance in self._slice.static.items():
            if is_editable(site):
                yield site, 0.6 / (1 + 0.03 * distance)
        if not self._slice.is_complete:  # What the walk did not reach may still have mattered.
            yield from ((site, _UNREACHED) for site in self._static_cone() if is_editable(site))

    def _static_cone(self) -> list[Site]:
        signals = {self._model.by_name[self._oracle.mismatches[number].signal]: None for number in self._oracle.first}
        pending = list(signals)
        sites: dict[Site, None] = {}
        for signal in pending:
            for site in self._model.drivers.get(signal, ()):
                for part in (
                    (site, *(test for test, _ in site.guards))
                    if not site.process.in_bench or site.kind == "port"
                    else ()
                ):
                    sites[part] = None
                    pending += [source for source in part.reads if source not in signals]
                    signals.update(dict.fromkeys(part.reads))
        return list(sites)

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

    def _generated(self, sites: list[Site], generate: Callable[[Site], Iterator[Edit]], work: float) -> list[Trial]:
        trials: list[Trial] = []
        for site in sites:
            if _GENERATE * len(trials) < work:
                trials += self._new((edit, site, self.nearness[site]) for edit in generate(site))
        self._what_if.work += _GENERATE * len(trials)
        return trials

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

    def _enqueue(self, trials: list[Trial], eagerness: float = _WIDE_FIRST) -> None:
        for trial in trials:
            heapq.heappush(self._queue, (-trial.promise * eagerness, next(self._order), _Attempt(trial)))

    def _push(self, attempt: _Attempt, hope: float) -> None:
        attempt.trial.hope = hope
        length = min(attempt.window, self._oracle.first_step - attempt.effect)
        heapq.heappush(self._queue, (-hope / max(1, length / _SHORT_RUN) ** 0.15, next(self._order), attempt))

    def _work_through_queue(self, until: float) -> None:
        """Best first. Far into a run, an edit is rehearsed near the failure before it earns a replay from the start."""
        while self._queue and self._what_if.work < until:
            attempt = heapq.heappop(self._queue)[2]
            trial = attempt.trial
            if attempt.edited is None:
                self._prepare(attempt)
            elif (start := self._oracle.first_step - attempt.window) > _SHORT_RUN:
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
            return self._record(trial, Verdict())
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

    def _indicated_declarations(self) -> Iterator[tuple[Edit, Site | None, float]]:
        """Those that a structural fault points at, and parameters whose use could be edited to good effect."""
        for finding in self._findings:
            if finding.signal:
                yield from ((edit, None, 1.0) for edit in self._of_signal(finding.signal) if edit.prior >= 0.4)
        for site in self._static_cone():
            sides = [side.signal for side in (site.target, site.value) if site.kind == "port" and isinstance(side, Ref)]
            if len({signal.width for signal in sides}) == 2:
                narrower, wider = sorted(sides, key=lambda signal: signal.width)
                yield from ((edit, None, 1.0) for edit in self._declarations.widened(narrower, wider.width))
        for site in self.nearness:
            timing = [*self._declarations.of_assignment(site), *self._declarations.of_timing(site.process)]
            yield from ((edit, None, 1.0) for edit in timing if edit.prior >= 0.9)
        for trial in sorted(self.trials, key=lambda trial: -trial.quality)[:4]:
            for constant in (
                _constants(trial.site)
                if trial.quality > 0.5 and trial.edit.kind in ("off by one", "constant", "operator")
                else ()
            ):
                yield from ((edit, None, 0.8) for edit in self._declarations.of_constant(constant) if edit.prior >= 0.6)

    def _other_declarations(self) -> Iterator[tuple[Edit, Site | None, float]]:
        constants = {
            constant.declared: (constant, nearness)
            for site, nearness in reversed(self.nearness.items())
            for constant in _constants(site)
        }
        for constant, nearness in constants.values():
            yield from ((edit, None, nearness) for edit in self._declarations.of_constant(constant))
        signals = {
            signal.declared: (signal, nearness)
            for site, nearness in reversed(self.nearness.items())
            for signal in site.writes
        }
        for signal, nearness in signals.values():
            yield from (
                (edit, None, nearness * (1 if self._looks_cramped(signal) else 0.5)) for edit in self._of_signal(signal)
            )
        for site, nearness in self.nearness.items():
            timing = [*self._declarations.of_assignment(site), *self._declarations.of_timing(site.process)]
            yield from ((edit, None, nearness) for edit in timing)

    def _of_signal(self, signal: Signal) -> Iterator[Edit]:
        yield from self._declarations.of_signal(signal)
        for constant in self._declarations.width_parameters(signal):
            yield from (
                edit
                for edit in self._declarations.of_constant(constant)
                if edit.kind == "parameter" and "+" in edit.summary
            )

    def _looks_cramped(self, signal: Signal) -> bool:
        """Arithmetic that may have overflowed, unlike a plain copy."""
        values = (site.value for site in self._model.drivers.get(signal, ()) if site.value)
        return signal.width > 1 and any(
            getattr(node, "op", "") in ("+", "-", "*", "<<") for value in values for node in value.walk()
        )


def _constants(site: Site | None) -> list[Const]:
    nodes = (node for root in (site.inputs if site else ()) for node in root.walk())
    return [node for node in nodes if isinstance(node, Const) and node.declared]
