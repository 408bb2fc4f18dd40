"""Simulate and trace in one call, and search for a fix. Dumps stay in the run folder, and no source is changed."""

import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from iccoder_agent.design.index import Index
from iccoder_agent.design.sources import Sources, gather
from iccoder_agent.errors import Cancelled, IccoderError
from iccoder_agent.handlers.tool import Arguments, Context, RtlPath, TbPath, Tool, ToolResult
from iccoder_agent.handlers.verilog import sandbox_notes, simulation_result
from iccoder_agent.handlers.worker_modules import TRACE_MODULES
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.sim.execute import Outcome, RunOptions
from iccoder_agent.sim.runs import run_folder
from iccoder_agent.sim.simulate import simulate
from iccoder_agent.trace.fix.bench import Bench
from iccoder_agent.trace.fix.model import Candidate
from iccoder_agent.trace.fix.proof import Proved, Prover
from iccoder_agent.trace.fix.rerank import rerank
from iccoder_agent.trace.fix.search import Search
from iccoder_agent.trace.result import Debugged, Fix
from iccoder_agent.trace.story import debugged_json, tell_debugged
from iccoder_agent.workspace import text
from iccoder_agent.workspace.diffs import git_patch, readable_diff
from iccoder_agent.workspace.project import Project, load_project

_MOST_SUSPECTS = 20


class DebugArguments(Arguments):
    rtl_path: RtlPath
    tb_path: TbPath


class FixArguments(DebugArguments):
    budget: Annotated[float, Meta(description="Seconds that the search may take.", gt=0, le=86400)] = 60


def _debug(context: Context, arguments: DebugArguments) -> ToolResult:
    workspace, project = context.workspace, load_project(context.workspace)
    sources = gather(Index(workspace), arguments.rtl_path, arguments.tb_path, [project.design])
    budget = arguments.budget if isinstance(arguments, FixArguments) else 0
    originals = _editable_files(context, sources) if budget else {}
    context.progress(0, "simulating")
    with run_folder(workspace) as folder:
        outcome = simulate(workspace, sources, folder, RunOptions(project.patterns), context.cancel)
        (folder / "output.log").write_text(outcome.output, "utf-8", "replace")
        dump = outcome.dump.relative_to(workspace.root).as_posix() if outcome.dump else None
        found = Debugged(outcome.verdict, outcome.reason, sources, dump, notes=sandbox_notes(workspace))
        if not outcome.is_error or not dump:
            result = simulation_result(workspace, sources, outcome, folder, [dump] if dump else [], found.notes)
            return replace(result, structured={**(result.structured or {}), **debugged_json(found)}, findings=found)
        context.progress(0, "tracing")
        deadline = time.monotonic() + budget
        found.trace = context.worker.call(
            "trace.tracer:trace_run", workspace, sources, dump, outcome.output, cancel=context.cancel
        )
        if budget:
            search = _search(context, project, found, outcome, folder, budget, deadline)
            found.fixes = [_as_fix(proved, originals, workspace.root) for proved in search.fixes()]
    return ToolResult(
        tell_debugged(found, with_levels=not budget), not found.fixes, debugged_json(found), findings=found
    )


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


def _search(
    context: Context, project: Project, found: Debugged, baseline: Outcome, folder: Path, budget: float, deadline: float
) -> Search:
    assert found.trace
    trace, stop = found.trace, Cancel()

    def in_worker(function: str, *arguments: Any) -> Any:
        return context.worker.call(function, context.workspace, *arguments, cancel=stop)

    def progress(words: str) -> None:
        context.progress(min(1, 1 - (deadline - time.monotonic()) / budget), words)

    bench = Bench(context.workspace, folder, project.patterns, baseline, stop)
    prover = Prover(bench, found.sources, project, {mismatch.signal for mismatch in trace.mismatches}, in_worker)
    search = Search(bench, prover, in_worker, progress)
    timer = threading.Timer(deadline - time.monotonic(), stop.request)
    timer.start()
    try:
        with suppress(Cancelled), context.cancel.calling(stop.request), context.wrap_up.calling(stop.request):
            search.run(Candidate(found.sources))
    finally:
        timer.cancel()
    context.cancel.check()
    found.simulations, found.simulations_to_first_fix = search.simulations, search.simulations_to_first_fix
    found.notes += prover.rejections[:3]
    if search.leads:
        trace.suspects = rerank(trace.suspects, search.leads.suspects, search.attempts, search.fixes(), found.sources)[
            :_MOST_SUSPECTS
        ]
        trace.chain = next(
            filter(None, (search.leads.chains.get((it.file, it.line)) for it in trace.suspects)), trace.chain
        )
    if stop.requested:
        found.notes.append(
            "The search was stopped early."
            if context.wrap_up.requested
            else f"The search used its {budget:g} s; a larger budget tries more."
        )
    elif not search.leads:
        found.notes.append("No edit could be made: the search needs a design that the slang front end can replay.")
    return search


def _as_fix(proved: Proved, originals: dict[str, bytes], root: Path) -> Fix:
    texts = proved.candidate.texts
    return Fix(
        *proved.candidate.places()[0],
        summary=proved.candidate.summary,
        diff="".join(readable_diff(path, text.decode(originals[path], path), new) for path, new in texts.items()),
        patch="".join(
            git_patch(path, originals[path], text.encode_like(new, originals[path], path), root)
            for path, new in texts.items()
        ),
        texts=texts,
        also_passes=proved.also_passes,
    )


DEBUG = Tool(
    "debug", "write", "Simulate and trace.", DebugArguments, "Debug {tbPath}", _debug, worker_modules=TRACE_MODULES
)
FIX_SEARCH = Tool(
    "fix_search",
    "write",
    "Simulate a failing testbench, trace the failure, and search for small edits with which it passes. "
    "Returns ranked suspect lines and diffs; it changes no file.",
    FixArguments,
    "Search for a fix for {tbPath}",
    _debug,
    worker_modules=TRACE_MODULES,
)
