"""Keeps Verilator from copying a testbench's code, which every batch compiles again.

It inlines every task and function, and unrolls every short loop. A reference model that is reached from twenty calls,
or a stack of protocol tasks, then takes minutes to compile.
"""

import re
from collections import Counter
from graphlib import CycleError, TopologicalSorter

from iccoder_agent.design.scan import inserted, mask, procedures, statement_end
from iccoder_agent.mutate.schemata import PACKAGE
from iccoder_agent.repair.closed_loop.idioms import TARGET
from iccoder_agent.repair.closed_loop.scheduling import plain_variables

_SUBROUTINE = re.compile(r"\b(task|function)\b(?:[^;(\[]|\[[^\]]*\])*?(\w+)\s*(?:\([^;]*)?;(.*?)\bend\1\b", re.DOTALL)
_NEEDS_ITS_CALLER = re.compile(r"->|\b(?:fork|force|release)\b")
_IS_TIMED = re.compile(r"[@#]|\bwait\b|(?:;|\bbegin|\belse|\))\s*[\w.]+(?:\[.*?\])*\s*<=")
_WRITTEN = re.compile(rf"({TARGET}|\{{[^{{}};]*\}})\s*[-+^|&]?=(?!=)")
_FOR_HEADER = re.compile(r"\bfor\s*\([^;]*;[^;]*;")
_CONTINUOUS = re.compile(r"\b(?:assign|wire)\b[^;]*")
_WORD = re.compile(r"\w+")
_LOOP = re.compile(r"\bfor\s*\([^;]*;(?P<condition>[^;]+);|\brepeat\s*\((?P<count>[^()]+)\)")
_INDEXED_WRITE = re.compile(r"\]\s*<=")  # As a late write, it would take its index late too.
OPAQUE_ONE = 'bit one = $c1("1");'  # In the package.
_UNKNOWN, _NOT_INLINED = f"{PACKAGE}::one ? (", " /*verilator no_inline_task*/ "
_MOST_COPIED = 1500  # Words, in all copies but one.
_MOST_TIMED_COPIED = 15_000  # A task that waits runs slower and less surely when outlined.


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
    timed: set[str] = set()
    for name in order:
        sizes[name] = words[name].total() + sum(count * sizes[callee] for callee, count in calls[name].items())
        body = ";" + _FOR_HEADER.sub(")", found[name][3])
        for kind, sign in ((inlined, _NEEDS_ITS_CALLER), (timed, _IS_TIMED)):
            if sign.search(body) or not kind.isdisjoint(calls[name]):
                kind.add(name)
    copies, outlined = Counter(_WORD.findall(_SUBROUTINE.sub(" ", masked))), []
    for name in reversed(order):
        most = _MOST_TIMED_COPIED if name in timed else _MOST_COPIED
        if name not in inlined and (copies[name] - 1) * sizes[name] > most:
            outlined.append(name)
            copies[name] = 1
        copies.update({callee: count * copies[name] for callee, count in calls[name].items()})
    hidden = timed.intersection(outlined)
    for name in reversed(order):
        hidden.update(calls[name] if name in hidden else ())
    marks = [(found[name].start(3), _NOT_INLINED) for name in outlined]
    marks += _seen_writes(masked, " ".join(found[name][3] for name in hidden))
    return inserted(text, [(offset, (0, 0), mark) for offset, mark in marks])


def _seen_writes(masked: str, bodies: str) -> list[tuple[int, str]]:
    """Verilator updates no logic after a write in an outlined task, unless some process seems to make it too."""
    written = {name for target in _WRITTEN.findall(bodies) for name in _WORD.findall(target)}
    return [
        (end, f" initial if ({PACKAGE}::never) @({name}) {name} = ~{name};")
        for name, end in plain_variables(masked, [[name] for name in written]).items()
    ]
