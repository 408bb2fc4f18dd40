"""Stages 3 and 4 in order: replay, slice, look for structural faults, ask "what if?", rank."""

from dataclasses import dataclass

from iccoder_agent.design.sources import Sources
from iccoder_agent.trace.events import Events
from iccoder_agent.trace.explanation import Explanation
from iccoder_agent.trace.findings import find_faults
from iccoder_agent.trace.inquiry import Inquiry
from iccoder_agent.trace.mismatch import Mismatch
from iccoder_agent.trace.oracle import Oracle
from iccoder_agent.trace.ranking import Ranked, rank_lines
from iccoder_agent.trace.recording import Recording
from iccoder_agent.trace.replay import replay
from iccoder_agent.trace.slicing import Slicer

_SLICE_SIZE = 2500
_WORK = 1_200_000  # For a small design; see `what_if` for the unit.
_SMALL_DESIGN = 400  # Sites.


@dataclass
class Localisation:
    lines: list[Ranked]
    notes: list[str]
    inquiry: Inquiry
    explanation: Explanation


def localise(recording: Recording, sources: Sources, mismatches: list[Mismatch], effort: float) -> Localisation | None:
    """None if the design cannot be replayed at all."""
    run = replay(recording, sources, mismatches)
    if run is None:
        return None
    events, oracle = Events(run), Oracle(run, mismatches)
    starts = []
    for mismatch in (oracle.mismatches[number] for number in oracle.first):
        last = run.step_at(mismatch.sampled_at)
        first = last if mismatch.since is None else run.step_at(mismatch.since)
        steps = range(last, first - 1, -max(1, (last - first) // 16))
        starts += [(recording.model.by_name[mismatch.signal], mismatch.wrong_bits, step) for step in steps]
    size = min(3.0, max(1.0, len(recording.model.sites) / _SMALL_DESIGN))
    found = Slicer(events).slice(starts, int(_SLICE_SIZE * size))
    findings = find_faults(run, found)
    inquiry = Inquiry(events, oracle, sources, found, findings)
    inquiry.run(_WORK * size * effort)
    explanation = Explanation(run, recording, sources)
    lines = [line for line in rank_lines(inquiry, oracle, found, findings) if line.place[0] in sources.files]
    return Localisation(lines, explanation.notes(found, mismatches[0]), inquiry, explanation)
