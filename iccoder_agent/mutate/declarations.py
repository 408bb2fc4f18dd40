"""Mutants that change widths, parameters or timing. To try one, the design must be elaborated again."""

import functools
import re
from collections.abc import Iterator
from dataclasses import replace

from iccoder_agent.design.codegen import constant_value
from iccoder_agent.design.expressions import Const, Expr, Signal, Span, with_nodes
from iccoder_agent.design.model import Process, Scope, Site
from iccoder_agent.design.scan import mask
from iccoder_agent.design.signal_roles import reset_branches
from iccoder_agent.mutate.local_operators import local_mutations
from iccoder_agent.mutate.mutant import Mutant, Splice, replacement
from iccoder_agent.mutate.point import MutationPoint
from iccoder_agent.mutate.spelling import UNARY, bracketed_if, literal_like, shifted
from iccoder_agent.mutate.surroundings import Surroundings

_TYPE = r"\b(?:input|output|inout|reg|wire|logic)\b(?:\s+(?:reg|wire|logic)\b)?"
_LITERAL = re.compile(r"(?:[A-Za-z_]\w*\s*=\s*)?(\d*'[bodh][0-9a-f_]+|\d+)", re.IGNORECASE)
_FELLOW_LINES = 4
_OUT_OF_SEQUENCE = 0.8  # On the prior of a code that would not ascend as those of its fellow states do.
_masked = functools.lru_cache(maxsize=16)(mask)


class DeclarationMutator:
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._declarations = functools.cache(self._find_declarations)

    def of_signal(self, signal: Signal) -> Iterator[Mutant]:
        """Wider, narrower, or of the other sign. A port may be declared twice, and both must agree."""
        found = self._declarations(signal)
        if not found or not signal.declared:
            return
        if found[0]["high"]:
            for by, prior in ((1, 0.8), (2, 0.5), (signal.word, 0.45), (-1, 0.5)):
                yield from (replace(mutant, prior=prior) for mutant in self.widened(signal, signal.word + by))
            yield from filter(None, [self.with_other_sign(signal)])
        elif widths := {site.value.width for site in self._around.model.drivers.get(signal, ()) if site.value} - {
            1,
            32,
        }:
            yield from self.widened(signal, max(widths))

    def with_other_sign(self, signal: Signal) -> Mutant | None:
        found = self._declarations(signal)
        if not found or not found[0]["high"] or not signal.declared:
            return None
        splices = [Splice(*it.span("sign"), "" if signal.signed else " signed") for it in found]
        summary = f"making {signal.leaf} {'un' if signal.signed else ''}signed"
        return replace(self._mutant("sign", 0.6, signal.declared.file, splices), summary=summary)

    def widened(self, signal: Signal, width: int) -> Iterator[Mutant]:
        found = self._declarations(signal)
        if found and signal.declared:
            source = self._source(signal.declared.file)
            splices = [
                Splice(*it.span("high"), shifted(source[slice(*it.span("high"))].strip(), width - signal.word))
                if it["high"]
                else Splice(it.end("sign"), it.end("sign"), f" [{width - 1}:0]")
                for it in found
            ]
            yield replace(
                self._mutant("width", 0.85, signal.declared.file, splices), summary=f"giving {signal.leaf} {width} bits"
            )

    def width_parameters(self, signal: Signal) -> list[Const]:
        names = {name for found in self._declarations(signal) for name in re.findall(r"\w+", found["high"] or "")}
        return [
            it
            for it, _ in self._around.model.parameters
            if it.name in names and it.declared and signal.declared and it.declared.file == signal.declared.file
        ]

    def of_constant(self, constant: Const) -> Iterator[Mutant]:
        """The value of a parameter, or the body of a macro."""
        return (mutant for mutant, _ in self.values_of(constant))

    def given(self, constant: Const, value: int) -> Iterator[Mutant]:
        """A literal with that value, where this one is written: in place, or in a parameter or a macro."""
        spans = [it.span for name, it in self._around.model.parameters if name.declared == constant.declared]
        for span in dict.fromkeys(spans or [constant.declared]) if constant.declared else [constant.span]:
            if span and span.file not in self._around.sources.bench_files:
                found = _LITERAL.match(self._source(span.file), span.start)
                if found and (text := literal_like(found[1], constant, value)):
                    operator = "parameter" if constant.declared else "constant"
                    mutant = self._mutant(operator, 0.85, span.file, [Splice(*found.span(1), text)])
                    yield self._among_fellows(mutant, constant, value)

    def values_of(self, constant: Const) -> Iterator[tuple[Mutant, int | None]]:
        """Its mutants, each with the value that it gives where that is known."""
        return ((self._among_fellows(it, constant, value), value) for it, value in self._values_of(constant))

    def _among_fellows(self, mutant: Mutant, constant: Const, value: int | None) -> Mutant:
        before, after = self._fellow_codes(constant)
        codes = [*before, *after]
        is_sequence = len(codes) > 2 and codes == sorted(set(codes))
        is_misplaced = is_sequence and value is not None and [*before, value, *after] != sorted({*codes, value})
        return replace(mutant, prior=mutant.prior * _OUT_OF_SEQUENCE) if is_misplaced else mutant

    def _fellow_codes(self, constant: Const) -> tuple[list[int], list[int]]:
        """Of the parameters of its width that are declared just before it, and just after it."""
        if not (own := constant.declared):
            return [], []
        fellows = {
            it.declared.start: it.bits
            for it, _ in self._around.model.parameters
            if it.declared and it.declared.file == own.file and it.width == constant.width
            if abs(it.declared.line - own.line) <= _FELLOW_LINES
        }
        starts = sorted(fellows)
        before, after = [it for it in starts if it < own.start][-3:], [it for it in starts if it > own.start][:3]
        return [fellows[it] for it in before], [fellows[it] for it in after]

    def _values_of(self, constant: Const) -> Iterator[tuple[Mutant, int | None]]:
        around, declared = self._around, constant.declared
        given = {value.span: value for it, value in around.model.parameters if it.declared == declared}
        for span, value in given.items():  # Each instance may have been given its own.
            if span and span.file not in around.sources.bench_files:
                yield from self._of_value(value, span)
        if not given and declared and declared.file not in around.sources.bench_files:
            yield from self._of_literal(constant, declared)

    def _of_value(self, value: Expr, span: Span) -> Iterator[tuple[Mutant, int | None]]:
        site = Site("argument", span, Process("initial", span, False), Scope("", False), ())
        for node in value.walk():
            point = MutationPoint(node, None if node is value else value, site, self._around)
            for mutation in local_mutations(point) if node.span else ():
                if node.span and mutation.operator not in ("inversion", "sign"):
                    text = mutation.text if node is value else bracketed_if(mutation.text, mutation.binding, UNARY)
                    splices = [Splice(node.span.start, node.span.end, text)]
                    new = constant_value(with_nodes(value, {node: mutation.build(node, site.scope)}))
                    yield self._mutant("parameter", 0.9 * mutation.prior, span.file, splices), new
        old = constant_value(value)
        for more in (2, 3, 4) if not isinstance(value, Const) or value.name else ():
            splices = [Splice(span.start, span.end, f"{self._around.text(span)} + {more}")]
            yield self._mutant("parameter", 0.4, span.file, splices), None if old is None else old + more

    def of_assignment(self, site: Site) -> Iterator[Mutant]:
        """`<=` for `=` in a clocked block and the reverse elsewhere are repairs. The opposite seldom is."""
        if site.kind != "assign" or site.process.kind not in ("clocked", "combinational") or site.writes[0].temporary:
            return
        if not (site.target and site.target.span and site.value and site.value.span):
            return
        start = site.target.span.end
        if found := re.compile(r"\s*(<?=)").match(_masked(self._source(site.span.file)), start, site.value.span.start):
            is_repair = site.blocking == (site.process.kind == "clocked")
            splice = Splice(*found.span(1), "<=" if site.blocking else "=")
            yield self._mutant("blocking", 0.9 if is_repair else 0.15, site.span.file, [splice])

    def of_timing(self, process: Process) -> Iterator[Mutant]:
        span = process.timing
        if span is None or span.in_macro:
            return
        text = self._around.text(span)
        if process.sensitivity is not None and set(process.reads) - {*process.sensitivity, *process.writes}:
            yield self._mutant(
                "sensitivity", 0.9, span.file, [Splice(span.start, span.end, "@(*)" if text[0] == "@" else "(*)")]
            )
        for number, edge in enumerate(re.finditer(r"\b(pos|neg)edge\b", text)):
            other = "negedge" if edge[1] == "pos" else "posedge"
            splice = Splice(span.start + edge.start(), span.start + edge.end(), other)
            yield self._mutant("edge", 0.45 if number or edge[1] == "neg" else 0.15, span.file, [splice])
        resets = reset_branches(process)
        if len(process.edges) == 1 and resets and resets[0].level is not None and text.endswith(")"):
            edge_name = "posedge" if resets[0].level else "negedge"
            yield self._mutant(
                "edge",
                0.45,
                span.file,
                [Splice(span.start, span.end, f"{text[:-1]} or {edge_name} {resets[0].test.reads[0].leaf})")],
            )
        elif len(process.edges) == 2 and (second := re.search(r"\s*(?:\bor\b|,)[^)]*", text)):
            yield self._mutant("edge", 0.35, span.file, [Splice(span.start, span.end, text.replace(second[0], ""))])

    def _of_literal(self, constant: Const, declared: Span) -> Iterator[tuple[Mutant, int]]:
        if found := _LITERAL.match(self._source(declared.file), declared.start):
            for value in (
                constant.bits + 1,
                constant.bits - 1,
                0,
                (1 << constant.width) - 1 if constant.width < 32 else 1,
            ):
                if (
                    0 <= value < 1 << constant.width
                    and value != constant.bits
                    and (text := literal_like(found[1], constant, value))
                ):
                    yield self._mutant("parameter", 0.7, declared.file, [Splice(*found.span(1), text)]), value

    def _find_declarations(self, signal: Signal) -> list[re.Match[str]]:
        declared = signal.declared
        if declared is None or signal.in_bench or declared.in_macro:
            return []
        source = self._around.sources.files[declared.file]
        unit = next((unit for unit in source.facts.units if unit.start <= declared.start < unit.end), None)
        pattern = (
            rf"{_TYPE}(?P<sign>(?:\s+signed\b)?)\s*(?:\[(?P<high>[^:;\]]+):[^;\]]+\]\s*)?"
            rf"(?:(?!input\b|output\b|inout\b)\w+\s*(?:\[[^\]]*\]\s*)?(?:=[^,;]*)?,\s*)*{re.escape(signal.leaf)}\b"
        )
        if unit is None:
            return []
        text, finditer = _masked(source.text), re.compile(pattern).finditer
        uses = re.compile(rf"{re.escape(signal.leaf)}\b").finditer(text, unit.start, unit.end)
        statements = {text.rfind(";", 0, use.start()) + 1: use.end() for use in uses}  # The pattern is slow.
        found = [it for start, end in statements.items() for it in finditer(text, max(start, unit.start), end + 1)]
        return sorted(found, key=lambda it: not it.start() <= declared.start <= it.end())[
            : 2 if signal.direction else 1
        ]

    def _source(self, file: str) -> str:
        return self._around.sources.files[file].text

    def _mutant(self, operator: str, prior: float, file: str, splices: list[Splice]) -> Mutant:
        return replacement(operator, prior, file, self._source(file), splices)
