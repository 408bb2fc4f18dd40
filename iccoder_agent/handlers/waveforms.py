"""The tools that read dumps. Their work is done in the worker."""

from typing import Annotated

from msgspec import Meta

from iccoder_agent.handlers.tool import Arguments, Context, DumpPath, RtlPath, Tool, ToolResult
from iccoder_agent.handlers.worker_modules import SUMMARY_MODULES, TRACE_MODULES
from iccoder_agent.process.confine import sandbox_notes
from iccoder_agent.trace.failed_run import trace_logged_failure
from iccoder_agent.trace.story import tell, trace_json
from iccoder_agent.wave.worker_calls import summary


class SummaryArguments(Arguments):
    vcd_path: DumpPath
    signals: Annotated[
        str, Meta(description="Full names, unique suffixes or globs, with commas. Empty lists them.")
    ] = ""
    checkpoints: Annotated[str, Meta(description="Times, with commas: 150ns, or a bare number of dump units.")] = ""


class TraceArguments(Arguments):
    verilog_path: RtlPath
    vcd_path: DumpPath
    sim_output: Annotated[str, Meta(description="What the failing simulation printed.")]
    trace_level: Annotated[int, Meta(description="The depth of the BFS that is shown.", ge=0)] = 2


def _summarise(context: Context, arguments: SummaryArguments) -> ToolResult:
    given = context.workspace, arguments.vcd_path, arguments.signals, arguments.checkpoints
    text, signals = context.worker.call(summary.summarise, *given, cancel=context.cancel)
    return ToolResult(text, structured={"signals": signals})


def _trace(context: Context, arguments: TraceArguments) -> ToolResult:
    given = arguments.verilog_path, arguments.vcd_path, arguments.sim_output, arguments.trace_level
    trace = trace_logged_failure(
        context.workspace, context.worker, *given, context.cancel, may_run=context.may_simulate
    )
    if trace.frontend == "pyverilog":  # It runs Icarus's preprocessor.
        trace.notes += sandbox_notes(context.workspace.settings.sandbox)
    return ToolResult(tell(trace), structured=trace_json(trace), findings=trace)


WAVEFORM_SUMMARY = Tool(
    "waveform_summary",
    "read",
    "Summarise signals in a dump: changes, X/Z spans, clock periods, and the values at given times.",
    SummaryArguments,
    "Summarise {vcdPath}",
    _summarise,
    worker_modules=SUMMARY_MODULES,
    rest="ask for less, with fewer checkpoints or signals, such as one scope's: tb.dut.*",
)
WAVEFORM_TRACE = Tool(
    "waveform_trace",
    "read",
    "From a failing simulation's output and dump, rank the source lines that may be at fault and show the chain "
    "from cause to symptom.",
    TraceArguments,
    "Trace the failure in {vcdPath}",
    _trace,
    worker_modules=TRACE_MODULES,
    rest="ask for less, with a lower traceLevel",
)
