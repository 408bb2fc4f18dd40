"""The moments at which a machine's inputs changed in the dump, and what they changed to."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from iccoder_agent.design.expressions import Signal
from iccoder_agent.design.logic import Bits
from iccoder_agent.design.signal_roles import clock_edges
from iccoder_agent.replay.machine import Inputs, Machine
from iccoder_agent.replay.recording import Recording
from iccoder_agent.replay.values import from_dump


@dataclass(frozen=True)
class Stimulus:
    times: list[int]
    changes: list[Inputs]

    def split(self, early: Collection[int]) -> list[tuple[Inputs, Inputs]]:
        return [
            (
                [change for change in changes if change[0] in early],
                [change for change in changes if change[0] not in early],
            )
            for changes in self.changes
        ]


def read_stimulus(machine: Machine, recording: Recording, start: int, end: int) -> Stimulus:
    """The first moment is `start`, and sets every input."""
    by_time: dict[int, list[tuple[int, Bits]]] = defaultdict(list, {start: []})
    for signal in machine.inputs:
        if name := recording.dumped.get(signal):
            changes = recording.dump.between(name, start, end)
            for time, value in zip(changes.times, map(from_dump, changes.values), strict=True):
                by_time[max(time, start)].append((signal.slot, value))
    times = sorted(by_time)
    return Stimulus(times, [by_time[time] for time in times])


def clock_inputs(machine: Machine) -> list[Signal]:
    """Inputs that reach an edge through wires and gates."""
    found = [signal for process in machine.clocked for signal in clock_edges(process)]
    for signal in found:
        for process in machine.writers.get(signal, ()):
            if process.kind == "continuous":
                found += set(process.reads) - set(found)
    return [signal for signal in machine.inputs if signal in found]
