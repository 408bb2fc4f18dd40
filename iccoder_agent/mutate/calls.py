"""Mutants that call another function of the same shape. The model has calls inlined, so these are text alone."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from iccoder_agent.design.scan import FUNCTION, mask
from iccoder_agent.mutate.mutant import Mutant, Splice, replacement
from iccoder_agent.mutate.statements import is_mutable
from iccoder_agent.mutate.surroundings import Surroundings

_PRIOR = 0.65
_MOST_OTHERS = 3
_CALL = re.compile(r"(?<![\w$.])(\w+)\s*\(")


def other_calls(around: Surroundings) -> Iterator[Mutant]:
    statements = {site.span for site in around.model.sites if is_mutable(site) and site.kind in ("assign", "test")}
    for file, source in around.sources.files.items():
        masked = mask(source.text) if "function" in source.text else ""
        for unit in source.facts.units if masked else ():
            functions = {found[2]: found for found in FUNCTION.finditer(masked, unit.start, unit.end)}
            own = sorted(it for it in statements if it.file == file and unit.start <= it.start < unit.end)
            for call in (call for span in own for call in _CALL.finditer(masked, span.start, span.end)):
                for name in _substitutes(call, functions):
                    yield replacement("call", _PRIOR, file, source.text, [Splice(*call.span(1), name)])


def _substitutes(call: re.Match[str], functions: dict[str, re.Match[str]]) -> list[str]:
    """Those named most like it, but none that would make a function call itself."""
    if call[1] not in functions:
        return []
    callers = {name for name, found in functions.items() if found.start() < call.start() < found.end()}
    while new := {name for name, found in functions.items() if callers & set(_CALL.findall(found[0]))} - callers:
        callers |= new
    alike = [name for name, found in functions.items() if _shape(found) == _shape(functions[call[1]])]
    return get_close_matches(call[1], [it for it in alike if it not in (call[1], *callers)], _MOST_OTHERS, 0)


def _shape(function: re.Match[str]) -> tuple[str, int, int]:
    header = function[0].partition(";")[0]
    return "".join(function[1].split()), len(re.findall(r"\binput\b", function[0])), header.count(",")
