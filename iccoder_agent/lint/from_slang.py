"""slang's own diagnostics: all its errors, and those of its warnings that seldom fire on sound code."""

import difflib
from collections.abc import Iterator
from typing import Any

import pyslang
from pyslang import analysis

from iccoder_agent.design.expressions import Span
from iccoder_agent.design.slang_parse import Parsed
from iccoder_agent.lint.circuit import Circuit
from iccoder_agent.lint.rules import warning
from iccoder_agent.sim.diagnostic import Diagnostic

# slang lets these pass for the sake of other tools, but the standard and Icarus do not.
_ILLEGAL = frozenset({
    "redefinition", "redefinition-different-type", "duplicate-definition", "undefined-param-override", "unsized-concat",
    "range-select-reversed", "cannot-index-scalar", "mixed-var-assigns", "multiple-cont-assigns",
    "misplaced-trailing-separator", "unknown-sys-name",
})  # fmt: skip
_BRACKETS = "add brackets to say which is meant"
# slang's name → our rule, and the likely fix.
_WARNINGS = {
    "undriven-net": ("undriven", "assign it, or connect it to an output"),
    "unassigned-variable": ("undriven", "assign it"),
    "undriven-port": ("undriven", "assign it, or remove the port"),
    "bitwise-rel-precedence": ("precedence", _BRACKETS),
    "consecutive-comparison": ("precedence", "join two comparisons with &&"),
    "empty-body": ("empty-body", "remove the semicolon"),
    "divide-by-zero": ("suspect-expression", "correct the divisor"),
    "multibit-edge": ("suspect-expression", "select one bit"),
    "reversed-range": ("suspect-expression", "put the lower bound first"),
    "case-not-wildcard": ("suspect-expression", "use casez"),
}
_ABOUT_A_SIGNAL = ("undriven-net", "unassigned-variable", "undriven-port")


class SlangOpinion:
    def __init__(self, parsed: Parsed) -> None:
        self._parsed, self._engine = parsed, pyslang.DiagnosticEngine(parsed.manager)
        self._found = list(parsed.compilation.getAllDiagnostics())
        self.parses = not parsed.syntax_errors

    def analyse(self) -> None:
        """Adds what needs the flow of data. The compilation cannot be read any further afterwards."""
        options = analysis.AnalysisOptions()
        options.flags = analysis.AnalysisFlags.CheckUnused
        manager = analysis.AnalysisManager(options)
        self._parsed.compilation.freeze()
        manager.analyze(self._parsed.compilation)
        self._found += manager.getDiagnostics()
        self._parsed.compilation.unfreeze()

    def errors(self) -> list[Diagnostic]:
        rule = "elaboration" if self.parses else "syntax"
        return [
            Diagnostic("error", span.file, span.line, self._engine.formatMessage(item), rule=rule)
            for item, name, span in self._placed()
            if item.isError() or (name in _ILLEGAL and self.parses)
        ]

    def warnings(self, circuit: Circuit) -> Iterator[Diagnostic]:
        used = {signal.declared for signal in circuit.model.signals if circuit.is_used(signal) or signal.in_bench}
        used -= {signal.declared for signal in circuit.model.escaped}
        for item, name, span in self._placed():
            if name in _WARNINGS and (name not in _ABOUT_A_SIGNAL or span in used):
                rule, fix = _WARNINGS[name]
                message = self._engine.formatMessage(item)
                yield warning(rule, span, message, fix, message)

    def _placed(self) -> Iterator[tuple[Any, str, Span]]:
        for item in self._found:
            name = self._engine.getOptionName(item.code)
            is_wanted = item.isError() or name in _ILLEGAL or name in _WARNINGS
            if is_wanted and item.location and (span := self._parsed.span(item.location, item.location)):
                yield item, name, span


def implicit_nets(circuit: Circuit) -> Iterator[Diagnostic]:
    model = circuit.model
    for signal in model.implicit:
        scope = signal.name.removesuffix(signal.leaf)
        siblings = {
            it.leaf.lower(): it.leaf for it in model.signals if it.name == scope + it.leaf and it not in model.implicit
        }
        nearest = difflib.get_close_matches(signal.leaf.lower(), siblings, 1, 0.75)
        fix = f"write {siblings[nearest[0]]} if that is meant, or declare it" if nearest else "declare it"
        if signal.declared:
            message = f"{signal.leaf} is not declared, so it is an implicit net of one bit"
            yield warning("implicit-net", signal.declared, message, fix, signal.leaf)
