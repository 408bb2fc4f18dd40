"""Traces a run of ours. Where it helps, the test is first run again with a testbench that records its checks."""

from collections.abc import Callable
from pathlib import Path

from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.leftovers import remove
from iccoder_agent.process.worker import Worker
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.origins import outcome_of
from iccoder_agent.sim.result import RunResult
from iccoder_agent.sim.run import Build
from iccoder_agent.sim.runs import run_folder
from iccoder_agent.sim.simulator import BuildOptions
from iccoder_agent.trace.result import Trace
from iccoder_agent.trace.worker_calls import tracer
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.settings import MIB

_RECORD = "iccoder-bench-record.txt"
_LARGEST_RECORD = 16 * MIB  # All of it is held in memory as events.


def trace_failure(
    workspace: Workspace, worker: Worker, case: TestCase, run: RunResult, folder: Path, cancel: Cancel
) -> Trace:
    """`run` has a dump."""
    assert run.dump
    dump, failures, probed = run.dump.relative_to(workspace.root).as_posix(), run.log.failures, None
    if run.verdict == "fail":
        given = workspace, case.as_run_by(run.simulator), dump, failures, run.seconds, _RECORD
        probed = worker.call(tracer.probed_case, *given, cancel=cancel)

    def trace(record: Path | None) -> Trace:
        given = workspace, case.sources, dump, failures, run.verdict == "timeout", run.diagnostics, record
        return worker.call(tracer.trace_run, *given, cancel=cancel)

    return _with_record(trace, workspace, probed, outcome_of(run), folder, cancel) if probed else trace(None)


def trace_logged_failure(
    workspace: Workspace, worker: Worker, rtl: str, dump: str, log: str, depth: int, cancel: Cancel, *, may_run: bool
) -> Trace:
    """The log and the dump may be from anywhere. With `may_run`, a test that made them here is run again."""

    def trace(record: Path | None) -> Trace:
        return worker.call(tracer.trace_dump, workspace, rtl, dump, log, depth, record, cancel=cancel)

    if not (
        may_run and (found := worker.call(tracer.probed_origin, workspace, rtl, dump, log, _RECORD, cancel=cancel))
    ):
        return trace(None)
    with run_folder(workspace, keep=False) as folder:
        return _with_record(trace, workspace, found[0], found[1].outcome, folder, cancel)


def _with_record(
    trace: Callable[[Path | None], Trace],
    workspace: Workspace,
    probed: TestCase,
    outcome: str,
    folder: Path,
    cancel: Cancel,
) -> Trace:
    """The record is only used if the run goes as the first did."""
    remove(scratch := folder / "recorded")  # The first run may have taken the name.
    try:
        again = Build(workspace, probed, scratch, cancel, BuildOptions(runs_once=True)).run(probed.seed, scratch)
        record = next((path for path in again.written if path.name == _RECORD), None)
        if record and outcome_of(again) == outcome and record.stat().st_size <= _LARGEST_RECORD:
            return trace(record)
    finally:
        remove(scratch)
    found = trace(None)
    found.notes.append("The testbench's checks could not be recorded, so they were inferred from the log and dump.")
    return found
