"""Mutants that make two updates of one register at once, where one now hides the other: a push beside a pop."""

from collections.abc import Iterator

from iccoder_agent.design.expressions import Expr, Ref, Select, Signal, is_op, operation, with_nodes
from iccoder_agent.design.model import Scope, Site
from iccoder_agent.mutate.mutant import Mutant
from iccoder_agent.mutate.point import Mutation, MutationPoint
from iccoder_agent.mutate.spelling import ATOM, binding, bracketed_if
from iccoder_agent.mutate.statements import StatementMutator
from iccoder_agent.mutate.surroundings import Surroundings

_PRIOR = 0.8  # It only counts where both were due at once.


def merging_mutants(site: Site, mutator: StatementMutator) -> Iterator[Mutant]:
    if site.kind == "assign" and isinstance(site.target, Ref) and site.target.width > 1 and not site.blocking:
        yield from mutator.mutated(site, _merged)


def _merged(point: MutationPoint) -> Iterator[Mutation]:
    site, around, register = point.site, point.around, point.site.writes[0]
    for other in around.model.drivers[register] if point.node is site.value else ():
        if other is site or other.process is not site.process or not isinstance(other.target, Ref):
            continue
        tests = _also_due(site, other)
        if tests is not None and other.value and around.borrow(other.value) and register in other.reads:
            for first, second in ((point.node, other.value), (other.value, point.node)):
                if register in second.reads() and not _selects_from(second, register):
                    yield _mutation(point, tests, first, second)


def _also_due(site: Site, other: Site) -> list[Expr] | None:
    """The one further condition of `other`, if any. None unless the site overrides it, or goes before it in a chain."""
    own = dict(site.guards)
    further = [(test, taken) for test, taken in other.guards if test not in own]
    is_in_an_else = any(test in own and own[test] and not taken for test, taken in other.guards)
    is_excluded = any(own.get(test, taken) != taken for test, taken in other.guards)
    if not (is_in_an_else or (other.number < site.number and not is_excluded)) or len(further) > 1:
        return None
    tests = [test.value for test, taken in further if taken and test.value and test.value.span]
    return (
        tests if len(tests) == len(further) and not any(is_op(it, "case", "casez", "casex") for it in tests) else None
    )


def _selects_from(node: Expr, register: Signal) -> bool:
    """Verilog has no select of an expression."""
    return any(isinstance(it, Select) and register in it.operands[0].reads() for it in node.walk())


def _mutation(point: MutationPoint, tests: list[Expr], first: Expr, second: Expr) -> Mutation:
    """`second` updates the result of `first`."""
    around, name = point.around, point.site.writes[0].leaf

    def build(node: Expr, scope: Scope) -> Expr:
        def own(example: Expr) -> Expr:
            assert example.span
            return node if example is point.node else around.node(scope, example.span)

        both = _substituted(own(second), scope.signals[name], own(first))
        return operation("?:", own(tests[0]), both, node) if tests else both

    text = _spelled(around, second, point.site.writes[0], point.text(first, ATOM))
    if not tests:
        return Mutation("merged updates", _PRIOR, text, binding(second), build)
    text = f"{point.text(tests[0], 2)} ? {bracketed_if(text, binding(second), 2)} : {point.text(needed=1)}"
    return Mutation("merged updates", _PRIOR, text, 1, build)


def _substituted(node: Expr, register: Signal, value: Expr) -> Expr:
    return with_nodes(node, {it: value for it in node.walk() if isinstance(it, Ref) and it.signal is register})


def _spelled(around: Surroundings, node: Expr, register: Signal, value: str) -> str:
    assert node.span
    text, start = around.text(node.span), node.span.start
    uses = {it.span for it in node.walk() if isinstance(it, Ref) and it.signal is register and it.span}
    for use in sorted(uses, reverse=True):
        text = text[: use.start - start] + value + text[use.end - start :]
    return " ".join(text.split())
