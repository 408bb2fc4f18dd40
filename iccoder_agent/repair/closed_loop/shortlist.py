"""Which of a design's mutants to simulate, and in what order. Runs in the worker.

A mutant's worth is its operator's prior, weighed by what the failing run says of it (see `replay.infection`).
"""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_

from iccoder_agent.design.expressions import Const, Place, Signal
from iccoder_agent.design.model import Model, Site
from iccoder_agent.design.scan import mask
from iccoder_agent.design.sources import Sources
from iccoder_agent.mutate.enumeration import everywhere, mutants_of
from iccoder_agent.mutate.mutant import Mutant
from iccoder_agent.mutate.schemata import Regions
from iccoder_agent.mutate.statements import StatementMutator, is_mutable
from iccoder_agent.mutate.surroundings import Surroundings
from iccoder_agent.repair.closed_loop.entry import Entry
from iccoder_agent.replay.infection import Infection, InfectionProbe
from iccoder_agent.replay.recording import Recording
from iccoder_agent.replay.samples import Samples
from iccoder_agent.sim.log.failures import Failure
from iccoder_agent.trace.dumped_design import load_design
from iccoder_agent.trace.failures.locate import find_mismatches
from iccoder_agent.wave.dump import open_dump
from iccoder_agent.workspace.paths import Workspace

_SUBROUTINE = re.compile(r"\b(task|function)\b.*?\bend\1\b", re.DOTALL)
_MOST_LISTED = 12_000
_MOST_COPIES = 3  # Of a statement in many instances, those that are probed.
_TABLE_ENTRIES = 40  # A process with more branches of one constant each is a table.
_PRIOR_POWER = 4  # Priors lie between 0.3 and 0.95, while the odds that they stand for differ a hundredfold.
_INFECTION_POWER = 0.35
_SETTLING = 0.3  # A mutant that already acts in this first part of the run would have been missed at once.
_CONSTANT = 0.5  # A design has many constants, and a wrong one seldom survives to a late failure.
_CROWD = 8  # The worth of a line's next mutant is halved once this many of its own have gone before it.
_UNOBSERVED = 0.05  # The probe only approximates what a register would notice.
_UNPROBED_INFECTIONS = 30  # What a mutant that cannot be evaluated is taken to have.
_DUPLICATE = 0.15  # Once the run diverges, mutants that behaved alike may not.


def shortlist(
    workspace: Workspace, sources: Sources, dump_path: str, failures: Sequence[Failure], seconds: float
) -> list[Entry]:
    """The best first. After `seconds`, the remaining sites are left out."""
    deadline, dump = time.monotonic() + seconds, open_dump(workspace, dump_path)
    design = load_design(workspace, sources, dump)
    if design.model is None:
        return []
    recording = Recording(design.model, dump, design.names)
    mismatches = find_mismatches(design, dump, recording, failures)
    is_placed = bool(mismatches) and not mismatches[0].inferred
    samples = Samples(recording, mismatches[0].time if is_placed else dump.end_time or 0)
    around, regions = Surroundings(design.model, sources), Regions(design.model, sources)
    found = dict(_probed(around, InfectionProbe(design.model, samples), deadline))
    for whole, parts in list(everywhere(found, around)):
        infections = [found[part] for part in parts]
        found[whole] = reduce(or_, filter(None, infections)) if all(infections) else None
    rated = [
        (_rating(mutant, it, len(samples.times)), mutant, it) for mutant, it in found.items() if not it or it.local
    ]
    rated.sort(key=lambda row: -row[0][0])
    seen: set[int] = set()
    crowds: Counter[Place] = Counter()
    ordered = []
    for (worth, count), mutant, infection in rated:
        crowds[mutant.file, mutant.line] += 1
        urgency = worth * (_DUPLICATE if infection and infection.signature in seen else 1)
        ordered.append((urgency / (1 + crowds[mutant.file, mutant.line] / _CROWD), worth, count, mutant))
        seen.add(infection.signature if infection else 0)
    ordered.sort(key=lambda row: -row[0])
    return [
        Entry(Mutant(it.operator, it.prior, it.file, it.splices, it.line, it.summary), switches, worth, count)
        for _, worth, count, it in ordered[:_MOST_LISTED]
        if (switches := regions.switches(it))
    ]


def _rating(mutant: Mutant, infection: Infection | None, instants: int) -> tuple[float, int]:
    """Its worth, and its infections."""
    infected = (infection.observed or infection.local) if infection else 0
    count = infected.bit_count() or _UNPROBED_INFECTIONS
    lateness = min(1, (infected & -infected).bit_length() / instants / _SETTLING) if infection else 0.5
    worth = mutant.prior**_PRIOR_POWER / count**_INFECTION_POWER * (1 + lateness) / 2
    worth *= _UNOBSERVED if infection and not infection.observed else 1
    return worth * (_CONSTANT if mutant.operator == "constant" else 1), count


def _probed(around: Surroundings, probe: InfectionProbe, deadline: float) -> Iterator[tuple[Mutant, Infection | None]]:
    """Sites that seldom run come first, and tables last."""
    mutator, loops = StatementMutator(around), _Loops(around.model)
    sites = [
        site for site in around.model.sites if is_mutable(site) and site.span.file not in around.sources.bench_files
    ]
    sites = [site for site in sites if site.process.kind != "initial" and mutator.copies(site)[0] is site]
    runs = {site: reduce(or_, map(probe.reached, mutator.copies(site)[:_MOST_COPIES])).bit_count() for site in sites}
    seen, model = set(), around.model
    constants = Counter(site.process for site in sites if site.kind == "assign" and isinstance(site.value, Const))
    tables = {process for process, count in constants.items() if count > _TABLE_ENTRIES and len(process.writes) == 1}
    subroutines = {
        path: [found.span() for found in _SUBROUTINE.finditer(mask(source.text))]
        for path, source in around.sources.files.items()
    }
    # Such as a genvar, which is in scope but has no value while the design runs.
    absent = {
        it for it in model.signals if not model.drivers.get(it) and not model.readers.get(it) and not it.direction
    }
    for site in sorted(filter(runs.get, sites), key=lambda site: (site.process in tables, runs[site])):
        if time.monotonic() > deadline:
            return
        # In a function, the caller's names are out of scope or out of bounds.
        is_plain = site.process in tables or any(
            start <= site.span.start < end for start, end in subroutines[site.span.file]
        )
        for mutant in mutator.local(site) if is_plain else mutants_of(site, around, mutator):
            if (key := (mutant.file, mutant.splices)) in seen:
                continue
            seen.add(key)
            try:
                variants, guards = (make() if make else [] for make in (mutant.variants, mutant.guards))
            except KeyError:  # Some instance has no such name.
                continue
            changed = (variants or guards)[:1]
            reads = [signal for _, *parts in changed for part in parts if part for signal in part.reads()]
            if changed and (loops.closes(changed[0][0], reads) or not absent.isdisjoint(reads)):
                continue
            infections = [probe.of_variant(*it) for it in variants[:_MOST_COPIES]]
            infections += [probe.of_guard(*it) for it in guards[:_MOST_COPIES]]
            yield mutant, reduce(or_, infections) if infections else None


class _Loops:
    """A mutant that closes a combinational loop is no repair, and slows down every other in its program."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._downstream: dict[Signal, set[Signal]] = {}

    def closes(self, site: Site, reads: list[Signal]) -> bool:
        if site.process.kind == "clocked":
            return False
        new = [signal for signal in reads if signal not in site.process.reads]
        return any(signal in self._after(written) for signal in new for written in site.process.writes)

    def _after(self, signal: Signal) -> set[Signal]:
        if signal not in self._downstream:
            found, pending = {signal}, [signal]
            while pending:
                for site in self._model.readers.get(pending.pop(), ()):
                    if site.process.kind in ("continuous", "combinational"):
                        pending += (new := [it for it in site.process.writes if it not in found])
                        found.update(new)
            self._downstream[signal] = found
        return self._downstream[signal]
