"""Faults that can be seen in the source alone."""

from collections import defaultdict

from iccoder_agent.design.codegen import NotCompilable, locate, offset_source
from iccoder_agent.design.expressions import Const, Expr, Ref, Select, Signal, is_op
from iccoder_agent.design.model import Model, Process, Site


def static_cone(model: Model, signals: list[Signal]) -> list[Site]:
    """Every site of the design that could affect these signals, nearest first."""
    pending, seen = list(signals), set(signals)
    sites: dict[Site, None] = {}
    for signal in pending:
        for site in model.drivers.get(signal, ()):
            if not site.process.in_bench or site.kind == "port":
                for part in (site, *(test for test, _ in site.guards)):
                    sites[part] = None
                    pending += (source for source in part.reads if source not in seen)
                    seen.update(part.reads)
    return list(sites)


def too_narrow(sites: list[Site]) -> dict[Signal, tuple[int, str]]:
    """Signals with fewer bits than a port or a constant index needs: how many, and what needs them."""
    found = {}
    for site in sites:
        sides = [side.signal for side in (site.target, site.value) if site.kind == "port" and isinstance(side, Ref)]
        if len({signal.width for signal in sides}) == 2:
            narrower, wider = sorted(sides, key=lambda signal: signal.width)
            found[narrower] = wider.width, f"it is connected to {wider.leaf}, which has {wider.width}"
        for node in (node for root in (site.target, site.value) if root for node in root.walk()):
            if (
                isinstance(node, Select)
                and isinstance(vector := node.operands[0], Ref)
                and vector.signal.word == vector.width
            ):
                offset = offset_source(node) if not node.operands[1].reads() else None
                if isinstance(offset, int) and offset + node.width > vector.width:
                    found[vector.signal] = (
                        offset + node.width,
                        f"line {site.span.line} selects bit {offset + node.width - 1}",
                    )
    return found


def doubly_driven(model: Model) -> dict[Signal, list[Site]]:
    """Nets with two continuous drivers on one bit."""
    driven: dict[Signal, int] = defaultdict(int)
    found = {}
    for site in model.sites:
        if site.target and site.process.kind == "continuous":
            for signal, bits in _bits_written(site.target):
                if driven[signal] & bits and not signal.temporary and signal.is_net:
                    found[signal] = model.drivers[signal]
                driven[signal] |= bits
    return found


def written_by_two_blocks(model: Model) -> dict[Signal, list[Site]]:
    found = {}
    for signal, sites in model.drivers.items():
        whole = [site for site in sites if site.process.kind in ("clocked", "combinational") and site.target]
        whole = [site for site in whole if site.target and site.target.width == signal.width]
        if len({site.process for site in whole}) > 1 and not signal.temporary and not signal.in_bench:
            found[signal] = whole
    return found


def racing_assignments(model: Model) -> dict[Site, Site]:
    """Each `=` in a clocked block whose new value may be read at the same edge, with such a reader."""
    found = {}
    for site in model.sites:
        if site.kind != "assign" or not site.blocking or site.process.kind != "clocked" or site.process.in_bench:
            continue
        for signal in (signal for signal in site.writes if not signal.temporary):
            # A variable that is always set with `=` before its own block reads it is a deliberate temporary.
            mixed = any(not other.blocking for other in model.drivers[signal])
            for reader in (reader for alias in model.aliases[signal] for reader in model.readers.get(alias, ())):
                same_block = reader.process is site.process
                if (
                    reader.process.kind == "clocked"
                    and not reader.process.in_bench
                    and (not same_block or (mixed and reader.number > site.number))
                ):
                    found[site] = reader
    return found


def missing_from_sensitivity(process: Process) -> set[Signal]:
    return set() if process.sensitivity is None else set(process.reads) - {*process.sensitivity, *process.writes}


def releases(site: Site) -> bool:
    """Whether it can drive Z."""
    return any(isinstance(node, Const) and node.floating for node in (site.value.walk() if site.value else ()))


def carried(node: Expr) -> list[Expr]:
    """The operands whose bits reach the result."""
    if is_op(node, "?:"):
        return [part for arm in node.operands[1:] for part in carried(arm)]
    if is_op(node, "+", "-", "&", "|", "^", "$signed") and (len(node.operands) == 2 or is_op(node, "$signed")):
        return [part for operand in node.operands for part in carried(operand)]
    return [node]


def _bits_written(target: Expr) -> list[tuple[Signal, int]]:
    if is_op(target, "{}"):
        return [found for part in target.operands for found in _bits_written(part)]
    try:
        base, offset = locate(target)
    except NotCompilable:
        return []
    return (
        [(base.signal, ((1 << target.width) - 1) << offset)]
        if isinstance(offset, int) and 0 <= offset < base.width
        else []
    )
