"""A copy of the testbench that writes down what it does with the design's outputs.

A dump shows neither a loop that takes no time, nor a check that passed, nor the word of an array that was written. So
a probe stands at each statement that depends on the design. It writes the time, the instance and the indices, and at
a condition how each term came out. Probes only read, and move no line.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from iccoder_agent.design.codegen import constant_value
from iccoder_agent.design.expressions import EQUALITIES, Expr, Opaque, Operation, Select, Span, is_op
from iccoder_agent.design.model import Model, Site
from iccoder_agent.design.scan import inserted, mask
from iccoder_agent.design.sources import Sources
from iccoder_agent.replay.execution import base_of
from iccoder_agent.replay.questions import is_tally

_MODULE = "iccoder_record"
_INDEX = re.compile(r"\s*\[(.*?)(?:[-+]:[^\]]*)?\]\s*", re.DOTALL)
_UNREPEATABLE = re.compile(r"\"|\+\+|--|\$(?!signed|unsigned|s?time|realtime|bits|clog2)")


@dataclass(eq=False)
class Probe:
    statement: Span
    is_after: bool = False  # As for the outputs of a task.
    copies: list[Site] = field(default_factory=list)  # In each instance and call.
    columns: dict[tuple[Span, str], int] = field(default_factory=dict)  # By an expression and what is asked of it.
    printed: list[str] = field(default_factory=list)

    def ask(self, node: Expr, what: str, text: str) -> None:
        if node.span and (node.span, what) not in self.columns and not _UNREPEATABLE.search(text):
            self.columns[node.span, what] = len(self.printed)
            self.printed.append(text)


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
        self.inlined = cache(self._find_inlined)
        sites = [site for site in model.sites if site.process.in_bench and site.process.kind != "continuous"]
        for site in sites:
            if call := next((it for it in site.calls if not self._is_statement(it)), None):
                self._in_functions[call.file, call.start].append(site)
        self.probes = self._placed([site for site in sites if all(map(self._is_statement, site.calls))])
        self.written = {it for probe in self.probes for site in probe.copies for it in site.writes}

    def _find_inlined(self, site: Site) -> list[Site]:
        """The statements of the functions that a site calls. They have no probes."""
        span = site.value.span if site.kind == "test" and site.value and site.value.span else site.span
        called = (it for at in range(span.start, span.end) for it in self._in_functions.get((span.file, at), ()))
        return [it for it in called if it.process is site.process and it.calls[: len(site.calls)] == site.calls]

    def probed_sources(self, record: str) -> Sources | None:
        """They write a file of that name. For Icarus, whose `$simtime` is the time of the dump."""
        if not self.probes or not (testbench := self._sources.testbench):
            return None
        additions: dict[str, list[tuple[int, tuple[int, int], str]]] = defaultdict(list)
        for number, probe in enumerate(self.probes):
            span, formats = probe.statement, " %0h" * len(probe.printed)
            write = f'$fdisplay({_MODULE}.file, "{number} %0d{formats} %m", {", ".join(["$simtime", *probe.printed])});'
            before, after = ("", write) if probe.is_after else (write, "")
            size = span.end - span.start
            additions[span.file] += [
                (span.start, (1, -size), f"begin {before} "),
                (span.end, (0, size), f" {after} end "),
            ]
        texts = {path: inserted(self._sources.files[path].text, additions[path]) for path in (testbench, *additions)}
        texts[testbench] += f'\nmodule {_MODULE}; integer file = $fopen("{record}", "w"); endmodule\n'
        return replace(self._sources.with_texts(texts), tops=(*self._sources.tops, _MODULE))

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
        for own in probes.values():
            for site in own.copies:
                for probe in (own, *(probes[it, False] for it in site.calls if (it, False) in probes)):
                    for node, what, text in self._questions(site, probe.statement):
                        probe.ask(node, what, text)
        return list(probes.values())

    def _questions(self, site: Site, statement: Span) -> Iterator[tuple[Expr, str, str]]:
        """Those that can be asked in the words of this statement."""

        def text(node: Expr, start: int = 0) -> str:
            span = node.span
            is_own = span and span.file == statement.file and statement.start <= span.start < span.end <= statement.end
            return self._masked[span.file][start or span.start : span.end].replace("\n", " ") if span and is_own else ""

        parts = [it for it in (site.value, site.target) if it and site.kind != "report"]
        called = (node for it in self.inlined(site) if it.value for node in it.value.walk())
        draws = any(isinstance(node, Opaque) for node in called)
        for node in (node for part in parts for node in part.walk() if isinstance(node, Select)):
            vector, is_target = node.operands[0], site.target is not None and node in site.target.walk()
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
