"""The edits worth simulating, best first, as the what-if replay sees them. Runs in the worker."""

from collections.abc import Sequence

from iccoder_agent.design.sources import Sources
from iccoder_agent.repair.candidate import Leads
from iccoder_agent.replay.recording import Recording
from iccoder_agent.sim.log.failures import Failure
from iccoder_agent.trace.dumped_design import load_design
from iccoder_agent.trace.failures.locate import find_mismatches
from iccoder_agent.trace.ranking.best_mutants import best_mutants
from iccoder_agent.trace.ranking.localise import localise
from iccoder_agent.wave.dump import open_dump
from iccoder_agent.workspace.paths import Workspace

_MOST_LEADS = 6000
_MOST_SUSPECTS = 80


def find_leads(
    workspace: Workspace, sources: Sources, dump_path: str, failures: Sequence[Failure], effort: float
) -> Leads | None:
    """Each call for the same run goes on from the last, with `effort` times the work of a trace."""
    dump = open_dump(workspace, dump_path)
    design = load_design(workspace, sources, dump)
    if design.model is None:
        return None
    recording = Recording(design.model, dump, design.names)
    mismatches = find_mismatches(design, dump, recording, failures)
    found = localise(recording, sources, mismatches) if mismatches else None
    if found is None:
        return None
    found.analysis.go_on(effort)
    lines = found.ranked()[:_MOST_SUSPECTS]
    return Leads(
        best_mutants(found.analysis.results, design.model, sources, mismatches[0], _MOST_LEADS),
        [found.explanation.suspect(line) for line in lines],
        {line.place: found.explanation.chain(line.cause) for line in lines},
    )
