"""Simulate and trace in one call, and search for a fix. Dumps stay in the run folder, and no source is changed."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from iccoder_agent.design.index import Index
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.handlers import results
from iccoder_agent.handlers.case_arguments import CaseArguments, requested_case
from iccoder_agent.handlers.tool import Context, Symptom, Tool, ToolResult
from iccoder_agent.handlers.verilog import run_notes, simulation_result
from iccoder_agent.handlers.worker_modules import TRACE_MODULES
from iccoder_agent.lint.check import lint_beside_a_run
from iccoder_agent.repair.budget import Budget
from iccoder_agent.repair.look_back import LookBack
from iccoder_agent.repair.repair import Repair
from iccoder_agent.repair.symptom_check import with_symptom_check
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.origins import record_origin
from iccoder_agent.sim.result import RunResult
from iccoder_agent.sim.run import run_case
from iccoder_agent.sim.runs import run_folder
from iccoder_agent.trace.failed_run import trace_failure
from iccoder_agent.trace.own_wording import with_own_wording
from iccoder_agent.trace.result import Debugged, Trace
from iccoder_agent.trace.story import debugged_json, tell, tell_debugged
from iccoder_agent.trace.worker_calls import tracer
from iccoder_agent.workspace.revisions import Revision

_SECONDS = 60


class DebugArguments(CaseArguments):
    since: Annotated[str, Meta(description="A git revision at which the test passed.")] = ""
    symptom: Symptom = ""


class FixArguments(DebugArguments):
    budget: Annotated[float, Meta(description="Seconds that the search may take.", gt=0, le=86400)] = _SECONDS


def _debug(context: Context, arguments: DebugArguments) -> ToolResult:
    workspace, seconds = context.workspace, arguments.budget if isinstance(arguments, FixArguments) else 0
    context.progress(0, "simulating")
    case = requested_case(context, arguments)
    revision = Revision(workspace, arguments.since) if arguments.since else None
    originals = _editable_files(context, case.sources) if seconds else {}
    with run_folder(workspace) as folder:
        run = run_case(workspace, case, folder, context.cancel, dump=True)
        case = case.as_run_by(run.simulator)
        dump = run.dump.relative_to(workspace.root).as_posix() if run.dump else None
        record_origin(workspace, [dump] if dump else [], arguments.request(), case, run)
        notes = run_notes(workspace, case, run)
        case, run, guesses = with_own_wording(
            workspace, context.worker, case, run, context.cancel, needs_a_pass=bool(seconds or revision)
        )
        found = Debugged(run.verdict, run.reason, case, run.simulator, dump, notes=[*notes, *guesses])
        symptom = "" if run.log.missing_data else arguments.symptom.strip()
        if not dump or not (run.blames_the_design or symptom):
            return _with_no_failure(context, found, run, folder)
        context.progress(0, "tracing")
        trace: Callable[[], Trace] = partial(
            trace_failure, workspace, context.worker, case, run, folder, context.cancel
        )
        is_by_symptom = bool(symptom) and not run.blames_the_design
        if symptom:
            given = workspace, case.sources, dump, symptom, run.verdict == "timeout"
            traced = context.worker.call(tracer.trace_run_by_symptom, *given, cancel=context.cancel)
            found.symptom, trace = symptom, lambda: traced
            if is_by_symptom and (seconds or revision):
                found.case = with_symptom_check(case, traced.mismatches)
                run = _failing_run(context, found.case, folder / "checked")
        stops = context.cancel, context.wrap_up
        budget = Budget(seconds or _SECONDS, time.monotonic() + (seconds or _SECONDS), stops, context.progress)
        look_back = LookBack(workspace, revision, found) if revision else None
        since = look_back.run(context.worker, run, folder, budget) if look_back else None
        if seconds:
            found.simulations = since.simulations if since else 0
            Repair(workspace, context.worker, found, run, folder, budget).run(trace, originals, since, context.model)
        else:
            found.trace = trace()
        context.cancel.check()
        if look_back:
            look_back.tell()
    if is_by_symptom:
        doubt = "only the symptom was checked, since the testbench does not fail"
        found.fixes = [replace(it, ambiguity="; ".join(filter(None, [it.ambiguity, doubt]))) for it in found.fixes]
    text = tell_debugged(found, with_levels=not seconds)
    return ToolResult(text, not found.fixes, debugged_json(found), findings=found)


def _failing_run(context: Context, checked: TestCase, folder: Path) -> RunResult:
    run = run_case(context.workspace, checked, folder, context.cancel, dump=True)
    if not run.log.failures or not run.dump:
        raise IccoderError(
            f"The symptom could not be checked in a run ({run.reason}), so no edit can be judged. "
            "Give a time before the run's end and a signal of the testbench, or trace it with no search."
        )
    return run


def _with_no_failure(context: Context, found: Debugged, run: RunResult, folder: Path) -> ToolResult:
    """Where the testbench checks nothing, lint and an X at an output are all that there is to go on."""
    workspace, sources, lines, diagnostics = context.workspace, found.sources, [], list(run.diagnostics)
    if run.verdict == "unchecked" and found.dump:
        linted = lint_beside_a_run(workspace, context.worker, sources, context.cancel)
        found.trace = context.worker.call(
            tracer.trace_unknown_outputs, workspace, sources, found.dump, cancel=context.cancel
        )
        found.notes += [*linted.notes, "To trace a wrong value, state it as a symptom: `q is 3 at 120ns, expected 4`."]
        lines += [
            tell(found.trace, with_levels=False) if found.trace else "No output is X or Z once it should have settled."
        ]
        lines += (
            ["Lint:", *linted.lines(sources)] if linted.diagnostics else [] if linted.notes else ["Lint finds nothing."]
        )
        diagnostics += linted.diagnostics
    result = simulation_result(
        workspace, found.case, run, folder, [found.dump] if found.dump else [], found.notes, lines
    )
    fields = {**(result.structured or {}), **debugged_json(found), "diagnostics": [it.as_json() for it in diagnostics]}
    return replace(result, structured=fields, findings=found)


def _editable_files(context: Context, sources: Sources) -> dict[str, bytes]:
    """Puts them on the task's record, so that writing a fix is refused if the person edits the file meanwhile."""
    originals = {path: context.workspace.read_bytes(path) for path in sources.files.keys() - sources.bench_files}
    again = Index(context.workspace)
    for path, data in originals.items():
        if again.source(path).text != sources.files[path].text:
            raise IccoderError(f"{path} was edited just now; try again.")
        if path not in context.editor.seen:  # The model has not read this version, so an older record must stand.
            context.editor.remember(path, data)
    return originals


DEBUG = Tool(
    "debug",
    "write",
    "Simulate and trace.",
    DebugArguments,
    "Debug {tbPath} {test}",
    _debug,
    result=results.Search,
    worker_modules=TRACE_MODULES,
)
FIX_SEARCH = Tool(
    "fix_search",
    "write",
    "Simulate a failing testbench, trace the failure, and search for small edits with which it passes. "
    "Returns ranked suspect lines and diffs; it changes no file. If the user has given the agent a model, "
    "that is sent the source and asked for patches too.",
    FixArguments,
    "Search for a fix for {tbPath} {test}",
    _debug,
    asks_the_model=True,
    result=results.Search,
    worker_modules=TRACE_MODULES,
)
