"""Compiles expressions to Python source over `S`, the list of all signal values.

slang can evaluate expressions too, at about 150,000 a second. Running thousands of mutants needs millions.
"""

from collections.abc import Callable
from typing import Any

from iccoder_agent.design import logic
from iccoder_agent.design.expressions import COMPARISONS, Const, Expr, Operation, Ref, Select, is_op
from iccoder_agent.design.logic import Bits

_HELPERS = (
    "Unknown", "ALL_X", "pick", "put", "put_nested", "shift_left", "divide", "parity", "blend", "known_ones",
    "sign_extend", "repeat", "matches_but_for_z",
)  # fmt: skip
RUNTIME: dict[str, Any] = {name: getattr(logic, name) for name in _HELPERS}
_LONGEST_REPEATED = 300


class NotCompilable(Exception):
    pass


def function(source: str) -> Callable[[Any], Any]:
    """The source holds only numbers and operators: no text of the user's ever reaches it."""
    return eval(f"lambda S: {source}", RUNTIME)  # type: ignore[no-any-return]


def evaluate(node: Expr, state: Any) -> Bits:
    return function(value_source(node))(state)


def constant_value(node: Expr) -> int | None:
    if isinstance(node, Const):
        return None if node.unknown else _as_integer(node.bits, node)
    value = evaluate(node, None) if is_constant(node) else None
    return _as_integer(value, node) if isinstance(value, int) else None


def is_constant(node: Expr) -> bool:
    return all(isinstance(part, Const | Operation | Select) for part in node.walk())


def value_source(node: Expr) -> str:
    return _sized(node, node.width, node.signed)


def truth_source(node: Expr) -> str:
    return value_source(node) if node.width == 1 else f"({value_source(node)}>=1)"


def assigned_source(value: Expr, width: int) -> str:
    source = _sized(value, max(width, value.width), value.signed)
    return f"({source}&{_mask(width)})" if value.width > width else source


def writes_source(target: Expr, value: Expr) -> str:
    """Evaluates to a tuple of writes, each (slot, mask of the bits to keep, new bits)."""
    source = assigned_source(value, target.width)
    if not is_op(target, "{}"):
        return _write(target, source)
    parts, offset = [], 0
    for part in reversed(_leaves(target)):
        parts.append(_write(part, f"(whole>>{offset}&{_mask(part.width)})"))
        offset += part.width
    return f"(lambda whole:{'+'.join(parts)})({source})"


def locate(target: Expr) -> tuple[Ref, int | str]:
    """The signal under a chain of selects, and the offset into it: a number, or source that computes one."""
    if isinstance(target, Ref):
        return target, 0
    if not isinstance(target, Select):
        raise NotCompilable
    base, outer = locate(target.operands[0])
    inner = offset_source(target)
    return base, outer + inner if isinstance(outer, int) and isinstance(inner, int) else f"({outer}+{inner})"


def offset_source(node: Select) -> int | str:
    index = node.operands[1]
    if (fixed := constant_value(index)) is not None:
        return fixed * node.scale + node.bias
    source = _integer(index)
    return source if (node.scale, node.bias) == (1, 0) else f"({source}*{node.scale}+{node.bias})"


def _leaves(target: Expr) -> list[Expr]:
    return [leaf for part in target.operands for leaf in _leaves(part)] if is_op(target, "{}") else [target]


def _write(target: Expr, source: str) -> str:
    base, offset = locate(target)
    slot, width, total = base.signal.slot, target.width, base.signal.width
    if base.signal.two_state:
        source = f"known_ones({source})"
    selects = _selects(target)
    if not all(map(_is_inside, selects[:-1])):
        levels = ",".join(f"({offset_source(it)},{it.operands[0].width})" for it in selects)
        return f"put_nested({slot},{source},{width},{levels})"
    if isinstance(offset, str) or not 0 <= offset <= total - width:
        return f"put({slot},{offset},{source},{width},{total})"
    if width == total:
        return f"(({slot},0,{source}),)"
    return f"(({slot},~({_mask(width)}<<{offset}),{source}<<{offset}),)"


def _selects(target: Expr) -> list[Select]:
    """The last written comes first."""
    return [target, *_selects(target.operands[0])] if isinstance(target, Select) else []


def _is_inside(node: Select) -> bool:
    offset = offset_source(node)
    return isinstance(offset, int) and 0 <= offset <= node.operands[0].width - node.width


def _mask(width: int) -> str:
    return hex((1 << width) - 1)


def _signed(source: str, width: int) -> str:
    sign = hex(1 << (width - 1))
    return f"(({source}^{sign})-{sign})"


def _integer(node: Expr) -> str:
    return _signed(value_source(node), node.width) if node.signed else value_source(node)


def _extended(source: str, width: int) -> str:
    """Unlike `_signed`, it keeps the known bits of a partly unknown value."""
    return f"sign_extend({source},{hex(1 << (width - 1))})"


def _as_integer(bits: int, node: Expr) -> int:
    return bits - (1 << node.width) if node.signed and bits >> (node.width - 1) else int(bits)


def _sized(node: Expr, width: int, signed: bool) -> str:
    """The value of `node` in a context of this width and sign."""
    if isinstance(node, Const):
        return _constant(node, width, signed)
    if isinstance(node, Operation) and (source := _context_sized(node, width, signed)):
        return source
    source = _self_sized(node)
    return f"({_extended(source, node.width)}&{_mask(width)})" if signed and width > node.width else source


def _constant(node: Const, width: int, signed: bool) -> str:
    def extended(bits: int) -> int:
        spreads = (signed or node.fills) and bits >> (node.width - 1)
        return (bits | -1 << node.width if spreads else bits) & ((1 << width) - 1)

    bits = hex(extended(node.bits))
    return f"Unknown({bits},{hex(extended(node.unknown))},{hex(extended(node.floating))})" if node.unknown else bits


def _context_sized(node: Operation, width: int, signed: bool) -> str | None:
    op, operands, mask = node.op, node.operands, _mask(width)

    def sized(index: int) -> str:
        return _sized(operands[index], width, signed)

    def numeric(index: int) -> str:
        return _signed(sized(index), width) if signed else sized(index)

    if len(operands) == 1:
        form = {"+": "{0}", "-": "(0-{0}&{1})", "~": "({0}^{1})"}.get(op)
        return form and form.format(sized(0), mask)
    if op in ("&", "|"):
        return f"(+({sized(0)}{op}{sized(1)}))"
    if op == "^":
        return f"({sized(0)}^{sized(1)})"
    if op == "~^":
        return f"({sized(0)}^{sized(1)}^{mask})"
    if op in ("+", "-", "*"):
        return f"({sized(0)}{op}{sized(1)}&{mask})"
    if op in ("/", "%", "**"):
        return f"(divide({op!r},{numeric(0)},{_integer(operands[1]) if op == '**' else numeric(1)},{width})&{mask})"
    if op in ("<<", "<<<"):
        count = value_source(operands[1])
        return f"({sized(0)}<<{count}&{mask})" if operands[1].width <= 8 else f"shift_left({sized(0)},{count},{width})"
    if op in (">>", ">>>"):
        shifted = _extended(sized(0), width) if op == ">>>" and signed else sized(0)
        return f"({shifted}>>{value_source(operands[1])}&{mask})"
    if op == "?:":
        condition, yes, no = truth_source(operands[0]), sized(1), sized(2)
        if len(yes) + len(no) < _LONGEST_REPEATED:
            return f"({yes} if (c:={condition}) else {no} if c==0 else blend({yes},{no}))"
        # An X merges both sides. To repeat the longer would double a chain at each link, and Python limits brackets.
        short, long, choice = (yes, no, 1) if len(yes) <= len(no) else (no, yes, 0)
        long = long[1:-1] if is_op(operands[1 + choice], "?:") else long
        return f"({short} if (c:={condition})=={choice} else t if (c=={1 - choice},t:={long})[0] else blend(t,{short}))"
    return None


def _self_sized(node: Expr) -> str:
    if isinstance(node, Ref):
        return f"S[{node.signal.slot}]"
    if isinstance(node, Select):
        vector, offset = node.operands[0], offset_source(node)
        if isinstance(offset, int) and 0 <= offset <= vector.width - node.width:
            return f"({value_source(vector)}>>{offset}&{_mask(node.width)})"
        return f"pick({value_source(vector)},{offset},{node.width},{vector.width})"
    if not isinstance(node, Operation):
        raise NotCompilable
    op, operands = node.op, node.operands
    if op in COMPARISONS:
        return _comparison(node)
    if op.startswith("case"):
        return "(" + " or ".join(_case_label(node, label) for label in operands[1:]) + ")"
    if op in ("&&", "||"):
        return f"(+({truth_source(operands[0])}{op[0]}{truth_source(operands[1])}))"
    if op == "{}":
        shifts = [sum(later.width for later in operands[index + 1 :]) for index in range(len(operands))]
        return (
            "(" + "|".join(f"{value_source(part)}<<{shift}" for part, shift in zip(operands, shifts, strict=True)) + ")"
        )
    if op == "{{}}":
        copies = ((1 << node.width) - 1) // ((1 << operands[1].width) - 1)
        return f"repeat({value_source(operands[1])},{hex(copies)})"
    if op == "cast":
        return assigned_source(operands[0], node.width)
    return _reduction(op, value_source(operands[0]), operands[0].width)


def _reduction(op: str, source: str, width: int) -> str:
    forms = {
        "$signed": "{0}", "$unsigned": "{0}", "!": "({0}<=0)", "~|": "({0}<=0)", "|": "({0}>=1)", "&": "({0}^{1}<=0)",
        "~&": "({0}^{1}>=1)", "^": "parity({0})", "~^": "(parity({0})^1)", "$countones": "known_ones({0}).bit_count()",
    }  # fmt: skip
    return forms[op].format(source, _mask(width))


def _comparison(node: Operation) -> str:
    op, (width, signed) = node.op, node.compared_as
    first, second = (_sized(operand, width, signed) for operand in node.operands)
    if signed and op[0] in "<>":
        first, second = _signed(first, width), _signed(second, width)
    forms = {
        "==": "({0}^{1}<=0)", "!=": "({0}^{1}>=1)", "===": "({0}=={1})", "!==": "({0}!={1})", "<": "({0}<{1})",
        ">": "({0}>{1})", "<=": "(({0}>{1})^1)", ">=": "(({0}<{1})^1)",
    }  # fmt: skip
    return forms[op].format(first, second)


def _case_label(item: Operation, label: Expr) -> str:
    width, signed = item.compared_as
    subject, pattern = _sized(item.operands[0], width, signed), _sized(label, width, signed)
    if item.op == "case":
        return f"{subject}=={pattern}"
    if item.op == "casex":  # An X on either side matches anything.
        return f"not known_ones({subject}^{pattern})"
    if is_constant(label):
        value = function(pattern)(None)
        compared = ((1 << width) - 1) & ~logic.floating_mask(value)
        if isinstance(wanted := value & compared, int):  # The usual label, for which a known subject needs no call.
            test = f"(c:={subject}&{hex(compared)})=={hex(wanted)}"
            return f"({test} or type(c) is Unknown and matches_but_for_z(c,{hex(wanted)}))"
    return f"matches_but_for_z({subject},{pattern})"
