"""Evaluates an expression at many instants at once.

A value is a list of Python integers, one for each of its bits, lowest first; bit t of each integer belongs to instant
t. So `a & b` over 20,000 clock cycles is one integer operation for each bit of width, and an adder is five. There are
two states. What cannot be known, such as a word of a memory, is noise that depends on the operands, so that equal
expressions still give equal values and others almost never do.
"""

import random
from collections.abc import Callable, Sequence
from functools import reduce
from operator import and_, or_, xor

from iccoder_agent.design.codegen import constant_value
from iccoder_agent.design.expressions import COMPARISONS, Const, Expr, Operation, Ref, Select, Signal

Slices = list[int]

_WIDEST_PRODUCT = 16  # Beyond this, a product costs too much, and is noise.


def differing(one: Sequence[int], other: Sequence[int]) -> int:
    """The instants at which two values of one width differ."""
    return reduce(or_, (a ^ b for a, b in zip(one, other, strict=True) if a is not b), 0)


def chosen(mask: int, yes: Sequence[int], no: Sequence[int]) -> Slices:
    return [b ^ ((a ^ b) & mask) for a, b in zip(yes, no, strict=True)] if mask else list(no)


class Evaluator:
    """Results are kept by node, so make a new one whenever a signal changes."""

    def __init__(self, always: int, read: Callable[[Signal], Slices]) -> None:
        self.always, self._read = always, read
        self._known: dict[tuple[Expr, int, bool], Slices] = {}
        self.remembers = True

    def value(self, node: Expr) -> Slices:
        return self._sized(node, node.width, node.signed)

    def truth(self, node: Expr) -> int:
        return reduce(or_, self.value(node), 0)

    def assigned(self, node: Expr, width: int) -> Slices:
        return self._sized(node, max(width, node.width), node.signed)[:width]

    def _sized(self, node: Expr, width: int, signed: bool) -> Slices:
        if (found := self._known.get((node, width, signed))) is None:
            found = self._in_context(node, width, signed) if isinstance(node, Operation) else None
            if found is None:
                own = self._alone(node)
                spreads = signed or (isinstance(node, Const) and node.fills)
                found = own + [own[-1] if spreads else 0] * (width - len(own))
            if self.remembers:
                self._known[node, width, signed] = found
        return found

    def _in_context(self, node: Operation, width: int, signed: bool) -> Slices | None:
        op, operands, always = node.op, node.operands, self.always
        if op == "?:":
            yes, no = (self._sized(operand, width, signed) for operand in operands[1:])
            return chosen(self.truth(operands[0]), yes, no)
        if len(operands) == 1 and op in ("+", "-", "~"):
            own = self._sized(operands[0], width, signed)
            inverted = [bit ^ always for bit in own]
            return own if op == "+" else inverted if op == "~" else _sum(inverted, [0] * width, always)[0]
        if op in ("<<", "<<<", ">>", ">>>"):
            own, count = self._sized(operands[0], width, signed), self.value(operands[1])
            if op[0] == "<":
                return _shifted(own[::-1], count, 0)[::-1]
            return _shifted(own, count, own[-1] if op == ">>>" and signed else 0)
        if len(operands) != 2 or op not in ("&", "|", "^", "~^", "+", "-", "*", "/", "%"):
            return None
        left, right = (self._sized(operand, width, signed) for operand in operands)
        if op in ("&", "|", "^"):
            return list(map({"&": and_, "|": or_, "^": xor}[op], left, right))
        if op == "~^":
            return [a ^ b ^ always for a, b in zip(left, right, strict=True)]
        if op in "+-":
            return (_sum(left, right, 0) if op == "+" else _sum(left, [bit ^ always for bit in right], always))[0]
        factors = min(left, right, key=lambda value: sum(map(bool, value)))
        if op != "*" or sum(map(bool, factors)) > _WIDEST_PRODUCT:
            return self._noise(op, width, left + right)
        product, other = [0] * width, right if factors is left else left
        for position, bit in ((position, bit) for position, bit in enumerate(factors) if bit):
            product = _sum(product, [0] * position + [part & bit for part in other[: width - position]], 0)[0]
        return product

    def _alone(self, node: Expr) -> Slices:
        if isinstance(node, Const):
            return [self.always if node.bits >> position & 1 else 0 for position in range(node.width)]
        if isinstance(node, Ref) and not node.signal.dimensions:
            return self._read(node.signal)
        if isinstance(node, Select):
            return self._selected(node)
        if not isinstance(node, Operation) or node.op in ("$countones", "**"):
            return self._noise("", node.width, [bit for operand in node.operands for bit in self.value(operand)])
        op, operands = node.op, node.operands
        if op in COMPARISONS:
            return [self._compared(node)]
        if op.startswith("case"):
            return [reduce(or_, (self._matches(node, label) for label in operands[1:]))]
        if op in ("&&", "||"):
            return [(and_ if op == "&&" else or_)(self.truth(operands[0]), self.truth(operands[1]))]
        if op == "{}":
            return [bit for operand in reversed(operands) for bit in self.value(operand)]
        if op == "{{}}":
            return (self.value(operands[1]) * (node.width // operands[1].width + 1))[: node.width]
        if op == "cast":
            return self.assigned(operands[0], node.width)
        if op in ("$signed", "$unsigned"):
            return self.value(operands[0])
        reduced = reduce({"&": and_, "^": xor}.get(op[-1], or_), self.value(operands[0]))
        return [reduced ^ self.always if op[0] in "~!" else reduced]

    def _selected(self, node: Select) -> Slices:
        vector, index = node.operands[:2]
        if isinstance(vector, Ref) and vector.signal.dimensions:
            return self._noise(vector.signal.name, node.width, self.value(index))
        bits = self.value(vector)

        def at(number: int) -> Slices:
            low = number * node.scale + node.bias
            return [bits[position] if 0 <= position < len(bits) else 0 for position in range(low, low + node.width)]

        if (fixed := constant_value(index)) is not None:
            return at(fixed)
        result = [0] * node.width
        for number, mask in self.cases(index, len(bits)):
            result = chosen(mask, at(number), result)
        return result

    def cases(self, index: Expr, most: int) -> list[tuple[int, int]]:
        """The values up to about `most` that an index takes, each with its instants."""
        found = [(0, self.always)]
        for position, bit in enumerate(self.value(index)):
            ones = [(number | 1 << position, mask & bit) for number, mask in found if 1 << position <= 2 * most]
            found = [pair for pair in (*((number, mask & ~bit) for number, mask in found), *ones) if pair[1]]
        return found

    def _compared(self, node: Operation) -> int:
        op, (left, right), (width, signed), always = node.op, node.operands, node.compared_as, self.always
        first, second = self._sized(left, width, signed), self._sized(right, width, signed)
        if op[0] in "=!":
            return differing(first, second) ^ (always if op[0] == "=" else 0)
        if op in (">", "<="):
            first, second = second, first
        if signed:
            first, second = [*first[:-1], first[-1] ^ always], [*second[:-1], second[-1] ^ always]
        at_least = _sum(first, [bit ^ always for bit in second], always)[1]
        return at_least if op[-1] == "=" else at_least ^ always

    def _matches(self, item: Operation, label: Expr) -> int:
        op, subject, (width, signed) = item.op, item.operands[0], item.compared_as
        ignored = label.unknown if op != "case" and isinstance(label, Const) else 0
        pairs = enumerate(zip(self._sized(subject, width, signed), self._sized(label, width, signed), strict=True))
        return reduce(or_, (a ^ b for position, (a, b) in pairs if not ignored >> position & 1), 0) ^ self.always

    def _noise(self, name: str, width: int, operands: Slices) -> Slices:
        draw, count = random.Random(name).getrandbits, self.always.bit_length()
        noise = [draw(count) for _ in range(width)]
        for position, bit in enumerate(operands):
            noise[position % width] ^= bit
        return noise


def _sum(left: Slices, right: Slices, carry: int) -> tuple[Slices, int]:
    total = []
    for a, b in zip(left, right, strict=True):
        half = a ^ b if b else a
        total.append(half ^ carry if carry else half)
        carry = (a & b) | (half & carry)
    return total, carry


def _shifted(bits: Slices, count: Slices, fill: int) -> Slices:
    """Towards the low end."""
    for position, mask in enumerate(count):
        if mask:
            by = min(1 << position, len(bits))
            bits = chosen(mask, bits[by:] + [fill] * by, bits)
    return bits
