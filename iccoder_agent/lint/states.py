"""Rules about state machines."""

from collections.abc import Iterator

from iccoder_agent.design.constant_faults import shared_codes
from iccoder_agent.design.states import unreachable_states
from iccoder_agent.lint.circuit import Circuit
from iccoder_agent.lint.rules import place_beside, warning
from iccoder_agent.sim.diagnostic import Diagnostic


def duplicate_states(circuit: Circuit) -> Iterator[Diagnostic]:
    sites = list(dict.fromkeys(step.site for step in circuit.steps()))
    for earlier, later in shared_codes(circuit.model, sites):
        if (here := later.declared or later.span) and (there := earlier.declared or earlier.span):
            other = earlier.name or f"the label at {place_beside(there, here)}"
            message = f"{later.name or 'this label'} has the same code as {other}"
            yield warning("duplicate-state", here, message, "give each its own code", later.name)


def unreachable(circuit: Circuit) -> Iterator[Diagnostic]:
    for register, state, is_ever_given in unreachable_states(circuit.model):
        if span := state.span or state.declared:
            why = "it is entered only from states that are not reached" if is_ever_given else "nothing assigns it"
            message = f"{register.leaf} never reaches {state.name}: {why}"
            yield warning("unreachable-state", span, message, "add the transition, or remove the state", state.name)
