"""Keeps Verilator from copying a testbench's code, which every batch compiles again.

It inlines every task and function, and unrolls every short loop. A reference model that is reached from twenty calls
then takes minutes to compile.
"""

import re
from collections import Counter
from graphlib import CycleError, TopologicalSorter

from iccoder_agent.design.scan import inserted, mask, procedures, statement_end
from iccoder_agent.mutate.schemata import PACKAGE

_SUBROUTINE = re.compile(r"\b(task|function)\b(?:[^;(\[]|\[[^\]]*\])*?(\w+)\s*(?:\([^;]*)?;(.*?)\bend\1\b", re.DOTALL)
_NEEDS_ITS_CALLER = re.compile(
    r"[@#]|->|\b(?:wait|fork|force|release)\b|(?:;|\bbegin|\belse|\))\s*[\w.]+(?:\[.*?\])*\s*<="
)
_FOR_HEADER = re.compile(r"\bfor\s*\([^;]*;[^;]*;")
_CONTINUOUS = re.compile(r"\b(?:assign|wire)\b[^;]*")
_WORD = re.compile(r"\w+")
_LOOP = re.compile(r"\bfor\s*\([^;]*;(?P<condition>[^;]+);|\brepeat\s*\((?P<count>[^()]+)\)")
_INDEXED_WRITE = re.compile(r"\]\s*<=")  # As a late write, it would take its index late too.
OPAQUE_ONE = 'bit one = $c1("1");'  # In the package.
_UNKNOWN, _NOT_INLINED = f"{PACKAGE}::one ? (", " /*verilator no_inline_task*/ "
_MOST_COPIED = 1500  # Words, in all copies but one.


def is_outlined(text: str) -> bool:
    return _NOT_INLINED in text or _UNKNOWN in text


def with_rolled_loops(text: str) -> str:
    """Verilator cannot unroll a loop whose bound it does not know."""
    masked, additions = mask(text), []
    for sequence in procedures(masked, "initial", "task", "function"):
        for loop in _LOOP.finditer(masked, sequence.start, sequence.stop):
            if not _INDEXED_WRITE.search(masked, loop.end(), statement_end(masked, loop.start())):
                first, last = loop.span(loop.lastgroup or 0)
                additions += [(first, (1, 0), _UNKNOWN), (last, (0, 0), ") : 0")]
    return inserted(text, additions)


def with_outlined_subroutines(text: str) -> str:
    masked = mask(text)
    found = {it[2]: it for it in _SUBROUTINE.finditer(masked)}
    words = {name: Counter(_WORD.findall(it[3])) for name, it in found.items()}
    calls = {
        name: {callee: own[callee] for callee in found if own[callee] and callee != name} for name, own in words.items()
    }
    try:
        order = list(TopologicalSorter(calls).static_order())
    except CycleError:
        return text
    sizes: dict[str, int] = {}
    inlined = set(_WORD.findall(" ".join(_CONTINUOUS.findall(masked))))  # Verilator must see what those read.
    for name in order:
        sizes[name] = words[name].total() + sum(count * sizes[callee] for callee, count in calls[name].items())
        if _NEEDS_ITS_CALLER.search(";" + _FOR_HEADER.sub(")", found[name][3])) or not inlined.isdisjoint(calls[name]):
            inlined.add(name)
    copies, outlined = Counter(_WORD.findall(_SUBROUTINE.sub(" ", masked))), []
    for name in reversed(order):
        if name not in inlined and (copies[name] - 1) * sizes[name] > _MOST_COPIED:
            outlined.append(found[name].start(3))
            copies[name] = 1
        copies.update({callee: count * copies[name] for callee, count in calls[name].items()})
    return inserted(text, [(offset, (0, 0), _NOT_INLINED) for offset in outlined])
