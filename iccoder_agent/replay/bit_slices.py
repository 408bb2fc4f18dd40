"""Evaluates an expression at many instants at once.

A value is a list of Python integers, one for each of its bits, lowest first; bit t of each integer belongs to instant
t. So `a & b` over 20,000 clock cycles is one integer operation for each bit of width, and an adder is five. There are
two states. What cannot be known, such as a word of a large memory, is noise that depends on the operands, so that equal
expressions still give equal values and others almost never do.
"""

import random
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from operator import and_, or_, xor

from iccoder_agent.design.codegen import constant_value
from iccoder_agent.design.expressions import COMPARISONS, Const, Expr, Operation, Ref, Select, Signal

Slices = list[int]

_WIDEST_PRODUCT = 16  # Beyond this, a product costs too much, and is noise.
_WIDEST_NOISE = 1024  # Only a whole array is wider, and each bit takes kilobytes.


def differing(one: Sequence[int], other: Sequence[int]) -> int:
    """The instants at which two values of one width differ."""
    return reduce(or_, (a ^ b for a, b in zip(one, other, strict=True) if a is not b), 0)


def chosen(mask: int, yes: Sequence[int], no: Sequence[int]) -> Slices:
    return [b ^ ((a ^ b) & mask) for a, b in zip(yes, no, strict=True)] if mask else list(no)


def held(ones: int, written: int, always: int) -> int:
    """A bit that is given a value at the instants `written`, and keeps it in between. A carry does the holding."""
    passes = always ^ written | ones
    return ((passes + ones) ^ passes | ones) & passes if ones else 0


def back_to(instants: int, stops: int, always: int) -> int:
    """These instants, and those before each of them as far as the nearest of `stops`."""
    passes, step = always & ~stops, 1
    while moving := instants & passes:
        instants |= moving >> step
        passes &= passes << step
        step *= 2
    return instants


def earliest(instants: int) -> int:
    return (instants & -instants).bit_length() - 1


class Evaluator:
    """Results are kept by node, so make a new one whenever a signal changes. `read` gives [] for an unknown array."""

    def __init__(self, always: int, read: Callable[[Signal], Slices]) -> None:
        self.always, self._read = always, read
        self._known: dict[tuple[Expr, int, bool], Slices] = {}
        self._selections: dict[tuple[Expr, int, int, int, int], Slices] = {}
        self.remembers = True

    def value(self, node: Expr) -> Slices:
        return self._sized(node, node.width, node.signed)

    def truth(self, node: Expr) -> int:
        return reduce(or_, self.value(node), 0)

    def assigned(self, node: Expr, width: int) -> Slices:
        return self._sized(node, max(width, node.width), node.signed)[:width]

    def operands(self, node: Expr) -> list[Slices]:
        """Of a bitwise operation, as it sizes them."""
        return [self._sized(operand, node.width, node.signed) for operand in node.operands]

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
        if op in "/%" and (divisor := constant_value(operands[1]) or 0) > 0 and not (signed and left[-1]):
            return _divided(left, divisor, always)[op == "%"]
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
        if isinstance(node, Ref) and (bits := self._read(node.signal)):
            return bits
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
        if isinstance(vector, Ref) and not self._read(vector.signal):
            return self._noise(vector.signal.name, node.width, self.value(index))
        bits = self.value(vector)

        def at(number: int) -> Slices:
            low = number * node.scale + node.bias
            if 0 <= low <= len(bits) - node.width:
                return bits[low : low + node.width]
            return [bits[position] if 0 <= position < len(bits) else 0 for position in range(low, low + node.width)]

        if (fixed := constant_value(index)) is not None:
            return at(fixed)
        key = vector, node.scale, node.bias, node.width, hash(tuple(self.value(index)))
        if key not in self._selections:  # Most mutants of a statement leave its reads of an array alone.
            result = [0] * node.width
            for number, mask in self._cases(node, self.always):
                result = [old | new & mask if new else old for old, new in zip(result, at(number), strict=True)]
            if not self.remembers:
                return result
            self._selections[key] = result
        return self._selections[key]

    def offsets(self, node: Expr, within: int) -> list[tuple[int, int]]:
        """Where a chain of selects lies in its signal: each lowest bit that it has, with those instants."""
        if not isinstance(node, Select):
            return [(0, within)]
        fixed = constant_value(node.operands[1])
        return [
            (outer + number * node.scale + node.bias, mask)
            for outer, above in self.offsets(node.operands[0], within)
            for number, mask in (self._cases(node, above) if fixed is None else [(fixed, above)])
        ]

    def _cases(self, node: Select, within: int) -> list[tuple[int, int]]:
        """The values that a select's index takes and that may be in range, each with its instants."""
        most = (node.operands[0].width + abs(node.bias)) // max(1, abs(node.scale))
        found = [(0, within)]
        for position, bit in enumerate(self.value(node.operands[1])):
            if bit & within:
                split = [(number, mask, mask & bit) for number, mask in found]
                found = [(number, mask ^ ones) for number, mask, ones in split if mask != ones]
                found += [(number | 1 << position, ones) for number, _, ones in split if ones and 1 << position <= most]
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
        noise = list(_drawn(name, width, self.always.bit_length()))
        for position, bit in enumerate(operands):
            noise[position % width] ^= bit
        return noise


@lru_cache(maxsize=64)
def _drawn(name: str, width: int, instants: int) -> Slices:
    draw = random.Random(name).getrandbits
    return [draw(instants) for _ in range(min(width, _WIDEST_NOISE))] + [0] * (width - _WIDEST_NOISE)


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


def _divided(bits: Slices, divisor: int, always: int) -> tuple[Slices, Slices]:
    """Long division by a positive constant: the quotient and the remainder."""
    size = divisor.bit_length() + 1
    inverted = [0 if divisor >> position & 1 else always for position in range(size)]
    quotient, remainder = [], [0] * size
    for bit in reversed(bits):
        remainder = [bit, *remainder[:-1]]
        less, fits = _sum(remainder, inverted, always) if any(remainder) else (remainder, 0)
        remainder = chosen(fits, less, remainder)
        quotient.append(fits)
    return quotient[::-1], (remainder + [0] * len(bits))[: len(bits)]
