"""The edits worth simulating, best first, as the what-if replay sees them. Runs in the worker."""

from dataclasses import replace

from iccoder_agent.design.sources import Sources
from iccoder_agent.replay.recording import Recording
from iccoder_agent.trace.dumped_design import load_design
from iccoder_agent.trace.failures.bench_checks import BenchChecks
from iccoder_agent.trace.failures.locate import find_mismatches
from iccoder_agent.trace.failures.log_clues import read_clues
from iccoder_agent.trace.fix.model import Leads, RankedMutant
from iccoder_agent.trace.ranking.localise import localise
from iccoder_agent.trace.ranking.mutation_analysis import MutantResult
from iccoder_agent.trace.ranking.suspiciousness import suspiciousness
from iccoder_agent.wave.dump import open_dump
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import load_project

_MOST_LEADS = 6000
_MOST_SUSPECTS = 80
_PLENTIFUL = ("signal", "missing term", "missing choice", "missing statement", "target", "value")


def find_leads(workspace: Workspace, sources: Sources, dump_path: str, log: str, effort: float) -> Leads | None:
    """Each call for the same run goes on from the last, with `effort` times the work of a trace."""
    dump = open_dump(workspace, dump_path)
    design = load_design(workspace, sources, dump)
    if design.model is None:
        return None
    recording = Recording(design.model, dump, design.names)
    mismatches = find_mismatches(design, dump, recording, read_clues(log, load_project(workspace).patterns))
    found = localise(recording, sources, mismatches) if mismatches else None
    if found is None:
        return None
    found.analysis.go_on(effort)
    lines = found.ranked()[:_MOST_SUSPECTS]
    results = [result for result in found.analysis.results if result.mutant.file not in sources.bench_files]
    # The replay cannot see a testbench that waits for the design, nor judge a failure that was only inferred.
    is_blind = BenchChecks(design.model).awaited() or mismatches[0].expected is None
    results.sort(key=lambda result: _worth(result, 0.7 if is_blind else 0.25), reverse=True)
    return Leads(
        [
            RankedMutant(replace(it.mutant, variants=None), it.quality, it.initial_priority / it.mutant.prior)
            for it in results[:_MOST_LEADS]
        ],
        [found.explanation.suspect(line) for line in lines],
        {line.place: found.explanation.chain(line.cause) for line in lines},
    )


def _worth(result: MutantResult, kept_if_uncured: float) -> float:
    """`doubt` is what an edit keeps of its promise when the replay finds that it cures nothing."""
    outcome = result.outcome
    if result.quality:
        return 1 + suspiciousness(result)
    initial_priority = result.initial_priority * (0.7 if result.mutant.operator in _PLENTIFUL else 1)
    if outcome is None or outcome.abandoned or outcome.moved or outcome.is_harmless_change:
        return max(
            initial_priority * kept_if_uncured, 0.7 * result.priority * initial_priority / result.initial_priority
        )
    if result.mutant.operator == "width":  # A widened input gets no new bits from the dump, so the replay cannot tell.
        return initial_priority
    return initial_priority * (0.02 if outcome.is_inert else kept_if_uncured)
