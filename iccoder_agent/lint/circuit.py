"""The design as the rules see it: each process unrolled, and the steps that read and write each signal."""

from collections import defaultdict
from collections.abc import Iterator

from iccoder_agent.design.expressions import Signal
from iccoder_agent.design.model import Model, Process
from iccoder_agent.design.sources import Sources
from iccoder_agent.lint.unrolling import Access, Step, ones, unroll


class Circuit:
    def __init__(self, model: Model, sources: Sources) -> None:
        self.model, self.sources = model, sources
        self.unrolled = [unroll(process) for process in model.processes if _is_hardware(process)]
        self.readers: dict[Signal, list[tuple[Step, Access]]] = defaultdict(list)
        self.writers: dict[Signal, list[tuple[Step, Access]]] = defaultdict(list)
        for step in self.steps():
            for access in step.reads:
                self.readers[access.signal].append((step, access))
            for access in step.writes:
                self.writers[access.signal].append((step, access))
        self._edges = {signal for process in model.processes for signal, _ in process.edges}

    def steps(self) -> Iterator[Step]:
        return (step for unrolled in self.unrolled for step in unrolled.steps)

    def is_local(self, signal: Signal) -> bool:
        """A scratch variable: each block that reads it has assigned it first."""
        if signal.temporary:
            return True
        writers = {step.site.process for step, _ in self.writers[signal]}
        readers = [step for step, _ in self.readers[signal]]
        is_contained = all(step.site.process in writers and signal not in step.exposed for step in readers)
        return bool(readers) and is_contained and not signal.direction and signal not in self._edges

    def is_used(self, signal: Signal) -> bool:
        return bool(self.readers[signal] or signal in self._edges or signal.direction == "output")


def bits_named(signal: Signal, mask: int) -> str:
    """The signal's name, with how much of it is meant if that is not all."""
    if mask == ones(signal.width):
        return signal.leaf
    unit, size = ("word", signal.word) if signal.dimensions else ("bit", 1)
    count = -(-mask.bit_count() // size)
    return f"{count} {unit}{'' if count == 1 else 's'} of {signal.leaf}"


def _is_hardware(process: Process) -> bool:
    return not process.in_bench or all(site.kind == "port" for site in process.sites)
