"""Runs one member of each group of failures again, with a dump, and traces it."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from iccoder_agent.errors import Cancelled, IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.worker import Worker
from iccoder_agent.regress.model import Group
from iccoder_agent.sim.case import Job
from iccoder_agent.sim.run import run_case
from iccoder_agent.sim.runs import run_folder
from iccoder_agent.trace.failed_run import trace_failure
from iccoder_agent.trace.own_wording import with_own_wording
from iccoder_agent.trace.result import Debugged, Suspect
from iccoder_agent.workspace.paths import Workspace

_HANG_SECONDS = 1.0  # Of a test that never ends, the start is enough, and more would fill the disk.
_DUMP_SLOWDOWN = 3


def is_traceable(group: Group) -> bool:
    run = group.members[0].run
    return run is not None and run.blames_the_design


def trace_groups(
    workspace: Workspace,
    worker: Worker,
    groups: Sequence[Group],
    jobs: Mapping[str, Job],
    slots: int,
    cancel: Cancel,
    on_start: Callable[[Group], None],
) -> None:
    """Fills in each group's `debugged` or `note`."""

    def trace(number: int, group: Group) -> None:
        try:
            cancel.check()
            on_start(group)
            _trace(workspace, worker, group, jobs[group.members[0].name], folder / str(number), cancel)
        except Cancelled:
            group.note = "Not traced: the run was interrupted."
        except Exception as error:  # The verdicts stand, and must be reported, whatever befalls a trace.
            group.note = f"Not traced: {error if isinstance(error, IccoderError) else repr(error)}"

    with ExitStack() as stack:
        try:
            folder = stack.enter_context(run_folder(workspace))
        except IccoderError as error:  # As in a read-only workspace, where a dump has no place.
            for group in groups:
                group.note = f"Not traced: {error}"
            return
        with ThreadPoolExecutor(slots) as pool:
            list(pool.map(trace, range(1, len(groups) + 1), groups))


def share_findings(group: Group, job: Job | None) -> None:
    first, found = group.members[0], group.debugged
    suspects = found.trace.suspects if found and found.trace else []
    if not is_traceable(group) and first.place and job:
        suspects = [Suspect(*first.place, "the simulator's first error", job.case.sources.line(*first.place).strip())]
    first.dump = found.dump if found else None
    for member in group.members:
        member.suspects = suspects


def _trace(workspace: Workspace, worker: Worker, group: Group, job: Job, folder: Path, cancel: Cancel) -> None:
    test = group.members[0]
    limit = job.case.timeout or workspace.limits.timeout
    limit = min(limit, _HANG_SECONDS) if test.verdict == "timeout" else limit * _DUMP_SLOWDOWN
    case = replace(job.case, seed=test.seed, timeout=limit)
    run = run_case(workspace, case, folder, cancel, dump=True)
    case, run, _ = with_own_wording(workspace, worker, case, run, cancel, needs_a_pass=False)
    if not run.blames_the_design:
        raise IccoderError(f"run again with a dump, its verdict was {run.verdict}.")
    if not run.dump:
        raise IccoderError("the simulation ended before it wrote a dump.")
    case = case.as_run_by(run.simulator)
    dump = run.dump.relative_to(workspace.root).as_posix()
    group.debugged = Debugged(test.verdict, test.first_error, case, run.simulator, dump)
    group.debugged.trace = trace_failure(workspace, worker, case, run, folder, cancel)
