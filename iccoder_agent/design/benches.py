"""Knows a testbench by what it is: a top module with no ports that drives a design in simulated time.

A synthesis wrapper has no stimulus, a formal harness no delays, `glbl` and a checker no design, and a helper is no top.
"""

import posixpath
import re

from iccoder_agent.design.conditions import conditions_at, unmet
from iccoder_agent.design.foreign import IP_SUFFIXES, VHDL_SUFFIXES, primitive_step
from iccoder_agent.design.index import Index, SourceFile
from iccoder_agent.design.scan import Unit, mask

_NO_PORTS = re.compile(r"\w+\s+[\w$]+\s*(?:import[^;]*;\s*)*(?:#\s*\([^;]*?\)\s*)??(?:\(\s*\)\s*)?;")
_DELAY = re.compile(r"(?:[;)]|\b(?:initial|always|forever|begin|end|fork|else)\b(?:\s*:\s*\w+)?)\s*#(?!#)")
_INITIAL = re.compile(r"\binitial\b")
_REPORTS = re.compile(r"\$(?:finish|stop|display|write|monitor|error|fatal)\b")
_ENDS = re.compile(r"\$(?:finish|stop)\b")
_FORMAL = re.compile(r"\b(?:assume|restrict|anyseq|anyconst)\b|\$(?:initstate|global_clock)\b")


def holds_a_testbench(index: Index, source: SourceFile) -> bool:
    portless = [unit for unit in source.facts.units if unit.kind in ("module", "program") and not unit.has_ports]
    if not portless or posixpath.basename(source.path) in index.included:
        return False
    masked = mask(source.text)
    return any(
        _is_top(index, unit) and _tests_a_design(index, unit) and _makes_stimulus(index, unit, masked)
        for unit in portless
        if _NO_PORTS.match(masked, unit.start)
        if not unmet(conditions_at(masked, unit.start), source.facts.macros_defined)
    )


def foreign_names(index: Index) -> dict[str, str]:
    """VHDL entities and vendor IP, in lower case → their file."""
    found = {posixpath.splitext(posixpath.basename(it))[0].lower(): it for it in index.with_suffix(*IP_SUFFIXES)}
    for source in index.readable_sources(".", VHDL_SUFFIXES):
        found |= dict.fromkeys(re.findall(r"(?m)^\s*entity\s+(\w+)\s+is\b", source.text.lower()), source.path)
    return found


def _is_top(index: Index, unit: Unit) -> bool:
    """What is instantiated under this name may be another design's module."""
    return unit.name not in index.instantiated or index.once(_has_ports, unit.name)


def _has_ports(index: Index, name: str) -> bool:
    return any(unit.has_ports for path in index.definers(name) for unit in index.units(path) if unit.name == name)


def _tests_a_design(index: Index, unit: Unit) -> bool:
    return any(
        index.definers(name) or primitive_step(name) or name.lower() in index.once(foreign_names) for name in unit.uses
    )


def _makes_stimulus(index: Index, unit: Unit, masked: str) -> bool:
    body = masked[unit.start : unit.end]
    if _DELAY.search(body):
        return True
    if _FORMAL.search(body):
        return False
    waits = _INITIAL.search(body) and _REPORTS.search(body) and re.search(r"@|\bwait\b", body) and _ENDS.search(body)
    return bool(waits) or any(index.once(_runs_a_test, name) for name in unit.uses)


def _runs_a_test(index: Index, name: str) -> bool:
    """Of a module in a top that only connects. A model of a PLL has delays too, but ends no run."""
    units = ((path, unit) for path in index.definers(name) for unit in index.units(path) if unit.name == name)
    bodies = (mask(index.source(path).text[unit.start : unit.end]) for path, unit in units)
    return any(_DELAY.search(body) and _ENDS.search(body) for body in bodies)
