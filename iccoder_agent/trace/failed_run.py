"""Traces a run of ours. Where it helps, the test is first run again with a testbench that records its checks."""

from dataclasses import replace
from pathlib import Path

from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.leftovers import remove
from iccoder_agent.process.worker import Worker
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.result import RunResult
from iccoder_agent.sim.run import Build
from iccoder_agent.sim.simulator import BuildOptions
from iccoder_agent.trace.result import Trace
from iccoder_agent.trace.worker_calls import tracer
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.settings import MIB

_RECORD = "iccoder-bench-record.txt"
_LONGEST_RUN = 10.0  # Seconds.
_LARGEST_RECORD = 16 * MIB  # All of it is held in memory as events.


def trace_failure(
    workspace: Workspace, worker: Worker, case: TestCase, run: RunResult, folder: Path, cancel: Cancel
) -> Trace:
    """`run` has a dump."""
    assert run.dump
    given = workspace, case.sources, run.dump.relative_to(workspace.root).as_posix(), run.log.failures
    record, unrecorded, scratch = None, False, folder / "recorded"
    try:
        if _can_record(case, run) and (probed := worker.call(tracer.probed_sources, *given, _RECORD, cancel=cancel)):
            record = _record(workspace, replace(case, sources=probed), run, scratch, cancel)
            unrecorded = record is None
        trace = worker.call(tracer.trace_run, *given, run.verdict == "timeout", run.diagnostics, record, cancel=cancel)
    finally:
        remove(scratch)
    if unrecorded:
        trace.notes.append("The testbench's checks could not be recorded, so they were inferred from the log and dump.")
    return trace


def _can_record(case: TestCase, run: RunResult) -> bool:
    """Verilator would take a whole build for it, and a testbench that only gave up waiting has no check to show."""
    is_quick = run.simulator == "icarus" and not case.driver and run.seconds <= _LONGEST_RUN
    return is_quick and run.verdict == "fail" and not all(failure.gave_up for failure in run.log.failures)


def _record(workspace: Workspace, case: TestCase, first: RunResult, folder: Path, cancel: Cancel) -> Path | None:
    """None unless the run went as the first did."""
    remove(folder)  # The first run may have taken the name.
    case = replace(case, timeout=1 + 3 * first.seconds)
    again = Build(workspace, case, folder, cancel, BuildOptions(runs_once=True)).run(case.seed, folder)
    record = next((path for path in again.written if path.name == _RECORD), None)
    is_same = (again.verdict, again.output) == (first.verdict, first.output)
    return record if is_same and record and record.stat().st_size <= _LARGEST_RECORD else None
