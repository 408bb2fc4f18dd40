"""The design behind a dump: its sources, its testbench if the workspace has it, and its graph."""

import importlib.util
import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass, field

from iccoder_agent.design.gather import gather
from iccoder_agent.design.graph import Dataflow, dataflow_of
from iccoder_agent.design.index import Index, nearest
from iccoder_agent.design.model import Model
from iccoder_agent.design.roles import design_roots, is_named_as_reference
from iccoder_agent.design.scan import mask
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.process.caches import FileCache
from iccoder_agent.replay.memory_files import load_memories
from iccoder_agent.replay.recording import DumpNames
from iccoder_agent.sim.origins import case_for_dump, origin_of
from iccoder_agent.wave.dump import Dump
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import load_project

_MODELS: FileCache[tuple[Model, Dataflow]] = FileCache(2)


@dataclass
class DumpedDesign:
    """An elaborated design, and where its signals are in one dump."""

    sources: Sources
    frontend: str
    flow: Dataflow
    model: Model | None  # Only slang gives one.
    names: DumpNames
    notes: list[str] = field(default_factory=list)


def sources_for_dump(workspace: Workspace, rtl: str, dump: Dump) -> Sources:
    """Those of the test case that made it, if we did. Otherwise its outermost scope names the testbench's module."""
    index, project = Index(workspace), load_project(workspace)
    if (origin := origin_of(workspace, dump.path)) and (case := case_for_dump(index, rtl, origin)):
        return case.sources
    designs = [project.design]
    alone = gather(index, rtl, None, designs)
    modules = {unit.name for source in alone.files.values() for unit in source.facts.units}
    stem = posixpath.basename(dump.path).partition(".")[0]
    for root in dict.fromkeys(name.partition(".")[0] for name in dump.variables):
        signals = {name.partition(".")[2] for name in dump.variables if name.startswith(root + ".")}
        scores: dict[tuple[bool, int, bool], list[str]] = defaultdict(list)
        for path in index.definers(root):
            source = index.source(path)
            if any(unit.name == root and not unit.has_ports for unit in source.facts.units):
                shared = len(signals.intersection(re.findall(r"\w+", source.text)))
                scores[bool(source.facts.uses & modules), shared, f"/{stem}." in f"/{path}"].append(path)
        if scores:
            found = gather(index, rtl, nearest(scores[max(scores)], alone.order)[0], designs, root, project.roles)
            if modules & set().union(*(source.facts.uses for source in found.files.values())):
                return found
    return alone


def load_design(workspace: Workspace, sources: Sources, dump: Dump) -> DumpedDesign:
    if not uses_slang(workspace):
        from iccoder_agent.design.pyverilog_frontend import build_dataflow
        from iccoder_agent.sim.icarus.preprocess import preprocess_design

        text = preprocess_design(sources, workspace.settings)
        flow = build_dataflow(
            text, list(sources.files), design_roots(sources), lambda top, ports: [_scope_of(dump, sources, top, ports)]
        )
        return DumpedDesign(sources, "pyverilog", flow, None, DumpNames(dump, {}))
    model, flow = elaborated(sources)
    moved = {}
    for top in sources.tops:
        if not any(name.startswith(top + ".") for name in dump.variables):
            own = {signal.leaf for signal in model.signals if signal.name == f"{top}.{signal.leaf}"}
            moved[top] = _scope_of(dump, sources, top, own)
    return DumpedDesign(
        sources, "slang", flow, model, DumpNames(dump, moved), [*model.notes, *load_memories(workspace, sources, model)]
    )


def uses_slang(workspace: Workspace) -> bool:
    frontend = workspace.settings.frontend
    has_slang = importlib.util.find_spec("pyslang") is not None
    if frontend == "slang" and not has_slang:
        raise IccoderError("pyslang is not installed on this platform; use --frontend pyverilog.")
    return has_slang and frontend != "pyverilog"


def elaborated(sources: Sources) -> tuple[Model, Dataflow]:
    return _MODELS.get(sources.files, sources.stamp, lambda: _elaborate(sources))


def _elaborate(sources: Sources) -> tuple[Model, Dataflow]:
    from iccoder_agent.design.slang_frontend import build_model

    model = build_model(sources)
    return model, dataflow_of(model)


def _scope_of(dump: Dump, sources: Sources, module: str, signals: set[str]) -> str:
    """The scope of the dump that holds most of a module's signals."""
    shared: dict[str, int] = defaultdict(int)
    for name in dump.variables:
        scope, _, leaf = name.rpartition(".")
        shared[scope] += leaf in signals
    bench = mask(sources.files[sources.testbench].text) if sources.testbench else ""

    def fit(scope: str) -> tuple[bool, int, bool, bool, int]:
        instance = re.escape(scope.rpartition(".")[2])
        declared = re.search(rf"\b{re.escape(module)}\b[^;]*\b{instance}\s*\(", bench)
        return (
            bool(declared),
            shared[scope],
            not is_named_as_reference(instance),
            "." in scope,
            -scope.count("."),
        )

    return max((scope for scope, count in shared.items() if count), key=fit, default=module)
