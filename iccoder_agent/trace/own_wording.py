"""Judges a run again with the verdict's wording that its testbench shows; see `failures.own_verdict`."""

import re
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.worker import Worker
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.log.reader import ends_with_a_pass
from iccoder_agent.sim.result import RunResult
from iccoder_agent.trace.worker_calls import tracer
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import Patterns
from iccoder_agent.workspace.protection import PROJECT_FILE

if TYPE_CHECKING:
    from iccoder_agent.trace.failures.own_verdict import OwnVerdict

_ENDING = 1 << 16  # Characters, among which a log has its verdict.
_ADVICE = f"to be sure of it, list it under [patterns] in {PROJECT_FILE}."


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
    own, run, notes = _with_complaints(workspace, worker, case, run, cancel)
    case, run, more = _without_statistics(own, replace(case, patterns=own.added_to(case.patterns)), run, needs_a_pass)
    banner, notes = own.banner, [*notes, *more]
    if banner and needs_a_pass and run.log.failures and not re.search(banner.pattern, run.output):
        case.patterns.passes.append(banner.pattern)
        why = "the testbench prints it in place of a failure"
        notes.append(f"{banner.words!r} was taken for a pass, since {why}; {_ADVICE}")
    return Reworded(case, run, notes)


def without_a_false_pass(
    workspace: Workspace, worker: Worker, case: TestCase, run: RunResult, cancel: Cancel
) -> RunResult:
    """`row 3 OK` may be followed by a complaint. The code is only read if the last words are not the pass."""
    return with_any_complaint(workspace, worker, case, run, cancel) if run.verdict == "pass" else run


def with_any_complaint(
    workspace: Workspace, worker: Worker, case: TestCase, run: RunResult, cancel: Cancel
) -> RunResult:
    """The same, and for a run that seemed to check nothing."""
    is_open = run.verdict == "unchecked" or (run.verdict == "pass" and not ends_with_a_pass(run.output, case.patterns))
    if case.driver or case.patterns.passes or not is_open:
        return run
    _, run, notes = _with_complaints(workspace, worker, case, run, cancel)
    return replace(run, notes=[*run.notes, *notes])


def _with_complaints(
    workspace: Workspace, worker: Worker, case: TestCase, run: RunResult, cancel: Cancel
) -> tuple["OwnVerdict", RunResult, list[str]]:
    own = worker.call(tracer.wording_of, workspace, case.sources, run.output[-_ENDING:], cancel=cancel)
    log = own.read(run.output, case.patterns, case.sources.files) if own.complaints or own.watchdogs else None
    if not log or not log.failures:
        return own, run, []
    why = "the testbench prints it where a check fails or its verdict is not reached"
    notes = [] if run.verdict == "fail" else [f"{log.line[:120]!r} was taken for a failure, since {why}; {_ADVICE}"]
    return own, replace(run, verdict="fail", reason=log.line, log=log), notes


def _without_statistics(own: "OwnVerdict", case: TestCase, run: RunResult, needs_a_pass: bool) -> Reworded:
    """A line such as `3 faults` would fail every fix. It is only set aside if something else fails the run."""
    patterns = [it.pattern for it in own.statistics]
    lines = (it.line for it in run.log.failures if any(re.search(pattern, it.line) for pattern in patterns))
    to_come = (it.words for it in own.statistics if needs_a_pass and run.log.failures)  # The run may have ended early.
    if (line := next(chain(lines, to_come), None)) is None:
        return Reworded(case, run, [])
    lenient = Patterns(case.patterns.passes, case.patterns.fails, [*case.patterns.ignores, *patterns])
    log, why = own.read(run.output, lenient, case.sources.files), "every run prints it before the testbench's verdict"
    note = f"{line[:120]!r} {'was taken for' if log.failures else 'may be'} a statistic, since {why}; {_ADVICE}"
    if not log.failures:
        return Reworded(case, run, [note])
    return Reworded(replace(case, patterns=lenient), replace(run, reason=log.line, log=log), [note])
