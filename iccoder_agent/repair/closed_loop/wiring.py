"""Keeps the mutants of one batch from closing a combinational loop between them.

No such loop is ever switched on, but Verilator cannot know that. It then iterates, and every trial takes twice as long.
"""

from collections import defaultdict
from collections.abc import Iterable

from iccoder_agent.design.expressions import Signal
from iccoder_agent.design.model import Model, Process

Wire = tuple[int, int]  # From a combinational process to one that reads it, each by the number of its first site.


def wires_into(process: Process, reads: Iterable[Signal], model: Model) -> set[Wire]:
    sources = (site.process for signal in reads for site in model.drivers.get(signal, ()))
    found = (it for it in sources if it is not process and _is_combinational(it))
    return {(it.sites[0].number, process.sites[0].number) for it in found} if _is_combinational(process) else set()


def wires_of(model: Model) -> frozenset[Wire]:
    return frozenset(wire for process in model.processes for wire in wires_into(process, process.reads, model))


class Wiring:
    def __init__(self, wires: Iterable[Wire]) -> None:
        self._feeds: dict[int, set[int]] = defaultdict(set)
        self._refused: set[Wire] = set()
        for source, reader in wires:
            self._feeds[source].add(reader)

    def admits(self, wires: Iterable[Wire]) -> bool:
        """They are added if so."""
        new = {(source, reader) for source, reader in wires if reader not in self._feeds[source]}
        if self._refused.isdisjoint(new):
            self._refused.update((source, reader) for source, reader in new if self._leads(reader, source))
        if not self._refused.isdisjoint(new):
            return False
        for source, reader in new:
            self._feeds[source].add(reader)
        return True

    def _leads(self, start: int, goal: int) -> bool:
        pending, seen = [start], {start}
        while pending and goal not in seen:
            pending += (more := self._feeds[pending.pop()] - seen)
            seen |= more
        return goal in seen


def _is_combinational(process: Process) -> bool:
    return process.kind in ("continuous", "combinational") and bool(process.sites)
