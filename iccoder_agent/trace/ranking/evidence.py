"""Which evidence a failure is worth, and the suspects by all of it together.

The replay is quick and exact for a short run with a wrong output. The spectrum serves where it is not: when the
testbench checks late or hangs, when the run is too long for it, or when it finds no cure.
"""

from collections.abc import Sequence
from dataclasses import replace

from iccoder_agent.design.expressions import Place
from iccoder_agent.design.logic import unknown_mask
from iccoder_agent.design.signal_roles import clocks
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.recording import Recording
from iccoder_agent.sim.log.failures import Failure
from iccoder_agent.trace.dumped_design import DumpedDesign
from iccoder_agent.trace.failures.failed_checks import FailedChecks
from iccoder_agent.trace.failures.from_bench import FromBench
from iccoder_agent.trace.failures.locate import evidence_of
from iccoder_agent.trace.ranking import suspiciousness
from iccoder_agent.trace.ranking.best_mutants import best_mutants
from iccoder_agent.trace.ranking.localise import localise
from iccoder_agent.trace.ranking.spectrum import Spectrum
from iccoder_agent.trace.ranking.spectrum_lines import spectrum_lines
from iccoder_agent.trace.ranking.spectrum_story import SpectrumStory
from iccoder_agent.trace.result import WEAK_BELOW, Suspect, Trace

_LONG_RUN = 2_500_000  # Sites times clock changes: more than the replay's window holds.
_EFFORT_IN_A_LONG_RUN = 0.25
_MOST_LINES = 60
_MOST_MUTANTS = 48  # Enough to keep a search simulating while the analysis goes on.


def spectrum_of(
    design: DumpedDesign, recording: Recording, failures: Sequence[Failure], mismatches: Sequence[Mismatch]
) -> Spectrum:
    """For a mutant, `suspiciousness.likelihood(spectrum.footprint(spectrum.effects(mutant)))` says how well it fits."""
    bench = FromBench(evidence_of(design, recording.dump), recording)
    return Spectrum(recording, FailedChecks(bench, recording, failures), mismatches)


def rank(trace: Trace, design: DumpedDesign, recording: Recording, failures: Sequence[Failure]) -> bool:
    """Fills in the suspects, the chain and the mutants. False if nothing could be ranked."""
    first, sources, is_long = trace.mismatches[0], design.sources, _is_long(recording)
    is_blind = first.expected is None and not unknown_mask(first.actual)
    is_direct = bool(unknown_mask(first.actual)) or not (is_blind or first.inferred)
    replayed: list[Suspect] = []
    effort, is_whole = _EFFORT_IN_A_LONG_RUN if is_long else 1, False
    if (is_direct or not is_long) and (found := localise(recording, sources, trace.mismatches, effort)):
        replayed = [found.explanation.suspect(line) for line in found.lines[:_MOST_LINES]]
        trace.chain = found.explanation.chain(next((line.cause for line in found.lines if line.cause), None))
        trace.mutants = best_mutants(found.analysis.results, recording.model, sources, first, _MOST_MUTANTS)
        trace.notes += found.notes
        is_whole = found.covers_the_start
    is_enough = is_whole and replayed and suspiciousness.of_replay(replayed[0].score, is_blind, False) >= WEAK_BELOW
    lines: dict[Place, Suspect] = {
        (it.file, it.line): replace(it, score=suspiciousness.of_replay(it.score, is_blind, not is_enough))
        for it in replayed
    }
    if not is_enough:
        _add_spectrum(trace, lines, spectrum_of(design, recording, failures, trace.mismatches), design, recording)
    trace.suspects = sorted(lines.values(), key=lambda suspect: -suspect.score)
    return bool(lines)


def _add_spectrum(
    trace: Trace, lines: dict[Place, Suspect], spectrum: Spectrum, design: DumpedDesign, recording: Recording
) -> None:
    story, fitting = SpectrumStory(spectrum, recording, design.sources), spectrum_lines(spectrum, design.sources)
    fitting = [line for line in fitting[:_MOST_LINES] if line.place[0] in design.sources.files]
    best_replayed = max((it.score for it in lines.values()), default=0)
    if fitting and suspiciousness.of_share(fitting[0].share) > best_replayed:
        trace.chain = story.chain(fitting[0]) or trace.chain
    for line in fitting:
        suspect = story.suspect(line)
        if other := lines.get(line.place):
            # A cure or a fault says more than a fit does.
            shown = other if other.score > suspect.score / 2 else suspect
            suspect = replace(shown, score=suspect.score + other.score)
        lines[line.place] = suspect
    trace.notes[:0] = story.notes()


def _is_long(recording: Recording) -> bool:
    model = recording.model
    names = {recording.dumped[it] for it in clocks(model) if it in recording.dumped and it.name.count(".") <= 1}
    sites = sum(len(process.sites) for process in model.processes if not process.in_bench)
    return sites * max(map(recording.dump.count, names), default=0) > _LONG_RUN
