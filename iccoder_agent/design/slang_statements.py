"""Turns the statements of one slang process into sites. Calls are inlined, and each `case` becomes a chain of tests."""

import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Protocol

from pyslang import ast

from iccoder_agent.design.delays import Delay, absorb_delays
from iccoder_agent.design.expressions import (
    Const,
    Expr,
    Opaque,
    Operation,
    Ref,
    Signal,
    Span,
    is_op,
    number,
    operation,
    ref,
    targets,
)
from iccoder_agent.design.model import (
    Block,
    Body,
    Branch,
    Exit,
    Loop,
    MemoryLoad,
    Model,
    Process,
    Scope,
    Site,
    SiteKind,
)
from iccoder_agent.design.scan import mask
from iccoder_agent.design.slang_expressions import ExpressionLowering
from iccoder_agent.design.slang_parse import Parsed

_CASES = {"Normal": "case", "WildcardJustZ": "casez", "WildcardXOrZ": "casex"}
_REPORTS = re.compile(r"\$(?:display[bho]?|write[bho]?|strobe|fdisplay|fwrite|error|fatal|warning|info|stop)")
_CHECKS = re.compile(rf"{_REPORTS.pattern}|\$finish")
_FULL = ("Unique", "Priority")
_WAITS = "it waits in the middle"
_MOST_SITES = 20_000
_DEEPEST_CALL = 8


class Variables(Protocol):
    def signal_of(self, symbol: Any, fresh: bool = False) -> Signal | None: ...

    def initialise_once(self, symbol: Any, before: Process) -> Signal | None: ...


class ProcessLowering:
    def __init__(self, parsed: Parsed, model: Model, process: Process, scope: Scope, variables: Variables) -> None:
        self._parsed, self._model, self._process, self._scope = parsed, model, process, scope
        self._signal_of, self._initialise_once = variables.signal_of, variables.initialise_once
        self.expression = ExpressionLowering(parsed, self._value_of, self._inline)
        self._body: Body = process.body
        self._guards: tuple[tuple[Site, bool], ...] = ()
        self._exits: dict[Any, int] = {}  # "break", "continue", "return" or a named block → its label
        self._frames: list[dict[Any, Signal | Expr | None]] = []
        self._calls: tuple[Span, ...] = ()
        self._result: Signal | None = None
        self._labels = itertools.count()
        self._epoch = 0
        self._ways_out = 0  # How many statements so far could end a loop, or are not understood.
        self._delays: list[Delay] = []
        self._checks: list[tuple[Site, bool]] = []  # The innermost guard of each report in the design.

    def add(self, kind: SiteKind, span: Span | None, value: Expr | None, target: Expr | None = None) -> Site:
        site = self._site(kind, span, value, target)
        self._body.append(site)
        return site

    def statement(self, node: Any) -> None:
        if method := getattr(self, "_" + node.kind.name, None):
            method(node)
        elif node.kind.name not in ("Empty", "ConcurrentAssertion", "EventTrigger"):
            self.give_up("it does not elaborate" if node.bad else f"it has a {node.kind.name} statement")

    def branch(self, node: Any | None, owner: Span | None = None) -> None:
        """A statement that could have held one more assignment."""
        if node is None:
            return
        if not self._process.in_bench and (span := self.expression.span(node)) and not span.in_macro:
            self.add("gap", owner or span, None).insert_at = span
        self.statement(node)

    def finish(self) -> None:
        """Call it once the whole process is lowered."""
        if not absorb_delays(self._process, self._delays):
            self.give_up(_WAITS)
        for guard in dict.fromkeys(self._checks):
            test, outcome = guard
            is_default = not outcome and test.value and is_op(test.value, *_CASES.values())  # No label can silence it.
            inside = (site for site in self._process.sites if site.kind == "assign" and guard in site.guards)
            if not is_default and all(map(_only_counts, inside)):
                test.guards_a_check = True

    def give_up(self, reason: str) -> None:
        self._ways_out += 1
        self._process.problem = self._process.problem or reason

    def _site(self, kind: SiteKind, span: Span | None, value: Expr | None, target: Expr | None = None) -> Site:
        process, sites = self._process, self._model.sites
        site = Site(
            kind, span or process.span, process, self._scope, self._guards, value, target, True, self._epoch, len(sites)
        )
        site.calls = self._calls
        sites.append(site)
        process.sites.append(site)
        if kind != "report":
            for node in itertools.chain.from_iterable(expr.walk() for expr in (value, target) if expr):
                if isinstance(node, Opaque):  # A value that we cannot know, but no way out of a loop.
                    process.problem = process.problem or f"it uses {node.what}"
        return site

    @contextmanager
    def _nested(self, *guards: tuple[Site, bool]) -> Iterator[Body]:
        outer = self._body, self._guards
        self._body, self._guards = [], self._guards + guards
        yield self._body
        self._body, self._guards = outer

    @contextmanager
    def _leavable(self, key: Any) -> Iterator[int]:
        outer, label = dict(self._exits), next(self._labels)
        self._exits[key] = label
        with self._nested() as body:
            yield label
        self._exits = outer
        self._body.append(Block(label, body))

    def _value_of(self, symbol: Any) -> Signal | Expr | None:
        for frame in reversed(self._frames):
            if symbol in frame:
                bound: Signal | Expr | None = frame[symbol]
                return bound
        return self._signal_of(symbol)

    def _List(self, node: Any) -> None:
        for child in node.list:
            self.statement(child)

    def _Block(self, node: Any) -> None:
        if node.blockKind.name != "Sequential":
            self.give_up("it forks")
        with self._leavable(node.blockSymbol):
            self.statement(node.body)

    def _VariableDeclaration(self, node: Any) -> None:
        symbol = node.symbol
        if symbol.initializer and symbol.lifetime == ast.VariableLifetime.Static:
            if (static := self._initialise_once(symbol, self._process)) and self._frames:
                static.temporary = not self._process.in_bench
            return
        if self._frames and not self._process.in_bench:
            self._frames[-1][symbol] = self._signal_of(symbol, fresh=True)
        if symbol.initializer and isinstance(signal := self._value_of(symbol), Signal):
            value = self.expression(symbol.initializer)
            self.add("assign", value.span, value, ref(signal))

    def _ExpressionStatement(self, node: Any) -> None:
        self._effect(node.expr, self.expression.span(node))

    def _effect(self, node: Any, span: Span | None) -> None:
        kind = node.kind.name
        if kind == "Call" and node.subroutineName in ("$finish", "$stop", "$fatal"):
            self._ways_out += 1
            position = len(self._process.sites) + (node.subroutineName == "$fatal")  # Its own message comes first.
            self._process.ends.append((position, tuple(self._guards)))
            if not self._guards and self._process.last_epoch is None:
                self._process.last_epoch = self._epoch
        if kind == "Assignment":
            self._ways_out += bool(node.timingControl) and not node.isNonBlocking
            target = self.expression.left_side = self.expression(node.left)
            self.add("assign", span, self.expression(node.right), target).blocking = not node.isNonBlocking
        elif kind == "UnaryOp" and "crement" in node.op.name:
            target = self.expression(node.operand)
            self.add("assign", span, operation("+" if "incr" in node.op.name else "-", target, number(1)), target)
        elif kind == "Call" and not node.isSystemCall:
            self._inline(node, span)
        elif kind == "Call" and node.subroutineName in ("$readmemh", "$readmemb"):
            self._load(node, span)
        elif kind == "Conversion":  # void'(…)
            self._effect(node.operand, span)
        elif kind == "Call" and self._process.in_bench and _REPORTS.fullmatch(node.subroutineName):
            arguments = tuple(self.expression(argument) for argument in node.arguments)
            self.add("report", span, Opaque(node.subroutineName, operands=arguments))
        elif kind == "Call" and not self._process.in_bench and _CHECKS.fullmatch(node.subroutineName):
            self._checks += self._guards[-1:]

    def _load(self, call: Any, span: Span | None) -> None:
        name, array, *bounds = call.arguments
        array = array.left if array.kind == ast.ExpressionKind.Assignment else array
        memory = self.expression(array)
        if not isinstance(memory, Ref) or self._process.kind != "initial":
            return
        declared, file = array.type.fixedRange, self.expression.text(name)
        if file == "" and self._guards:  # `if (FILE != "") $readmemh(FILE, …)`
            return
        given = [found.bits for bound in bounds if (found := self.expression.folded(bound, None))]
        first, last = given + [declared.lower, declared.upper][len(given) :]
        if len(given) < len(bounds) or declared.width * memory.signal.word != memory.width:
            file = None
        first, last = (min(max(bound, declared.lower), declared.upper) for bound in (first, last))
        digit_bits = 4 if call.subroutineName == "$readmemh" else 1
        self._model.loads.append(
            MemoryLoad(memory.signal, span or self._process.span, file or "", digit_bits, first, last, declared.right)
        )

    def _Conditional(self, node: Any) -> None:
        branch = Branch([], [], node.check.name in _FULL)
        self._body.append(branch)
        passed: list[tuple[Site, bool]] = []
        while True:
            with self._nested(*passed) as calls:
                condition = self.expression(node.conditions[0].expr)
                test = self._site("test", condition.span, condition)
                test.statement = self.expression.span(node) if self._process.in_bench else None
            if calls:  # Inlined functions have no side effects, so they can run ahead of the whole chain.
                self._body[-1:-1] = calls
            with self._nested(*passed, (test, True)) as body:
                self.branch(node.ifTrue)
            branch.arms.append((test, body))
            passed.append((test, False))
            node = node.ifFalse
            if node is None or node.kind != ast.StatementKind.Conditional:
                break
        with self._nested(*passed) as branch.otherwise:
            self.branch(node)

    def _ImmediateAssertion(self, node: Any) -> None:
        if self._process.in_bench:
            test = self._site("test", None, self.expression(node.cond))
            test.statement = self.expression.span(node)
            with self._nested((test, False)):
                self.add("report", self.expression.span(node), Opaque("$error"))
                self.branch(node.ifFalse)
        else:
            self._checks += self._guards[-1:]

    def _Case(self, node: Any) -> None:
        subject, branch = self.expression(node.expr), Branch([], [], self._is_full(node))
        passed: list[tuple[Site, bool]] = []
        common = (node.expr.type.bitWidth, node.expr.type.isSigned) if node.expr.type.isIntegral else (0, True)
        for item in node.items:
            if node.condition.name == "Inside":
                matches = self.expression.membership(subject, list(item.expressions), None, common)
            else:
                labels = map(self.expression, item.expressions)
                matches = operation(_CASES[node.condition.name], subject, *labels, common=common)
            with self._nested(*passed):
                test = self._site("test", self.expression.span(item.expressions[0]), matches)
            with self._nested(*passed, (test, True)) as body:
                self.branch(item.stmt)
            branch.arms.append((test, body))
            passed.append((test, False))
        with self._nested(*passed) as branch.otherwise:
            self.branch(node.defaultCase)
        self._body.append(branch)

    def _is_full(self, case: Any) -> bool:
        """An attribute stands before the keyword, and a pragma in a comment before the first item."""
        if case.check.name in _FULL:
            return True
        whole = self.expression.span(case) if self._process.kind == "combinational" and case.items else None
        first = whole and self.expression.span(case.items[0].expressions[0])
        return bool(whole and first and "full_case" in self._parsed.text(whole._replace(end=first.start)))

    def _loop(
        self,
        node: Any,
        condition: Callable[[], Expr] | None,
        body: Callable[[], None],
        advance: Callable[[], None] | None = None,
    ) -> None:
        process, test = self._process, None
        first, ways_out = len(process.sites), self._epoch + self._ways_out
        with self._leavable("break") as label:
            with self._nested() as turn:
                if condition:
                    value = condition()
                    test = self._site("test", value.span, value)
                    turn.append(Branch([(test, [])], [Exit(label)]))
                with self._nested(*([(test, True)] if test else [])) as inside:
                    with self._leavable("continue"):
                        body()
                    if advance:
                        advance()
                turn += inside
            if node.kind == ast.StatementKind.DoWhileLoop:
                test = process.sites[-1]
            span, may_leave = self.expression.span(node), self._epoch + self._ways_out > ways_out
            process.loops.append(Loop(turn, span or process.span, test, process.sites[first:], may_leave))
            self._body.append(process.loops[-1])

    def _ForLoop(self, node: Any) -> None:
        for initializer in node.initializers:
            self._effect(initializer, self.expression.span(initializer))

        def advance() -> None:
            for step in node.steps:
                self._effect(step, self.expression.span(step))
                for counter in targets(self._process.sites[-1].target or Expr()):
                    counter.temporary = True

        self._loop(
            node, node.stopExpr and (lambda: self.expression(node.stopExpr)), lambda: self.statement(node.body), advance
        )

    def _WhileLoop(self, node: Any) -> None:
        self._loop(node, lambda: self.expression(node.cond), lambda: self.statement(node.body))

    def _DoWhileLoop(self, node: Any) -> None:
        def stop_or_go_on() -> None:
            value = self.expression(node.cond)
            self._body.append(Branch([(self._site("test", value.span, value), [])], [Exit(self._exits["break"])]))

        self._loop(node, None, lambda: self.statement(node.body), stop_or_go_on)

    def _ForeachLoop(self, node: Any, depth: int = 0) -> None:
        dimensions = [dimension for dimension in node.loopDims if dimension.loopVar]
        if depth == len(dimensions):
            return self.statement(node.body)
        bounds, signal = dimensions[depth].range, self._signal_of(dimensions[depth].loopVar)
        if bounds is None or signal is None:
            self.give_up("it loops over an array of no fixed size")
            return self.statement(node.body)
        signal.temporary = True
        index, span, step = ref(signal), self.expression.span(node.arrayRef), 1 if bounds.left < bounds.right else -1
        self.add("argument", span, number(bounds.left), index)

        def advance() -> None:
            self.add("argument", span, operation("+", index, number(step)), index)

        return self._loop(
            node,
            lambda: operation("!=", index, number(bounds.right + step)),
            lambda: self._ForeachLoop(node, depth + 1),
            advance,
        )

    def _ForeverLoop(self, node: Any) -> None:
        self._loop(node, None, lambda: self.statement(node.body))

    def _RepeatLoop(self, node: Any) -> None:
        signals, span = self._model.signals, self.expression.span(node.count)
        signals.append(
            Signal(
                len(signals), f"{self._scope.path}.repeat", 32, True, 32, span, self._process.in_bench, temporary=True
            )
        )
        left = ref(signals[-1])
        self.add("assign", span, self.expression(node.count), left)

        def advance() -> None:
            self.add("argument", span, operation("-", left, number(1)), left)

        self._loop(node, lambda: operation(">", left, number(0)), lambda: self.statement(node.body), advance)

    def _Timed(self, node: Any) -> None:
        timing, process = node.timing, self._process
        is_brief = timing.kind.name == "Delay" and process.timing and not process.in_bench
        if is_brief and "break" not in self._exits and (length := self.expression.real(timing.expr)) is not None:
            self._delays.append(Delay(length, len(process.sites), self._guards))
            self._epoch += 1
            self.statement(node.stmt)
            return
        events = list(timing.events) if timing.kind.name == "EventList" else [timing]
        self._wait([event.expr for event in events if event.kind.name == "SignalEvent"], node)

    def _Wait(self, node: Any) -> None:
        self._wait([node.cond], node)

    def _wait(self, awaited: list[Any], node: Any) -> None:
        self.give_up(_WAITS)
        self._process.has_waits = True
        for expression in awaited:
            self.add("wait", self.expression.span(expression), self.expression(expression))
        self._epoch += 1
        self.statement(node.stmt)

    def _leave(self, key: Any) -> None:
        self._ways_out += not (isinstance(key, str) and key == "continue")  # A symbol refuses `==` with text.
        if key in self._exits:
            self._body.append(Exit(self._exits[key]))
        else:
            self.give_up("it disables another block")

    def _Break(self, node: Any) -> None:
        self._leave("break")

    def _Continue(self, node: Any) -> None:
        self._leave("continue")

    def _Disable(self, node: Any) -> None:
        self._leave(getattr(node.target, "symbol", node.target))

    def _Return(self, node: Any) -> None:
        if node.expr and self._result:
            self.add("assign", self.expression.span(node), self.expression(node.expr), ref(self._result))
        self._leave("return")

    def _inline(self, call: Any, statement: Span | None = None) -> Expr:
        routine, span = call.subroutine, self.expression.span(call)
        if len(self._frames) >= _DEEPEST_CALL or len(self._process.sites) > _MOST_SITES or routine.body is None:
            self.give_up(f"{routine.name} is recursive or too large")
            return Opaque(routine.name)
        frame: dict[Any, Signal | Expr | None] = {}
        outputs: list[tuple[Expr, Ref]] = []
        source = self.expression.span(routine) if routine.syntax else None
        in_bench, waits = (
            self._process.in_bench,
            bool(source and re.search(r"[@#]|\bwait\b", mask(self._parsed.text(source)))),
        )
        for formal, actual in zip(routine.arguments, call.arguments, strict=False):
            is_input = formal.direction == ast.ArgumentDirection.In
            value = self.expression(actual.left if actual.kind == ast.ExpressionKind.Assignment else actual)
            # In a testbench's `check(name, want, got)`, what counts is which signals were passed.
            if in_bench and is_input and not (waits and value.reads()):
                frame[formal] = _as_passed(value, formal.type)
                continue
            frame[formal] = signal = self._signal_of(formal, fresh=not in_bench)
            if signal and formal.direction != ast.ArgumentDirection.Out:
                is_editable = is_input and not in_bench and value.span
                self.add("argument", value.span if is_editable else span, value, ref(signal))
            if signal and not is_input:
                outputs.append((value, ref(signal)))
        outer_result, result = self._result, routine.returnValVar and self._signal_of(routine.returnValVar, fresh=True)
        self._result = frame[routine.returnValVar] = result
        self._frames.append(frame)
        self._calls += (statement or span or self._process.span,)
        with self._leavable("return") as self._exits[routine]:
            self.statement(routine.body)
        self._frames.pop()
        self._calls = self._calls[:-1]
        self._result = outer_result
        for target, formal_value in outputs:
            self.add("argument", span, formal_value, target)
        return ref(result) if result else Opaque(routine.name)


def _only_counts(site: Site) -> bool:
    is_increment = site.value is not None and is_op(site.value, "+") and site.reads == site.writes
    return is_increment or all(signal.temporary for signal in site.writes)


def _as_passed(value: Expr, formal: Any) -> Expr:
    """Cut to the formal's width. A plain signal or a string stays as it is, so that checks can be recognised."""
    is_text = isinstance(value, Const) and value.name.startswith('"')
    if is_text or not formal.isIntegral or isinstance(value, Ref | Opaque) or value.width <= formal.bitWidth:
        return value
    if isinstance(value, Const) and not value.unknown:
        return replace(value, bits=value.bits % (1 << formal.bitWidth), width=formal.bitWidth, signed=formal.isSigned)
    return Operation("cast", span=value.span, width=formal.bitWidth, signed=formal.isSigned, operands=(value,))
