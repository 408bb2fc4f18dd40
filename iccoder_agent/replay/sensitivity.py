"""Which bits of which signals could have changed some bits of an expression, and at which instants."""

from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

from iccoder_agent.design.codegen import constant_value
from iccoder_agent.design.expressions import Expr, Operation, Ref, Select
from iccoder_agent.replay.bit_slices import Evaluator
from iccoder_agent.replay.execution import base_of, parts_of


class Use(NamedTuple):
    """A read that matters."""

    node: Expr  # A signal, or a chain of selects from one.
    bits: int
    instants: int
    steers: bool  # It chooses among values, as a condition or an index does, rather than giving one.


def uses(node: Expr, bits: int, instants: int, evaluator: Evaluator | None, steers: bool = False) -> Iterator[Use]:
    """With no evaluator, no operand is known to be masked."""
    everything = (1 << node.width) - 1
    bits = bits & everything | (1 << (node.width - 1) if node.signed and bits & ~everything else 0)
    if not bits or not instants:
        return
    if isinstance(node, Ref | Select) and base_of(node):
        yield Use(node, bits, instants, steers)
        while isinstance(node, Select):
            yield from uses(node.operands[1], -1, instants, evaluator, True)
            node = node.operands[0]
    elif isinstance(node, Operation) and node.op == "?:":
        condition, yes, no = node.operands
        holds = evaluator.truth(condition) & instants if evaluator else instants
        yield from uses(yes, bits, holds, evaluator, steers)
        yield from uses(no, bits, instants ^ holds if evaluator else instants, evaluator, steers)
        yield from uses(condition, -1, instants, evaluator, True)
    else:
        for operand, operand_bits, mask in _operands(node, bits, evaluator):
            yield from uses(operand, operand_bits, instants & mask, evaluator, steers)


def _operands(node: Expr, bits: int, evaluator: Evaluator | None) -> list[tuple[Expr, int, int]]:
    op, operands = getattr(node, "op", ""), node.operands
    if op == "{}":
        return [(part, bits >> shift & (1 << part.width) - 1, -1) for part, shift in parts_of(node)]
    if evaluator and op in ("&&", "||"):
        masks = _unmasked(op, *map(evaluator.truth, operands))
        return [(operand, -1, mask) for operand, mask in zip(operands, masks, strict=True)]
    if evaluator and op in ("&", "|") and len(operands) == 2:
        pairs = enumerate(zip(*evaluator.operands(node), strict=True))
        by_bit = {position: _unmasked(op, *pair) for position, pair in pairs if bits >> position & 1}
        return [
            (
                operand,
                sum(1 << position for position, masks in by_bit.items() if masks[side] & evaluator.always),
                reduce(or_, (masks[side] for masks in by_bit.values()), 0),
            )
            for side, operand in enumerate(operands)
        ]
    if op in ("~", "$signed", "$unsigned", "cast") or (op in ("^", "~^", "&", "|") and len(operands) == 2):
        return [(operand, bits, -1) for operand in operands]
    if op in ("+", "-", "*"):  # Carries only move up.
        return [(operand, (1 << bits.bit_length()) - 1, -1) for operand in operands]
    if op in ("<<", "<<<", ">>", ">>>") and 0 <= (count := constant_value(operands[1]) or -1) <= node.width:
        return [(operands[0], bits >> count if op[0] == "<" else bits << count, -1)]
    return [(operand, -1, -1) for operand in operands]


def _unmasked(op: str, left: int, right: int) -> tuple[int, int]:
    """A 0 decides an AND and a 1 an OR. An operand does not matter where only the other one decides."""
    if op[0] == "&":
        left, right = ~left, ~right
    return left | ~right, right | ~left
