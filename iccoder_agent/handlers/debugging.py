"""Simulate and trace in one call, and search for a fix. Dumps stay in the run folder, and no source is changed."""

import time
from dataclasses import replace
from functools import partial
from typing import Annotated

from msgspec import Meta

from iccoder_agent.design.index import Index
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.handlers.case_arguments import CaseArguments, requested_case
from iccoder_agent.handlers.tool import Context, Tool, ToolResult
from iccoder_agent.handlers.verilog import run_notes, simulation_result
from iccoder_agent.handlers.worker_modules import TRACE_MODULES
from iccoder_agent.repair.budget import Budget
from iccoder_agent.repair.look_back import LookBack
from iccoder_agent.repair.repair import Repair
from iccoder_agent.sim.origins import record_origin
from iccoder_agent.sim.run import run_case
from iccoder_agent.sim.runs import run_folder
from iccoder_agent.trace.failed_run import trace_failure
from iccoder_agent.trace.result import Debugged
from iccoder_agent.trace.story import debugged_json, tell_debugged
from iccoder_agent.workspace.revisions import Revision

_SECONDS = 60


class DebugArguments(CaseArguments):
    since: Annotated[str, Meta(description="A git revision at which the test passed.")] = ""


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
        found = Debugged(run.verdict, run.reason, case, run.simulator, dump, notes=run_notes(workspace, case, run))
        record_origin(workspace, [dump] if dump else [], arguments.request(), case, run)
        if not run.blames_the_design or not dump:
            result = simulation_result(workspace, case, run, folder, [dump] if dump else [], found.notes)
            return replace(result, structured={**(result.structured or {}), **debugged_json(found)}, findings=found)
        context.progress(0, "tracing")
        trace = partial(trace_failure, workspace, context.worker, case, run, folder, context.cancel)
        stops = context.cancel, context.wrap_up
        budget = Budget(seconds or _SECONDS, time.monotonic() + (seconds or _SECONDS), stops, context.progress)
        look_back = LookBack(workspace, revision, found) if revision else None
        since = look_back.run(context.worker, run, folder, budget) if look_back else None
        if seconds:
            found.simulations = since.simulations if since else 0
            Repair(workspace, context.worker, found, run, folder, budget).run(trace, originals, since)
        else:
            found.trace = trace()
        context.cancel.check()
        if look_back:
            look_back.tell()
    text = tell_debugged(found, with_levels=not seconds)
    return ToolResult(text, not found.fixes, debugged_json(found), findings=found)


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
    worker_modules=TRACE_MODULES,
)
FIX_SEARCH = Tool(
    "fix_search",
    "write",
    "Simulate a failing testbench, trace the failure, and search for small edits with which it passes. "
    "Returns ranked suspect lines and diffs; it changes no file.",
    FixArguments,
    "Search for a fix for {tbPath} {test}",
    _debug,
    worker_modules=TRACE_MODULES,
)
