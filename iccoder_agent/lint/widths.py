"""Rules about sizes: bits that are lost, constants that do not fit, indices and ports."""

from collections.abc import Iterator

from iccoder_agent.design.constant_faults import oversized_literals
from iccoder_agent.design.expressions import EQUALITIES, Const, Expr, Operation, Ref, Select, Signal, is_op
from iccoder_agent.design.model import Site
from iccoder_agent.design.states import arms
from iccoder_agent.design.structure import carried
from iccoder_agent.lint import folding
from iccoder_agent.lint.circuit import Circuit
from iccoder_agent.lint.rules import warning
from iccoder_agent.lint.unrolling import Step, ones
from iccoder_agent.sim.diagnostic import Diagnostic

_LONGEST_QUOTE = 48


def oversized(circuit: Circuit) -> Iterator[Diagnostic]:
    for span, literal in oversized_literals(circuit.model, circuit.model.sites).items():
        message = f"{literal.oversized} does not fit its {literal.width} bits, so it is {literal.bits}"
        yield warning("literal-overflow", span, message, "correct its size or its digits")


def truncations(circuit: Circuit) -> Iterator[Diagnostic]:
    for site, step in _once_each(circuit):
        if site.kind != "assign" or not (site.target and site.value) or site.writes[0].temporary:
            continue
        room, name = site.target.width, _quoted(circuit, site.target)
        for part in _reaching(site.value, step.known) if site.value.width > room else ():
            if _constant_bits(part) > room:
                message = f"{_spelled(circuit, part)} does not fit the {room} bits of {name}"
                yield warning("truncation", site.span, message, f"widen {name}, or correct the constant")
            elif _data_bits(part, site) > room and not _is_a_slice(circuit, site, part):
                message = f"{_quoted(circuit, part)} has {part.width} bits, and {name} keeps only {room}"
                yield warning("truncation", site.span, message, f"widen {name}, or select the bits that are meant")


def port_widths(circuit: Circuit) -> Iterator[Diagnostic]:
    for site, step in _once_each(circuit):
        if site.kind != "port" or not (site.target and site.value):
            continue
        is_input = isinstance(site.target, Ref) and site.target.span is None
        port, outer = (site.target, site.value) if is_input else (site.value, site.target)
        if not isinstance(port, Ref) or port.width == outer.width or site.process.is_arrayed:
            continue
        parts = _reaching(outer, step.known)
        is_wire = isinstance(outer, Ref | Select) or is_op(outer, "{}")
        if is_wire or any(max(_constant_bits(part), _data_bits(part, site)) > port.width for part in parts):
            port_name, name = ".".join(port.signal.name.split(".")[-2:]), _quoted(circuit, outer)
            message = f"the port {port_name} has {_bits(port.width)}, and {name} has {outer.width}"
            yield warning("port-width", site.span, message, "give them one width, or select the bits", port.signal.leaf)


def stray_indices(circuit: Circuit) -> Iterator[Diagnostic]:
    for step in circuit.steps():
        for select in step.strays:
            vector, index = _quoted(circuit, select.operands[0]), select.operands[1]
            turn = f" when the index is {folding.integer(index, step.known)}" if index.reads() else ""
            message = f"{_quoted(circuit, select)} reaches outside {vector}{turn}"
            fix = f"correct the {'bound of the loop' if turn else 'index'}, or the size of {vector}"
            yield warning("index-range", select.span or step.site.span, message, fix, vector)


def constant_comparisons(circuit: Circuit) -> Iterator[Diagnostic]:
    """With a number that the other side is too narrow to hold."""
    for site, step in _once_each(circuit):
        pending = [site.value] if site.value else []
        while pending:
            node = pending.pop()
            pending += folding.live_operands(node, step.known)
            if isinstance(node, Operation) and (node.op in EQUALITIES or node.op in ("case", "<", ">=", ">")):
                yield from _out_of_reach(circuit, site, node)


def _out_of_reach(circuit: Circuit, site: Site, node: Operation) -> Iterator[Diagnostic]:
    subject, *others = node.operands
    if not isinstance(subject, Ref | Select) or subject.signed or not subject.reads():
        return
    signal = subject.reads()[0]
    counts = any(signal in it.reads for it in circuit.model.drivers.get(signal, ()))
    if node.op in ("<", ">=", ">") and not counts:  # A check of a range, which some parameters make needless.
        return
    for other in others:
        if (folding.integer(other, {}) or 0) >> subject.width > 0:
            name = _quoted(circuit, subject)
            message = f"{name} has {_bits(subject.width)}, so it never reaches {_spelled(circuit, other)}"
            yield warning(
                "constant-comparison", other.span or site.span, message, f"widen {name}, or correct the constant"
            )


def _once_each(circuit: Circuit) -> Iterator[tuple[Site, Step]]:
    return iter({step.site: step for step in circuit.steps()}.items())


def _reaching(value: Expr, known: folding.Known) -> list[Expr]:
    """The operands whose bits all reach the result. A mask says that its author means to lose some."""
    if is_op(value, "?:"):
        return [part for arm in folding.live_operands(value, known)[-2:] for part in _reaching(arm, known)]
    if is_op(value, "&") or folding.is_known(value, {}):
        return [value]
    return carried(value)


def _is_a_slice(circuit: Circuit, site: Site, part: Expr) -> bool:
    """As an address is of a pointer: the upper bits have their use elsewhere, and nothing misses them here."""
    assert site.target and site.value
    source, room = folding.located(part, {}), site.target.width
    if part not in arms(site.value) or not source or source[0].direction == "input":
        return False

    def is_passed_to_more(signal: Signal, reader: Site) -> bool:
        parts = carried(reader.value) if reader.value and reader.target and reader.target.width > room else []
        return any(isinstance(it, Ref) and it.signal is signal for it in parts)

    if any(is_passed_to_more(site.writes[0], step.site) for step, _ in circuit.readers[site.writes[0]]):
        return False
    lost = ones(part.width - room) << room + source[1] if source[1] is not None else -1
    others = (step.site for step, access in circuit.readers[source[0]] if access.bits & lost)
    return any(it.writes != site.writes for it in others) or source[1] is None


def _constant_bits(node: Expr) -> int:
    """A negative number, or one of all ones, is an idiom for any width."""
    value = node.bits if isinstance(node, Const) and not (node.unknown or node.fills or node.oversized) else 0
    is_negative = node.signed and value >> (node.width - 1)
    return 0 if is_negative or value == (1 << node.width) - 1 else value.bit_length()


def _data_bits(node: Expr, site: Site) -> int:
    """An `integer` has no width that its author chose, and `q <= {q, d}` means to shift a bit out."""
    read = node.reads()
    is_integer = isinstance(node, Ref) and (node.signal.temporary or (node.signed and node.width == 32))
    is_shift = is_op(node, "{}") and not set(read).isdisjoint(site.writes)
    is_sized = isinstance(node, Ref | Select) or is_op(node, "{}")
    return node.width if is_sized and read and not is_integer and not is_shift else 0


def _spelled(circuit: Circuit, node: Expr) -> str:
    text, value = _quoted(circuit, node), folding.integer(node, {})
    return text if text == str(value) else f"{text} ({value})"


def _quoted(circuit: Circuit, node: Expr) -> str:
    if isinstance(node, Ref):
        return node.signal.leaf
    if not node.span:
        return "the value"
    text = " ".join(circuit.sources.files[node.span.file].text[node.span.start : node.span.end].split())
    return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 1] + "…"


def _bits(count: int) -> str:
    return "1 bit" if count == 1 else f"{count} bits"
