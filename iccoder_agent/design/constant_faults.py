"""Faults in a design's constants that can be seen in the source alone."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from iccoder_agent.design.codegen import is_constant
from iccoder_agent.design.expressions import Const, Expr, Ref, Signal, Span, is_op
from iccoder_agent.design.logic import Bits
from iccoder_agent.design.model import Model, Site
from iccoder_agent.design.states import arms, as_held, constants_given, names_compared


def constants_used(model: Model, sites: list[Site]) -> list[Const]:
    """Those of the sites, and those that their parameters are made from."""
    given: dict[Span | None, list[Expr]] = defaultdict(list)
    for parameter, value in model.parameters:
        given[parameter.declared].append(value)
    roots, found = [root for site in sites for root in site.inputs], []
    for root in roots:
        for node in root.walk():
            if isinstance(node, Const):
                found.append(node)
                roots += given.pop(node.declared, ()) if node.declared else ()
    return found


def oversized_literals(model: Model, sites: list[Site]) -> dict[Span, Const]:
    """Such as `4'd16`, each where it is written."""
    return {span: it for it in constants_used(model, sites) if it.oversized and (span := it.declared or it.span)}


def only_value(model: Model, signal: Signal) -> int | None:
    """Of a variable to which every assignment gives the same literal. A parameter could have given it another."""
    sites = model.drivers.get(signal, [])
    is_register = any(site.process.kind == "clocked" for site in sites)
    if signal.temporary or signal.in_bench or signal.is_net or not (is_register or len(sites) > 1):
        return None
    values: set[Bits] = set()
    for site in sites:
        if not (isinstance(site.target, Ref) and site.value):
            return None
        for arm in arms(site.value):
            if isinstance(arm, Const) and not arm.name:
                values.add(as_held(arm, signal))
            elif not (isinstance(arm, Ref) and arm.signal is signal):
                return None
    return value if len(values) == 1 and isinstance(value := values.pop(), int) else None


def shared_codes(model: Model, sites: list[Site]) -> Iterator[tuple[Const, Const]]:
    """Pairs that must differ and do not: labels of one `case`, or states of one register."""
    aliases = {it.declared for it, value in model.parameters if isinstance(value, Const) and value.name}
    for group in (*_labels(sites), *_states(model, sites)):
        by_code: dict[int, dict[object, Const]] = defaultdict(dict)
        for code, constant in group:
            if constant.declared not in aliases:  # `RESET = IDLE` says that the two are meant to be one.
                by_code[code].setdefault(constant.declared or constant.span, constant)
        for same in by_code.values():
            yield from combinations(same.values(), 2)


def _labels(sites: list[Site]) -> Iterator[list[tuple[int, Const]]]:
    """Of each `case`, whose items share one subject."""
    cases: dict[Expr, list[tuple[int, Const]]] = defaultdict(list)
    for item in (site.value for site in sites if site.value and is_op(site.value, "case", "casez", "casex")):
        subject, *labels = item.operands
        if not is_constant(subject):
            cases[subject] += ((it.bits, it) for it in labels if isinstance(it, Const) and not it.unknown)
    return iter(cases.values())


def _states(model: Model, sites: list[Site]) -> Iterator[list[tuple[int, Const]]]:
    """The names that a signal is both given and compared with."""
    for signal, names in names_compared(sites).items():
        tested = {it.declared for it in names}
        given = [it for it in constants_given(model, signal)[1] if it.name and it.declared in tested]
        yield [(code, it) for it in given if isinstance(code := as_held(it, signal), int)]
