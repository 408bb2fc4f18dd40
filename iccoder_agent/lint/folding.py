"""What an expression comes to when only parameters and some variables, such as loop counters, are known."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from iccoder_agent.design.codegen import assigned_source, function, truth_source, value_source
from iccoder_agent.design.expressions import Const, Expr, Opaque, Ref, Select, Signal, is_op

Known = Mapping[int, int]  # A signal's slot → its bits.
Evaluator = Callable[[Known], Any]


def is_known(node: Expr, known: Known) -> bool:
    if isinstance(node, Ref):
        return node.signal.slot in known
    return not isinstance(node, Opaque) and all(is_known(operand, known) for operand in node.operands)


def integer(node: Expr, known: Known) -> int | None:
    if isinstance(node, Const):
        bits = None if node.unknown else node.bits
    else:
        bits = _compiled(node, value_source)(known) if is_known(node, known) else None
    if not isinstance(bits, int):
        return None
    return bits - (1 << node.width) if node.signed and bits >> (node.width - 1) else int(bits)


def truth(node: Expr, known: Known) -> bool | None:
    """One side of `&&` or `||` may settle it."""
    is_gate = node.width == 1 and len(node.operands) == 2
    if is_gate and is_op(node, "&&", "||", "&", "|"):
        deciding, sides = is_op(node, "||", "|"), [truth(side, known) for side in node.operands]
        return deciding if deciding in sides else None if None in sides else not deciding
    if is_op(node, "case") and node.operands[0].width == 1 and integer(node.operands[0], known) == 1:
        labels = [truth(it, known) if it.width == 1 or is_op(it, "&&") else None for it in node.operands[1:]]
        return True if True in labels else None if None in labels else False
    if is_op(node, "!"):
        return None if (inner := truth(node.operands[0], known)) is None else not inner
    return None if (value := integer(node, known)) is None else value != 0


def holds(node: Expr) -> Evaluator:
    return _compiled(node, truth_source)


@lru_cache(4096)
def assigned(node: Expr, width: int) -> Evaluator:
    return function(assigned_source(node, width))


def live_operands(node: Expr, known: Known) -> tuple[Expr, ...]:
    """Without those that a constant switches off."""
    if is_op(node, "?:") and (taken := truth(node.operands[0], known)) is not None:
        return (node.operands[1 if taken else 2],)
    return () if is_op(node, "&&", "||") and truth(node, known) is not None else node.operands


def offset(node: Select, known: Known) -> int | None:
    return None if (index := integer(node.operands[1], known)) is None else index * node.scale + node.bias


def located(node: Expr, known: Known) -> tuple[Signal, int | None] | None:
    """The signal under a chain of selects, and the offset into it if that is known."""
    if isinstance(node, Ref):
        return node.signal, 0
    if not isinstance(node, Select) or not (outer := located(node.operands[0], known)):
        return None
    inner = offset(node, known)
    return outer[0], None if outer[1] is None or inner is None else outer[1] + inner


@lru_cache(4096)
def _compiled(node: Expr, source: Callable[[Expr], str]) -> Evaluator:
    return function(source(node))
