"""Four-state values: a plain int, or an `Unknown` when some bit is X or Z.

`Unknown` overloads Python's operators, so generated code runs at the speed of ints until it meets one. `==` is
Verilog's `===`. `>= 1` and `<= 0` ask "is any bit set?", which a partly known value can answer.

A Z is an X that is also marked as `floating`. `&`, `|` and the shifts keep the mark, since they also select and join
bits. Unary `+` drops it, as a gate does.
"""

from __future__ import annotations

from typing import Any

Bits = Any  # int | Unknown; spelling that out would only bury generated-code helpers in casts.


class Unknown:
    __slots__ = ("floating", "mask", "ones")

    def __init__(self, ones: int, mask: int, floating: int = 0) -> None:
        self.ones, self.mask, self.floating = ones, mask, floating

    def __bool__(self) -> bool:
        return self.ones != 0

    def __eq__(self, other: object) -> bool:
        if type(other) is not Unknown:
            return False
        return self.ones == other.ones and self.mask == other.mask and self.floating == other.floating

    def __hash__(self) -> int:
        return hash((self.ones, self.mask))

    def __repr__(self) -> str:
        return f"Unknown({self.ones:#x}, {self.mask:#x}, {self.floating:#x})"

    def __pos__(self) -> Unknown:
        return Unknown(self.ones, self.mask) if self.floating else self

    def __and__(self, other: Bits) -> Bits:
        if type(other) is Unknown:
            ones = self.ones & other.ones
            return partly(ones, (self.ones | self.mask) & (other.ones | other.mask) & ~ones)
        return partly(self.ones & other, self.mask & other, self.floating)

    def __or__(self, other: Bits) -> Bits:
        ones = self.ones | known_ones(other)
        return partly(ones, (self.mask | unknown_mask(other)) & ~ones, self.floating | floating_mask(other))

    def __xor__(self, other: Bits) -> Bits:
        return partly(self.ones ^ known_ones(other), self.mask | unknown_mask(other))

    def __lshift__(self, count: Bits) -> Bits:
        if type(count) is Unknown:
            return ALL_X
        return Unknown(self.ones << count, self.mask << count, self.floating << count)

    def __rshift__(self, count: Bits) -> Bits:
        if type(count) is Unknown:
            return ALL_X
        return partly(self.ones >> count, self.mask >> count, self.floating >> count)

    def __ge__(self, _: int) -> Bits:
        return 1 if self.ones else ONE_X

    def __le__(self, _: int) -> Bits:
        return 0 if self.ones else ONE_X

    def __lt__(self, _: Bits) -> Bits:
        return ONE_X

    def __add__(self, _: Bits) -> Bits:
        return ALL_X

    __gt__ = __lt__
    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__
    __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __rlshift__ = __rrshift__ = __add__


ALL_X, ONE_X = Unknown(0, -1), Unknown(0, 1)


def partly(ones: int, mask: int, floating: int = 0) -> Bits:
    return Unknown(ones & ~mask, mask, floating & mask) if mask else ones


def known_ones(value: Bits) -> int:
    return value.ones if type(value) is Unknown else int(value)


def unknown_mask(value: Bits) -> int:
    return value.mask if type(value) is Unknown else 0


def floating_mask(value: Bits) -> int:
    return value.floating if type(value) is Unknown else 0


def differing(left: Bits, right: Bits) -> int:
    """X and Z count as the same."""
    return (known_ones(left) ^ known_ones(right)) | (unknown_mask(left) ^ unknown_mask(right))


def all_x(width: int) -> Unknown:
    return Unknown(0, (1 << width) - 1)


def all_z(width: int) -> Unknown:
    return Unknown(0, (1 << width) - 1, (1 << width) - 1)


def matches_but_for_z(subject: Bits, label: Bits) -> bool:
    return not differing(subject, label) & ~(floating_mask(subject) | floating_mask(label))


def digits(value: Bits, width: int) -> str:
    ones, unknown = (f"{part & ((1 << width) - 1):0{width}b}" for part in (known_ones(value), unknown_mask(value)))
    if "1" not in unknown or "0" not in unknown:
        return "x" * width if "1" in unknown else ones
    return "".join("x" if hidden == "1" else bit for bit, hidden in zip(ones, unknown, strict=True))


def pick(vector: Bits, offset: Bits, width: int, total: int) -> Bits:
    """`width` bits from `offset`; those outside the vector are X."""
    mask = (1 << width) - 1
    if type(offset) is Unknown or not -width < offset < total:
        return all_x(width)
    if 0 <= offset <= total - width:
        return vector >> offset & mask
    return (all_x(width) << (total + width) | vector << width | all_x(width)) >> (offset + width) & mask


def put(slot: int, offset: Bits, value: Bits, width: int, total: int) -> tuple[tuple[int, int, Bits], ...]:
    """A write as (slot, bits to keep, new bits). Nothing is written outside the vector."""
    if type(offset) is Unknown or not -width < offset < total:
        return ()
    if 0 <= offset <= total - width:
        return ((slot, ~(((1 << width) - 1) << offset), value << offset),)
    mask = (((1 << width) - 1) << (offset + width) >> width) & ((1 << total) - 1)
    return ((slot, ~mask, (value << (offset + width) >> width) & mask),)


def put_nested(slot: int, value: Bits, width: int, *levels: tuple[Bits, int]) -> tuple[tuple[int, int, Bits], ...]:
    """For `m[i][j]`. Each level, innermost first, is an offset and the width that the write must stay within."""
    mask = (1 << width) - 1
    for offset, total in levels:
        if type(offset) is Unknown or not -width < offset < total:
            return ()
        if offset < 0:
            mask, value, offset = mask >> -offset, value >> -offset, 0
        mask = mask << offset & (1 << total) - 1
        value, width = value << offset & mask, total
    return ((slot, ~mask, value),) if mask else ()


def shift_left(value: Bits, count: Bits, width: int) -> Bits:
    return (value << count if type(count) is Unknown or count < width else 0) & ((1 << width) - 1)


def sign_extend(value: Bits, sign: int) -> Bits:
    """Copies the bit that `sign` marks upwards without end, even if it is X."""
    if type(value) is Unknown:
        return Unknown((value.ones ^ sign) - sign, (value.mask ^ sign) - sign, (value.floating ^ sign) - sign)
    return (value ^ sign) - sign


def repeat(value: Bits, copies: int) -> Bits:
    """`copies` has a 1 where each copy starts."""
    if type(value) is Unknown:
        return Unknown(value.ones * copies, value.mask * copies, value.floating * copies)
    return value * copies


def divide(op: str, left: Bits, right: Bits, width: int) -> Bits:
    if type(left) is Unknown or type(right) is Unknown or (right == 0 and op != "**"):
        return ALL_X
    if op == "**":
        if right >= 0 or abs(left) == 1:
            return pow(left, abs(right), 1 << width)
        return 0 if left else ALL_X
    quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)  # Verilog rounds towards zero.
    return quotient if op == "/" else left - quotient * right


def parity(value: Bits) -> Bits:
    return ONE_X if type(value) is Unknown else value.bit_count() & 1


def blend(left: Bits, right: Bits) -> Bits:
    """`?:` with an unknown condition keeps only the bits on which both sides agree."""
    return partly(
        known_ones(left), differing(left, right) | unknown_mask(left), floating_mask(left) & floating_mask(right)
    )
