"""Rules about what drives a signal: a latch, several drivers, none for some bits."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import or_

from iccoder_agent.design.expressions import Ref, Signal
from iccoder_agent.design.model import Process, Site
from iccoder_agent.design.structure import releases
from iccoder_agent.lint.circuit import Circuit, bits_named
from iccoder_agent.lint.rules import place_beside, warning
from iccoder_agent.lint.unrolling import ones
from iccoder_agent.sim.diagnostic import Diagnostic


def latches(circuit: Circuit) -> Iterator[Diagnostic]:
    for unrolled in circuit.unrolled:
        process = unrolled.process
        if process.kind != "combinational" or process.is_latch or process.in_bench or process.has_waits:
            continue
        written: dict[Signal, int] = defaultdict(int)
        for step in unrolled.steps:
            for signal, bits, _ in step.writes:
                written[signal] |= bits
        for signal, bits in written.items():
            if (kept := bits & ~unrolled.assigned.get(signal, 0)) and not circuit.is_local(signal):
                message = (
                    f"a latch holds {bits_named(signal, kept)}, since some path through this block does not assign it"
                )
                fix = f"give {signal.leaf} a default at the top of the block, or add the missing else or default"
                yield warning("latch", process.span, message, fix, signal.leaf)


def multiple_drivers(circuit: Circuit) -> Iterator[Diagnostic]:
    for signal, writers in list(circuit.writers.items()):
        driven: dict[Process, tuple[int, Site]] = {}
        for step, (_, bits, is_exact) in writers:
            if is_exact and (process := step.site.process).kind != "initial":
                earlier, site = driven.get(process, (0, step.site))
                driven[process] = earlier | bits, site
        if len(driven) < 2 or signal.is_wired or circuit.is_local(signal):
            continue
        strong = [(bits, site) for bits, site in driven.values() if not _can_let_go(circuit, site, set())]
        taken = 0
        for position, (bits, site) in enumerate(strong):
            if both := bits & taken:
                other = next(it for mask, it in strong[:position] if mask & bits)
                where = (
                    "by another copy of this"
                    if other.span == site.span
                    else f"at {place_beside(other.span, site.span)}"
                )
                message = f"{bits_named(signal, both)} is driven here and {where}"
                fix = "keep one driver, or merge them into one block or one expression"
                yield warning("multiple-drivers", site.span, message, fix, signal.leaf)
            taken |= bits


def open_inputs(circuit: Circuit) -> Iterator[Diagnostic]:
    """One of a feature that a parameter switches off may stay open."""
    for port, span in circuit.model.unconnected.items():
        if port.direction == "input" and circuit.is_used(port):
            message, fix = f"the input {port.leaf} is not connected", "connect it, or tie it to a constant"
            yield warning("undriven", span, message, fix, port.leaf)


def undriven_bits(circuit: Circuit) -> Iterator[Diagnostic]:
    """slang finds the signals that have no driver at all."""
    model = circuit.model
    for signal, writers in list(circuit.writers.items()):
        is_whole_story = {step.site for step, _ in writers} == set(model.drivers[signal])
        if not (writers and signal.declared and is_whole_story) or signal.temporary or signal in model.escaped:
            continue
        if signal.in_bench or (signal.dimensions and not signal.is_net):  # A memory may be loaded from anywhere.
            continue
        used = reduce(or_, (access.bits for _, access in circuit.readers[signal] if access.is_exact), 0)
        used |= ones(signal.width) if signal.direction == "output" else 0
        if missing := used & ~reduce(or_, (access.bits for _, access in writers)):
            message = f"nothing drives {bits_named(signal, missing)}"
            fix = "check the ranges that are assigned, or tie the rest to a constant"
            yield warning("undriven", signal.declared, message, fix, signal.leaf)


def _can_let_go(circuit: Circuit, site: Site, seen: set[Signal]) -> bool:
    """As a driver of a tri-state bus does, maybe behind ports."""
    if site.process.kind == "continuous" and site.process.problem:  # An inout port, a pull or a tri-state gate.
        return True
    if any(releases(it) for it in site.process.sites if it.writes == site.writes):
        return True
    if not isinstance(source := site.value, Ref) or source.signal in seen or site.process.kind != "continuous":
        return False
    behind = circuit.model.drivers.get(source.signal, ())
    return any(_can_let_go(circuit, it, seen | {source.signal}) for it in behind)
