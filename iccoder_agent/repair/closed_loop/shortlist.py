"""Which of a design's mutants to simulate, and in what order. Runs in the worker.

A mutant's worth is its operator's prior, weighed by what the failing run says of it (see `replay.infection`).
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

from iccoder_agent.design.expressions import Signal
from iccoder_agent.design.model import Model, Site
from iccoder_agent.design.sources import Sources
from iccoder_agent.mutate.enumeration import everywhere, mutants_of
from iccoder_agent.mutate.mutant import Mutant
from iccoder_agent.mutate.schemata import Regions, Switch
from iccoder_agent.mutate.statements import StatementMutator, is_mutable
from iccoder_agent.mutate.surroundings import Surroundings
from iccoder_agent.replay.infection import Infection, InfectionProbe
from iccoder_agent.replay.recording import Recording
from iccoder_agent.replay.samples import Samples
from iccoder_agent.sim.log.failures import Failure
from iccoder_agent.trace.dumped_design import load_design
from iccoder_agent.trace.failures.locate import find_mismatches
from iccoder_agent.wave.dump import open_dump
from iccoder_agent.workspace.paths import Workspace

_MOST_LISTED = 20_000
_PRIOR_POWER = 4  # Priors lie between 0.3 and 0.95, while the odds that they stand for differ a hundredfold.
_UNOBSERVED = 0.05  # The probe only approximates what a register would notice.
_UNPROBED_INFECTIONS = 30  # What a mutant that cannot be evaluated is taken to have.
_DUPLICATE = 0.15  # Once the run diverges, mutants that behaved alike may not.


@dataclass(frozen=True)
class Entry:
    mutant: Mutant
    switches: tuple[Switch, ...]
    worth: float
    infections: int  # The clock cycles before the failure at which it changes a register or an output.
    first: float  # The first of those, as a fraction of the way to the failure.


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
    entries = []
    for mutant, infection in found.items():
        if (infection is None or infection.local) and (switches := regions.switches(mutant)):
            entry = _entry(replace(mutant, variants=None, guards=None), switches, infection, len(samples.times))
            entries.append((entry, infection.signature if infection else id(mutant)))
    entries.sort(key=lambda pair: -pair[0].worth)
    firsts = {signature: entry for entry, signature in reversed(entries)}
    listed = (it if firsts[signature] is it else replace(it, worth=it.worth * _DUPLICATE) for it, signature in entries)
    return sorted(listed, key=lambda entry: -entry.worth)[:_MOST_LISTED]


def _entry(mutant: Mutant, switches: tuple[Switch, ...], infection: Infection | None, instants: int) -> Entry:
    mask = (infection.observed or infection.local) if infection else 0
    count = mask.bit_count() or _UNPROBED_INFECTIONS
    worth = mutant.prior**_PRIOR_POWER / count**0.5
    if infection and not infection.observed:
        worth *= _UNOBSERVED
    return Entry(mutant, switches, worth, count, (mask & -mask).bit_length() / instants)


def _probed(around: Surroundings, probe: InfectionProbe, deadline: float) -> Iterator[tuple[Mutant, Infection | None]]:
    """Sites that seldom run come first."""
    mutator, loops = StatementMutator(around), _Loops(around.model)
    sites = [site for site in around.model.sites if is_mutable(site) and site.span.file not in around.sources.bench_files]
    sites = [site for site in sites if site.process.kind != "initial" and mutator.copies(site)[0] is site]
    runs = {site: reduce(or_, map(probe.reached, mutator.copies(site))).bit_count() for site in sites}
    seen = set()
    for site in sorted(filter(runs.get, sites), key=runs.__getitem__):
        if time.monotonic() > deadline:
            return
        for mutant in mutants_of(site, around, mutator):
            if (key := (mutant.file, mutant.splices)) in seen:
                continue
            seen.add(key)
            try:
                variants, guards = (make() if make else [] for make in (mutant.variants, mutant.guards))
            except KeyError:  # Some instance has no such name.
                continue
            if any(loops.closes(it[0], it[-1].reads()) for it in (*variants[:1], *guards[:1]) if it[-1]):
                continue
            infections = [*(probe.of_variant(*it) for it in variants), *(probe.of_guard(*it) for it in guards)]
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
