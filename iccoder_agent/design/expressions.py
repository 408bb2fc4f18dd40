"""Verilog expressions as plain values. `width` and `signed` are self-determined: context is applied when code is made,
so an edited expression is sized as Verilog would size it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

EQUALITIES = frozenset({"==", "!=", "===", "!=="})
COMPARISONS = EQUALITIES | {"<", "<=", ">", ">="}
SHIFTS = frozenset({"<<", ">>", "<<<", ">>>", "**"})  # Sized by the left operand alone.
LOGICAL = frozenset({"&&", "||"})

Place = tuple[str, int]  # A file and a line.


class Span(NamedTuple):
    file: str
    line: int
    start: int
    end: int
    in_macro: bool = False  # The text is a macro's name, so no part of it can be edited alone.


@dataclass(eq=False, slots=True)
class Signal:
    """An array is one wide vector of `width // word` words."""

    slot: int
    name: str
    width: int
    signed: bool
    word: int
    declared: Span | None
    in_bench: bool
    direction: str = ""
    is_net: bool = False
    is_wired: bool = False  # A `wand` or `wor`, which is meant to have several drivers.
    two_state: bool = False
    temporary: bool = False  # A loop counter, or a variable of an inlined function.
    dimensions: tuple[range, ...] = ()  # An array's indices, each from its word at the low end.

    @property
    def leaf(self) -> str:
        return self.name.rpartition(".")[2]


@dataclass(eq=False, slots=True)
class Expr:
    span: Span | None = field(default=None, kw_only=True)
    width: int = field(default=1, kw_only=True)
    signed: bool = field(default=False, kw_only=True)
    operands: tuple[Expr, ...] = field(default=(), kw_only=True)

    def walk(self) -> Iterator[Expr]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.operands)

    def reads(self) -> list[Signal]:
        return list(dict.fromkeys(node.signal for node in self.walk() if isinstance(node, Ref)))


@dataclass(eq=False, slots=True)
class Const(Expr):
    bits: int
    unknown: int = 0  # A mask of the X and Z bits.
    floating: int = 0  # A mask of the Z bits.
    fills: bool = False  # '0, '1 and 'bx spread over any width.
    name: str = ""  # Of the parameter, enum value or macro.
    declared: Span | None = None
    oversized: str = ""  # As it is written, if its digits do not fit its size.


@dataclass(eq=False, slots=True)
class Ref(Expr):
    signal: Signal


@dataclass(eq=False, slots=True)
class Select(Expr):
    """Operands: the vector, an index, and the upper bound of a `[a:b]`. The lowest bit is `index * scale + bias`."""

    scale: int
    bias: int


@dataclass(eq=False, slots=True)
class Operation(Expr):
    """`op` is a Verilog operator, `?:`, `{}`, `{{}}` (count, value), `$signed`, `$unsigned`, `$countones` or `cast`.

    A case item is `case`, `casez` or `casex`, with the subject and then the labels.
    """

    op: str
    # A case's subject and all its labels are sized together (IEEE 1364-2005 9.5), so each item has their common type.
    common: tuple[int, bool] = field(default=(0, True), kw_only=True)

    @property
    def compared_as(self) -> tuple[int, bool]:
        """The width and sign in which a comparison or a case item takes its operands."""
        width, signed = self.common
        return max(width, *(it.width for it in self.operands)), signed and all(it.signed for it in self.operands)


@dataclass(eq=False, slots=True)
class Opaque(Expr):
    """Something that cannot be evaluated, such as `$random` or a real number."""

    what: str


def ref(signal: Signal, span: Span | None = None) -> Ref:
    return Ref(signal, span=span, width=signal.width, signed=signal.signed)


def number(value: int, width: int = 32, signed: bool = True) -> Const:
    return Const(value & ((1 << width) - 1), width=width, signed=signed)


def operation(op: str, *operands: Expr, span: Span | None = None, common: tuple[int, bool] = (0, True)) -> Operation:
    width, signed = 1, False
    if op == "{}":
        width = sum(operand.width for operand in operands)
    elif op in ("$signed", "$unsigned"):
        width, signed = operands[0].width, op == "$signed"
    elif op in SHIFTS or (len(operands) == 1 and op in ("+", "-", "~")):
        width, signed = operands[0].width, operands[0].signed
    elif len(operands) > 1 and op not in COMPARISONS and op not in LOGICAL and not op.startswith("case"):
        width, signed = max(operands[-2].width, operands[-1].width), operands[-2].signed and operands[-1].signed
    return Operation(op, span=span, width=width, signed=signed, operands=operands, common=common)


def with_operands(node: Expr, operands: tuple[Expr, ...]) -> Expr:
    if isinstance(node, Select):
        return Select(node.scale, node.bias, span=node.span, width=node.width, signed=node.signed, operands=operands)
    if isinstance(node, Operation) and node.op not in ("cast", "{{}}", "$countones"):
        return operation(node.op, *operands, span=node.span, common=node.common)
    if isinstance(node, Operation):
        return Operation(node.op, span=node.span, width=node.width, signed=node.signed, operands=operands)
    return node


def with_nodes(root: Expr, new: Mapping[Expr, Expr]) -> Expr:
    """`new` gives what stands in for some nodes."""
    return new.get(root) or with_operands(root, tuple(with_nodes(operand, new) for operand in root.operands))


def is_op(node: Expr, *ops: str) -> bool:
    return isinstance(node, Operation) and node.op in ops


def targets(target: Expr) -> list[Signal]:
    """The signals that an assignment to `target` writes."""
    if isinstance(target, Ref):
        return [target.signal]
    parts = target.operands[:1] if isinstance(target, Select) else target.operands
    return [signal for part in parts for signal in targets(part)]


def indices(target: Expr) -> list[Expr]:
    """The expressions that an assignment to `target` reads."""
    if isinstance(target, Select):
        return [*indices(target.operands[0]), target.operands[1]]
    return [index for part in target.operands for index in indices(part)]
