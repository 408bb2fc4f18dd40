"""The simulator's warnings about lines that could have caused the failure."""

from collections.abc import Sequence
from dataclasses import replace

from iccoder_agent.design.constant_faults import constants_used
from iccoder_agent.design.expressions import Span
from iccoder_agent.design.model import Model
from iccoder_agent.design.scan import mask
from iccoder_agent.design.structure import static_cone
from iccoder_agent.sim.diagnostic import Diagnostic
from iccoder_agent.trace.dumped_design import DumpedDesign
from iccoder_agent.trace.result import Trace


def add_warnings(trace: Trace, design: DumpedDesign, diagnostics: Sequence[Diagnostic]) -> None:
    """Those outside the cone are only counted. With no model, or no place, a warning may be about anything."""
    warnings = list(dict.fromkeys(it for it in diagnostics if it.severity == "warning"))
    if not warnings:
        return
    cone = _cone(design.model, design, trace) if design.model else None
    suspected = {(it.file, it.line) for it in trace.suspects}
    masked = {path: mask(it.text) for path, it in design.sources.files.items() if any(path == w.file for w in warnings)}
    trace.warnings = [
        it
        for it in warnings
        if cone is None
        or it.file not in masked
        or (it.file, it.line) in suspected
        or _touches(it, masked[it.file], cone)
    ]
    trace.warnings.sort(key=lambda it: (it.file, it.line) not in suspected)
    said = {(it.file, it.line): it.message for it in trace.warnings}
    trace.suspects = [
        replace(it, reason=f"{it.reason}; the simulator warns: {message}")
        if (message := said.get((it.file, it.line)))
        else it
        for it in trace.suspects
    ]
    if rest := len(warnings) - len(trace.warnings):
        trace.notes.append(f"Warnings about lines outside the failure's cone: {rest}. `sim` lists them.")


def _cone(model: Model, design: DumpedDesign, trace: Trace) -> set[Span]:
    failing = {mismatch.signal for mismatch in trace.mismatches}
    starts = [signal for signal in model.signals if design.names.shown(signal.name) in failing]
    sites = static_cone(model, starts)
    signals = {*starts, *(signal for site in sites for signal in (*site.reads, *site.writes))}
    spans = [span for site in sites for span in (site.span, site.process.timing)]
    spans += (span for signal in signals for span in (signal.declared, model.unconnected.get(signal)))
    spans += (span for constant in constants_used(model, sites) for span in (constant.span, constant.declared))
    spans += (load.span for load in model.loads if load.memory in signals)
    return set(filter(None, spans))


def _touches(warning: Diagnostic, masked: str, cone: set[Span]) -> bool:
    """A warning may name only the first line of its statement, as it does for an instance's ports."""
    *before, rest = masked.split("\n", max(0, warning.line - 1))
    start, line = sum(map(len, before)) + len(before), rest.partition("\n")[0]
    end = start + max(len(line), rest.find(";"))
    return any(span.file == warning.file and span.start <= end and start <= span.end for span in cone)
