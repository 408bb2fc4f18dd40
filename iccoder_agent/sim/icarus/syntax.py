"""Checks sources with Icarus, without running them."""

from dataclasses import replace

from iccoder_agent.design.sources import Sources
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.sim.diagnostic import Diagnostic
from iccoder_agent.sim.icarus.compiler import CompileOptions, compile_design
from iccoder_agent.sim.runs import run_folder
from iccoder_agent.workspace.paths import Workspace


def check_sources(workspace: Workspace, sources: Sources, cancel: Cancel) -> list[Diagnostic]:
    """A submodule that is merely absent is a warning."""
    with run_folder(workspace, keep=False) as folder:
        strict = compile_design(sources, folder, CompileOptions(), workspace.settings, cancel)
        absent = [item for item in strict.diagnostics if item.kind == "unknown module"]
        if not absent:
            return strict.diagnostics
        lenient = compile_design(sources, folder, CompileOptions(ignore_missing=True), workspace.settings, cancel)
    note = "; its ports were not checked"
    return [*lenient.diagnostics, *(replace(item, severity="warning", message=item.message + note) for item in absent)]
