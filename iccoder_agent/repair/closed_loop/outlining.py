"""Keeps Verilator from copying a testbench's code, which every batch compiles again.

It inlines every task and function, and unrolls every short loop. A reference model that is reached from twenty calls,
or a stack of protocol tasks, then takes minutes to compile.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from graphlib import CycleError

from iccoder_agent.design.scan import inserted, mask, procedures, statement_end
from iccoder_agent.mutate.schemata import PACKAGE
from iccoder_agent.repair.closed_loop.call_graph import NOT_INLINED, SUBROUTINE, WORD, CallGraph
from iccoder_agent.repair.closed_loop.recursion import original_of
from iccoder_agent.repair.closed_loop.refusals import Refusal, WideFunction
from iccoder_agent.repair.closed_loop.scheduling import declaration_ends
from iccoder_agent.repair.closed_loop.syntax import CONTINUOUS, FOR, TARGET
from iccoder_agent.repair.closed_loop.wide_functions import with_values_set_aside

_NEEDS_ITS_CALLER = re.compile(r"->|\b(?:fork|force|release)\b")
_IS_TIMED = re.compile(r"[@#]|\bwait\b|(?:;|\bbegin|\belse|\))\s*[\w.]+(?:\[.*?\])*\s*<=")
_WRITTEN = re.compile(rf"({TARGET}|\{{[^{{}};]*\}})\s*[-+^|&]?=(?!=)")
_LOOP = re.compile(rf"{FOR}|\brepeat\s*\((?P<count>[^()]+)\)")
_INDEXED_WRITE = re.compile(r"\]\s*<=")  # As a late write, it would take its index late too.
OPAQUE_ONE = 'bit one = $c1("1");'  # In the package.
_UNKNOWN = f"{PACKAGE}::one ? ("
_MOST_COPIED = 1500  # Words, in all copies but one.
_MOST_TIMED_COPIED = 15_000  # A task that waits runs slower and less surely when outlined.


def is_outlined(text: str) -> bool:
    return NOT_INLINED in text or _UNKNOWN in text


def outlining_options(texts: Iterable[str]) -> tuple[str, ...]:
    """Verilator 5.006 moves statements, and carries constants, past the call of a task that it has not inlined."""
    return ("-fno-reorder", "-fno-life") if any(NOT_INLINED in text for text in texts) else ()


def with_rolled_loops(text: str) -> str:
    """Verilator cannot unroll a loop whose bound it does not know."""
    masked, additions = mask(text), []
    for sequence in procedures(masked, "initial", "task", "function"):
        for loop in _LOOP.finditer(masked, sequence.start, sequence.stop):
            if not _INDEXED_WRITE.search(masked, loop.end(), statement_end(masked, loop.start())):
                first, last = loop.span(loop.lastgroup or 0)
                additions += [(first, (1, 0), _UNKNOWN), (last, (0, 0), ") : 0")]
    return inserted(text, additions)


def always_inlined(text: str) -> set[str]:
    """The subroutines that need their callers."""
    masked = mask(text)
    continuous = WORD.findall(" ".join(CONTINUOUS.findall(masked)))  # Verilator must see what those read.
    return CallGraph(masked).reaching(_NEEDS_ITS_CALLER, continuous)


def with_outlined_subroutines(text: str, refused: Collection[Refusal] = ()) -> str:
    """The work of a function that Verilator has `refused` to outline moves into one that it can."""
    wide = {it[2] for it in SUBROUTINE.finditer(mask(text)) if WideFunction(original_of(it[2])) in refused}
    masked = mask(text := with_values_set_aside(text, wide))
    found = {it[2]: it for it in SUBROUTINE.finditer(masked)}
    graph = CallGraph(masked)
    timed = graph.reaching(_IS_TIMED)
    try:
        outlined = _most_copied(graph, masked, timed, always_inlined(text) | wide)
    except CycleError:
        return text
    hidden = graph.reached_from(timed.intersection(outlined))
    marks = [(found[name].start(3), NOT_INLINED) for name in outlined]
    marks += _seen_writes(masked, " ".join(found[name][3] for name in hidden))
    return inserted(text, [(offset, (0, 0), mark) for offset, mark in marks])


def _most_copied(graph: CallGraph, masked: str, timed: set[str], inlined: set[str]) -> list[str]:
    copies, outlined = Counter(WORD.findall(SUBROUTINE.sub(" ", masked))), []
    for name in reversed(graph.order):
        most = _MOST_TIMED_COPIED if name in timed else _MOST_COPIED
        if name not in inlined and (copies[name] - 1) * graph.sizes[name] > most:
            outlined.append(name)
            copies[name] = 1
        copies.update({callee: count * copies[name] for callee, count in graph.calls[name].items()})
    return outlined


def _seen_writes(masked: str, bodies: str) -> list[tuple[int, str]]:
    """Verilator updates no logic after a write in an outlined task, unless some process seems to make it too."""
    written = {name for target in _WRITTEN.findall(bodies) for name in WORD.findall(target)}
    return [
        (end, f" initial if ({PACKAGE}::never) @({name}) {name} = ~{name};")
        for name, end in declaration_ends(masked).items()
        if name in written
    ]
