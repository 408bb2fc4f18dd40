"""Mutation operators that undo a lost corner case or a truncation. They are many, so only a fast search uses them."""

import re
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
)
from iccoder_agent.design.model import Scope, Site
from iccoder_agent.mutate import builders as make
from iccoder_agent.mutate.builders import Build
from iccoder_agent.mutate.point import Mutation, MutationPoint, has_own_bounds
from iccoder_agent.mutate.spelling import ATOM, UNARY, binding, bracketed_if, precedence, shifted
from iccoder_agent.mutate.surroundings import Surroundings

_MOST_VECTORS, _MOST_VALUES, _MOST_FLAGS, _MOST_LABELS = 16, 5, 8, 8
_ORDERS = ("<", "<=", ">", ">=")

Term = tuple[str, int, float, Build]  # A condition: its text, how tightly it binds, its prior, and how to build it.


def structure_mutations(point: MutationPoint) -> Iterator[Mutation]:
    node, site = point.node, point.site
    if isinstance(node, Select) and _is_range(node):
        yield Mutation("dropped select", 0.55, point.text(node.operands[0]), ATOM, make.operand(0))
    if isinstance(node, Select) and isinstance(node.operands[0], Ref) and node.width < node.operands[0].signal.word:
        yield from _other_vectors(point, node)
        if node.width == 1 and node.operands[1].reads() and not node.operands[0].signal.dimensions:
            for op in "&|":
                yield Mutation("dropped select", 0.5, op + point.text(node.operands[0]), UNARY, _reduced(op))
    if is_op(node, "{}"):
        yield from _unpadded(point, node)
        yield from _carried_through(point, node)
    if isinstance(node, Operation) and node.op in COMPARISONS:
        yield from _comparisons(point, node)
        yield from _other_labels(point, node) if node.op in ("==", "!=") else ()
        yield from _wrapping(point, node) if node.op in _ORDERS else ()
    if node.width == 1 and node.reads() and point.parent and is_op(point.parent, "&&") and not is_op(node, "&&"):
        yield from _exceptions(point)
    if point.is_condition and not isinstance(node, Const):
        yield from _joined(point, zero_tests(point.around, site), "&&", "||")
        yield from _joined(point, _bounds(point), "&&") if node is site.value else ()
    if node is site.value and site.kind == "assign" and site.target:
        yield from _corner_cases(point, site.target)
    if isinstance(node, Ref) and point.parent and is_op(point.parent, *COMPARISONS):
        yield from _carried(point)
    if isinstance(node, Ref) and node.width > 1 and not isinstance(point.parent, Select):
        yield from _relatives(point, node)
    if node is site.value and site.kind == "test" and node.reads() and not is_op(node, "case", "casez", "casex"):
        yield Mutation("extra guard", 0.5, "1'b1", ATOM, make.fixed(number(1, 1, signed=False)))


def conditions(around: Surroundings, site: Site) -> list[Term]:
    """What a statement might have been made to depend on."""
    terms: list[Term] = []
    for name, likeness in around.signals_like(site, site.writes[0].leaf if site.writes else "", 1):
        terms.append((name, ATOM, 0.5 + 0.1 * likeness, make.named(name)))
        terms.append((f"!{name}", UNARY, 0.46 + 0.1 * likeness, _negated(make.named(name))))
    for other in around.conditions(site):
        terms.append((other.text, other.binding, 0.44, make.borrowed(around, other)))
        terms.append(
            (f"!{bracketed_if(other.text, other.binding, ATOM)}", UNARY, 0.38, _negated(make.borrowed(around, other)))
        )
    return terms


def zero_tests(around: Surroundings, site: Site) -> Iterator[Term]:
    """An empty count, a zero length and register 0 are the corners most often forgotten."""
    for name in _vectors(around, site):
        zero = f"{site.scope.signals[name].width}'d0"
        for op in ("==", "!="):
            yield f"{name} {op} {zero}", precedence(op), 0.4, make.then(make.named(name), op, number(0))


def _joined(point: MutationPoint, terms: Iterator[Term], *ops: str) -> Iterator[Mutation]:
    for text, _, prior, build in terms:
        for op in ops:
            joined = f"{point.text(needed=precedence(op))} {op} {text}"
            yield Mutation("missing term", prior, joined, precedence(op), make.joined(op, build, ""))


def _bounds(point: MutationPoint) -> Iterator[Term]:
    """A count that a condition reads may have a second limit."""
    signals, names = point.site.scope.signals, _vectors(point.around, point.site)
    compared = (it for it in point.node.walk() if is_op(it, "<", "<=", ">", ">=", "!="))
    for own in dict.fromkeys(it.leaf for node in compared for it in node.reads() if it.leaf in names):
        for other in (it for it in names if it != own):
            for op in ("<", ">"):

                def build(it: Expr, scope: Scope, op: str = op, sides: tuple[str, str] = (own, other)) -> Expr:
                    return operation(op, *(make.named(side)(it, scope) for side in sides))

                prior = 0.46 if signals[own].width == signals[other].width else 0.38
                yield f"{own} {op} {other}", precedence(op), prior, build


def _vectors(around: Surroundings, site: Site) -> list[str]:
    """Those that the site reads, then those that are used nearest to it."""
    near = (signal for other in (site, *around.neighbours(site)) for signal in (*other.reads, *other.writes))
    own = site.scope.signals
    names = (it.leaf for it in near if 1 < it.width == it.word and own.get(it.leaf) is it and it.leaf.isidentifier())
    return list(dict.fromkeys(names))[:_MOST_VECTORS]


def _is_range(node: Expr) -> bool:
    return isinstance(node, Select) and len(node.operands) == 3 and all(operand.span for operand in node.operands)


def _other_vectors(point: MutationPoint, node: Select) -> Iterator[Mutation]:
    """The same bits of another signal, whatever its width."""
    vector = node.operands[0]
    if not vector.span or not node.span or (top := constant_value(node.operands[-1])) is None:
        return
    selection = point.around.text(node.span._replace(start=vector.span.end)).rstrip(") ")
    for name in _vectors(point.around, point.site):
        if top < point.site.scope.signals[name].width != vector.width:

            def build(it: Expr, scope: Scope, name: str = name) -> Expr:
                return replace(it, operands=(make.named(name)(it, scope), *it.operands[1:]))

            yield Mutation("signal", 0.5, name + selection, ATOM, build)


def _unpadded(point: MutationPoint, node: Expr) -> Iterator[Mutation]:
    """Zeros in a concatenation may stand where a carry or the high bits of a field belong."""
    for position, (padding, part) in enumerate(zip(node.operands, node.operands[1:], strict=False)):
        if constant_value(padding) != 0 or not all(operand.span for operand in node.operands):
            continue
        if len(node.operands) == 2 and isinstance(part, Operation):
            yield Mutation("unwrapped", 0.65, point.text(part), binding(part), make.operand(1))
        if has_own_bounds(part):
            vector, low, high = map(point.text, part.operands)
            texts = [point.text(operand) for operand in node.operands]
            texts[position : position + 2] = [f"{vector}[{shifted(high, padding.width)}:{low}]"]

            def build(it: Expr, scope: Scope, at: int = position, by: int = padding.width) -> Expr:
                wider = make.range_moved_by(by, 0)(it.operands[at + 1], scope)
                return operation("{}", *it.operands[:at], wider, *it.operands[at + 2 :])

            text = texts[0] if len(texts) == 1 else "{" + ", ".join(texts) + "}"
            yield Mutation("bit range", 0.65, text, ATOM, build)


def _carried_through(point: MutationPoint, node: Expr) -> Iterator[Mutation]:
    """`{a[7:4], a[3:0] + 1}` loses the carry of `a + 1`."""
    high, total = node.operands[0], node.operands[-1]
    if len(node.operands) == 2 and isinstance(total, Operation) and total.op in ("+", "-") and len(total.operands) == 2:
        (low, step), op = total.operands, total.op
        if _is_range(high) and _is_range(low) and high.reads() == low.reads() and step.span:

            def build(it: Expr, _: Scope) -> Expr:
                return operation(op, it.operands[0].operands[0], it.operands[1].operands[1])

            text = f"{point.text(high.operands[0])} {op} {point.text(step, precedence(op) + 1)}"
            yield Mutation("dropped select", 0.7, text, precedence(op), build)


def _comparisons(point: MutationPoint, node: Operation) -> Iterator[Mutation]:
    (left, right), level = node.operands, precedence(node.op)
    if _is_range(left) and _is_range(right):

        def whole(it: Expr, _: Scope) -> Expr:
            return operation(node.op, *(side.operands[0] for side in it.operands))

        text = f"{point.text(left.operands[0])} {node.op} {point.text(right.operands[0])}"
        yield Mutation("dropped select", 0.65, text, level, whole)
    if isinstance(right, Const) and left.width > 1 and left.span:  # `room != 0` where `room > needed` was meant.
        for name in (name for name in _vectors(point.around, point.site) if name != point.text(left)):
            for op in (">", ">=", "<", "==", "!="):

                def against(it: Expr, scope: Scope, op: str = op, name: str = name) -> Expr:
                    return operation(op, it.operands[0], make.named(name)(it, scope))

                text = f"{point.text(left, precedence(op))} {op} {name}"
                yield Mutation("comparison", 0.55 if op == node.op else 0.42, text, precedence(op), against)


def _other_labels(point: MutationPoint, node: Operation) -> Iterator[Mutation]:
    """A second state or command that should have been treated alike."""
    (subject, label), joint = node.operands, "||" if node.op == "==" else "&&"
    if isinstance(label, Const) and label.name and subject.span:
        for name, fellow in point.around.constants_like(point.site, label)[:_MOST_LABELS]:
            other = make.then(make.operand(0), node.op, fellow)
            text = f"{point.text()} {joint} {point.text(subject, precedence(node.op))} {node.op} {name}"
            yield Mutation("missing term", 0.58, text, precedence(joint), make.joined(joint, other, ""))


def _wrapping(point: MutationPoint, node: Operation) -> Iterator[Mutation]:
    """Forms of a comparison that differ only once a count has wrapped round, or a difference has gone below zero."""
    op, level, sides = node.op, precedence("-"), node.operands
    if not all(part.span for side in sides for part in (side, *side.operands[:2])):
        return
    for at, (own, other) in enumerate((sides, sides[::-1])):
        if not is_op(own, "+", "-") or len(own.operands) != 2 or isinstance(other, Const):
            continue
        inverse = "-" if is_op(own, "+") else "+"
        for moved in (0, 1) if inverse == "-" else (1,):

            def build(it: Expr, _: Scope, at: int = at, moved: int = moved, inverse: str = inverse) -> Expr:
                terms = it.operands[at].operands
                pair = terms[1 - moved], operation(inverse, it.operands[1 - at], terms[moved])
                return operation(op, pair[at], pair[1 - at])

            term = point.text(own.operands[moved], level + 1)
            texts = point.text(own.operands[1 - moved], level), f"{point.text(other, level)} {inverse} {term}"
            yield Mutation("wrap", 0.7, f"{texts[at]} {op} {texts[1 - at]}", precedence(op), build)
    if sides[0].width == sides[1].width > 2 and all(isinstance(it, Ref | Select) and not it.signed for it in sides):

        def by_distance(it: Expr, _: Scope) -> Expr:
            return operation(op, operation("$signed", operation("-", *it.operands)), number(0))

        text = f"$signed({point.text(sides[0])} - {point.text(sides[1])}) {op} 0"
        yield Mutation("wrap", 0.6, text, precedence(op), by_distance)


def _exceptions(point: MutationPoint) -> Iterator[Mutation]:
    """One term of an AND that should not always be needed."""
    for name, _ in point.around.signals_like(point.site, point.node.reads()[0].leaf, 1)[:_MOST_FLAGS]:
        for negation in ("", "!") if point.site.scope.signals[name] not in point.site.reads else ():
            text, build = f"{point.text(needed=precedence('||'))} || {negation}{name}", make.named(name)
            yield Mutation("missing term", 0.44, text, precedence("||"), make.joined("||", build, negation))


def _carried(point: MutationPoint) -> Iterator[Mutation]:
    """A count that leaves out what is in flight."""
    is_count = point.node.width > 1 and point.around.is_count(point.node.reads()[0])
    for name, _ in point.around.signals_like(point.site, point.text(), 1) if is_count else ():
        for op in "+-":
            text = f"{point.text()} {op} {name}"
            yield Mutation("missing term", 0.42, text, precedence(op), make.joined(op, make.named(name), ""))


def _relatives(point: MutationPoint, node: Ref) -> Iterator[Mutation]:
    """A signal of another width that is worked out from this one: `words = len + 1`."""
    scope = point.site.scope
    uses = (it for it in point.around.model.readers.get(node.signal, ()) if it.scope is scope and it is not point.site)
    derived = (signal for it in uses if it.process.kind == "continuous" and len(it.reads) <= 2 for signal in it.writes)
    for signal in dict.fromkeys(derived):
        if 1 < signal.width == signal.word != node.width and scope.signals.get(signal.leaf) is signal:
            yield Mutation("signal", 0.55, signal.leaf, ATOM, make.named(signal.leaf))


def _corner_cases(point: MutationPoint, target: Expr) -> Iterator[Mutation]:
    site, around, own = point.site, point.around, point.text(needed=2)
    values = [it for it in around.values_given(site, around.text(target.span)) if it.text != point.text()]
    for other in values[:_MOST_VALUES] if target.width > 1 else ():
        text, build = bracketed_if(other.text, other.binding, 2), make.borrowed(around, other)
        for condition, _, prior, test in zero_tests(around, site):
            if "==" in condition:
                yield Mutation(
                    "missing choice", prior, f"{condition} ? {text} : {own}", 1, make.chosen(test, build, True)
                )


def sibling_values(around: Surroundings, site: Site) -> dict[str, float]:
    """For a bare name or word, what a line nearby does to one of the same width: `swap ? reverse(x) : x`.

    Each has its prior, which is higher if the two lines differ in nothing else.
    """
    own = site.value.operands[0] if isinstance(site.value, Select) else site.value
    if not isinstance(own, Ref) or own.signal.temporary or site.kind != "assign" or not (site.target and site.value):
        return {}
    found: dict[str, float] = {}
    for other in around.neighbours(site)[:24]:
        if other.kind != "assign" or not other.value or not other.target:
            continue
        text, target = (" ".join(around.text(it.span).split()) for it in (other.value, other.target))
        for name in dict.fromkeys(re.findall(r"(?<![\w$'.])[A-Za-z_]\w*", text)):
            signal, rename = site.scope.signals.get(name), re.compile(rf"(?<![\w$'.]){name}\b").sub
            if signal and signal.width == own.width > 1 and name not in (text, own.signal.leaf):
                is_twin = rename(own.signal.leaf, target) == around.text(site.target.span) != target
                if is_twin or own is site.value:
                    found.setdefault(rename(own.signal.leaf, text), 0.85 if is_twin else 0.45)
    found.pop(around.text(site.value.span), None)
    return found


def _reduced(op: str) -> Build:
    return lambda node, _: operation(op, node.operands[0])


def _negated(build: Build) -> Build:
    return lambda node, scope: operation("!", build(node, scope))
