"""Stages 3 and 4 in order: replay, slice, look for structural faults, run mutants, rank."""

from collections.abc import Callable
from dataclasses import dataclass

from iccoder_agent.design.expressions import Signal
from iccoder_agent.design.logic import unknown_mask
from iccoder_agent.design.sources import Sources
from iccoder_agent.process.caches import FileCache
from iccoder_agent.replay.baseline import Replay
from iccoder_agent.replay.events import Events
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.recording import Recording
from iccoder_agent.replay.set_up import replay
from iccoder_agent.trace.ranking.explanation import Explanation
from iccoder_agent.trace.ranking.findings import find_faults
from iccoder_agent.trace.ranking.mutation_analysis import MutationAnalysis
from iccoder_agent.trace.ranking.oracle import Oracle
from iccoder_agent.trace.ranking.replay_lines import RankedLine, rank_lines
from iccoder_agent.trace.ranking.slicing import Slice, Slicer

_SLICE_SIZE = 2500
_WORK = 1_200_000  # For a small design; see `mutant_runner` for the unit.
_SMALL_DESIGN = 400  # Sites.
_MOST_GROWTH = 2.5  # Of the slice and the work with the size of the design, so that any trace takes seconds.


@dataclass
class Localisation:
    """The ranked lines of one failure, and the analysis behind them, which can go on."""

    analysis: MutationAnalysis
    explanation: Explanation
    notes: list[str]
    ranked: Callable[[], list[RankedLine]]  # By all that the analysis has found so far.
    lines: list[RankedLine]  # By the work of one trace.
    covers_the_start: bool


_RECENT: FileCache[Localisation | None] = FileCache(3)


def localise(
    recording: Recording, sources: Sources, mismatches: list[Mismatch], effort: float = 1
) -> Localisation | None:
    """None if the design cannot be replayed at all. The fix search goes on from the trace's work, so it is kept."""
    stamp = recording.dump, recording.model, tuple(mismatches), effort
    return _RECENT.get([recording.dump.path], stamp, lambda: _localise(recording, sources, mismatches, effort))


def _localise(recording: Recording, sources: Sources, mismatches: list[Mismatch], effort: float) -> Localisation | None:
    run = replay(recording, sources, mismatches)
    if run is None:
        return None
    events, oracle = Events(run), Oracle(run, mismatches)
    size = min(_MOST_GROWTH, max(1.0, len(recording.model.sites) / _SMALL_DESIGN))
    found = Slicer(events).slice(_starts(run, oracle), int(_SLICE_SIZE * size))
    findings = find_faults(
        run,
        found,
        oracle.failing_first,
        any(unknown_mask(it.actual) or it.expected is None for it in oracle.mismatches[:3]) or _x_decides(found),
    )
    analysis = MutationAnalysis(events, oracle, sources, found, findings, _WORK * size * effort)
    analysis.run()
    explanation = Explanation(run, recording, sources)

    def ranked() -> list[RankedLine]:
        return [line for line in rank_lines(analysis, oracle, found, findings) if line.place[0] in sources.files]

    return Localisation(
        analysis, explanation, explanation.notes(found, mismatches[0]), ranked, ranked(), not run.times[0]
    )


def _x_decides(found: Slice) -> bool:
    """An X in a condition acts as false, so it can do harm and never show."""
    return any(
        unknown_mask(cause.event.result) for site in found.causes if site.kind == "test" for cause in found.causes[site]
    )


def _starts(run: Replay, oracle: Oracle) -> list[tuple[Signal, int, int]]:
    starts = []
    for mismatch in (oracle.mismatches[number] for number in oracle.first):
        last = run.step_seen_by(mismatch)
        first = last if mismatch.since is None else run.step_at(mismatch.since)
        steps = range(last, first - 1, -max(1, (last - first) // 16))
        starts += [(run.machine.model.by_name[mismatch.signal], mismatch.wrong_bits, step) for step in steps]
    return starts
