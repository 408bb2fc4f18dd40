"""Mutants that lead into a state which nothing enters, or set a flag which nothing sets: a branch has been lost."""

from collections.abc import Iterator

from iccoder_agent.design.expressions import Const, Ref
from iccoder_agent.design.model import Site
from iccoder_agent.design.signal_roles import reset_branches
from iccoder_agent.mutate import builders as make
from iccoder_agent.mutate.mutant import Mutant
from iccoder_agent.mutate.point import Mutation, MutationPoint
from iccoder_agent.mutate.spelling import bracketed_if
from iccoder_agent.mutate.statements import StatementMutator
from iccoder_agent.mutate.structure_operators import conditions
from iccoder_agent.mutate.surroundings import Surroundings

_MOST_VALUES = 2  # A module with more was left unfinished, or is cut down by a parameter.
_CALLED_FOR = 0.15  # Added to a condition's prior, since the design itself asks for the value.


def entering_mutants(site: Site, around: Surroundings, mutator: StatementMutator) -> Iterator[Mutant]:
    if not around.never_given or any(branch.holds(site) for branch in reset_branches(site.process)):
        return
    for signal in site.process.writes if site.kind == "gap" else site.writes:
        values = around.never_given.get(signal, [])
        for value in values if len(values) <= _MOST_VALUES and site.scope.signals.get(signal.leaf) is signal else ():
            if site.kind == "gap":
                is_blocking = around.model.drivers[signal][0].blocking
                statement = f"{signal.leaf} {'=' if is_blocking else '<='} {_spelled(value)};"
                yield from _inserted(site, statement, make.named(signal.leaf), value, around, mutator)
            elif site.kind == "assign" and isinstance(site.target, Ref) and signal.width > 1:
                yield from _chosen(site, value, mutator)


def _inserted(
    gap: Site, statement: str, target: make.Build, value: Const, around: Surroundings, mutator: StatementMutator
) -> Iterator[Mutant]:
    """What the branch assigns later still wins, so this also stands for a lost `else if`."""
    for text, _, prior, test in conditions(around, gap):
        held = make.chosen(test, make.constant(value), other_first=True)
        yield mutator.insertion(gap, f"if ({text}) {statement}", prior + _CALLED_FOR, target, make.of(held, target))


def _chosen(site: Site, value: Const, mutator: StatementMutator) -> Iterator[Mutant]:
    def choices(point: MutationPoint) -> Iterator[Mutation]:
        for text, binding, prior, test in conditions(point.around, site) if point.node is site.value else ():
            choice = f"{bracketed_if(text, binding, 2)} ? {value.name} : {point.text(needed=1)}"
            build = make.chosen(test, make.constant(value), other_first=True)
            yield Mutation("missing choice", prior + _CALLED_FOR, choice, 1, build)

    return mutator.mutated(site, choices)


def _spelled(value: Const) -> str:
    return value.name or f"1'b{value.bits}"
