"""The tools that read dumps. Their work is done in the worker."""

from typing import Annotated

from msgspec import Meta, field

from iccoder_agent.handlers import results
from iccoder_agent.handlers.tool import Arguments, Context, DumpPath, RtlPath, Symptom, Tool, ToolResult
from iccoder_agent.handlers.worker_modules import QUERY_MODULES, SUMMARY_MODULES, TRACE_MODULES
from iccoder_agent.process.confine import sandbox_notes
from iccoder_agent.query.memory_words import dump_with_words
from iccoder_agent.query.question import Question
from iccoder_agent.query.worker_calls import named_summary, rows
from iccoder_agent.trace.failed_run import trace_logged_failure
from iccoder_agent.trace.story import tell, trace_json
from iccoder_agent.trace.worker_calls import tracer
from iccoder_agent.wave.worker_calls import difference

_MOST_DIFFERENCES = 100


class SummaryArguments(Arguments):
    vcd_path: DumpPath
    signals: Annotated[
        str, Meta(description="Full names, unique suffixes or globs, with commas. Empty lists them.")
    ] = ""
    checkpoints: Annotated[str, Meta(description="Times, with commas: 150ns, or a bare number of dump units.")] = ""


class QueryArguments(Arguments):
    vcd_path: DumpPath
    when: Annotated[
        str,
        Meta(
            description="A Verilog expression over signals and state names: valid && !ready, state == IDLE, "
            "$rose(req), $past(q, 2) != d, $isunknown(data). Empty takes every sample."
        ),
    ] = ""
    clock: Annotated[
        str, Meta(description="Sample just before its rising edges, or say negedge clk. Otherwise at each change.")
    ] = ""
    signals: Annotated[
        str, Meta(description="Names, globs or expressions to show, with commas. Otherwise those in when.")
    ] = ""
    start: Annotated[str, Meta(description="The first time: 150ns, or a bare number of dump units.")] = field(
        default="", name="from"
    )
    end: Annotated[str, Meta(description="The last time.")] = field(default="", name="to")
    limit: Annotated[int, Meta(description="The most rows to give; all are counted.", ge=0, le=100_000)] = 50


class DiffArguments(Arguments):
    vcd_path: DumpPath
    other_path: Annotated[str, Meta(description="The dump to compare it with.", min_length=1)]
    signals: Annotated[str, Meta(description="Full names, unique suffixes or globs, with commas. Empty takes all.")] = (
        ""
    )


class TraceArguments(Arguments):
    always_asked_for = ("simOutput",)

    verilog_path: RtlPath
    vcd_path: DumpPath
    sim_output: Annotated[
        str, Meta(description="What the failing simulation printed. May be empty with `symptom`.")
    ] = ""
    trace_level: Annotated[int, Meta(description="The depth of the BFS that is shown.", ge=0)] = 2
    symptom: Symptom = ""


def _summarise(context: Context, arguments: SummaryArguments) -> ToolResult:
    path = _dump_for(context, arguments.vcd_path, arguments.signals)
    given = context.workspace, path, arguments.signals, arguments.checkpoints
    text, signals = context.worker.call(named_summary.summarise_with_names, *given, cancel=context.cancel)
    return ToolResult(text, structured={"signals": signals, "vcdPath": context.workspace.resolve(path)})


def _query(context: Context, it: QueryArguments) -> ToolResult:
    path = _dump_for(context, it.vcd_path, f"{it.when},{it.signals}")
    question = Question(it.when, it.clock, it.signals, it.start, it.end, it.limit)
    text, fields = context.worker.call(rows.find_rows, context.workspace, path, question, cancel=context.cancel)
    if path != it.vcd_path:
        note = f"The test was run again for the words of its memory. They are in {path}."
        text, fields["notes"] = f"{text}\nNote: {note}", [*fields["notes"], note]
    return ToolResult(text, structured=fields)


def _dump_for(context: Context, path: str, asked: str) -> str:
    return dump_with_words(context.workspace, context.worker, path, asked, context.cancel, may_run=context.may_simulate)


def _diff(context: Context, arguments: DiffArguments) -> ToolResult:
    given = context.workspace, arguments.vcd_path, arguments.other_path, arguments.signals
    found = context.worker.call(difference.compare, *given, cancel=context.cancel)
    count, shown, notes = len(found.differences), found.differences[:_MOST_DIFFERENCES], found.notes
    if count > len(shown):
        notes = [f"These are the earliest {len(shown)}; for others, name them in signals.", *notes]
    lines = [
        f"{count} of {found.compared} signals differ, first at:"
        if count
        else f"None of {found.compared} signals differs."
    ]
    lines += (f"{it.when}: {it.signal} is {it.value}, and {it.other} in the other" for it in shown)
    differences = [{"signal": it.signal, "time": it.time, "value": it.bits[0], "other": it.bits[1]} for it in shown]
    text = "\n".join([*lines, *(f"Note: {note}" for note in notes)])
    return ToolResult(text, structured={"differences": differences, "compared": found.compared, "notes": notes})


def _trace(context: Context, arguments: TraceArguments) -> ToolResult:
    workspace, worker, paths = context.workspace, context.worker, (arguments.verilog_path, arguments.vcd_path)
    if arguments.symptom.strip():
        stated = arguments.symptom, arguments.trace_level
        trace = worker.call(tracer.trace_dump_by_symptom, workspace, *paths, *stated, cancel=context.cancel)
    else:
        given = *paths, arguments.sim_output, arguments.trace_level
        trace = trace_logged_failure(workspace, worker, *given, context.cancel, may_run=context.may_simulate)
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
    result=results.Summary,
    worker_modules=SUMMARY_MODULES,
    rest="ask for less, with fewer checkpoints or signals, such as one scope's: tb.dut.*",
)
WAVEFORM_QUERY = Tool(
    "waveform_query",
    "read",
    "Find when a condition holds in a dump, and the values of some signals then.",
    QueryArguments,
    "Query {vcdPath} {when}",
    _query,
    result=results.Rows,
    worker_modules=QUERY_MODULES,
    rest="ask for less, with a later from, a lower limit or fewer signals",
)
WAVEFORM_DIFF = Tool(
    "waveform_diff",
    "read",
    "Compare two dumps: the first difference of each signal, earliest first.",
    DiffArguments,
    "Compare {vcdPath} with {otherPath}",
    _diff,
    result=results.Differences,
    worker_modules=SUMMARY_MODULES,
    rest="name fewer signals",
)
WAVEFORM_TRACE = Tool(
    "waveform_trace",
    "read",
    "From a dump and a failing simulation's output, or a symptom, rank the source lines that may be at fault and "
    "show the chain from cause to symptom.",
    TraceArguments,
    "Trace the failure in {vcdPath}",
    _trace,
    result=results.Trace,
    worker_modules=TRACE_MODULES,
    rest="ask for less, with a lower traceLevel",
)
