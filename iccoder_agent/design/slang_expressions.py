"""Turns slang's expressions into ours."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import pyslang
from pyslang import ast

from iccoder_agent.design.expressions import (
    Const,
    Expr,
    Opaque,
    Operation,
    Select,
    Signal,
    Span,
    number,
    operation,
    ref,
)
from iccoder_agent.design.icarus_parameters import parameter_value
from iccoder_agent.design.slang_parse import Parsed

_BINARY = {
    "Add": "+", "Subtract": "-", "Multiply": "*", "Divide": "/", "Mod": "%", "BinaryAnd": "&", "BinaryOr": "|",
    "BinaryXor": "^", "BinaryXnor": "~^", "Equality": "==", "Inequality": "!=", "CaseEquality": "===",
    "CaseInequality": "!==", "GreaterThanEqual": ">=", "GreaterThan": ">", "LessThanEqual": "<=", "LessThan": "<",
    "LogicalAnd": "&&", "LogicalOr": "||", "LogicalShiftLeft": "<<", "LogicalShiftRight": ">>",
    "ArithmeticShiftLeft": "<<<", "ArithmeticShiftRight": ">>>", "Power": "**",
}  # fmt: skip
_UNARY = {
    "Plus": "+", "Minus": "-", "BitwiseNot": "~", "BitwiseAnd": "&", "BitwiseOr": "|", "BitwiseXor": "^",
    "BitwiseNand": "~&", "BitwiseNor": "~|", "BitwiseXnor": "~^", "LogicalNot": "!",
}  # fmt: skip
_RADIX = {"b": 2, "o": 8, "d": 10, "h": 16}
_CONSTANT_SYMBOLS = (ast.SymbolKind.Parameter, ast.SymbolKind.EnumValue)
_UNKNOWN, _FLOATING, _KNOWN = (str.maketrans("01xz", bits) for bits in ("0011", "0001", "0100"))


def width_of(kind: Any) -> int:
    """0 for a type that is not a fixed number of bits."""
    if kind.isIntegral:
        return int(kind.bitWidth)
    if kind.isUnpackedArray and kind.hasFixedRange:
        return int(kind.fixedRange.width) * width_of(kind.arrayElementType)
    return 0


def constant(value: Any, span: Span | None = None) -> Const | None:
    if isinstance(value, list):  # An unpacked array, leftmost element first.
        whole = Const(0, span=span, width=0)
        for element in value:
            if (part := constant(element.value)) is None:
                return None
            whole.bits, whole.unknown = whole.bits << part.width | part.bits, whole.unknown << part.width | part.unknown
            whole.floating = whole.floating << part.width | part.floating
            whole.width += part.width
        return whole if whole.width else None
    if not isinstance(value, pyslang.SVInt):
        return None
    width, signed = value.bitWidth, value.isSigned
    if not value.hasUnknown and width <= 32:
        return Const(int(value) & ((1 << width) - 1), span=span, width=width, signed=signed)
    digits = value.slice(width - 1, 0)
    digits.setSigned(False)
    bits = digits.toString(pyslang.LiteralBase.Binary, False).lower()
    known, unknown, floating = (int(bits.translate(table), 2) for table in (_KNOWN, _UNKNOWN, _FLOATING))
    return Const(known, unknown, floating, span=span, width=width, signed=signed)


class ExpressionLowering:
    def __init__(
        self, parsed: Parsed, value_of: Callable[[Any], Signal | Expr | None], inline: Callable[[Any], Expr]
    ) -> None:
        self._parsed, self._value_of, self._inline = parsed, value_of, inline
        self.left_side: Expr | None = None  # What `+=` reads.

    def span(self, node: Any) -> Span | None:
        where = (node.syntax or node).sourceRange
        return self._parsed.span(where.start, where.end)

    def named_constant(self, symbol: Any, span: Span | None = None) -> Const | None:
        values = self._parsed.constants
        if symbol not in values:
            values[symbol] = constant(symbol.value.value)  # First, so that a parameter that names itself ends.
            if (standard := values[symbol]) and (given := self._icarus_initializer(symbol)):
                values[symbol] = parameter_value(given, standard, has_width=_has_width(symbol))
        if (found := values[symbol]) is None:
            return None
        return replace(found, span=span, name=symbol.name, declared=self._parsed.span(symbol.location, symbol.location))

    def _icarus_initializer(self, symbol: Any) -> Expr | None:
        if symbol.kind != ast.SymbolKind.Parameter or self._parsed.sources.predefined != "__ICARUS__":
            return None
        if not symbol.initializer or not symbol.type.isIntegral:
            return None
        return ExpressionLowering(self._parsed, lambda _: None, lambda _: Opaque("a call"))(symbol.initializer)

    def __call__(self, node: Any) -> Expr:
        span = self.span(node)
        method = getattr(self, "_" + node.kind.name, None)
        lowered: Expr | None = method(node, span) if method else None
        lowered = lowered or self.folded(node, span) or self._opaque(node, span, node.kind.name)
        if (
            span
            and span.in_macro
            and isinstance(lowered, Const)
            and (name := self._parsed.text(span))[1:].isidentifier()
        ):
            origin = self._parsed.manager.getFullyOriginalLoc(node.sourceRange.start)
            return replace(
                lowered, name=name, declared=self._parsed.span(origin, origin), span=span._replace(in_macro=False)
            )
        return lowered

    def folded(self, node: Any, span: Span | None) -> Const | None:
        if node.bad or not node.type.isIntegral:
            return None
        return constant(node.eval(ast.EvalContext(self._parsed.compilation.getRoot())).value, span)

    def real(self, node: Any) -> float | None:
        """A constant number, which may have a fraction."""
        value = node.eval(ast.EvalContext(self._parsed.compilation.getRoot())).value
        if found := constant(value):
            return found.bits
        return value if isinstance(value, float) else None

    def text(self, node: Any) -> str | None:
        """A constant string."""
        value = node.eval(ast.EvalContext(self._parsed.compilation.getRoot())).value
        if found := constant(value):
            return found.bits.to_bytes((found.width + 7) // 8, "big").lstrip(b"\0").decode("latin-1")
        return value if isinstance(value, str) else None

    def membership(
        self, subject: Expr, members: list[Any], span: Span | None, common: tuple[int, bool] = (0, True)
    ) -> Expr:
        """`inside`: values, which may have wildcards, and `[low:high]` ranges."""
        compare = partial(operation, common=common)
        ranges = [member for member in members if member.kind == ast.ExpressionKind.ValueRange]
        values = [self(member) for member in members if member.kind != ast.ExpressionKind.ValueRange]
        tests = [compare("casex", subject, *values, span=None if ranges else span)] if values else []
        tests += (
            operation("&&", compare(">=", subject, self(it.left)), compare("<=", subject, self(it.right)))
            for it in ranges
        )
        return replace(reduce(lambda left, right: operation("||", left, right), tests), span=span)

    def _opaque(self, node: Any, span: Span | None, what: str) -> Opaque:
        symbols: list[Any] = []
        node.visit(lambda part: symbols.append(part.symbol) if isinstance(part, ast.ValueExpressionBase) else None)
        values = (self._value_of(symbol) for symbol in symbols if symbol.kind not in _CONSTANT_SYMBOLS)
        operands = tuple(ref(value) if isinstance(value, Signal) else value for value in values if value)
        return Opaque(what, span=span, width=width_of(node.type) or 1, operands=operands)

    def _IntegerLiteral(self, node: Any, span: Span | None) -> Expr | None:
        found = constant(node.value, span)
        if found and node.isDeclaredUnsized and found.unknown >> (found.width - 1):
            found.fills = True
        if found and not node.isDeclaredUnsized:
            found.oversized = _if_oversized(node.syntax, found.width)
        return found

    def _UnbasedUnsizedIntegerLiteral(self, node: Any, span: Span | None) -> Expr:
        bit = str(node.literalValue).lower()
        return Const(int(bit == "1"), int(bit in "xz"), int(bit == "z"), fills=True, span=span)

    def _StringLiteral(self, node: Any, span: Span | None) -> Expr | None:
        found = constant(node.intValue.value, span)
        if found and span:
            found.name = node.rawValue if span.in_macro else self._parsed.text(span)
        return found

    def _NamedValue(self, node: Any, span: Span | None) -> Expr | None:
        symbol = node.symbol
        if symbol.kind in _CONSTANT_SYMBOLS:
            return self.named_constant(symbol, span)
        value = self._value_of(symbol)
        if value is None and node.type.isString:
            return Opaque(f"the string {symbol.hierarchicalPath}", span=span)
        return ref(value, span) if isinstance(value, Signal) else value

    _HierarchicalValue = _NamedValue

    def _LValueReference(self, node: Any, span: Span | None) -> Expr | None:
        return self.left_side

    def _Conversion(self, node: Any, span: Span | None) -> Expr | None:
        operand = self(node.operand)
        if node.isImplicit:  # Sizing is done again when code is made.
            return operand if node.operand.type.isIntegral or isinstance(operand, Opaque) else None
        if not node.type.isIntegral:
            return None
        return Operation("cast", span=span, width=node.type.bitWidth, signed=node.type.isSigned, operands=(operand,))

    def _UnaryOp(self, node: Any, span: Span | None) -> Expr | None:
        return operation(_UNARY[node.op.name], self(node.operand), span=span) if node.op.name in _UNARY else None

    def _BinaryOp(self, node: Any, span: Span | None) -> Expr | None:
        if node.op.name in ("WildcardEquality", "WildcardInequality"):
            matches = operation("casex", self(node.left), self(node.right))
            return replace(matches if node.op.name == "WildcardEquality" else operation("!", matches), span=span)
        op = _BINARY.get(node.op.name)
        return operation(op, self(node.left), self(node.right), span=span) if op else None

    def _ConditionalOp(self, node: Any, span: Span | None) -> Expr:
        return operation("?:", self(node.conditions[0].expr), self(node.left), self(node.right), span=span)

    def _Inside(self, node: Any, span: Span | None) -> Expr:
        return self.membership(self(node.left), list(node.rangeList), span)

    def _Concatenation(self, node: Any, span: Span | None) -> Expr | None:
        parts = [self(part) for part in node.operands if not part.type.isVoid]
        return operation("{}", *parts, span=span) if node.type.isIntegral else None

    def _SimpleAssignmentPattern(self, node: Any, span: Span | None) -> Expr | None:
        if not width_of(node.type):
            return None
        return operation("{}", *(_cast(self(part), width_of(part.type)) for part in node.elements), span=span)

    def _StructuredAssignmentPattern(self, node: Any, span: Span | None) -> Expr | None:
        return None if node.indexSetters else self._SimpleAssignmentPattern(node, span)

    def _Replication(self, node: Any, span: Span | None) -> Expr | None:
        if not node.type.isIntegral:
            return None
        return Operation("{{}}", span=span, width=node.type.bitWidth, operands=(self(node.count), self(node.concat)))

    def _ElementSelect(self, node: Any, span: Span | None) -> Expr | None:
        return self._select(node, span, 0, self(node.selector))

    def _RangeSelect(self, node: Any, span: Span | None) -> Expr | None:
        if node.selectionKind == ast.RangeSelectionKind.Simple:
            return self._select(node, span, 0, self(node.right), self(node.left))
        count = self.folded(node.right, None)
        if not count or not node.value.type.hasFixedRange:
            return None
        bounds = node.value.type.fixedRange
        starts_low = (node.selectionKind == ast.RangeSelectionKind.IndexedUp) == (bounds.left >= bounds.right)
        return self._select(node, span, 0 if starts_low else count.bits - 1, self(node.left))

    def _select(self, node: Any, span: Span | None, below: int, *bounds: Expr) -> Expr | None:
        """`below` counts the selected elements that lie under the indexed one."""
        whole = node.value.type
        if not whole.hasFixedRange or not width_of(whole) or not width_of(node.type):
            return None
        declared = whole.fixedRange
        element = width_of(whole) // declared.width
        scale = element if declared.left >= declared.right else -element
        return Select(
            scale, -declared.right * scale - below * element, span=span, width=width_of(node.type),
            signed=node.type.isSigned, operands=(self(node.value), *bounds),
        )  # fmt: skip

    def _MemberAccess(self, node: Any, span: Span | None) -> Expr | None:
        if not node.value.type.isIntegral:
            return None
        operands = (self(node.value), number(0))
        return Select(
            1, node.member.bitOffset, span=span, width=node.type.bitWidth, signed=node.type.isSigned, operands=operands
        )

    def _Call(self, node: Any, span: Span | None) -> Expr:
        if not node.isSystemCall:
            return replace(self._inline(node), span=span)
        name = node.subroutineName
        if name in ("$signed", "$unsigned"):
            return operation(name, self(node.arguments[0]), span=span)
        if name in ("$countones", "$onehot", "$onehot0", "$isunknown"):
            return replace(_bit_query(name, self(node.arguments[0])), span=span)
        return self.folded(node, span) or self._opaque(node, span, name)


def _if_oversized(literal: Any, width: int) -> str:
    while hasattr(literal, "expression"):  # Brackets.
        literal = literal.expression
    if not hasattr(literal, "base"):
        return ""
    base, digits = literal.base.rawText, literal.value.rawText
    try:
        value = int(re.sub(r"[xz?]", "0", digits.lower().replace("_", "")), _RADIX[base[-1].lower()])
    except (KeyError, ValueError):
        return ""
    return f"{width}{base}{digits}" if value >> width else ""


def _has_width(parameter: Any) -> bool:
    written = getattr(getattr(parameter.syntax, "parent", None), "type", None)
    return written is None or written.kind.name != "ImplicitType" or len(written.dimensions) > 0


def _cast(value: Expr, width: int) -> Expr:
    fits = value.width == width or not width
    return value if fits else Operation("cast", width=width, operands=(value,))


def _bit_query(name: str, value: Expr) -> Expr:
    if name == "$isunknown":
        return operation("===", operation("^", value), Const(0, 1))
    count = Operation("$countones", width=32, signed=True, operands=(value,))
    return count if name == "$countones" else operation("==" if name == "$onehot" else "<=", count, number(1))
