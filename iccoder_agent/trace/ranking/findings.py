"""Structural faults that lie in the slice, with the run's own evidence for each."""

from collections.abc import Iterator
from dataclasses import dataclass

from iccoder_agent.design.codegen import assigned_source, function
from iccoder_agent.design.constant_faults import only_value, oversized_literals, shared_codes
from iccoder_agent.design.expressions import Const, Expr, Ref, Select, Signal, Span, is_op
from iccoder_agent.design.logic import known_ones, unknown_mask
from iccoder_agent.design.model import Model, Site
from iccoder_agent.design.signal_roles import reset_branches
from iccoder_agent.design.structure import (
    carried,
    doubly_driven,
    missing_from_sensitivity,
    racing_assignments,
    releases,
    static_cone,
    too_narrow,
    written_by_two_blocks,
)
from iccoder_agent.replay.baseline import Replay
from iccoder_agent.replay.values import show
from iccoder_agent.trace.ranking.influence import value_of
from iccoder_agent.trace.ranking.slicing import Cause, Slice

# The suspiciousness of each fault: the more often sound designs do the same on purpose, the lower.
_DRIVERS_CLASH, _DRIVERS_AGREE = 0.65, 0.3
_UNDRIVEN = _OVERSIZED_LITERAL = _SHARED_CODE = 0.6
_NO_RESET, _MEMORY_WITH_NO_RESET = 0.55, 0.3
_TOO_NARROW = 0.55
_X_FROM_KNOWN_INPUTS = _RACE = _INCOMPLETE_SENSITIVITY = 0.5
_LATCH = 0.45
_TRUNCATING_DECLARATION, _TRUNCATING_ASSIGNMENT = 0.45, 0.35  # The repair is more often a wider declaration.
_TWO_BLOCKS = _ONE_VALUE = 0.35
_OVERFLOW = 0.25


@dataclass(frozen=True)
class Finding:
    """One structural fault, at the line that would have to change."""

    span: Span
    weight: float
    text: str
    cause: Cause | None = None
    signal: Signal | None = None  # Whose declaration may be what needs to change.
    width: int = 0  # That it may need.
    constant: Const | None = None  # Likewise, whose value.


def find_faults(replay: Replay, found: Slice, failing: list[Signal], fails_with_x: bool) -> list[Finding]:
    model = replay.machine.model
    cone = static_cone(model, failing)
    widths = [*_narrow_declarations(cone), *_truncations(model, found)]
    unknowns = _unknowns(replay, found) if fails_with_x else ()
    return [*widths, *unknowns, *_drivers(model, found), *_timing(model, found), *_constants(model, cone, found)]


def _truncations(model: Model, found: Slice) -> Iterator[Finding]:
    for site, causes in found.causes.items():
        target, value = site.target, site.value
        if not (target and value) or site.process.in_bench or site.writes[0].temporary:
            continue
        signal, widest = site.writes[0], max(map(_needed_width, carried(value)))
        lossy = (cause for cause in causes if not cause.missed and _loses_bits(value, target.width, cause))
        if widest > target.width and (cause := next(lossy, None)):
            lost = show(value_of(value, cause.event.state), value.width)
            text = f"truncation: {lost} does not fit the {target.width} bits of {signal.leaf}"
            yield Finding(site.span, _TRUNCATING_ASSIGNMENT, text, cause)
            if signal.declared and isinstance(target, Ref):
                yield Finding(signal.declared, _TRUNCATING_DECLARATION, text, cause, signal, widest)
        elif (
            signal.declared
            and (cause := next((it for it in causes[:40] if _overflows(site, it)), None))
            and _carry_is_wanted(model, signal)
        ):
            yield Finding(
                signal.declared,
                _OVERFLOW,
                f"overflow: the result on line {site.span.line} does not fit {signal.leaf}",
                cause,
                signal,
            )


def _narrow_declarations(cone: list[Site]) -> Iterator[Finding]:
    """From the static cone: the bits that are missing are in no slice."""
    for signal, (width, need) in too_narrow(cone).items():
        if signal.declared and not signal.in_bench:
            yield Finding(
                signal.declared, _TOO_NARROW, f"{signal.leaf} has {signal.width} bits, but {need}", None, signal, width
            )


def _needed_width(node: Expr) -> int:
    if isinstance(node, Const):
        return 0 if node.signed and node.bits >> (node.width - 1) else node.bits.bit_length()
    return node.width if isinstance(node, Ref | Select) or is_op(node, "{}") else 0


def _loses_bits(value: Expr, width: int, cause: Cause) -> bool:
    bits = known_ones(value_of(value, cause.event.state))
    sign_copies = (1 << (value.width - width + 1)) - 1
    return bool(bits >> width) and not (value.signed and bits >> (width - 1) == sign_copies)


def _overflows(site: Site, cause: Cause) -> bool:
    """Counters, which add a constant, are meant to wrap."""
    target, value = site.target, site.value
    if cause.missed or not (
        isinstance(target, Ref) and value and is_op(value, "+", "-", "*") and all(it.reads() for it in value.operands)
    ):
        return False
    exact = function(assigned_source(value, 2 * target.width + 2))(cause.event.state)
    return isinstance(exact, int) and exact >> (target.width - value.signed) not in (
        0,
        (1 << (target.width + 2 + value.signed)) - 1,
    )


def _carry_is_wanted(model: Model, signal: Signal) -> bool:
    """Not so in modular arithmetic, where nothing that reads the result could use a higher bit."""
    holders = [signal]
    for holder in holders:
        for site in model.readers.get(holder, ()):
            if site.value is None or (site.process.in_bench and site.kind != "port"):
                continue
            by_size = (node for node in site.value.walk() if is_op(node, "<", "<=", ">", ">=", "/", ">>", ">>>"))
            if any(_carries(side, holder) for node in by_size for side in node.operands):
                return True
            if site.target and _carries(site.value, holder):
                if site.target.width > holder.width:
                    return True
                if isinstance(site.target, Ref) and site.target.width == holder.width:
                    holders += [site.target.signal] if site.target.signal not in holders else []
    return False


def _carries(node: Expr, signal: Signal) -> bool:
    return any(isinstance(part, Ref) and part.signal is signal for part in carried(node))


def _constants(model: Model, cone: list[Site], found: Slice) -> Iterator[Finding]:
    """From the static cone, where a wrong constant may have kept its own line from running."""
    for span, literal in oversized_literals(model, cone).items():
        yield Finding(span, _OVERSIZED_LITERAL, f"{literal.oversized} does not fit its size, so it is {literal.bits}")
    for pair in shared_codes(model, cone):
        for one, other in (pair, pair[::-1]):
            if (here := one.declared or one.span) and (there := other.declared or other.span):
                name = other.name or f"the label on line {there.line}"
                text = f"{one.name or 'this label'} has the same code as {name}"
                yield Finding(here, _SHARED_CODE, text, constant=one if one.declared else None)
    for signal in dict.fromkeys(it for site in found.causes for it in site.writes):
        if (value := only_value(model, signal)) is not None:
            sites = model.drivers[signal]
            updates = [it for it in sites if it.process.kind != "initial" and not _is_in_reset(it)]
            for site in updates or sites:
                text = f"{signal.leaf} is never given any value but {show(value, signal.width)}"
                yield Finding(site.span, _ONE_VALUE, text, next(iter(found.causes.get(site, ())), None))


def _is_in_reset(site: Site) -> bool:
    return any(branch.holds(site) for branch in reset_branches(site.process))


def _unknowns(replay: Replay, found: Slice) -> Iterator[Finding]:
    """Where each X was born."""
    model, seen = replay.machine.model, set()
    for origin in found.origins:
        signal = origin.signal
        if not origin.is_unknown or signal in seen or not signal.declared or not _stays_unknown(origin.effect):
            continue
        seen.add(signal)
        drivers = model.drivers.get(signal, [])
        if not drivers:
            what = "is an input that is not connected" if signal.direction == "input" else "has no driver"
            span = model.unconnected.get(signal, signal.declared) if signal.direction == "input" else signal.declared
            yield Finding(span, _UNDRIVEN, f"X is born here: {signal.leaf} {what}", origin.effect)
        elif any(site.process.kind == "clocked" for site in drivers) and not replay.times[0]:
            process = drivers[0].process
            gaps = [
                it
                for branch in reset_branches(process)
                for it in process.sites
                if it.kind == "gap" and branch.holds(it)
            ]
            text = f"X is born here: {signal.leaf} has no reset, and is read before it is written"
            yield Finding(
                gaps[0].span if gaps else drivers[0].span,
                _NO_RESET if signal.word == signal.width else _MEMORY_WITH_NO_RESET,
                text,
                origin.effect,
            )
    for site, causes in found.causes.items():
        for cause in causes[:3] if site.target and site.value and not site.process.in_bench else ():
            clean_inputs = not any(unknown_mask(cause.event.state[signal.slot]) for signal in site.reads)
            if clean_inputs and not cause.missed and _stays_unknown(cause):
                yield Finding(site.span, _X_FROM_KNOWN_INPUTS, "X is born here, from inputs that are all known", cause)
                break


def _stays_unknown(cause: Cause | None) -> bool:
    """Whether the X did something: an unknown that a gate masks is harmless."""
    if cause is None:
        return True
    result = cause.event.result
    return bool(unknown_mask(result)) or (
        isinstance(result, tuple) and any(unknown_mask(bits) for _, _, bits in result)
    )


def _drivers(model: Model, found: Slice) -> Iterator[Finding]:
    in_slice = {origin.signal: origin for origin in found.origins}
    for signal, sites in doubly_driven(model).items():
        if signal in in_slice and not any(map(releases, sites)) and signal.direction != "inout":
            for site in sites:
                weight = _DRIVERS_CLASH if in_slice[signal].is_unknown else _DRIVERS_AGREE
                yield Finding(site.span, weight, f"{signal.leaf} has {len(sites)} drivers", in_slice[signal].effect)
    for signal, sites in written_by_two_blocks(model).items():
        if any(site in found.causes for site in sites):
            for site in sites:
                yield Finding(site.span, _TWO_BLOCKS, f"{signal.leaf} is assigned in more than one always block")


def _timing(model: Model, found: Slice) -> Iterator[Finding]:
    for site, reader in racing_assignments(model).items():
        if site in found.causes:
            text = f"a race: this is a blocking assignment, so line {reader.span.line} can see it at the same edge"
            yield Finding(site.span, _RACE, text, found.causes[site][0])
    for signal, effect in found.latched.items():
        text = f"a latch: no branch assigns {signal.leaf} in this case, so it kept its old value"
        yield Finding(model.drivers[signal][0].process.span, _LATCH, text, effect)
    for process in dict.fromkeys(site.process for site in found.causes):
        if deaf := missing_from_sensitivity(process):
            names = ", ".join(sorted(signal.leaf for signal in deaf))
            yield Finding(
                process.timing or process.span, _INCOMPLETE_SENSITIVITY, f"the sensitivity list lacks {names}"
            )
