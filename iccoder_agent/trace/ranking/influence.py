"""Which bits of which signals could have changed some bits of an expression's value."""

import functools
from collections.abc import Iterator

from iccoder_agent.design.codegen import function, offset_source, value_source
from iccoder_agent.design.expressions import Expr, Operation, Ref, Select, Signal
from iccoder_agent.design.logic import Bits, known_ones, unknown_mask
from iccoder_agent.replay.machine import SiteFunction, State


def value_of(node: Expr, state: State) -> Bits:
    return state[node.signal.slot] if isinstance(node, Ref) else _compiled(node)(state)


def influences(node: Expr, bits: int, state: State) -> Iterator[tuple[Signal, int]]:
    everything = (1 << node.width) - 1
    bits = bits & everything | (1 << (node.width - 1) if node.signed and bits & ~everything else 0)
    if not bits:
        return
    if isinstance(node, Ref):
        yield node.signal, bits
    elif isinstance(node, Select):
        offset = _offset(node)(state)
        if isinstance(offset, int) and 0 <= offset < node.operands[0].width:
            yield from influences(node.operands[0], bits << offset, state)
        yield from influences(node.operands[1], -1, state)
    elif isinstance(node, Operation):
        for operand, operand_bits in _operands(node, bits, state):
            yield from influences(operand, operand_bits, state)


def _operands(node: Operation, bits: int, state: State) -> list[tuple[Expr, int]]:
    op, operands = node.op, node.operands
    if op == "?:":
        condition = value_of(operands[0], state)
        taken = operands[1:] if unknown_mask(condition) and not condition else [operands[1 if condition else 2]]
        return [*((arm, bits) for arm in taken), (operands[0], -1)]
    if op == "{}":
        return [
            (part, bits >> sum(later.width for later in operands[index + 1 :]) & ((1 << part.width) - 1))
            for index, part in enumerate(operands)
        ]
    if op in ("&", "|", "&&", "||") and len(operands) == 2:
        values = [value_of(operand, state) for operand in operands]
        if len(op) == 2:
            values, bits = [value >= 1 for value in values], 1
        # A 0 decides an AND and a 1 an OR. An operand does not matter where only the other one decides.
        deciding = [
            known_ones(value) if op[0] == "|" else ~(known_ones(value) | unknown_mask(value)) for value in values
        ]
        masks = [bits & (deciding[side] | ~deciding[1 - side]) for side in (0, 1)]
        return [(operand, -mask if len(op) == 2 else mask) for operand, mask in zip(operands, masks, strict=True)]
    if op in ("~", "$signed", "$unsigned", "cast") or (op in ("^", "~^") and len(operands) == 2):
        return [(operand, bits) for operand in operands]
    if op in ("+", "-", "*"):  # Carries only move up.
        return [(operand, (1 << bits.bit_length()) - 1) for operand in operands]
    return [(operand, -1) for operand in operands]


@functools.lru_cache(maxsize=8192)
def _compiled(node: Expr) -> SiteFunction:
    return function(value_source(node))


@functools.lru_cache(maxsize=4096)
def _offset(node: Select) -> SiteFunction:
    return function(str(offset_source(node)))
