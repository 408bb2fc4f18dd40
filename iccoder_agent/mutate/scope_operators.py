"""Mutation operators that bring a signal or an expression from elsewhere in the module into one node."""

from collections.abc import Iterator

from iccoder_agent.design.expressions import (
    COMPARISONS,
    Const,
    Expr,
    Ref,
    Select,
    is_op,
)
from iccoder_agent.mutate import builders as make
from iccoder_agent.mutate.builders import Build
from iccoder_agent.mutate.point import Mutation, MutationPoint
from iccoder_agent.mutate.spelling import (
    ATOM,
    binding,
    bracketed_if,
    is_bracketed,
    precedence,
)


def scope_mutations(point: MutationPoint) -> Iterator[Mutation]:
    node, site, around = point.node, point.site, point.around
    is_whole_value = node is site.value and site.kind != "test"
    if isinstance(node, Ref) and point.text().strip("() ") == node.signal.leaf:
        beside = {it.signal.leaf for it in (point.parent.operands if point.parent else ()) if isinstance(it, Ref)}
        is_selected = isinstance(point.parent, Select) and point.parent.operands[0] is node
        for name, likeness in around.signals_like(site, node.signal.leaf, node.width, also_near=True):
            if is_selected and site.scope.signals[name].width == 1:
                continue
            if name not in beside or is_op(point.parent or node, "{}"):  # Nobody means `a & a`.
                yield Mutation("signal", 0.55 + 0.35 * likeness, name, ATOM, make.named(name))
        for other in around.conditions(site) if node.width == 1 else ():
            yield Mutation("signal", 0.4, other.text, other.binding, make.borrowed(around, other))
    elif node.reads() and (isinstance(node, Select) or (node.width == 1 and is_op(node, *COMPARISONS))):
        for name, likeness in around.signals_like(site, node.reads()[0].leaf, node.width)[:12]:
            yield Mutation("signal", 0.42 + 0.2 * likeness, name, ATOM, make.named(name))
    elif is_whole_value and isinstance(node, Const) and site.target:
        for name, likeness in around.signals_like(site, site.writes[0].leaf, site.target.width)[:10]:
            yield Mutation("signal", 0.42 + 0.2 * likeness, name, ATOM, make.named(name))
    if is_whole_value and site.target and site.kind == "assign":
        for other in around.values_given(site, around.text(site.target.span)):
            yield Mutation("value", 0.4, other.text, other.binding, make.borrowed(around, other))
    if (point.is_condition or point.is_alternative) and not isinstance(node, Const):
        yield from _added_terms(point)
    if is_whole_value and site.kind == "assign" and site.target and site.target.width > 1:
        yield from _added_choices(point, site.target)


def _added_terms(point: MutationPoint) -> Iterator[Mutation]:
    node, site, around = point.node, point.site, point.around
    present = {signal.leaf for signal in (*node.reads(), *site.writes)}
    terms: list[tuple[str, int, float, Build]] = []
    for name, likeness in around.signals_like(site, min(present, default=""), 1):
        if name not in present:
            terms.append((name, ATOM, 0.5 + 0.1 * likeness, make.named(name)))
    terms += [
        (other.text, other.binding, 0.45, make.borrowed(around, other))
        for other in around.conditions(site)
        if other.text not in point.text()
    ]
    is_bitwise = is_op(node, "&", "|") or (site.kind != "test" and "&&" not in point.text() and "~" in point.text())
    joints = (("&", 0.08), ("|", 0)) if is_bitwise else (("&&", 0.08), ("||", 0))
    for op, bonus in joints if point.is_condition else ((joints[0][0], 0),):
        level, negation = precedence(op), "~" if is_bitwise else "!"
        own = point.text(needed=level)
        own = own[1:-1] if is_bracketed(own) and binding(node) >= level and is_op(node, op) else own
        for text, own_binding, prior, build in terms:
            yield Mutation(
                "missing term",
                prior + bonus,
                f"{own} {op} {bracketed_if(text, own_binding, level + 1)}",
                level,
                make.joined(op, build, ""),
            )
            negated = negation + bracketed_if(text, own_binding, ATOM)
            yield Mutation(
                "missing term", prior + bonus - 0.03, f"{own} {op} {negated}", level, make.joined(op, build, negation)
            )


def _added_choices(point: MutationPoint, target: Expr) -> Iterator[Mutation]:
    """A lost `c ? a : b`, or a lost operand."""
    site, around = point.site, point.around
    values = list(around.values_given(site, around.text(target.span)))[:4]
    conditions = [(name, make.named(name)) for name, _ in around.signals_like(site, site.writes[0].leaf, 1)[:12]]
    conditions += [
        (bracketed_if(it.text, it.binding, ATOM), make.borrowed(around, it)) for it in around.conditions(site)[:4]
    ]
    own = point.text(needed=2)
    for other in (other for other in values if other.text != point.text()):
        text, build = bracketed_if(other.text, other.binding, 2), make.borrowed(around, other)
        for condition, test in conditions:
            yield Mutation("missing choice", 0.36, f"{condition} ? {text} : {own}", 1, make.chosen(test, build, True))
            yield Mutation("missing choice", 0.35, f"{condition} ? {own} : {text}", 1, make.chosen(test, build, False))
    for op in ("+", "-", "&", "|", "^") if not isinstance(point.node, Const) else ():
        names = (
            around.signals_like(site, site.writes[0].leaf, target.width)[:6]
            + around.signals_like(site, "", 1)[: 6 if op in "+-" else 0]
        )
        for name, _ in names:
            yield Mutation(
                "missing term",
                0.33,
                f"{point.text(needed=precedence(op))} {op} {name}",
                precedence(op),
                make.joined(op, make.named(name), ""),
            )
        if op in "&|":
            for name, _ in names:
                yield Mutation(
                    "missing term",
                    0.3,
                    f"{point.text(needed=precedence(op))} {op} ~{name}",
                    precedence(op),
                    make.joined(op, make.named(name), "~"),
                )
