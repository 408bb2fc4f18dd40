"""Functions that make an edited node from any instance's copy of the original."""

from collections.abc import Callable
from dataclasses import replace

from iccoder_agent.design.expressions import Const, Expr, Operation, Select, operation, ref, with_operands
from iccoder_agent.design.model import Scope
from iccoder_agent.mutate.surroundings import Ingredient, Surroundings

Build = Callable[[Expr, Scope], Expr]


def fixed(node: Expr) -> Build:
    return lambda *_: node


def named(name: str) -> Build:
    return lambda _, scope: ref(scope.signals[name])


def constant(example: Const) -> Build:
    return lambda _, scope: scope.constants.get(example.name, example)


def borrowed(around: Surroundings, other: Ingredient) -> Build:
    return lambda _, scope: around.node(scope, other.span)


def operand(index: int) -> Build:
    return lambda node, _: node.operands[index]


def with_op(op: str) -> Build:
    return lambda node, _: operation(op, *node.operands)


def reordered(order: tuple[int, ...]) -> Build:
    return lambda node, _: with_operands(node, tuple(node.operands[index] for index in order))


def then(first: Build, op: str, second: Expr) -> Build:
    return lambda node, scope: operation(op, first(node, scope), second)


def of(outer: Build, inner: Build) -> Build:
    return lambda node, scope: outer(inner(node, scope), scope)


def joined(op: str, term: Build, negation: str) -> Build:
    return lambda node, scope: operation(
        op, node, operation(negation, term(node, scope)) if negation else term(node, scope)
    )


def chosen(test: Build, other: Build, other_first: bool) -> Build:
    def build(node: Expr, scope: Scope) -> Expr:
        arms = other(node, scope), node
        return operation("?:", test(node, scope), *(arms if other_first else arms[::-1]))

    return build


def regrouped(side: int) -> Build:
    def build(node: Expr, _: Scope) -> Expr:
        inner, outer = node.operands[side], node.operands[1 - side]
        assert isinstance(node, Operation) and isinstance(inner, Operation)
        if side == 0:
            return operation(inner.op, inner.operands[0], operation(node.op, inner.operands[1], outer))
        return operation(inner.op, operation(node.op, outer, inner.operands[0]), inner.operands[1])

    return build


def range_moved_by(high: int, low: int) -> Build:
    def build(node: Expr, _: Scope) -> Expr:
        assert isinstance(node, Select)
        return replace(node, bias=node.bias + low * node.scale, width=node.width + (high - low) * node.scale)

    return build


def shift_reversed(side: int, by: int) -> Build:
    def build(node: Expr, scope: Scope) -> Expr:
        parts = range_moved_by(by, by)(node.operands[side], scope), node.operands[1 - side]
        return operation("{}", *(parts[::-1] if side == 0 else parts))

    return build
