"""The statements that drive and read a signal, followed through ports."""

from collections.abc import Iterator
from typing import NamedTuple

from iccoder_agent.design.codegen import NotCompilable, locate
from iccoder_agent.design.expressions import Expr, Ref, Select, Signal, Span, is_op
from iccoder_agent.design.model import Model, Site


class Use(NamedTuple):
    span: Span
    signal: Signal  # The name that the net has there.
    kind: str


class _Piece(NamedTuple):
    """Some bits of a signal, and where they stand in a concatenation."""

    signal: Signal
    low: int
    width: int
    position: int


class Net:
    """The bits, of every signal, that ports join to one signal."""

    def __init__(self, model: Model, signal: Signal) -> None:
        self._model = model
        self._bits = {signal: (1 << signal.width) - 1}
        pending = [signal]
        while pending:
            here = pending.pop()
            for site in (*model.drivers.get(here, ()), *model.readers.get(here, ())):
                for other, bits in self._across(site):
                    if bits & ~self._bits.get(other, 0):
                        self._bits[other] = self._bits.get(other, 0) | bits
                        pending.append(other)
        self._tops = {it for it in self._bits if it.direction and it.name.count(".") == 1}

    def drivers(self) -> list[Use]:
        found = [
            Use(it.declared, it, "input of the top")
            for it in self._bits
            if it in self._tops and it.direction != "output" and it.declared
        ]
        for signal in self._bits:
            for site in self._model.drivers.get(signal, ()):
                if site.target and not _only_joins(site) and self._touches(site.target, signal):
                    found.append(Use(site.span, signal, _kind(site)))
            if signal.direction == "input" and (span := self._model.unconnected.get(signal)):
                found.append(Use(span, signal, "not connected"))
            found += (
                Use(load.span, signal, "loaded from a file") for load in self._model.loads if load.memory is signal
            )
        return _distinct(found)

    def loads(self) -> list[Use]:
        found = [
            Use(it.declared, it, "output of the top")
            for it in self._bits
            if it in self._tops and it.direction != "input" and it.declared
        ]
        for process in self._model.processes:
            found += (Use(process.timing or process.span, it, "edge") for it, _ in process.edges if it in self._bits)
        for signal in self._bits:
            for site in self._model.readers.get(signal, ()):
                if not _only_joins(site) and any(self._touches(it, signal) for it in site.inputs):
                    found.append(Use(site.span, signal, _kind(site)))
        return _distinct(found)

    @property
    def is_on_an_absent_module(self) -> bool:
        return not self._model.escaped.isdisjoint(self._bits)

    def _across(self, site: Site) -> Iterator[tuple[Signal, int]]:
        if not (site.target and site.value and _only_joins(site)):
            return
        for near, far in ((site.target, site.value), (site.value, site.target)):
            joined = 0
            for signal, low, width, position in _pieces(near):
                joined |= (self._bits.get(signal, 0) >> low & (1 << width) - 1) << position
            yield from ((it.signal, (joined >> it.position & (1 << it.width) - 1) << it.low) for it in _pieces(far))

    def _touches(self, node: Expr, signal: Signal) -> bool:
        if piece := _piece(node):
            return piece.signal is signal and bool(self._bits[signal] >> piece.low & (1 << piece.width) - 1)
        return any(self._touches(operand, signal) for operand in node.operands)


def _only_joins(site: Site) -> bool:
    return site.kind == "port" and all(side and _is_wiring(side) for side in (site.target, site.value))


def _is_wiring(node: Expr) -> bool:
    return all(map(_is_wiring, node.operands)) if is_op(node, "{}") else _piece(node) is not None


def _pieces(node: Expr, position: int = 0) -> Iterator[_Piece]:
    if piece := _piece(node):
        yield piece._replace(position=position)
        return
    for part in reversed(node.operands):
        yield from _pieces(part, position)
        position += part.width


def _piece(node: Expr) -> _Piece | None:
    if not isinstance(node, Ref | Select):
        return None
    try:
        base, low = locate(node)
    except NotCompilable:
        return None
    return _Piece(base.signal, low, node.width, 0) if isinstance(low, int) and low >= 0 else None


def _kind(site: Site) -> str:
    return {"port": "port", "test": "condition", "report": "message", "wait": "wait"}.get(site.kind, site.process.kind)


def _distinct(uses: list[Use]) -> list[Use]:
    by_line = {(it.span.file, it.span.line, it.signal): it for it in reversed(uses)}
    return sorted(by_line.values(), key=lambda it: (it.signal.slot, it.span.file, it.span.line))
