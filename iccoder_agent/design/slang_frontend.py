"""Builds a `Model` by walking slang's elaborated hierarchy."""

import re
from collections import ChainMap, defaultdict
from functools import reduce
from typing import Any

from pyslang import ast

from iccoder_agent.design.expressions import Expr, Ref, Signal, Span, operation, ref
from iccoder_agent.design.model import Model, Process, Scope
from iccoder_agent.design.slang_expressions import constant, width_of
from iccoder_agent.design.slang_parse import Parsed, parse
from iccoder_agent.design.slang_statements import ProcessLowering
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError

_GATES = {"and": "&", "or": "|", "xor": "^", "nand": "&", "nor": "|", "xnor": "^", "buf": "", "not": ""}
_DIRECTIONS = {"In": "input", "Out": "output", "InOut": "inout", "Ref": "inout"}
_WIRED = ("wand", "wor", "triand", "trior")
_WIDEST_SIGNAL = 1 << 22
_BROKEN = "it does not elaborate"


def build_model(sources: Sources, *, with_checks: bool = True) -> Model:
    """Without `with_checks`, the testbench's `initial` and `always` blocks are left out."""
    parsed = parse(sources)
    model = _Walker(parsed, with_checks).run()
    if not model.signals or any(process.problem == _BROKEN for process in model.processes):
        offsets = defaultdict(list)
        for span, _ in parsed.errors():
            offsets[span.file].append(span.start)
        parsed = parse(sources, offsets)
        model = _Walker(parsed, with_checks).run()
        errors = [f"{span.file}:{span.line}: {message}" for span, message in parsed.errors()[:2]]
        if not model.signals:
            raise IccoderError(f"slang found no design to trace. {' '.join(errors)} Check verilogPath and the sources.")
        model.notes += (f"slang: {error}" for error in errors)
    return model


def lower(parsed: Parsed, *, with_checks: bool) -> Model:
    """As it stands: what does not elaborate is left out."""
    return _Walker(parsed, with_checks).run()


class _Walker:
    def __init__(self, parsed: Parsed, with_checks: bool) -> None:
        self._parsed, self._with_checks = parsed, with_checks
        self._model = Model()
        self._bench = parsed.sources.bench_modules
        self._signals: dict[Any, Signal | None] = {}
        self._initialised: set[Any] = set()
        self._scope = Scope("", False)
        self._pending: list[tuple[Any, Scope]] = []

    def run(self) -> Model:
        # Every signal is declared before any statement is read, since a name can reach into any scope.
        for instance in self._parsed.compilation.getRoot().topInstances:
            self._enter_instance(instance, None)
        for member, scope in self._pending:
            self._scope = scope
            if self._with_checks or not scope.in_bench or member.kind != ast.SymbolKind.ProceduralBlock:
                getattr(self, "_" + member.kind.name)(member)
        return self._model

    def _enter_instance(self, instance: Any, parent: Scope | None) -> None:
        in_bench = instance.definition.name in self._bench and (parent is None or parent.in_bench)
        self._model.modules.add(instance.definition.name)
        self._declare_members(instance.body, Scope(instance.hierarchicalPath, in_bench))
        for port in instance.body.portList:
            if port.kind == ast.SymbolKind.Port and (signal := self._signals.get(port.internalSymbol)):
                signal.direction = _DIRECTIONS[port.direction.name]

    def _declare_members(self, members: Any, scope: Scope) -> None:
        for member in members:
            self._scope, kind = scope, member.kind.name
            if kind in ("Net", "Variable"):
                if signal := self.signal_of(member):
                    scope.signals[member.name] = signal
            elif kind == "Instance":
                self._enter_instance(member, scope)
            elif kind in ("InstanceArray", "GenerateBlockArray"):
                self._declare_members(member.elements if kind == "InstanceArray" else member.entries, scope)
            elif kind == "GenerateBlock" and not member.isUninstantiated:
                inner = Scope(
                    member.hierarchicalPath, scope.in_bench, dict(scope.signals), ChainMap({}, scope.constants)
                )
                self._declare_members(member, inner)
            if hasattr(self, "_" + kind):
                self._pending.append((member, scope))

    def signal_of(self, symbol: Any, fresh: bool = False) -> Signal | None:
        if symbol.kind == ast.SymbolKind.ModportPort:
            symbol = symbol.internalSymbol
        if symbol is None or (symbol in self._signals and not fresh):
            return self._signals.get(symbol)
        word, dimensions = symbol.type, []
        while word.isUnpackedArray and word.hasFixedRange:
            low, high = word.fixedRange.right, word.fixedRange.left
            dimensions.append(range(low, high + 1) if low <= high else range(low, high - 1, -1))
            word = word.arrayElementType
        signal, signals = None, self._model.signals
        if 0 < (width := width_of(symbol.type)) <= _WIDEST_SIGNAL:
            signal = Signal(
                len(signals), re.sub(r"\\(\S+) ?", r"\1", symbol.hierarchicalPath), width, word.isSigned, word.bitWidth,
                self._parsed.span(symbol.location, symbol.location), self._scope.in_bench,
                is_net=symbol.kind == ast.SymbolKind.Net, two_state=not word.isFourState, temporary=fresh,
                dimensions=tuple(dimensions),
            )  # fmt: skip
            signals.append(signal)
            if signal.is_net:
                signal.is_wired = symbol.netType.name in _WIRED
                self._model.implicit += [signal] if symbol.isImplicit else []
            if symbol.type.isEnum:
                members = ((constant(it.value.value), it.name) for it in symbol.type.canonicalType)
                self._model.enums[signal] = {code.bits: name for code, name in members if code and not code.unknown}
        if not fresh:
            self._signals[symbol] = signal
        return signal

    def initialise_once(self, symbol: Any, before: Process) -> Signal | None:
        """A static variable of a block or a function gets its value at time zero, and not at each entry."""
        if (signal := self.signal_of(symbol)) and symbol not in self._initialised:
            self._initialised.add(symbol)
            self._Variable(symbol)
            self._model.processes.remove(before)
            self._model.processes.append(before)
        return signal

    def _begin(self, kind: Any, symbol: Any) -> tuple[Process, ProcessLowering]:
        span = self._parsed.span(symbol.location, symbol.location) or Span("", 0, 0, 0)
        process = Process(kind, span, self._scope.in_bench)
        self._model.processes.append(process)
        return process, self._lowering(process)

    def _lowering(self, process: Process) -> ProcessLowering:
        return ProcessLowering(self._parsed, self._model, process, self._scope, self)

    def _Parameter(self, symbol: Any) -> None:
        lower = self._lowering(Process("initial", Span("", 0, 0, 0), False)).expression
        if not self._scope.in_bench and (found := lower.named_constant(symbol)):
            self._scope.constants[symbol.name] = found
            initializer = getattr(symbol, "initializer", None)
            if initializer and not _calls_a_function(initializer):
                self._model.parameters.append((found, lower(initializer)))

    def _TransparentMember(self, symbol: Any) -> None:
        if symbol.wrapped.kind == ast.SymbolKind.EnumValue:
            self._Parameter(symbol.wrapped)

    def _Net(self, symbol: Any) -> None:
        if symbol.initializer and (signal := self.signal_of(symbol)):
            process, lowering = self._begin("continuous" if signal.is_net else "initial", symbol)
            value = lowering.expression(symbol.initializer)
            lowering.add("assign", process.span._replace(end=(value.span or process.span).end), value, ref(signal))

    _Variable = _Net

    def _ContinuousAssign(self, symbol: Any) -> None:
        _, lowering = self._begin("continuous", symbol)
        node, lower = symbol.assignment, lowering.expression
        if node.bad:
            lowering.give_up(_BROKEN)
        else:
            lowering.add("assign", lower.span(node), lower(node.right), lower(node.left))

    def _PrimitiveInstance(self, symbol: Any) -> None:
        _, lowering = self._begin("continuous", symbol)
        name = symbol.primitiveType.name
        outputs = [node.left for node in symbol.portConnections if node.kind == ast.ExpressionKind.Assignment]
        inputs = [
            lowering.expression(node) for node in symbol.portConnections if node.kind != ast.ExpressionKind.Assignment
        ]
        value: Expr = operation("{}", *inputs)
        if name in _GATES:
            value = reduce(lambda left, right: operation(_GATES[name], left, right), inputs)
            value = operation("~", value) if name in ("nand", "nor", "xnor", "not") else value
        else:
            lowering.give_up(f"it is a {name} primitive")
        for output in outputs:
            lowering.add("assign", None, value, lowering.expression(output))

    def _Instance(self, symbol: Any) -> None:
        for connection in symbol.portConnections:
            port, node = connection.port, connection.expression
            if port.kind != ast.SymbolKind.Port or not port.internalSymbol or (node is not None and node.bad):
                continue
            if not (inner := self.signal_of(port.internalSymbol)):
                continue
            if node is None:
                if span := self._open_port(symbol, port.name):
                    self._model.unconnected[inner] = span
                continue
            process, lowering = self._begin("continuous", symbol)
            outer = lowering.expression(node.left if node.kind == ast.ExpressionKind.Assignment else node)
            process.span, process.is_arrayed = outer.span or process.span, bool(symbol.arrayPath)
            if inner.direction != "output":
                lowering.add("port", outer.span, outer, ref(inner))
            if inner.direction != "input":
                lowering.add("port", outer.span, ref(inner), outer)
            if inner.direction == "inout":
                lowering.give_up("it is a bidirectional port")

    def _UninstantiatedDef(self, symbol: Any) -> None:
        names = set(re.findall(r"\w+", self._parsed.text(span))) if (span := self._syntax_span(symbol)) else set()
        self._model.escaped.update(signal for name, signal in self._scope.signals.items() if name in names)

    def _syntax_span(self, symbol: Any) -> Span | None:
        where = symbol.syntax and symbol.syntax.sourceRange
        return self._parsed.span(where.start, where.end) if where else None

    def _open_port(self, instance: Any, name: str) -> Span | None:
        """The empty `.name()`, or else the instance."""
        for written in getattr(instance.syntax, "connections", ()):
            if getattr(getattr(written, "name", None), "valueText", None) == name:
                return self._parsed.span(written.sourceRange.start, written.sourceRange.end)
        return self._parsed.span(instance.location, instance.location)

    def _ProceduralBlock(self, symbol: Any) -> None:
        kind, body = symbol.procedureKind.name, symbol.body
        process, lowering = self._begin("initial" if kind in ("Initial", "Final") else "combinational", symbol)
        process.is_latch = kind == "AlwaysLatch"
        if process.kind != "initial" and body.kind == ast.StatementKind.Timed and "Event" in body.timing.kind.name:
            timing, body = body.timing, body.stmt
            process.timing = lowering.expression.span(timing)
            if timing.kind.name != "ImplicitEvent":
                events = list(timing.events) if timing.kind.name == "EventList" else [timing]
                self._read_events(process, lowering, events)
        lowering.branch(body)
        lowering.finish()

    def _read_events(self, process: Process, lowering: ProcessLowering, events: list[Any]) -> None:
        levels: list[Signal] = []
        for event in events:
            awaited, edge = lowering.expression(event.expr), event.edge.name
            if edge == "None_":
                levels += awaited.reads()
                continue
            process.kind = "clocked"
            if event.iffCondition:
                lowering.give_up("its clock has an iff")
            is_plain = process.in_bench or (isinstance(awaited, Ref) and awaited.width == 1)
            for signal in awaited.reads() if is_plain else [self._clock_wire(awaited, process)]:
                process.edges += [
                    (signal, rising) for rising in (True, False) if edge != ("NegEdge" if rising else "PosEdge")
                ]
        if process.kind == "clocked":
            process.edges += [(signal, rising) for signal in levels for rising in (True, False)]
        else:
            process.sensitivity = levels

    def _clock_wire(self, awaited: Expr, clocked: Process) -> Signal:
        """A hidden wire for an edge of an expression, as in `@(posedge count[3])`."""
        signals, span = self._model.signals, awaited.span or clocked.span
        name = f"{self._scope.path}.edge@{len(signals)}"
        signals.append(wire := Signal(len(signals), name, 1, False, 1, span, False, is_net=True, temporary=True))
        self._model.processes.append(process := Process("continuous", span, False))
        self._lowering(process).add("argument", span, awaited, ref(wire))
        return wire


def _calls_a_function(node: Any) -> bool:
    found: list[bool] = []
    node.visit(lambda part: found.append(not part.isSystemCall) if isinstance(part, ast.CallExpression) else None)
    return any(found)
