"""The tools that run Icarus."""

import os
import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from iccoder_agent.design.index import Index
from iccoder_agent.design.sources import Sources, from_text, gather
from iccoder_agent.errors import IccoderError
from iccoder_agent.handlers.tool import Arguments, Context, RtlPath, TbPath, Tool, ToolResult, shorten
from iccoder_agent.process.confine import WEAK_SANDBOX_WARNING, choose_sandbox
from iccoder_agent.sim.diagnostics import Diagnostic
from iccoder_agent.sim.dumps import parse_dump_modules, publish
from iccoder_agent.sim.execute import Outcome, RunOptions
from iccoder_agent.sim.runs import run_folder
from iccoder_agent.sim.simulate import simulate
from iccoder_agent.sim.syntax import check_sources
from iccoder_agent.sim.verdict import without_colour
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import load_project
from iccoder_agent.workspace.text import to_lf

_SNIPPET = "code.sv"
_MOST_LISTED = 20


class CodeArguments(Arguments):
    code: Annotated[str, Meta(description="Verilog or SystemVerilog text.")]


class PathsArguments(Arguments):
    paths: RtlPath


class SimulationArguments(Arguments):
    rtl_path: RtlPath
    tb_path: TbPath
    duration: Annotated[str, Meta(description="A limit on simulated time, such as 500ns; a bare number is ns.")] = ""
    dump_modules: Annotated[str, Meta(description="name:path,… Each gives <vcdDir>/<name>.vcd with that scope.")] = ""
    vcd_dir: Annotated[str, Meta(description="The folder for dumps.")] = "vcd"


def sandbox_notes(workspace: Workspace) -> list[str]:
    return [WEAK_SANDBOX_WARNING] if choose_sandbox(workspace.settings.sandbox) == "check" else []


def _check_files(context: Context, arguments: PathsArguments) -> ToolResult:
    workspace = context.workspace
    return _checked(context, gather(Index(workspace), arguments.paths, None, [load_project(workspace).design]))


def _check_code(context: Context, arguments: CodeArguments) -> ToolResult:
    workspace, code = context.workspace, to_lf(arguments.code).removeprefix("\ufeff")
    if not code.strip():
        raise IccoderError("code is empty; send the Verilog text itself, not a path.")
    if len(code) > workspace.limits.max_file:
        raise IccoderError(f"code is over {workspace.limits.cite('max_file')}.")
    return _checked(context, from_text(Index(workspace), _SNIPPET, code, [load_project(workspace).design]))


def _checked(context: Context, sources: Sources) -> ToolResult:
    diagnostics = sorted(
        check_sources(context.workspace, sources, context.cancel), key=lambda it: it.severity != "error"
    )
    errors = sum(item.severity == "error" for item in diagnostics)
    heading = f"{errors} error{'s' * (errors > 1)}." if errors else "No errors."
    lines = [heading, *_with_source(diagnostics, sources), *_notes([*sources.notes, *sandbox_notes(context.workspace)])]
    return ToolResult("\n".join(lines), bool(errors), {"diagnostics": [vars(item) for item in diagnostics]})


def _simulate(context: Context, arguments: SimulationArguments) -> ToolResult:
    workspace, project = context.workspace, load_project(context.workspace)
    scopes = parse_dump_modules(arguments.dump_modules)
    dump_folder = workspace.resolve(arguments.vcd_dir or "vcd", write=True)
    if os.path.isfile(workspace.root / dump_folder):
        raise IccoderError(f"vcdDir {dump_folder} is a file; name a folder.")
    sources = gather(Index(workspace), arguments.rtl_path, arguments.tb_path, [project.design])
    dumps: list[str] = []
    notes = [*sources.notes, *sandbox_notes(workspace)]
    context.progress(0, "simulating")
    with run_folder(workspace) as folder:
        outcome = simulate(workspace, sources, folder, RunOptions(project.patterns), context.cancel, arguments.duration)
        if outcome.dump:
            stem = posixpath.splitext(posixpath.basename(sources.testbench or "dump"))[0]
            dumps, dump_notes = publish(workspace, outcome.dump, dump_folder, stem, scopes)
            notes += dump_notes
        (folder / "output.log").write_text(outcome.output, "utf-8", "replace")
    if outcome.reached_duration:
        notes.append(f"The run ended at its duration, {arguments.duration}.")
    return simulation_result(workspace, sources, outcome, folder, dumps, notes)


def simulation_result(
    workspace: Workspace, sources: Sources, outcome: Outcome, folder: Path, dumps: list[str], notes: list[str]
) -> ToolResult:
    def relative(path: Path) -> str:
        return path.relative_to(workspace.root).as_posix()

    written = [relative(path) for path in outcome.written]
    lines = [f"Verdict: {outcome.verdict} ({sources.testbench})", f"Decided by: {outcome.reason[:300]}"]
    lines += [f"Dump: {', '.join(dumps)}"] * bool(dumps)
    lines += [f"The testbench wrote: {', '.join(written[:_MOST_LISTED])}"] * bool(written)
    lines += _notes(notes)
    # Messages from the run itself are in the output already.
    lines += _with_source([item for item in outcome.diagnostics if item.message not in outcome.output], sources)
    text = "\n".join(lines)
    whole_log = f"see {relative(folder)}/output.log"
    if outcome.output.strip():
        room = workspace.limits.max_result - len(text.encode("utf-8", "replace")) - 20
        text += "\nOutput:\n" + shorten(without_colour(outcome.output).rstrip("\n"), room, whole_log)
    structured = {
        "verdict": outcome.verdict,
        "reason": outcome.reason,
        "output": shorten(outcome.output, workspace.limits.max_file, whole_log),
        "vcdPaths": dumps,
        "diagnostics": [vars(item) for item in outcome.diagnostics],
        "written": written,
        "notes": notes,
    }
    return ToolResult(text, outcome.is_error, structured, changed=tuple(dumps), findings=outcome)


def _with_source(diagnostics: Sequence[Diagnostic], sources: Sources) -> list[str]:
    lines = []
    for item in diagnostics[:_MOST_LISTED]:
        lines.append(str(item))
        if item.severity == "error" and (source := sources.line(item.file, item.line).strip()):
            lines.append(f"    {source[:200]}")
    return lines + [f"… and {len(diagnostics) - _MOST_LISTED} more"] * (len(diagnostics) > _MOST_LISTED)


def _notes(notes: Sequence[str]) -> list[str]:
    return [f"Note: {note}" for note in notes]


SYNTAX_CHECK = Tool(
    "syntax_check",
    "read",
    "Compile code with Icarus Verilog and report its errors. A submodule that is merely absent is no error.",
    CodeArguments,
    "Check syntax",
    _check_code,
)
SIMULATION = Tool(
    "simulation",
    "write",
    "Compile and run a testbench with Icarus Verilog, judge its log, and leave a dump of every signal. "
    "Missing modules, packages and includes are found in the workspace.",
    SimulationArguments,
    "Simulate {tbPath}",
    _simulate,
)
# For the `check` command only: a backend sends code, not paths.
CHECK_FILES = Tool("check", "read", "Compile files.", PathsArguments, "Check {paths}", _check_files)
