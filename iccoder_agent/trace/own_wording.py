"""Judges a run again with the verdict's wording that its testbench shows; see `failures.own_verdict`."""

from dataclasses import replace
from typing import NamedTuple

from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.worker import Worker
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.result import RunResult
from iccoder_agent.trace.worker_calls import tracer
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.protection import PROJECT_FILE

_ADVICE = f"for `sim` and `regress`, list it under [patterns] in {PROJECT_FILE}."


class Reworded(NamedTuple):
    case: TestCase
    run: RunResult
    notes: list[str]


def with_own_wording(
    workspace: Workspace, worker: Worker, case: TestCase, run: RunResult, cancel: Cancel, *, needs_a_pass: bool
) -> Reworded:
    """It can make this run a failure, but never a pass. With `needs_a_pass`, runs of the case must print the banner."""
    if case.driver or case.patterns.passes or not run.dump or run.verdict == "timeout" or run.log.missing_data:
        return Reworded(case, run, [])
    own, notes = worker.call(tracer.wording_of, workspace, case.sources, cancel=cancel), []
    banner, patterns = own.banner, own.added_to(case.patterns)
    if (own.complaints or own.watchdogs) and (log := own.read(run.output, case.patterns, case.sources.files)).failures:
        if run.verdict != "fail":
            why = "the testbench prints it where a check fails or its verdict is not reached"
            notes.append(f"{log.line[:120]!r} was taken for a failure, since {why}; {_ADVICE}")
        run = replace(run, verdict="fail", reason=log.line, log=log)
    if banner and needs_a_pass and run.log.failures and banner.words not in run.output:
        patterns.passes.append(banner.pattern)
        why = "the testbench prints it in place of a failure"
        notes.append(f"{banner.words!r} was taken for a pass, since {why}; {_ADVICE}")
    return Reworded(replace(case, patterns=patterns), run, notes)
