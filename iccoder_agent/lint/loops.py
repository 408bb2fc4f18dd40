"""Combinational loops. A cycle of signals is only a candidate, since one bit of a vector may feed the next.

So the logic on such cycles is expanded bit by bit. A vertex is then a settled bit of a signal, a bit as one step
writes it, or a bit of an expression in one step.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from iccoder_agent.design.expressions import Expr, Ref, Select, Signal, indices, is_op
from iccoder_agent.design.model import Site
from iccoder_agent.lint import folding
from iccoder_agent.lint.circuit import Circuit
from iccoder_agent.lint.rules import warning
from iccoder_agent.lint.unrolling import Step, leaves
from iccoder_agent.sim.diagnostic import Diagnostic

_WIDEST = 1 << 14
_MOST_LOOPS, _MOST_NAMED = 50, 8
_ALL = -1  # For a bit: any of them.


class _Bit(NamedTuple):
    step: Step | None  # None once it has settled.
    of: Signal | Expr
    bit: int


def combinational_loops(circuit: Circuit) -> Iterator[Diagnostic]:
    steps = [step for step in circuit.steps() if step.writes and _is_combinational(step.site)]
    graph = _BitGraph(steps, _on_cycles(steps)).expanded()
    for _ in range(_MOST_LOOPS):
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            cycle: list[_Bit] = error.args[1]
        writes = [(it.step.site, it.of) for it in cycle[1:] if it.step and isinstance(it.of, Signal)]
        first = min(range(len(writes)), key=lambda at: (writes[at][0].kind != "assign", writes[at][0].span))
        site, subject = writes[first]
        names = list(dict.fromkeys(it.leaf for _, it in writes[first:] + writes[:first] if not it.temporary))
        path = " → ".join([*names[:_MOST_NAMED], *(["…"] if names[_MOST_NAMED:] else []), subject.leaf])
        fix = "put a register in the loop, or correct the name that closes it"
        yield warning("combinational-loop", site.span, f"a loop with no register in it: {path}", fix)
        reported = {signal for _, signal in writes}
        graph = {vertex: sources for vertex, sources in graph.items() if vertex.of not in reported}


def _is_combinational(site: Site) -> bool:
    process = site.process
    keeps = isinstance(site.value, Ref) and site.reads == site.writes  # That is a latch.
    is_plain = not process.problem if process.kind == "continuous" else not (process.is_latch or process.has_waits)
    return process.kind in ("continuous", "combinational") and is_plain and not keeps


def _on_cycles(steps: list[Step]) -> set[Signal]:
    """Or between them. Within a block, a variable that is read after it is set closes no cycle by itself."""
    sources: dict[Signal, set[Signal]] = defaultdict(set)
    sinks: dict[Signal, set[Signal]] = defaultdict(set)
    for step in steps:
        parts = (step, *step.conditions)
        for target in (access.signal for access in step.writes):
            read = {
                it.signal for part in parts for it in part.reads if it.signal is not target or target in part.exposed
            }
            sources[target] |= read
            for source in read:
                sinks[source].add(target)
    return {it for it in _unsortable(sources) & _unsortable(sinks) if it.width <= _WIDEST}


def _unsortable(graph: Mapping[Signal, set[Signal]]) -> set[Signal]:
    sorter, left = TopologicalSorter(graph), set(graph)
    with suppress(CycleError):
        sorter.prepare()
    while ready := sorter.get_ready():
        sorter.done(*ready)
        left.difference_update(ready)
    return left


class _BitGraph:
    def __init__(self, steps: list[Step], candidates: set[Signal]) -> None:
        self._candidates = candidates
        self._writers: dict[Signal, list[tuple[Step, int]]] = defaultdict(list)
        for step in steps:
            for signal, bits, _ in step.writes:
                if signal in candidates:
                    self._writers[signal].append((step, bits))

    def expanded(self) -> dict[_Bit, list[_Bit]]:
        graph: dict[_Bit, list[_Bit]] = {}
        pending = [_Bit(None, signal, bit) for signal in self._writers for bit in range(signal.width)]
        while pending:
            if (vertex := pending.pop()) not in graph:
                graph[vertex] = list(self._sources(*vertex))
                pending += graph[vertex]
        return graph

    def _sources(self, step: Step | None, of: Signal | Expr, bit: int) -> Iterator[_Bit]:
        if isinstance(of, Expr):
            assert step
            if isinstance(of, Ref):
                yield from self._read(step, of, bit)
            else:
                yield from (_Bit(step, *it) for it in _operand_bits(of, bit, step.known))
        elif step:
            yield from _written(step, of, bit)
        else:
            yield from (_Bit(writer, of, bit) for writer, bits in self._writers[of] if bits >> bit & 1)

    def _read(self, step: Step, node: Ref, bit: int) -> Iterator[_Bit]:
        signal = node.signal
        if signal not in self._candidates or signal.slot in step.known:
            return
        if bit == _ALL:
            yield from (_Bit(step, node, each) for each in range(signal.width))
        elif step.exposed.get(signal, 0) >> bit & 1:
            yield _Bit(None, signal, bit)
        else:
            for writer, bits in self._writers[signal]:
                if bits >> bit & 1 and writer.site.process is step.site.process and writer.number < step.number:
                    yield _Bit(writer, signal, bit)


def _written(step: Step, signal: Signal, bit: int) -> Iterator[_Bit]:
    target, value, below = step.site.target, step.site.value, 0
    assert target and value
    yield from (_Bit(it, it.site.value, _ALL) for it in step.conditions if it.site.value)
    for leaf in leaves(target):
        written, low = folding.located(leaf, step.known) or (None, None)
        if written is signal and low is None:
            yield from (_Bit(step, part, _ALL) for part in (value, *indices(leaf)))
        elif written is signal and low is not None and 0 <= bit - low < leaf.width:
            yield from (_Bit(step, *it) for it in _extended(value, below + bit - low))
        below += leaf.width


def _extended(node: Expr, bit: int) -> list[tuple[Expr, int]]:
    """That bit of it, in a context that may be wider."""
    if bit < 0 or (bit >= node.width and not node.signed):
        return []
    return [(node, min(bit, node.width - 1))]


def _operand_bits(node: Expr, bit: int, known: folding.Known) -> list[tuple[Expr, int]]:
    operands = folding.live_operands(node, known)
    if bit == _ALL:
        return [(node, each) for each in range(node.width)]
    if isinstance(node, Select) and (low := folding.offset(node, known)) is not None:
        return _extended(operands[0], low + bit)
    if is_op(node, "?:"):
        return [*((it, _ALL) for it in operands[:-2]), *(it for arm in operands[-2:] for it in _extended(arm, bit))]
    if is_op(node, "{}"):
        for part in reversed(operands):
            if bit < part.width:
                return [(part, bit)]
            bit -= part.width
    if is_op(node, "{{}}"):
        return [(operands[1], bit % operands[1].width)]
    is_binary = len(operands) == 2
    if is_op(node, "~", "cast", "$signed", "$unsigned") or (is_binary and is_op(node, "&", "|", "^", "~^")):
        fixed = (value >> bit & 1 for it in operands if (value := folding.integer(it, known)) is not None)
        is_masked = is_op(node, "&", "|") and is_op(node, "|") in fixed
        return [] if is_masked else [it for operand in operands for it in _extended(operand, bit)]
    if is_op(node, "+", "-", "*"):
        return [*_extended(node, bit - 1), *(it for operand in operands for it in _extended(operand, bit))]
    if is_op(node, "<<", "<<<", ">>", ">>>") and (count := folding.integer(operands[1], known)) is not None:
        return _extended(operands[0], bit + count if is_op(node, ">>", ">>>") else bit - count)
    return [(operand, _ALL) for operand in operands]
