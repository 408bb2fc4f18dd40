"""State registers: the names that they are given and compared with, and the states that they never reach."""

from collections import defaultdict
from collections.abc import Iterator

from iccoder_agent.design.codegen import assigned_source, function
from iccoder_agent.design.expressions import Const, Expr, Ref, Signal, is_op
from iccoder_agent.design.logic import Bits
from iccoder_agent.design.model import Model, Site


def unentered_states(model: Model) -> Iterator[tuple[Signal, Const]]:
    """Names that a state register is compared with and never given, each with the variable that is given the others."""
    for signal, names, holders, given in _machines(model):
        codes = {as_held(it, signal) for it in given}
        unentered = {it.declared: it for it in names if as_held(it, signal) not in codes}
        holder = max(holders, key=lambda it: len(model.drivers.get(it, ())))
        yield from ((holder, name) for name in unentered.values())


def unreachable_states(model: Model) -> Iterator[tuple[Signal, Const, bool]]:
    """Each with its register, and whether anything assigns it. Conditions on other signals are taken to be possible."""
    for signal, names, holders, given in _machines(model):
        moves = [
            (_leaves_from(site, signal), as_held(arm, signal))
            for holder in holders
            for site in model.drivers[holder]
            for arm in (arms(site.value) if site.value else ())
            if isinstance(arm, Const)
        ]
        reached = {code for sources, code in moves if sources is None} or {code for _, code in moves}
        while more := {code for sources, code in moves if sources and sources & reached} - reached:
            reached |= more
        codes = {as_held(it, signal) for it in given}
        missed = {it.declared: it for it in reversed(names) if as_held(it, signal) not in reached}
        yield from ((signal, name, as_held(name, signal) in codes) for name in missed.values())


def state_names(model: Model, signal: Signal) -> dict[int, str]:
    """By code. A counter that is compared with a named limit has none."""
    wire = model.aliases[signal]
    if declared := next(filter(None, map(model.enums.get, wire)), None):
        return declared
    given = [it for alias in wire for it in constants_given(model, alias)[1] if it.declared]
    items = (site.value for alias in wire for site in model.readers.get(alias, ()) if site.value)
    cases = (it.operands for it in items if is_op(it, "case", "casez", "casex") and isinstance(it.operands[0], Ref))
    labels = [it for subject, *rest in cases if subject.reads()[0] in wire for it in rest if isinstance(it, Const)]
    by_code: dict[int, dict[str, None]] = defaultdict(dict)
    for constant in (*labels, *given):
        if constant.declared and not constant.unknown and not constant.bits >> signal.width:
            by_code[constant.bits][constant.name.removeprefix("`")] = None
    return {code: "/".join(names) for code, names in by_code.items()}


def names_compared(sites: list[Site]) -> dict[Signal, list[Const]]:
    compared: dict[Signal, list[Const]] = defaultdict(list)
    for node in (node for site in sites for root in site.inputs for node in root.walk()):
        if is_op(node, "==", "!=", "case", "casez", "casex") and isinstance(subject := node.operands[0], Ref):
            compared[subject.signal] += (it for it in node.operands[1:] if isinstance(it, Const) and it.name)
    return {signal: names for signal, names in compared.items() if names}


def constants_given(model: Model, signal: Signal) -> tuple[list[Signal], list[Const]]:
    """Through its next-state variables too, which come first. None if it is ever given more, as a counter is."""
    signals, found = [signal], list[Const]()
    for holder in signals:
        sites = model.drivers.get(holder, [])
        if not sites or not all(isinstance(site.target, Ref) for site in sites):
            return signals, []
        for arm in (arm for site in sites if site.value for arm in arms(site.value)):
            if isinstance(arm, Const):
                found.append(arm)
            elif not isinstance(arm, Ref):
                return signals, []
            elif arm.signal not in signals:
                signals.append(arm.signal)
    return signals, found


def arms(value: Expr) -> list[Expr]:
    return [arm for side in value.operands[1:] for arm in arms(side)] if is_op(value, "?:") else [value]


def as_held(value: Const, signal: Signal) -> Bits:
    return function(assigned_source(value, signal.width))(None)


def _machines(model: Model) -> Iterator[tuple[Signal, list[Const], list[Signal], list[Const]]]:
    """Each register, the names that it is compared with, its next-state variables, and what they are given."""
    for signal, names in names_compared([site for site in model.sites if not site.process.in_bench]).items():
        holders, given = constants_given(model, signal)
        is_register = any(it.process.kind == "clocked" for it in model.drivers.get(signal, ()))
        if is_register and len({it.declared for it in given} & {it.declared for it in names}) > 1:
            yield signal, names, holders, given


def _leaves_from(site: Site, register: Signal) -> set[Bits] | None:
    """The states in which the site runs; None for any."""
    for test in (test.value for test, is_taken in site.guards if is_taken):
        if test and is_op(test, "==", "case") and isinstance(subject := test.operands[0], Ref):
            labels = [it for it in test.operands[1:] if isinstance(it, Const)]
            if subject.signal is register and len(labels) == len(test.operands) - 1:
                return {as_held(it, register) for it in labels}
    return None
