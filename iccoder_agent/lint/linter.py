"""Elaborates a design with slang and applies every rule. Runs in the worker."""

from dataclasses import replace

from iccoder_agent.design.slang_frontend import lower
from iccoder_agent.design.slang_parse import parse
from iccoder_agent.design.sources import Sources
from iccoder_agent.lint import crossings, drivers, loops, states, timing, widths
from iccoder_agent.lint.circuit import Circuit
from iccoder_agent.lint.from_slang import SlangOpinion, implicit_nets
from iccoder_agent.lint.outcome import SlangFindings

_RULES = (
    implicit_nets, drivers.latches, drivers.multiple_drivers, drivers.undriven_bits,
    drivers.open_inputs, loops.combinational_loops,
    widths.oversized, widths.truncations, widths.port_widths, widths.stray_indices, widths.constant_comparisons,
    timing.sensitivity_lists, timing.blocking_races, states.duplicate_states, states.unreachable,
    crossings.clock_crossings,
)  # fmt: skip


def examine(sources: Sources, every_module: bool) -> SlangFindings:
    """With `every_module`, those that a generate condition leaves out are examined too, with their own defaults."""
    found, elaborated = _examine(sources)
    left_out = [unit for _, unit in sources.units() if unit.is_module and unit.name not in elaborated]
    used = {name for unit in left_out for name in unit.uses - {unit.name}}
    tops = tuple(unit.name for unit in left_out if unit.name not in used)
    if every_module and tops and found.parses:
        more, _ = _examine(replace(sources, tops=tops, parameters={}))
        found.warnings += more.warnings
    return found


def _examine(sources: Sources) -> tuple[SlangFindings, set[str]]:
    parsed = parse(sources)
    opinion = SlangOpinion(parsed)
    if not opinion.parses:  # What is left of the design would only mislead.
        return SlangFindings(False, opinion.errors(), []), set()
    model = lower(parsed, with_checks=False)
    circuit = Circuit(model, sources)
    warnings = [finding for rule in _RULES for finding in rule(circuit)]
    opinion.analyse()
    return SlangFindings(True, opinion.errors(), [*opinion.warnings(circuit), *warnings]), model.modules
