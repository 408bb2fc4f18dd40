"""Stage 4's experiments: which edits are put to the what-if replay, in what order, within a fixed amount of work."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from iccoder_agent.design.expressions import Const, Signal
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

_TOLERANCE = 5.0  # An edit that breaks this much is set aside, and taken up again only if nothing else works.
_CONVINCING = 0.9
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


class Inquiry:
    def __init__(self, events: Events, oracle: Oracle, sources: Sources, found: Slice, findings: list[Finding]) -> None:
        self._events, self._oracle, self._slice, self._findings = events, oracle, found, findings
        self._model = events.replay.machine.model
        around = Surroundings(self._model, sources)
        self._site_edits, self._declarations = SiteEdits(around), DeclarationEdits(around)
        self._what_if = WhatIf(events, oracle, sources)
        self._known: set[object] = set()
        self._set_aside: list[tuple[Trial, EditedSites]] = []
        self.trials: list[Trial] = []
        self.nearness: dict[Site, float] = {}  # For one copy of each statement in the slice, nearest first.
        for site, nearness in sorted(self._nearness(), key=lambda pair: -pair[1]):
            if not any(copy in self.nearness for copy in self._site_edits.copies(site)):
                self.nearness[site] = nearness

    def run(self, budget: float) -> None:
        """Each pass may use the work up to its share of `budget`."""
        replayed = [site for site in self.nearness if site.process in self._events.replay.machine]
        self._try_all(self._generated(replayed, self._simple, 0.1 * budget), 0.45 * budget)
        self._try_all(
            self._generated(replayed, self._site_edits.wide, 0.15 * budget),
            (0.65 if self._is_convinced() else 0.85) * budget,
        )
        self._try_all(self._new(self._indicated_declarations()), self._what_if.work + 0.25 * budget)
        if not self._is_convinced():
            for trial, edited in self._set_aside:
                if self._what_if.work < 1.3 * budget:
                    self._record(trial, self._what_if.run(edited, math.inf))
        if not self._is_convinced():
            self._try_all(self._new(self._other_declarations()), self._what_if.work + 0.4 * budget)

    def list_untried(self, most: int) -> None:
        """Adds the edits that the replay had no time or means for: in the slice, and then outside it."""
        outside = [site for site in self._model.sites if is_editable(site) and site not in self.nearness]
        for site in (*self.nearness, *outside):
            if len(self.trials) < most and (site in self.nearness or site is self._site_edits.copies(site)[0]):
                edits = (*self._simple(site), *self._site_edits.wide(site))
                self._new((edit, site, self.nearness.get(site, 0.1)) for edit in edits)
        self._new(self._other_declarations())

    def _nearness(self) -> Iterator[tuple[Site, float]]:
        for site, causes in self._slice.causes.items():
            if is_editable(site):
                # A statement that seldom ran before the failure has had little chance to prove itself.
                runs = sum(
                    event.step <= self._oracle.first_step and bool(event.result or site.kind == "gap")
                    for event in self._events.of(site)
                )
                yield site, (0.6 + 0.4 / math.log2(2 + runs)) / (1 + 0.03 * min(cause.distance for cause in causes))
        yield from (
            (site, 0.6 / (1 + 0.03 * distance)) for site, distance in self._slice.static.items() if is_editable(site)
        )

    def _causes(self, site: Site) -> list[Cause]:
        copies = self._site_edits.copies(site)
        return sorted(
            (cause for copy in copies for cause in self._slice.causes.get(copy, ())), key=lambda it: it.distance
        )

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
                added.append(Trial(edit, site, edit.prior * nearness))
        self.trials += added
        return added

    def _try_all(self, trials: list[Trial], until: float) -> None:
        causes: dict[Site, list[Cause]] = {}
        for trial in sorted(trials, key=lambda trial: -trial.promise):
            if self._what_if.work > until:
                return
            site = trial.site
            if trial.edit.variants is None or site is None or site.process.kind == "initial":
                self._record(trial, self._what_if.run_elaborated(trial.edit))
            elif edited := self._what_if.prepare(trial.edit):
                if site not in causes:
                    causes[site] = self._causes(site)
                self._try(trial, edited, causes[site])

    def _try(self, trial: Trial, edited: EditedSites, causes: list[Cause]) -> None:
        probed = causes[:_MOST_CAUSES_PROBED]
        if trial.site and trial.site.kind == "gap":
            written = {signal for signals in edited.reads.values() for signal in signals[:1]}
            probed = [cause for cause in causes if cause.signal in written][:_MOST_CAUSES_PROBED]
        event = self._what_if.first_difference(edited, [cause.event for cause in probed])
        trial.cause = next((cause for cause in probed if cause.event is event), None)
        # An edit that changes nothing on the way to the failure cannot cure it.
        if event is None and len(edited.functions) == 1 and len(causes) <= _MOST_CAUSES_PROBED:
            trial.verdict = Verdict() if self._slice.is_complete else None
            return
        self._record(trial, self._what_if.run(edited, _TOLERANCE))
        if trial.verdict and trial.verdict.abandoned:
            self._set_aside.append((trial, edited))

    def _record(self, trial: Trial, verdict: Verdict) -> None:
        trial.verdict, trial.quality = verdict, self._oracle.quality(verdict)

    def _is_convinced(self) -> bool:
        return any(trial.quality >= _CONVINCING and trial.edit.prior >= 0.5 for trial in self.trials)

    def _indicated_declarations(self) -> Iterator[tuple[Edit, Site | None, float]]:
        """Those that a structural fault points at, and parameters whose use could be edited to good effect."""
        for finding in self._findings:
            if finding.signal:
                yield from ((edit, None, 1.0) for edit in self._of_signal(finding.signal) if edit.prior >= 0.45)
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
