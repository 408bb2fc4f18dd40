"""A parameter's value as Icarus works it out.

The standard gives `localparam P = 4'd9 + 4'd9` four bits and the value 2. Unless it is run with `-gstrict-expr-width`,
Icarus widens the expression of a parameter that has no range, and gives 18. The rules here were found by running it.
"""

from dataclasses import replace

from iccoder_agent.design.codegen import assigned_source, constant_value, function, is_constant
from iccoder_agent.design.expressions import SHIFTS, Const, Expr, Operation, is_op

_INTEGER = 32
_WIDEST = 1 << 16  # Icarus's own cap on the width of an unsized expression.


def parameter_value(given: Expr, standard: Const, *, has_width: bool) -> Const:
    """`given` is its expression, in which other parameters have their values by Icarus already."""
    is_literal = isinstance(given, Const) and not given.name
    if is_literal or standard.unknown or not is_constant(given):
        return standard
    width = standard.width if has_width else min(_WIDEST, _width(given, True))
    if not isinstance(bits := function(assigned_source(given, width))(None), int):
        return standard
    found = replace(standard, bits=int(bits), width=width)
    # `DEPTH - 1` has 33 bits, which changes nothing, and is an integer to its readers.
    is_plain = standard.width == _INTEGER and constant_value(found) == constant_value(standard)
    return standard if is_plain else found


def _width(node: Expr, widens: bool) -> int:
    if not isinstance(node, Operation):
        return node.width
    op, operands = node.op, node.operands
    if op in SHIFTS:  # Only a left operand with an unsized number in it grows.
        is_unsized = any(isinstance(it, Const) and it.width >= _INTEGER for it in operands[0].walk())
        width, count = _width(operands[0], is_unsized), min(_WIDEST, max(0, constant_value(operands[1]) or 0))
        if op == "**" and is_unsized:
            return max(width, (abs(constant_value(operands[0]) or 0) ** count).bit_length() + 1)
        return width + count if is_unsized and op[0] == "<" else width
    if len(operands) == 1:
        return _width(operands[0], widens) if op in ("+", "-", "~") else node.width
    if not is_op(node, "+", "-", "*", "/", "%", "&", "|", "^", "~^", "?:"):
        return node.width
    left, right = (_width(operand, widens) for operand in operands[-2:])
    return left + right if widens and op == "*" else max(left, right) + (widens and op in ("+", "-"))
