"""One search from start to end, within its budget."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from iccoder_agent.errors import Cancelled
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.worker import Worker
from iccoder_agent.repair.rerank import rerank
from iccoder_agent.repair.runner import Runner
from iccoder_agent.repair.search import Search
from iccoder_agent.repair.validation import Validated, Validator
from iccoder_agent.sim.result import RunResult
from iccoder_agent.trace.result import Debugged, Fix
from iccoder_agent.workspace import text
from iccoder_agent.workspace.diffs import git_patch, readable_diff
from iccoder_agent.workspace.paths import Workspace

_MOST_SUSPECTS = 20
_MOST_REJECTIONS = 3
# However long the trace took, there is time to simulate its best edit and to validate it.
_LEAST_SECONDS, _LEAST_RUNS = 2, 8


@dataclass(frozen=True)
class Budget:
    seconds: float
    deadline: float  # By `time.monotonic`. The trace has used some of it.
    stops: Sequence[Cancel]  # Any of them ends the search, which keeps what it has.
    progress: Callable[[float, str], None]


def repair(
    workspace: Workspace,
    worker: Worker,
    found: Debugged,
    baseline: RunResult,
    originals: Mapping[str, bytes],
    folder: Path,
    budget: Budget,
) -> None:
    """Fills in `found`'s fixes, and ranks its suspects again. `originals` is the editable files as they were read."""
    assert found.trace
    trace, stop = found.trace, Cancel()

    def progress(words: str) -> None:
        budget.progress(min(1, 1 - (budget.deadline - time.monotonic()) / budget.seconds), words)

    runner = Runner(workspace, found.case, baseline, folder, stop)
    validator = Validator(runner, {mismatch.signal for mismatch in trace.mismatches}, worker, stop)
    search = Search(runner, validator, worker, stop, progress)
    least = min(max(budget.seconds, _LEAST_SECONDS), _LEAST_SECONDS + _LEAST_RUNS * baseline.seconds)
    timer = threading.Timer(max(least, budget.deadline - time.monotonic()), stop.request)
    with ExitStack() as stack, suppress(Cancelled):
        timer.start()
        stack.callback(timer.cancel)
        for cancel in budget.stops:
            stack.enter_context(cancel.calling(stop.request))
        search.run(trace.mutants)
    fixes, leads = search.fixes(), search.leads
    found.fixes = [_as_fix(workspace, validated, originals) for validated in fixes]
    found.simulations, found.simulations_to_first_fix = search.simulations, search.simulations_to_first_fix
    if leads or search.attempts:
        replayed = leads.suspects if leads else []
        trace.suspects = rerank(trace.suspects, replayed, search.attempts, fixes, found.sources)[:_MOST_SUSPECTS]
        chains = (leads.chains.get((it.file, it.line)) for it in trace.suspects) if leads else ()
        trace.chain = next(filter(None, chains), trace.chain)
    found.notes += _validation_notes(validator, fixes)
    if any(cancel.requested for cancel in budget.stops):
        found.notes.append("The search was stopped early.")
    elif stop.requested:
        found.notes.append(f"The search used its {budget.seconds:g} s; a larger budget tries more.")
    elif not leads:
        found.notes.append("No edit could be made: the search needs a design that the slang front end can replay.")


def _validation_notes(validator: Validator, fixes: list[Validated]) -> list[str]:
    notes = validator.rejections[:_MOST_REJECTIONS]
    if candidate := validator.unfinished:
        file, line = candidate.places()[0]
        notes.append(f"{file}:{line}: {candidate.summary} passes, but the search ended before it was validated.")
    if fixes and fixes[0].still_fails:
        notes.append(f"With the first fix, these fail as they did before: {', '.join(fixes[0].still_fails[:5])}.")
    if fixes and validator.not_run:
        more = f" and {len(validator.not_run) - 5} more" if len(validator.not_run) > 5 else ""
        notes.append(f"The fixes were not tried on {', '.join(validator.not_run[:5])}{more}; run `regress`.")
    return notes


def _as_fix(workspace: Workspace, validated: Validated, originals: Mapping[str, bytes]) -> Fix:
    texts = validated.candidate.texts
    return Fix(
        *validated.candidate.places()[0],
        summary=validated.candidate.summary,
        diff="".join(readable_diff(path, text.decode(originals[path], path), new) for path, new in texts.items()),
        patch="".join(
            git_patch(path, originals[path], text.encode_like(new, originals[path], path), workspace.root)
            for path, new in texts.items()
        ),
        texts=texts,
        also_passes=validated.also_passes,
    )
