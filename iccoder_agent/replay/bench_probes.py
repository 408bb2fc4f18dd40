"""A copy of the testbench that writes down what it does with the design's outputs, and the reading of that record.

A dump shows neither a loop that takes no time, nor a check that passed, nor the word of an array that was written. So
a probe stands at each statement that depends on the design. It writes the time, the instance and the indices, and at
a condition how each term came out. Probes only read, and move no line.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from iccoder_agent.design.codegen import constant_value
from iccoder_agent.design.expressions import Expr, Opaque, Operation, Select, Span, is_op
from iccoder_agent.design.model import Model, Site
from iccoder_agent.design.scan import mask
from iccoder_agent.design.sources import Sources
from iccoder_agent.replay.execution import base_of
from iccoder_agent.replay.questions import is_tally

EQUALITIES = ("==", "===", "!=", "!==")
_MODULE = "iccoder_record"
_INDEX = re.compile(r"\s*\[(.*?)(?:[-+]:[^\]]*)?\]\s*", re.DOTALL)
_UNREPEATABLE = re.compile(r"\"|\+\+|--|\$(?!signed|unsigned|s?time|realtime|bits|clog2)")


@dataclass(eq=False)
class Probe:
    statement: Span
    is_after: bool = False  # As for the outputs of a task.
    copies: list[Site] = field(default_factory=list)  # In each instance and call.
    columns: dict[tuple[Span, str], int] = field(
        default_factory=dict
    )  # An expression's place, and what is asked of it.
    printed: list[str] = field(default_factory=list)


class Event(NamedTuple):
    """One run of a statement."""

    time: int
    site: Site
    probe: Probe
    values: list[str]

    def asked(self, node: Expr, what: str) -> str:
        column = self.probe.columns.get((node.span, what)) if node.span else None
        return "" if column is None else self.values[column]


def terms_of(condition: Expr) -> list[Expr]:
    """The operands of a chain of `||`, or of `&&`."""
    if not isinstance(condition, Operation) or condition.op not in ("||", "&&"):
        return [condition]
    chained = (terms_of(it) if is_op(it, condition.op) else [it] for it in condition.operands)
    return [term for terms in chained for term in terms]


class BenchProbes:
    def __init__(self, model: Model, sources: Sources) -> None:
        self._model, self._sources = model, sources
        self._masked = {path: mask(source.text) for path, source in sources.files.items()}
        self._in_functions: dict[tuple[str, int], list[Site]] = defaultdict(list)
        self._inlined: dict[Site, list[Site]] = {}
        sites = [site for site in model.sites if site.process.in_bench and site.process.kind != "continuous"]
        for site in sites:
            if call := next((it for it in site.calls if not self._is_statement(it)), None):
                self._in_functions[call.file, call.start].append(site)
        self._probes = self._placed([site for site in sites if all(map(self._is_statement, site.calls))])
        self.written = {it for probe in self._probes for site in probe.copies for it in site.writes}

    def inlined(self, site: Site) -> list[Site]:
        """The statements of the functions that a site calls. They have no probes."""
        if site not in self._inlined:
            self._inlined[site] = self._called_by(site)
        return self._inlined[site]

    def _called_by(self, site: Site) -> list[Site]:
        span = site.value.span if site.kind == "test" and site.value and site.value.span else site.span
        called = (it for at in range(span.start, span.end) for it in self._in_functions.get((span.file, at), ()))
        return [it for it in called if it.process is site.process and it.calls[: len(site.calls)] == site.calls]

    def probed_sources(self, record: str) -> Sources | None:
        """They write a file of that name. For Icarus, whose `$simtime` is the time of the dump."""
        if not self._probes or not (testbench := self._sources.testbench):
            return None
        additions: dict[str, list[tuple[int, tuple[int, int], str]]] = defaultdict(list)
        for number, probe in enumerate(self._probes):
            span, formats = probe.statement, " %0h" * len(probe.printed)
            write = f'$fdisplay({_MODULE}.file, "{number} %0d{formats} %m", {", ".join(["$simtime", *probe.printed])});'
            before, after = ("", write) if probe.is_after else (write, "")
            size = span.end - span.start
            additions[span.file] += [
                (span.start, (1, -size), f"begin {before} "),
                (span.end, (0, size), f" {after} end "),
            ]
        texts = {testbench: self._sources.files[testbench].text}
        for path, added in additions.items():
            text, pieces, position = self._sources.files[path].text, [], 0
            for at, _, new in sorted(added):
                pieces += [text[position:at], new]
                position = at
            texts[path] = "".join([*pieces, text[position:]])
        texts[testbench] += f'\nmodule {_MODULE}; integer file = $fopen("{record}", "w"); endmodule\n'
        return replace(self._sources.with_texts(texts), tops=(*self._sources.tops, _MODULE))

    def events(self, record: Iterable[str]) -> list[Event]:
        """A task's statement has a copy for each call, and the latest call says which one ran."""
        routines = {
            probe.statement: frozenset(it.calls[-1] for it in probe.copies if it.calls) for probe in self._probes
        }
        entered: dict[Span, set[frozenset[Span]]] = defaultdict(set)
        for site in (site for probe in self._probes for site in probe.copies):
            for outer, inner in zip(site.calls, site.calls[1:], strict=False):
                routines[inner] |= {outer}
        for routine in routines.values():
            for call in routine:
                entered[call].add(routine)
        stacks: dict[frozenset[Span], tuple[Span, ...]] = {}
        chosen: dict[tuple[str, tuple[Span, ...], str], list[Site]] = {}
        events: list[Event] = []
        for line in record:
            number, time, *values, scope = line.split(" ", 2 + len(self._probes[int(line[: line.index(" ")])].printed))
            probe = self._probes[int(number)]
            stack = stacks.get(routines[probe.statement], ())
            if not probe.is_after:
                for routine in entered.get(probe.statement, ()):
                    stacks[routine] = (*stack, probe.statement)
            if (key := (number, stack, scope)) not in chosen:
                chosen[key] = _running(probe.copies, stack, scope)
            for site in chosen[key]:
                events.append(Event(int(time), site, probe, values))
        return events

    def _placed(self, sites: list[Site]) -> list[Probe]:
        reactive, probes = self._model.reactive, dict[tuple[Span, bool], Probe]()
        calls = {(call.file, call.start): call for site in sites for call in site.calls}
        wanted = [it for it in sites if it.kind == "report" or not reactive.isdisjoint(it.writes)]
        guards = (
            test for it in wanted for test, _ in (it.guards if it.kind == "report" else it.guards[-1:] * is_tally(it))
        )
        wanted += (test for test in dict.fromkeys(guards) if not reactive.isdisjoint(test.reads))
        for site in wanted:
            is_passed = site.kind == "argument"
            span = calls.get((site.span.file, site.span.start)) if is_passed else site.statement or site.span
            if span and (site.statement or self._is_statement(span)) and self._is_editable(span):
                is_after = is_passed and bool(site.target and site.target.span)
                probes.setdefault((span, is_after), Probe(span, is_after)).copies.append(site)
                for call in filter(self._is_editable, site.calls):
                    probes.setdefault((call, False), Probe(call))
        for probe in probes.values():
            for site in probe.copies:
                for node, what, text in self._questions(site, probe.statement):
                    if node.span and (node.span, what) not in probe.columns and not _UNREPEATABLE.search(text):
                        probe.columns[node.span, what] = len(probe.printed)
                        probe.printed.append(text)
        return list(probes.values())

    def _questions(self, site: Site, statement: Span) -> Iterator[tuple[Expr, str, str]]:
        """Each is asked in the statement's own words, so not of an argument that was passed to it."""

        def text(node: Expr, start: int = 0) -> str:
            span = node.span
            is_own = span and span.file == statement.file and statement.start <= span.start < span.end <= statement.end
            return self._masked[span.file][start or span.start : span.end].replace("\n", " ") if span and is_own else ""

        parts = [it for it in (site.value, site.target) if it and site.kind != "report"]
        called = (node for it in self.inlined(site) if it.value for node in it.value.walk())
        draws = any(isinstance(node, Opaque) for node in called)
        for node in (node for part in parts for node in part.walk() if isinstance(node, Select)):
            vector, is_target = (
                node.operands[0],
                site.target is not None and any(it is node for it in site.target.walk()),
            )
            is_needed = (is_target or ((base := base_of(node)) and base.dimensions)) and text(vector)
            if is_needed and vector.span and constant_value(node.operands[1]) is None:
                found = _INDEX.fullmatch(text(node, vector.span.end))
                if found and not (draws and "(" in found[1]):
                    yield node, "index", f"({found[1]})"
        if site.kind == "test" and site.value and not draws:
            for term in (site.value, *terms_of(site.value)):
                if words := text(term):
                    yield term, "truth", f"(({words}) ? 1'b1 : 1'b0)"
                is_vector = not any(isinstance(node, Opaque) for node in term.walk())
                if is_op(term, *EQUALITIES) and is_vector and all(sides := [text(it) for it in term.operands]):
                    yield term, "difference", f"(({sides[0]}) ^ ({sides[1]}))"

    def _is_statement(self, span: Span) -> bool:
        return self._masked.get(span.file, "")[span.end - 1 : span.end] == ";"

    def _is_editable(self, span: Span) -> bool:
        return span.file in self._masked and not span.in_macro


def _running(copies: list[Site], stack: tuple[Span, ...], scope: str) -> list[Site]:
    """Those of that call and instance. A call that passes several arguments has a site for each."""

    def fit(site: Site) -> tuple[int, bool]:
        names = (site.scope.path, *(it.name for it in (*site.writes, *site.reads) if site.calls))
        shared = (takewhile(bool, map(eq, name.split("."), scope.rstrip().split("."))) for name in names)
        return max(map(sum, shared)), site.calls == stack

    best = max(map(fit, copies), default=None)
    found = [site for site in copies if fit(site) == best]
    return [site for site in found if site.kind == "argument" and site.calls == found[0].calls] or found[:1]
