"""The edits worth simulating, best first, as the what-if replay sees them. Runs in the worker."""

from dataclasses import replace

from iccoder_agent.design.sources import Sources
from iccoder_agent.replay.recording import Recording
from iccoder_agent.trace.failures.bench_checks import BenchChecks
from iccoder_agent.trace.failures.locate import find_mismatches
from iccoder_agent.trace.failures.log_clues import read_clues
from iccoder_agent.trace.fix.model import Lead, Leads
from iccoder_agent.trace.ranking.inquiry import Trial
from iccoder_agent.trace.ranking.localise import localise
from iccoder_agent.trace.ranking.scores import trial_score
from iccoder_agent.trace.subject import load_subject
from iccoder_agent.wave.dump import open_dump
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import load_project

_MOST_LEADS = 6000
_MOST_SUSPECTS = 80
_PLENTIFUL = ("signal", "missing term", "missing choice", "missing statement", "target", "value")


def find_leads(workspace: Workspace, sources: Sources, dump_path: str, log: str, effort: float) -> Leads | None:
    """Each call for the same run goes on from the last, with `effort` times the work of a trace."""
    dump = open_dump(workspace, dump_path)
    subject = load_subject(workspace, sources, dump)
    if subject.model is None:
        return None
    recording = Recording(subject.model, dump, subject.names)
    mismatches = find_mismatches(subject, dump, recording, read_clues(log, load_project(workspace).patterns))
    found = localise(recording, sources, mismatches) if mismatches else None
    if found is None:
        return None
    found.inquiry.go_on(effort)
    lines = found.ranked()[:_MOST_SUSPECTS]
    trials = [trial for trial in found.inquiry.trials if trial.edit.file not in sources.bench_files]
    # The replay cannot see a testbench that waits for the design, nor judge a failure that was only inferred.
    is_blind = BenchChecks(subject.model).awaited() or mismatches[0].expected is None
    trials.sort(key=lambda trial: _worth(trial, 0.7 if is_blind else 0.25), reverse=True)
    return Leads(
        [Lead(replace(it.edit, variants=None), it.quality, it.promise / it.edit.prior) for it in trials[:_MOST_LEADS]],
        [found.explanation.suspect(line) for line in lines],
        {line.place: found.explanation.chain(line.cause) for line in lines},
    )


def _worth(trial: Trial, doubt: float) -> float:
    """`doubt` is what an edit keeps of its promise when the replay finds that it cures nothing."""
    verdict = trial.verdict
    if trial.quality:
        return 1 + trial_score(trial)
    promise = trial.promise * (0.7 if trial.edit.kind in _PLENTIFUL else 1)
    if verdict is None or verdict.abandoned or verdict.moved or verdict.is_harmless_change:
        return max(promise * doubt, 0.7 * trial.hope * promise / trial.promise)
    if trial.edit.kind == "width":  # A widened input gets no new bits from the dump, so the replay cannot tell.
        return promise
    return promise * (0.02 if verdict.is_inert else doubt)
