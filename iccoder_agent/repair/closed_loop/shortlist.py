"""Which of a design's mutants to simulate, and in what order. Runs in the worker."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, starmap
from typing import NamedTuple

from iccoder_agent.design.expressions import Place
from iccoder_agent.design.sources import Sources
from iccoder_agent.mutate.mutant import line_at
from iccoder_agent.mutate.schemata import Regions
from iccoder_agent.mutate.surroundings import Surroundings
from iccoder_agent.repair.closed_loop.entry import Entry, Shortlist, Widening
from iccoder_agent.repair.closed_loop.feeders import feeders_of
from iccoder_agent.repair.closed_loop.probing import Probed, nested_calls, probed_mutants, probed_widenings
from iccoder_agent.repair.closed_loop.wiring import wires_of
from iccoder_agent.repair.closed_loop.worth import Run, worth_of
from iccoder_agent.replay.bit_slices import earliest
from iccoder_agent.replay.infection import InfectionProbe
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.recording import Recording
from iccoder_agent.replay.samples import Samples
from iccoder_agent.sim.log.failures import Failure
from iccoder_agent.trace.dumped_design import load_design
from iccoder_agent.trace.failures.locate import find_mismatches
from iccoder_agent.wave.dump import open_dump
from iccoder_agent.workspace.paths import Workspace

_MOST_LISTED, _MOST_SAMPLES = 12_000, 200_000
_CROWD = 8  # The urgency of a line's next mutant is halved once this many of its own have gone before it.
_COPIES_PER_TRIAL = 3  # Compiling this many copies of a mutant costs as much as running it.
_DUPLICATE = 0.3  # Once the run diverges, mutants that behaved alike may not.


class _Rated(NamedTuple):
    probed: Probed
    worth: float
    urgency: float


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
    run = Run(len(seconds_at), samples.instant(mismatches[0].time) + 1 if mismatches else len(seconds_at))
    widenings = [
        Widening(tuple(map(tuple, steps)), worth_of(steps[0][0], infection, run))
        for steps, infection in probed_widenings(around, probe)
    ]
    # Signals that are declared together, or in several instances, share one edit.
    by_place = {(it.steps[0][0].file, it.steps[0][0].line): it for it in sorted(widenings, key=lambda it: it.worth)}
    ordered = _ordered(probed_mutants(around, probe, deadline), run)
    return Shortlist(
        list(islice(_entries(ordered, around, seconds_at), _MOST_LISTED)),
        sorted(by_place.values(), key=lambda it: -it.worth),
        nested_calls(around),
        wires_of(design.model),
        feeders_of(design.model),
    )


def _samples(recording: Recording, failure: Mismatch | None) -> Samples:
    """A mutant that acts in no sample is dropped, so as little as possible before the failure is left out."""
    time = failure.time if failure else recording.dump.end_time or 0
    end = recording.dump.end_time or 0 if failure and failure.inferred else time
    return Samples(recording, end, time, _MOST_SAMPLES)


def _ordered(probed: Iterable[Probed], run: Run) -> list[_Rated]:
    """Those that change nothing are left out, and no line or behaviour may crowd out the rest."""
    infecting = [it for it in probed if not it.infection or it.infection.local]
    alike = Counter(it.infection.signature for it in infecting if it.infection)
    by_line = Counter((it.mutant.file, it.mutant.line) for it in infecting)
    by_operator = Counter((it.mutant.file, it.mutant.line, it.mutant.operator) for it in infecting)
    seen: set[int] = set()
    crowds: Counter[Place] = Counter()

    def worth(it: Probed) -> float:
        others = alike[it.infection.signature] if it.infection else 1
        file, line = it.mutant.file, it.mutant.line
        share = by_operator[file, line, it.mutant.operator] / by_line[file, line]
        return worth_of(it.mutant, it.infection, run, it.odds, others, share) * it.naturalness

    def rated(it: Probed, own_worth: float) -> _Rated:
        crowds[place := (it.mutant.file, it.mutant.line)] += 1
        is_duplicate = it.infection and it.infection.signature in seen
        seen.add(it.infection.signature if it.infection else 0)
        cost = max(1, it.copies / _COPIES_PER_TRIAL) * (1 + crowds[place] / _CROWD)
        return _Rated(it, own_worth, own_worth * (_DUPLICATE if is_duplicate else 1) / cost)

    by_worth = sorted(((it, worth(it)) for it in infecting), key=lambda row: -row[1])
    return sorted(starmap(rated, by_worth), key=lambda it: -it.urgency)


def _entries(ordered: list[_Rated], around: Surroundings, seconds_at: list[float]) -> Iterator[Entry]:
    regions, files = Regions(around.model, around.sources), around.sources.files
    for probed, worth, urgency in ordered:
        if all(switches := [regions.switches(it) or () for it in probed.stand_ins]):
            acts = probed.infection.local if probed.infection else 1  # What is observed is only estimated.
            before = earliest(acts) - 1  # A value settles in the cycle before it is sampled.
            mutant, start = replace(probed.mutant, variants=None, guards=None), seconds_at[before] if before > 0 else 0
            uses = ((it.file, splice.start) for it in probed.stand_ins if it != mutant for splice in it.splices)
            places = {(mutant.file, mutant.line), *((file, line_at(files[file].text, at)) for file, at in uses)}
            yield Entry(mutant, tuple(chain(*switches)), worth, urgency, start, probed.wires, frozenset(places))
