"""Rules about when a block runs, where simulation would differ from the circuit."""

from collections.abc import Iterator

from iccoder_agent.design.expressions import Signal
from iccoder_agent.design.signal_roles import clocks
from iccoder_agent.design.structure import missing_from_sensitivity, racing_assignments
from iccoder_agent.lint.circuit import Circuit
from iccoder_agent.lint.rules import place_beside, warning
from iccoder_agent.sim.diagnostic import Diagnostic


def sensitivity_lists(circuit: Circuit) -> Iterator[Diagnostic]:
    for unrolled in circuit.unrolled:
        process = unrolled.process
        if process.has_waits or not process.writes or not (missing := missing_from_sensitivity(process)):
            continue
        live = {signal for step in unrolled.steps for signal in step.exposed}
        if names := sorted(signal.leaf for signal in missing & live if not _is_a_table(circuit, signal)):
            message = f"the sensitivity list lacks {', '.join(names)}, so simulation differs from the circuit"
            yield warning("sensitivity", process.timing or process.span, message, "write always @*")


def blocking_races(circuit: Circuit) -> Iterator[Diagnostic]:
    """A divided clock is assigned with `=` on purpose, so that its edge comes before the data changes."""
    model = circuit.model
    racing, derived = racing_assignments(model), clocks(model)
    for signal, writers in list(circuit.writers.items()):
        sites = (step.site for step, _ in writers)
        site = next((it for it in sites if it.kind == "assign" and it.blocking and it.process.kind == "clocked"), None)
        if not site or signal.temporary or signal in derived or site.process.has_waits:
            continue
        others = (step.site for step, _ in circuit.readers[signal] if step.site.process is not site.process)
        reader = racing.get(site) or next(others, None)
        if (reader or signal.direction == "output") and not circuit.is_local(signal):
            who = place_beside(reader.span, site.span) if reader and reader.kind != "port" else "what reads it"
            message = f"{signal.leaf} is assigned with = in a clocked block, so {who} may see it at the same edge"
            yield warning("blocking-race", site.span, message, "assign it with <=", signal.leaf)


def _is_a_table(circuit: Circuit, signal: Signal) -> bool:
    return bool(signal.dimensions) and all(it.process.kind == "initial" for it in circuit.model.drivers.get(signal, ()))
