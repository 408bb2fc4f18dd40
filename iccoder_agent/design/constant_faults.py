"""Faults in a design's constants that can be seen in the source alone."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from iccoder_agent.design.codegen import assigned_source, function, is_constant
from iccoder_agent.design.expressions import Const, Expr, Ref, Signal, Span, is_op
from iccoder_agent.design.logic import Bits
from iccoder_agent.design.model import Model, Site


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
        for arm in _arms(site.value):
            if isinstance(arm, Const) and not arm.name:
                values.add(_as_held(arm, signal))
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


def unentered_states(model: Model) -> Iterator[tuple[Signal, Const]]:
    """Names that a state register is compared with and never given, each with the variable that is given the others."""
    for signal, names in _names_compared([site for site in model.sites if not site.process.in_bench]).items():
        holders, given = _constants_given(model, signal)
        codes = {_as_held(it, signal) for it in given}
        is_register = any(it.process.kind == "clocked" for it in model.drivers.get(signal, ()))
        if is_register and len({it.declared for it in given} & {it.declared for it in names}) > 1:
            unentered = {it.declared: it for it in names if _as_held(it, signal) not in codes}
            holder = max(holders, key=lambda it: len(model.drivers.get(it, ())))
            yield from ((holder, name) for name in unentered.values())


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
    for signal, names in _names_compared(sites).items():
        tested = {it.declared for it in names}
        given = [it for it in _constants_given(model, signal)[1] if it.name and it.declared in tested]
        yield [(code, it) for it in given if isinstance(code := _as_held(it, signal), int)]


def _names_compared(sites: list[Site]) -> dict[Signal, list[Const]]:
    compared: dict[Signal, list[Const]] = defaultdict(list)
    for node in (node for site in sites for root in site.inputs for node in root.walk()):
        if is_op(node, "==", "!=", "case", "casez", "casex") and isinstance(subject := node.operands[0], Ref):
            compared[subject.signal] += (it for it in node.operands[1:] if isinstance(it, Const) and it.name)
    return {signal: names for signal, names in compared.items() if names}


def _constants_given(model: Model, signal: Signal) -> tuple[list[Signal], list[Const]]:
    """Through its next-state variables too, which come first. None if it is ever given more, as a counter is."""
    signals, found = [signal], list[Const]()
    for holder in signals:
        sites = model.drivers.get(holder, [])
        if not sites or not all(isinstance(site.target, Ref) for site in sites):
            return signals, []
        for arm in (arm for site in sites if site.value for arm in _arms(site.value)):
            if isinstance(arm, Const):
                found.append(arm)
            elif not isinstance(arm, Ref):
                return signals, []
            elif arm.signal not in signals:
                signals.append(arm.signal)
    return signals, found


def _arms(value: Expr) -> list[Expr]:
    return [arm for side in value.operands[1:] for arm in _arms(side)] if is_op(value, "?:") else [value]


def _as_held(value: Const, signal: Signal) -> Bits:
    return function(assigned_source(value, signal.width))(None)
