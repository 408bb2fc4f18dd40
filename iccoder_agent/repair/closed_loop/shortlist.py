"""Which of a design's mutants to simulate, and in what order. Runs in the worker.

A mutant's worth is its operator's prior, weighed by what the failing run says of it (see `replay.infection`). Most of
that run was right, so the edit that was meant seldom differs from the original, and not from the very start.
"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from iccoder_agent.design.expressions import Place
from iccoder_agent.design.sources import Sources
from iccoder_agent.mutate.mutant import Mutant
from iccoder_agent.mutate.schemata import Regions
from iccoder_agent.mutate.surroundings import Surroundings
from iccoder_agent.repair.closed_loop.entry import Entry, Shortlist, Widening
from iccoder_agent.repair.closed_loop.probing import Probed, nested_calls, probed_mutants, probed_widenings
from iccoder_agent.replay.infection import Infection, InfectionProbe
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.recording import Recording
from iccoder_agent.replay.samples import Samples
from iccoder_agent.sim.log.failures import Failure
from iccoder_agent.trace.dumped_design import load_design
from iccoder_agent.trace.failures.locate import find_mismatches
from iccoder_agent.wave.dump import open_dump
from iccoder_agent.workspace.paths import Workspace

_MOST_LISTED, _MOST_SAMPLES = 12_000, 200_000
_PRIOR_POWER = 3  # Priors lie between 0.3 and 0.95, while the odds that they stand for differ thirtyfold.
_INFECTION_POWER = 0.25
_SETTLING = 0.3  # A mutant that already acts in this first part of the run would have been missed at once.
_CONSTANT = 0.5  # A design has many constants, and a wrong one seldom survives to a late failure.
_CROWD = 8  # The worth of a line's next mutant is halved once this many of its own have gone before it.
_UNOBSERVED = 0.05  # The probe only approximates what a register would notice.
_UNPROBED_INFECTIONS = 30  # What a mutant that cannot be evaluated is taken to have.
_COPIES_PER_TRIAL = 3  # Compiling this many copies of a mutant costs as much as running it.
_DUPLICATE = 0.15  # Once the run diverges, mutants that behaved alike may not.


def shortlist(
    workspace: Workspace, sources: Sources, dump_path: str, failures: Sequence[Failure], seconds: float
) -> Shortlist:
    deadline, dump = time.monotonic() + seconds, open_dump(workspace, dump_path)
    design = load_design(workspace, sources, dump)
    if design.model is None:
        return Shortlist([], [])
    recording = Recording(design.model, dump, design.names)
    mismatches = find_mismatches(design, dump, recording, failures)
    samples = _samples(recording, mismatches[0] if mismatches else None)
    around, probe = Surroundings(design.model, sources), InfectionProbe(design.model, samples)
    seconds_at = [float(ticks * (dump.tick or 0)) for ticks in samples.times]
    widenings = {
        tuple(map(tuple, steps)): _worth(steps[0][0], infection, len(seconds_at))
        for steps, infection in probed_widenings(around, probe)
    }
    ordered = _ordered(probed_mutants(around, probe, deadline), len(seconds_at))
    return Shortlist(
        list(islice(_entries(ordered, Regions(design.model, sources), seconds_at), _MOST_LISTED)),
        sorted((Widening(*it) for it in widenings.items()), key=lambda it: -it.worth),
        nested_calls(around),
    )


def _samples(recording: Recording, failure: Mismatch | None) -> Samples:
    """A mutant that acts in no sample is dropped, so as little as possible before the failure is left out."""
    time = failure.time if failure else recording.dump.end_time or 0
    end = recording.dump.end_time or 0 if failure and failure.inferred else time
    return Samples(recording, end, time, _MOST_SAMPLES)


def _ordered(probed: Iterable[Probed], instants: int) -> list[tuple[Probed, float]]:
    """Each with its worth. Those that change nothing are left out, and no line or behaviour may crowd out the rest."""
    infecting = (it for it in probed if not it.infection or it.infection.local)
    rated = [(it, it.odds * _worth(it.mutant, it.infection, instants)) for it in infecting]
    seen: set[int] = set()
    crowds: Counter[Place] = Counter()

    def urgency(row: tuple[Probed, float]) -> float:
        (mutant, infection, _, copies, _), worth = row
        crowds[mutant.file, mutant.line] += 1
        is_duplicate = infection and infection.signature in seen
        seen.add(infection.signature if infection else 0)
        cost = max(1, copies / _COPIES_PER_TRIAL) * (1 + crowds[mutant.file, mutant.line] / _CROWD)
        return worth * (_DUPLICATE if is_duplicate else 1) / cost

    return sorted(sorted(rated, key=lambda row: -row[1]), key=urgency, reverse=True)


def _entries(ordered: list[tuple[Probed, float]], regions: Regions, seconds_at: list[float]) -> Iterator[Entry]:
    for (mutant, infection, stand_ins, *_), worth in ordered:
        if all(switches := [regions.switches(it) or () for it in stand_ins]):
            before = _first(infection) - 1  # A value settles in the cycle before it is sampled.
            start = seconds_at[before] if before > 0 else 0
            yield Entry(replace(mutant, variants=None, guards=None), tuple(chain(*switches)), worth, start)


def _worth(mutant: Mutant, infection: Infection | None, instants: int) -> float:
    count = (infection.observed or infection.local).bit_count() if infection else _UNPROBED_INFECTIONS
    lateness = min(1, (_first(infection) + 1) / instants / _SETTLING) if infection else 0.5
    worth = mutant.prior**_PRIOR_POWER / count**_INFECTION_POWER * (1 + lateness) / 2
    worth *= _UNOBSERVED if infection and not infection.observed else 1
    return float(worth * (_CONSTANT if mutant.operator == "constant" else 1))


def _first(infection: Infection | None) -> int:
    """The instant."""
    infected = (infection.observed or infection.local) if infection else 1
    return (infected & -infected).bit_length() - 1
