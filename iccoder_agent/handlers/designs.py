"""The tools that read a design with no testbench and no dump."""

from dataclasses import replace
from typing import Annotated

from msgspec import Meta

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.design.roles import with_portless_benches
from iccoder_agent.design.sources import Sources
from iccoder_agent.handlers import results
from iccoder_agent.handlers.tool import Arguments, Context, RtlPath, Tool, ToolResult
from iccoder_agent.handlers.worker_modules import DESIGN_MODULES, LINT_MODULES
from iccoder_agent.lint.check import lint
from iccoder_agent.lint.outcome import Linted
from iccoder_agent.process.confine import sandbox_notes
from iccoder_agent.query.worker_calls import design
from iccoder_agent.workspace.project import load_project


class SourcesArguments(Arguments):
    rtl_path: RtlPath
    top: Annotated[str, Meta(description="The top module; otherwise every module that nothing instantiates.")] = ""


class DesignArguments(SourcesArguments):
    name: Annotated[
        str,
        Meta(description="A module, instance, parameter or signal, or the end of its path. Empty gives the hierarchy."),
    ] = ""


def _sources(context: Context, arguments: SourcesArguments) -> Sources:
    project = load_project(context.workspace)
    found = gather(Index(context.workspace), arguments.rtl_path, None, [project.design], arguments.top.strip())
    return with_portless_benches(found, project.roles)


def _lint(context: Context, arguments: SourcesArguments) -> ToolResult:
    workspace, sources = context.workspace, _sources(context, arguments)
    found = lint(workspace, context.worker, sources, context.cancel, every_module=not arguments.top.strip())
    found = replace(found, notes=[*found.notes, *sources.notes, *sandbox_notes(workspace.settings.sandbox)])
    lines = [_tally(found), *found.lines(sources), *(f"Note: {note}" for note in found.notes)]
    fields = {
        "diagnostics": [item.as_json() for item in found.diagnostics],
        "waived": found.waived,
        "notes": found.notes,
    }
    return ToolResult("\n".join(lines), bool(found.count("error")), fields, findings=found)


def _tally(found: Linted) -> str:
    errors, warnings = found.count("error"), found.count("warning")
    parts = [f"{errors} error{'' if errors == 1 else 's'}." if errors else "No errors."]
    parts += [f"{warnings} warning{'' if warnings == 1 else 's'}."] if warnings else []
    return " ".join([*parts, *([f"{found.waived} waived."] if found.waived else [])])


def _ask(context: Context, arguments: DesignArguments) -> ToolResult:
    text, fields = context.worker.call(
        design.answer, _sources(context, arguments), arguments.name, cancel=context.cancel
    )
    return ToolResult(text, structured=fields)


LINT = Tool(
    "lint",
    "read",
    "Check sources with no testbench: errors, latches, several drivers, undriven nets, loops, widths, races, states "
    "and clock crossings. Each finding has its rule and a likely fix.",
    SourcesArguments,
    "Lint {rtlPath}",
    _lint,
    result=results.Linted,
    worker_modules=LINT_MODULES,
    rest="lint fewer files, or name a top",
)
DESIGN_QUERY = Tool(
    "design_query",
    "read",
    "Ask the sources: the hierarchy; a module's ports, parameters and children; or a signal's drivers and loads, "
    "followed through ports.",
    DesignArguments,
    "Look up {name} in {rtlPath}",
    _ask,
    result=results.Design,
    worker_modules=DESIGN_MODULES,
    rest="name one instance or signal",
)
