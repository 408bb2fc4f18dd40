"""Simulate and trace in one call. The dump stays in the run folder, so the workspace is left as it was."""

from dataclasses import replace

from iccoder_agent.design.index import Index
from iccoder_agent.design.sources import gather
from iccoder_agent.handlers.tool import Arguments, Context, RtlPath, TbPath, Tool, ToolResult
from iccoder_agent.handlers.verilog import sandbox_notes, simulation_result
from iccoder_agent.handlers.waveforms import TRACE_MODULES
from iccoder_agent.sim.execute import RunOptions
from iccoder_agent.sim.runs import run_folder
from iccoder_agent.sim.simulate import simulate
from iccoder_agent.trace.result import Debugged
from iccoder_agent.trace.story import tell, trace_json
from iccoder_agent.workspace.project import load_project


class DebugArguments(Arguments):
    rtl_path: RtlPath
    tb_path: TbPath


def _debug(context: Context, arguments: DebugArguments) -> ToolResult:
    workspace, project = context.workspace, load_project(context.workspace)
    sources = gather(Index(workspace), arguments.rtl_path, arguments.tb_path, [project.design])
    with run_folder(workspace) as folder:
        outcome = simulate(workspace, sources, folder, RunOptions(project.patterns), context.cancel)
        dumps = [outcome.dump.relative_to(workspace.root).as_posix()] if outcome.dump else []
        if not outcome.is_error or not dumps:
            result = simulation_result(workspace, sources, outcome, folder, dumps, sandbox_notes(workspace))
            return replace(result, findings=Debugged(outcome.verdict, outcome.reason, sources, next(iter(dumps), None)))
        trace = context.worker.call(
            "trace.tracer:trace_run", workspace, sources, dumps[0], outcome.output, cancel=context.cancel
        )
    text = f"Verdict: {outcome.verdict} ({sources.testbench})\nDecided by: {outcome.reason}\n{tell(trace)}"
    found = Debugged(outcome.verdict, outcome.reason, sources, dumps[0], trace)
    return ToolResult(text, True, {"verdict": outcome.verdict, **trace_json(trace)}, findings=found)


DEBUG = Tool(
    "debug", "write", "Simulate and trace.", DebugArguments, "Debug {tbPath}", _debug, worker_modules=TRACE_MODULES
)
