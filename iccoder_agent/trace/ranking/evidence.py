"""Which evidence a failure is worth, and the suspects by all of it together.

In a small design the replay runs most mutants from the start, so the spectrum is only asked when that finds no cure or
cannot reach back far enough. In a large one the replay sees a short window and a few mutants, so the spectrum leads.
If the testbench checks late, the replay has nothing to judge by and is left out, unless there is an X to follow.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from iccoder_agent.design.expressions import Place
from iccoder_agent.design.logic import unknown_mask
from iccoder_agent.design.signal_roles import clocks
from iccoder_agent.design.sources import Sources
from iccoder_agent.replay.bench_events import read_events
from iccoder_agent.replay.bench_probes import BenchProbes
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.recording import Recording
from iccoder_agent.sim.log.failures import Failure
from iccoder_agent.trace.dumped_design import DumpedDesign
from iccoder_agent.trace.failures.failed_checks import FailedChecks
from iccoder_agent.trace.failures.from_bench import FromBench
from iccoder_agent.trace.failures.locate import evidence_of, find_mismatches
from iccoder_agent.trace.failures.recorded_checks import RecordedChecks
from iccoder_agent.trace.ranking import suspiciousness
from iccoder_agent.trace.ranking.best_mutants import best_mutants
from iccoder_agent.trace.ranking.localise import localise
from iccoder_agent.trace.ranking.spectrum import Spectrum
from iccoder_agent.trace.ranking.spectrum_lines import spectrum_lines
from iccoder_agent.trace.ranking.spectrum_story import SpectrumStory
from iccoder_agent.trace.result import WEAK_BELOW, Suspect, Trace

# In sites. The replay copes with a larger design when a check names the wrong output.
_LARGE_WHEN_LATE, _LARGE = 250, 500
_LONG_RUN = 1_000_000  # Sites times clock changes. Any design is small for a shorter run.
_EFFORT_WHEN_LARGE = 0.25
_MOST_LINES = 60
_MOST_MUTANTS = 48  # Enough to keep a search simulating while the analysis goes on.


def is_worth_recording(design: DumpedDesign, recording: Recording, failures: Sequence[Failure]) -> bool:
    """Whether the testbench's record could add to what its log and the dump say."""
    if _sites(recording) > _LARGE_WHEN_LATE:
        return True
    first = find_mismatches(design, recording.dump, recording, failures)[:1]
    return any(it.expected is None and not unknown_mask(it.actual) for it in first)


def rank(
    trace: Trace, design: DumpedDesign, recording: Recording, failures: Sequence[Failure], record: Path | None
) -> bool:
    """Fills in the suspects, the chain and the mutants. False if nothing could be ranked."""
    first, sources, size = trace.mismatches[0], design.sources, _size(recording)
    bench = cache(lambda: FromBench(evidence_of(design, recording.dump), recording))
    may_be_late = record or size > _LARGE_WHEN_LATE or first.inferred
    checks = FailedChecks(bench(), recording, failures) if may_be_late else None
    recorded = _recorded_checks(bench(), recording, sources, failures, record) if record else None
    is_late = checks is not None and not unknown_mask(first.actual) and _is_late(checks, first, size)
    is_late |= recorded is not None and recorded.is_late
    is_large, spectrum = is_late or size > _LARGE, None
    if checks and is_late:  # What was read from the log's words is then a guess.
        spectrum = Spectrum(recording, checks, trace.mismatches, recorded)
        trace.mismatches = SpectrumStory(spectrum, recording, sources).departures() or trace.mismatches
        first = trace.mismatches[0]
    is_unknown = unknown_mask(first.actual) & first.checked
    is_blind, is_replayed = first.expected is None and not is_unknown, not is_late or is_unknown
    effort = _EFFORT_WHEN_LARGE if is_large else 1
    found = localise(recording, sources, trace.mismatches, effort) if is_replayed else None
    lines: dict[Place, Suspect] = {}
    if found:
        for line in found.lines[:_MOST_LINES]:
            score = suspiciousness.of_replay(line.score, is_blind, is_large)
            lines[line.place] = replace(found.explanation.suspect(line), score=score)
        trace.chain = found.explanation.chain(next((line.cause for line in found.lines if line.cause), None))
        trace.mutants = best_mutants(found.analysis.results, recording.model, sources, first, _MOST_MUTANTS)
        trace.notes += found.notes
    trace.suspects = list(lines.values())  # They stand even if the spectrum fails.
    has_cure = any(it.quality for it in trace.mutants) or any(it.score >= WEAK_BELOW for it in lines.values())
    if is_large or not (found and found.covers_the_start and has_cure):
        checks = checks or FailedChecks(bench(), recording, failures)
        spectrum = spectrum or Spectrum(recording, checks, trace.mismatches, recorded)
        story, fitting = SpectrumStory(spectrum, recording, sources), spectrum_lines(spectrum, sources)
        scores = [suspiciousness.of_share(line.share, is_large) for line in fitting[:_MOST_LINES]]
        if scores and scores[0] > max((it.score for it in lines.values()), default=0):
            trace.chain = story.chain(fitting[0]) or trace.chain
        for fit, score in zip(fitting, scores, strict=False):
            lines[fit.place] = _together(story.suspect(fit, score), lines.get(fit.place))
        trace.notes[:0] = story.notes()
    trace.suspects = sorted(lines.values(), key=lambda suspect: -suspect.score)
    return bool(lines)


def _is_late(checks: FailedChecks, first: Mismatch, size: int) -> bool:
    """In a small design, the replay can still judge by an expected value, and a hang by whether the awaited comes."""
    if size > _LARGE_WHEN_LATE:
        return first.expected is None or checks.is_late
    return first.expected is None and checks.is_late and not checks.found[0].is_hang


def _together(fitting: Suspect, replayed: Suspect | None) -> Suspect:
    """The reason is the replay's unless that is much the weaker, since a cure or a fault says more than a fit."""
    if replayed is None:
        return fitting
    return replace(replayed if 2 * replayed.score > fitting.score else fitting, score=fitting.score + replayed.score)


def _recorded_checks(
    bench: FromBench, recording: Recording, sources: Sources, failures: Sequence[Failure], record: Path
) -> RecordedChecks | None:
    probes = BenchProbes(recording.model, sources)
    printers = [site for failure in failures if not failure.gave_up for site, _ in bench.printers(failure)]
    with record.open(encoding="utf-8", errors="replace") as lines:
        events = read_events(probes.probes, lines)
    # A check within a macro has no probe. The record then shows only a count at the end, less than the log does.
    first = {site.span for failure in failures[:1] if not failure.gave_up for site, _ in bench.printers(failure)}
    if first and first.isdisjoint(event.site.span for event in events):
        return None
    recorded = RecordedChecks(recording, probes, events, printers)
    return recorded if recorded.failed else None


def _sites(recording: Recording) -> int:
    return sum(len(process.sites) for process in recording.model.processes if not process.in_bench)


def _size(recording: Recording) -> int:
    """The design's sites, or 0 if the run is short."""
    model = recording.model
    names = {recording.dumped[it] for it in clocks(model) if it in recording.dumped and it.name.count(".") <= 1}
    sites = _sites(recording)
    return sites if sites * max(map(recording.dump.count, names), default=0) > _LONG_RUN else 0
