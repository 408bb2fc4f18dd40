"""Rewrites the loops of testbenches that Verilator refuses or crashes on. No line moves."""

import re

from iccoder_agent.design.scan import inserted, mask, on_one_line, statement_end
from iccoder_agent.repair.closed_loop.syntax import BRACKETED, FOR

_DO = re.compile(r"(?<![\w$`.])do\b(?!\s*[=\[;,)])")
_FOREACH = re.compile(r"\bforeach\b")
_WHILE = re.compile(rf"\s*(while)\s*({BRACKETED})\s*(;)")
_LOOP = re.compile(rf"\bwhile\s*(?P<whole>{BRACKETED})|{FOR}")
_CALL = re.compile(r"(?<![\w$`])[A-Za-z_]\w*\s*\(|\$(?:u?random|dist_)")


def with_endless_loops(text: str) -> str:
    """In place of `do`, whose body Verilator 5.006 copies. It then refuses the two blocks of one name."""
    masked, additions, keywords = mask(text), [], []
    for loop in _DO.finditer(masked):
        end = statement_end(masked, loop.end())
        if (test := _WHILE.match(masked, end)) and not re.search(r"\bcontinue\b", masked[loop.end() : end]):
            additions += [(loop.start(), (0, 0), "forever begin "), (test.start(1), (0, 0), "if (!")]
            additions.append((test.end(2), (0, 0), ") break; end"))
            keywords += [loop.span(), test.span(1), test.span(3)]
    return inserted(text, additions, keywords)


def with_breaks_for_calls(text: str) -> str:
    """Verilator 5.006 crashes on two calls in a loop's condition, as an insertion sort has. An `if` may hold them."""
    masked, additions, conditions = mask(text), [], []
    for loop in _LOOP.finditer(masked):
        start, end = loop.span(loop.lastgroup or 0)
        if len(_CALL.findall(masked, start, end)) > 1:
            test = f" begin if (!({on_one_line(text[start:end])})) break; "
            additions += [(start, (0, 0), "(1)"), (loop.end(), (1, 0), test)]
            additions.append((statement_end(masked, loop.end()), (0, 0), " end "))
            conditions.append((start, end))
    return inserted(text, additions, conditions)


def with_named_foreach(text: str) -> str:
    """Verilator 5.006 may give the block that it makes of a `foreach` the name of that of a `for`."""
    masked, additions = mask(text), []
    for start in (it.start() for it in _FOREACH.finditer(masked)):
        additions += [(start, (1, 0), f"begin : iccoder_each{start} "), (statement_end(masked, start), (0, 0), " end ")]
    return inserted(text, additions)
