"""The tools that compile and simulate."""

import os
import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from iccoder_agent.design.gather import from_text
from iccoder_agent.design.index import Index
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.handlers import results
from iccoder_agent.handlers.case_arguments import CaseArguments, requested_case
from iccoder_agent.handlers.tool import Arguments, Context, Tool, ToolResult, shorten
from iccoder_agent.process.confine import sandbox_notes
from iccoder_agent.sim.advice import next_step
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.diagnostic import Diagnostic
from iccoder_agent.sim.dumps import parse_dump_modules, publish
from iccoder_agent.sim.icarus.syntax import check_sources
from iccoder_agent.sim.log.reader import without_colour
from iccoder_agent.sim.origins import record_origin
from iccoder_agent.sim.report import OUTPUT_HEADING, heading
from iccoder_agent.sim.result import RunResult
from iccoder_agent.sim.run import run_case
from iccoder_agent.sim.runs import run_folder
from iccoder_agent.trace.own_wording import without_a_false_pass
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import load_project
from iccoder_agent.workspace.text import to_lf

_SNIPPET = "code.sv"
_MOST_LISTED = 20


class CodeArguments(Arguments):
    code: Annotated[str, Meta(description="Verilog or SystemVerilog text.")]


class SimulationArguments(CaseArguments):
    dump_modules: Annotated[str, Meta(description="name:path,… Each gives <vcdDir>/<name>.vcd with that scope.")] = ""
    vcd_dir: Annotated[str, Meta(description="The folder for dumps.")] = "vcd"


def _check_code(context: Context, arguments: CodeArguments) -> ToolResult:
    workspace, code = context.workspace, to_lf(arguments.code).removeprefix("\ufeff")
    if not code.strip():
        raise IccoderError("code is empty; send the Verilog text itself, not a path.")
    if len(code) > workspace.limits.max_file:
        raise IccoderError(f"code is over {workspace.limits.cite('max_file')}.")
    sources = from_text(Index(workspace), _SNIPPET, code, [load_project(workspace).design])
    diagnostics = sorted(
        check_sources(context.workspace, sources, context.cancel), key=lambda it: it.severity != "error"
    )
    errors = sum(item.severity == "error" for item in diagnostics)
    summary = f"{errors} {'errors' if errors > 1 else 'error'}." if errors else "No errors."
    notes = [*sources.notes, *sandbox_notes(context.workspace.settings.sandbox)]
    lines = [summary, *_with_source(diagnostics, sources), *_notes(notes)]
    return ToolResult("\n".join(lines), bool(errors), {"diagnostics": [item.as_json() for item in diagnostics]})


def _simulate(context: Context, arguments: SimulationArguments) -> ToolResult:
    workspace = context.workspace
    scopes = parse_dump_modules(arguments.dump_modules)
    dump_folder = workspace.resolve(arguments.vcd_dir or "vcd", write=True)
    if os.path.isfile(workspace.root / dump_folder):
        raise IccoderError(f"vcdDir {dump_folder} is a file; name a folder.")
    context.progress(0, "simulating")
    case = requested_case(context, arguments)
    with run_folder(workspace) as folder:
        result = run_case(workspace, case, folder, context.cancel, dump=True)
        result = without_a_false_pass(workspace, context.worker, case, result, context.cancel)
        stem = posixpath.splitext(posixpath.basename(case.testbench or "dump"))[0]
        dumps, notes = publish(workspace, result.dump, dump_folder, stem, scopes) if result.dump else ([], [])
    record_origin(workspace, dumps, arguments.request(), case, result)
    return simulation_result(workspace, case, result, folder, dumps, [*run_notes(workspace, case, result), *notes])


def run_notes(workspace: Workspace, case: TestCase, result: RunResult) -> list[str]:
    expected = ["This test is expected to fail."] if case.expect_fail else []
    step = next_step(Index(workspace), case, result)
    return [*filter(None, [step]), *expected, *case.notes, *result.notes, *sandbox_notes(workspace.settings.sandbox)]


def simulation_result(
    workspace: Workspace,
    case: TestCase,
    result: RunResult,
    folder: Path,
    dumps: list[str],
    notes: list[str],
    findings: Sequence[str] = (),
) -> ToolResult:
    def relative(path: Path) -> str:
        return path.relative_to(workspace.root).as_posix()

    written = [relative(path) for path in result.written]
    lines = heading(case, result.verdict, result.reason)
    if dumps:
        lines.append(f"Dump: {', '.join(dumps)}")
    if written:
        lines.append(f"The testbench wrote: {', '.join(written[:_MOST_LISTED])}")
    lines += [*findings, *_notes(notes)]
    # Messages from the run itself are in the output already.
    lines += _with_source([item for item in result.diagnostics if item.message not in result.output], case.sources)
    text = "\n".join(lines)
    whole_log = f"see {relative(folder)}/output.log"
    if result.output.strip():
        room = workspace.limits.max_result - len(text.encode("utf-8", "replace")) - 20
        text += OUTPUT_HEADING + shorten(without_colour(result.output).rstrip("\n"), room, whole_log)
    structured = result.as_json() | {
        "test": case.name,
        "seed": case.seed,
        "output": shorten(result.output, workspace.limits.max_file, whole_log),
        "vcdPaths": dumps,
        "written": written,
        "notes": notes,
    }
    return ToolResult(text, result.is_error, structured, changed=tuple(dumps), findings=result)


def _with_source(diagnostics: Sequence[Diagnostic], sources: Sources) -> list[str]:
    lines = []
    for item in diagnostics[:_MOST_LISTED]:
        lines.append(str(item))
        if item.severity == "error" and (source := sources.line(item.file, item.line).strip()):
            lines.append(f"    {source[:200]}")
    if len(diagnostics) > _MOST_LISTED:
        lines.append(f"… and {len(diagnostics) - _MOST_LISTED} more")
    return lines


def _notes(notes: Sequence[str]) -> list[str]:
    return [f"Note: {note}" for note in notes]


SYNTAX_CHECK = Tool(
    "syntax_check",
    "read",
    "Compile code with Icarus Verilog and report its errors. A submodule that is merely absent is no error.",
    CodeArguments,
    "Check syntax",
    _check_code,
    result=results.Diagnostics,
)
SIMULATION = Tool(
    "simulation",
    "write",
    "Compile and run a testbench with Icarus Verilog or Verilator, judge its log, and leave a dump of every signal. "
    "Missing modules, packages and includes are found in the workspace.",
    SimulationArguments,
    "Simulate {tbPath} {test}",
    _simulate,
    result=results.Run,
    rest="read output.log in the newest folder under .iccoder/runs",
)
