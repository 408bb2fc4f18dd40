"""Mutation operators that change one node of an expression and need no other signal."""

from collections.abc import Iterator
from dataclasses import replace

from iccoder_agent.design.codegen import constant_value
from iccoder_agent.design.expressions import (
    COMPARISONS,
    Const,
    Expr,
    Operation,
    Ref,
    Select,
    is_op,
    number,
    operation,
    with_operands,
)
from iccoder_agent.design.scan import mask
from iccoder_agent.mutate import builders as make
from iccoder_agent.mutate.point import Mutation, MutationPoint, has_own_bounds
from iccoder_agent.mutate.spelling import (
    ATOM,
    UNARY,
    binding,
    literal_like,
    precedence,
    shifted,
)

_SWAPS = {
    "+": {"-": 0.9, "|": 0.4, "^": 0.4, "*": 0.3}, "-": {"+": 0.9}, "*": {"+": 0.5, "/": 0.4, "<<": 0.3},
    "/": {"*": 0.5, "%": 0.5}, "%": {"/": 0.5}, "&": {"|": 0.9, "^": 0.6, "&&": 0.5},
    "|": {"&": 0.9, "^": 0.8, "||": 0.4},
    "^": {"|": 0.7, "&": 0.7, "~^": 0.6, "+": 0.4}, "~^": {"^": 0.8}, "&&": {"||": 0.9, "&": 0.85},
    "||": {"&&": 0.9, "|": 0.85},
    "==": {"!=": 0.85, ">=": 0.5, "<=": 0.4, "<": 0.35, ">": 0.35}, "!=": {"==": 0.85, "<": 0.4, ">": 0.4},
    "===": {"!==": 0.8}, "!==": {"===": 0.8}, "<": {"<=": 0.92, ">": 0.7, ">=": 0.6, "==": 0.5, "!=": 0.4},
    "<=": {"<": 0.92, ">=": 0.7, ">": 0.6, "==": 0.5}, ">": {">=": 0.92, "<": 0.7, "<=": 0.6, "==": 0.5, "!=": 0.4},
    ">=": {">": 0.92, "<=": 0.7, "<": 0.6, "==": 0.5}, "<<": {">>": 0.85}, ">>": {"<<": 0.85, ">>>": 0.9},
    ">>>": {">>": 0.8, "<<": 0.6}, "<<<": {">>>": 0.8},
}  # fmt: skip
_REDUCTION_SWAPS = {
    "&": ("|", "^", "~&"),
    "|": ("&", "^", "~|"),
    "^": ("|", "&", "~^"),
    "~^": ("^",),
    "~&": ("&",),
    "~|": ("|",),
    "!": ("~",),
    "~": ("!", "-"),
    "-": ("~",),
}


def local_mutations(point: MutationPoint) -> Iterator[Mutation]:
    """Few for each node, and often right."""
    node = point.node
    if isinstance(node, Const):
        yield from _constants(point, node)
    elif isinstance(node, Select):
        yield from _moved_range(point, node)
    elif isinstance(node, Operation) and all(
        (operand.span and not operand.span.in_macro) or (not operand.operands and operand.span)
        for operand in node.operands
    ):
        yield from _operators(point, node)
    yield from _wrapped(point)
    if is_op(node, "+", "-") and point.parent and is_op(point.parent, *COMPARISONS):
        yield from _narrowed(point, point.parent)


def _constants(point: MutationPoint, node: Const) -> Iterator[Mutation]:
    old, top = point.text().strip("() "), (1 << node.width) - 1
    if node.name.startswith('"') or (point.parent and is_op(point.parent, "{{}}") and point.parent.operands[0] is node):
        return
    if node.fills and not node.unknown:
        yield Mutation("constant", 0.7, f"'{1 - node.bits}", ATOM, make.fixed(replace(node, bits=1 - node.bits)))
    elif node.name:
        for name, fellow in point.around.constants_like(point.site, node):
            alike = fellow.width < 32 or name[:2] == node.name[:2]  # States and opcodes, or T_RED beside T_GREEN.
            yield Mutation("constant", 0.85 if alike else 0.5, name, ATOM, make.constant(fellow))
    elif not node.unknown:
        values = {node.bits * 2: 0.45, node.bits // 2: 0.45, node.bits + 2: 0.45, node.bits - 2: 0.45, 1: 0.55, 0: 0.65}
        if node.width <= 16:
            values = {node.bits ^ 1 << bit: 0.5 for bit in range(node.width)} | {top: 0.55} | values
        if 4 < node.width < 32:  # The limits of a signed number.
            values = {top >> 1: 0.5, (top >> 1) + 1: 0.5} | values
        values |= {top: 0.7} if not node.bits and node.width < 32 else {}
        if node.width <= 4:
            values = dict.fromkeys(range(top + 1), 0.4) | values
        for value, prior in (values | {node.bits + 1: 0.85, node.bits - 1: 0.85}).items():
            is_idle = value == 0 and point.parent and is_op(point.parent, "+", "-")  # Dropping the term reads better.
            if 0 <= value <= top and value != node.bits and not is_idle and (text := literal_like(old, node, value)):
                yield Mutation("constant", prior, text, ATOM, make.fixed(replace(node, bits=value)))
        for name, fellow in list(point.site.scope.constants.items())[:6] if node.width > 1 else ():
            if fellow.bits > 2 and fellow.width == 32:
                yield Mutation("constant", 0.4, name, ATOM, make.constant(fellow))
                yield Mutation(
                    "constant", 0.42, f"{name} - 1", precedence("-"), make.then(make.constant(fellow), "-", number(1))
                )


def _moved_range(point: MutationPoint, node: Select) -> Iterator[Mutation]:
    if not has_own_bounds(node):
        return
    vector, low, high = node.operands
    for up_high, up_low, prior in ((1, 1, 0.7), (-1, -1, 0.7), (1, 0, 0.6), (-1, 0, 0.55), (0, 1, 0.5), (0, -1, 0.5)):
        lowest, width = (constant_value(low) or 0) + up_low, node.width + (up_high - up_low) * node.scale
        is_outside = node.scale == 1 and lowest + node.bias + width > vector.width and up_high > 0
        if width > 0 and lowest >= 0 and not is_outside:
            text = f"{point.text(vector)}[{shifted(point.text(high), up_high)}:{shifted(point.text(low), up_low)}]"
            yield Mutation("bit range", prior, text, ATOM, make.range_moved_by(up_high, up_low))
    if is_op(point.parent or node, "{}") or point.parent is None:
        yield Mutation("bit range", 0.4, point.text(vector), ATOM, make.operand(0))


def _operators(point: MutationPoint, node: Operation) -> Iterator[Mutation]:
    op, operands = node.op, node.operands
    if op in _SWAPS and len(operands) == 2:
        yield from _binary(point, node)
    elif len(operands) == 1 and (op in _REDUCTION_SWAPS or op in ("$signed", "$unsigned")):
        yield Mutation(
            "operator", 0.8 if op in "!~" else 0.6, point.text(operands[0]), binding(operands[0]), make.operand(0)
        )
        for other in _REDUCTION_SWAPS.get(op, ()) if operands[0].width > 1 else ():
            yield Mutation("operator", 0.7, other + point.text(operands[0], ATOM), UNARY, make.with_op(other))
    elif op == "{}" and len(operands) == 1 and operands[0].operands:  # Braces cut an expression to its own width.
        yield Mutation("width", 0.7, point.text(operands[0]), binding(operands[0]), make.operand(0))
    elif op == "?:":
        condition, yes, no = (point.text(operand, 2) for operand in operands)
        yield Mutation("operands", 0.75, f"{condition} ? {no} : {yes}", 1, make.reordered((0, 2, 1)))
        for arm in (1, 2):
            yield Mutation("term", 0.35, point.text(operands[arm]), binding(operands[arm]), make.operand(arm))
    elif op == "{}" and 1 < len(operands) <= 12:
        for first in range(len(operands) - 1):
            order = (*range(first), first + 1, first, *range(first + 2, len(operands)))
            yield Mutation(
                "operands",
                0.7,
                "{" + ", ".join(point.text(operands[at]) for at in order) + "}",
                ATOM,
                make.reordered(order),
            )
        yield from _other_concatenations(point, node)


def _binary(point: MutationPoint, node: Operation) -> Iterator[Mutation]:
    op, (left, right) = node.op, node.operands
    assert left.span and right.span
    between = point.around.text(left.span._replace(start=left.span.end, end=right.span.start))
    position = mask(between).find(op)
    if position < 0:  # As in `a += b`.
        return
    for other, prior in _SWAPS[op].items():
        if max(left.width, right.width) > 1 or other not in ("&&", "||", "&", "|") or other[0] != op[0]:
            level, joint = precedence(other), between[:position] + other + between[position + len(op) :]
            yield Mutation(
                "operator",
                prior,
                point.text(left, level) + joint + point.text(right, level + 1),
                level,
                make.with_op(other),
            )
    if op in ("-", "/", "<<", ">>"):
        level = precedence(op)
        yield Mutation(
            "operands",
            0.6,
            f"{point.text(right, level)} {op} {point.text(left, level + 1)}",
            level,
            make.reordered((1, 0)),
        )
    if op not in COMPARISONS:
        for side, kept in enumerate(node.operands):
            drops_a_constant = isinstance(node.operands[1 - side], Const)
            if not isinstance(kept, Const) or drops_a_constant:
                yield Mutation(
                    "term",
                    0.95 if drops_a_constant and op in "+-" and not _is_a_step(point, kept) else 0.45,
                    point.text(kept),
                    binding(kept),
                    make.operand(side),
                )
    for side, inner in enumerate(node.operands):
        if (
            isinstance(inner, Operation)
            and inner.op in _SWAPS
            and len(inner.operands) == 2
            and all(it.span for it in inner.operands)
            and (inner.op != op or op in "-/")
        ):
            a, b, c = (
                point.text(part, UNARY) for part in ((*inner.operands, right) if side == 0 else (left, *inner.operands))
            )
            text = f"{a} {inner.op} ({b} {op} {c})" if side == 0 else f"({a} {op} {b}) {inner.op} {c}"
            yield Mutation("grouping", 0.6, text, precedence(inner.op), make.regrouped(side))
    if (op in COMPARISONS or op == "*") and not (left.signed and right.signed) and min(left.width, right.width) > 1:
        both = f"$signed({point.text(left)}) {op} $signed({point.text(right)})"
        yield Mutation(
            "sign",
            0.55,
            both,
            precedence(op),
            lambda it, _: with_operands(it, tuple(operation("$signed", part) for part in it.operands)),
        )


def _narrowed(point: MutationPoint, comparison: Expr) -> Iterator[Mutation]:
    """An unsized constant makes `rp + 1 == wp` a comparison of 32 bits, in which the sum never wraps."""
    node, signals = point.node, comparison.reads()
    if len(node.operands) != 2 or not isinstance(step := node.operands[1], Const) or not step.span or not signals:
        return
    widest = max(signals, key=lambda signal: signal.word)
    if step.width > (width := widest.word) and not step.bits >> width and not step.name.startswith("`"):
        text = step.name + point.around.declared_range(widest) if step.name else f"{width}'d{step.bits}"
        narrow, op = number(step.bits, width, signed=False), "+" if is_op(node, "+") else "-"
        text = f"{point.text(node.operands[0], precedence(op))} {op} {text}"
        yield Mutation("width", 0.9, text, precedence(op), make.then(make.operand(0), op, narrow))


def _is_a_step(point: MutationPoint, kept: Expr) -> bool:
    """`count <= count + 1` is seldom meant to be `count <= count`."""
    return bool(set(kept.reads()) & set(point.site.writes))


def _other_concatenations(point: MutationPoint, node: Operation) -> Iterator[Mutation]:
    """A shift in the other direction, and a sign extension in place of zeros."""
    if len(node.operands) != 2:
        return
    for side, part in enumerate(node.operands):
        other = node.operands[1 - side]
        if has_own_bounds(part):
            by = other.width * (1 if side == 0 else -1)
            vector, low, high = map(point.text, part.operands)
            moved = f"{vector}[{shifted(high, by)}:{shifted(low, by)}]"
            text = f"{{{point.text(other)}, {moved}}}" if side == 0 else f"{{{moved}, {point.text(other)}}}"
            yield Mutation("bit range", 0.75, text, ATOM, make.shift_reversed(side, by))
    padding, value = node.operands
    if constant_value(padding) == 0 and isinstance(value, Ref) and value.width > 1:
        text = f"{{{{{padding.width}{{{point.text(value)}[{value.width - 1}]}}}}, {point.text(value)}}}"
        yield Mutation(
            "sign",
            0.65,
            text,
            ATOM,
            lambda it, _: operation(
                "$unsigned", Operation("cast", width=it.width, operands=(operation("$signed", it.operands[1]),))
            ),
        )


def _wrapped(point: MutationPoint) -> Iterator[Mutation]:
    node, parent = point.node, point.parent
    if (isinstance(node, Const) and not node.name) or (isinstance(parent, Select) and parent.operands[0] is node):
        return
    is_leaf, is_index = isinstance(node, Ref | Select | Const), isinstance(parent, Select)
    if (
        not (parent and is_op(parent, "!", "~"))
        and not is_op(node, "!", "~", "==", "!=")
        and not isinstance(node, Const)
    ):
        if node.width == 1 and (is_leaf or point.is_condition):
            op = "~" if parent and is_op(parent, "&", "|", "^") else "!"
            yield Mutation("inversion", 0.75, op + point.text(needed=ATOM), UNARY, lambda it, _: operation(op, it))
        elif is_leaf and not is_index:
            yield Mutation("inversion", 0.5, "~" + point.text(needed=ATOM), UNARY, lambda it, _: operation("~", it))
    counts = parent is None or is_index or is_op(parent, "?:", "<<", ">>", *COMPARISONS)
    counts = counts and not (
        is_op(node, "+", "-") and isinstance(node.operands[-1], Const) and not node.operands[-1].name
    )
    if node.width > 1 and counts and point.site.kind != "port" and not (isinstance(node, Const) and node.width < 32):
        prior = 0.85 if isinstance(node, Const) else 0.45
        for op in "+-":
            yield Mutation(
                "off by one",
                prior,
                f"{point.text(needed=precedence(op))} {op} 1",
                precedence(op),
                make.then(lambda it, _: it, op, number(1)),
            )
    if (
        isinstance(node, Ref | Select)
        and node.width > 1
        and not node.signed
        and not is_index
        and not (parent and is_op(parent, "{}", "$signed"))
    ):
        yield Mutation("sign", 0.7, f"$signed({point.text()})", ATOM, lambda it, _: operation("$signed", it))
    if isinstance(parent, Select) and isinstance(node, Ref) and parent.width > 1 and abs(parent.scale) == 1:
        scaled = f"{point.text()} * {parent.width}"  # In `v[i +: 8]`, `i` counts bits and not fields.
        yield Mutation(
            "missing term", 0.7, scaled, precedence("*"), make.then(lambda it, _: it, "*", number(parent.width))
        )
    if parent is None and point.site.kind == "assign" and not isinstance(node, Const) and point.site.target:
        width = point.site.target.width
        holds = point.text() == point.around.text(point.site.target.span)  # `x <= x` does nothing, which is suspicious.
        for value in (0, 1):
            text = f"1'b{value}" if width == 1 else str(value)
            yield Mutation("value", (0.8 if holds else 0.4) - 0.05 * value, text, ATOM, make.fixed(number(value)))
