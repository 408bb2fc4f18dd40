"""The dumped run, sampled just before each clock edge, as bit slices. Each such edge is an instant."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cache, partial, reduce
from itertools import repeat
from operator import mul, or_, sub

from iccoder_agent.design.expressions import Signal
from iccoder_agent.design.model import Process
from iccoder_agent.design.signal_roles import clock_edges
from iccoder_agent.replay.bit_slices import Slices
from iccoder_agent.replay.recording import Recording

LARGEST_ARRAY = 8192  # Bits. Each takes an integer of some kilobytes.
_MOST_SAMPLES = 60_000  # Of a longer run, the first quarter of these, and the rest from before the failure.
_AS_TWO_STATES = str.maketrans("xzuw-lh", "0000001")
_DIGITS = [bytes(b"01"[byte >> bit & 1] for byte in range(256)) for bit in range(8)]


class Samples:
    def __init__(self, recording: Recording, until: int, failure: int | None = None, most: int = 0) -> None:
        """In a run that is too long, what follows the time of the first `failure` is left out first."""
        self._recording, dump, most = recording, recording.dump, most or _MOST_SAMPLES
        self._edges: dict[tuple[str, bool], list[int]] = {}
        for process in recording.model.processes:
            for name, rising in self._clocks(process):
                if (name, rising) not in self._edges:
                    changes = dump.between(name, 0, until)
                    pairs = zip(changes.times, changes.values, strict=True)
                    self._edges[name, rising] = [time - 1 for time, value in pairs if value == rising and time]
        times = {time for edges in self._edges.values() for time in edges}
        if not times:  # With no clock, each change of an input is an instant.
            inputs = (name for signal, name in recording.dumped.items() if signal.direction == "input")
            times.update(time for name in set(inputs) for time in dump.between(name, 0, until).times)
        self.times = sorted(times | {until})
        if failure is not None:
            del self.times[max(_MOST_SAMPLES, bisect_left(self.times, failure) + 2) :]
        self.is_whole = len(self.times) <= most
        if not self.is_whole:
            del self.times[most // 4 : -most * 3 // 4]
        self.always = (1 << len(self.times)) - 1
        self.arrays: dict[Signal, Slices] = {}  # Those that were rebuilt from their writes.
        self._fired = {edge: self.mask_of(times) for edge, times in self._edges.items()}
        self._sliced: dict[Signal, Slices] = {}
        self._first_from = cache(partial(bisect_left, self.times))

    def instant(self, time: int) -> int:
        """The one whose sample a statement saw that ran at `time`."""
        return min(bisect_left(self.times, time - 1), len(self.times) - 1)

    def mask_of(self, times: Iterable[int]) -> int:
        """The instants that were sampled at one of these times."""
        wanted = set(times)
        return int("".join("1" if time in wanted else "0" for time in reversed(self.times)), 2)

    def firings(self, process: Process) -> int:
        if process.kind == "initial":
            return 1
        return reduce(or_, (self._fired[edge] for edge in self._clocks(process)), 0) or self.always

    def is_dumped(self, signal: Signal) -> bool:
        return signal in self._recording.dumped and not (signal.dimensions and signal.width > LARGEST_ARRAY)

    def read(self, signal: Signal) -> Slices:
        """Empty for an array whose words are unknown."""
        if not self.is_dumped(signal):
            return self.arrays.get(signal, []) if signal.dimensions else [0] * signal.width
        if (wire := self._recording.model.aliases[signal][0]) not in self._sliced:
            self._sliced[wire] = self._slice(self._recording.dumped[signal], signal.width)
        return self._sliced[wire]

    def changes(self, signal: Signal) -> int:
        """The instants whose sample differs from the one before."""
        return reduce(or_, (bit ^ bit << 1 for bit in self.read(signal)), 0) & self.always & ~1

    def changes_at_edges(self, signal: Signal) -> int:
        """Those of `changes` that were made at the edge before, rather than between the two."""
        times = self._recording.dump.changes(self._recording.dumped[signal]).times
        return self.mask_of(time - 1 for time in times) << 1 & self.changes(signal)

    def _clocks(self, process: Process) -> list[tuple[str, bool]]:
        dumped, clocks = self._recording.dumped, clock_edges(process) if process.edges else []
        return [(dumped[signal], rising) for signal, rising in process.edges if signal in clocks and signal in dumped]

    def _slice(self, name: str, width: int) -> Slices:
        """Writes the value at each instant into one long string of bytes, of which each column holds eight slices."""
        changes, size = self._recording.dump.between(name, 0, self.times[-1]), (width + 7) // 8
        values = [it if type(it) is int else int(str(it).translate(_AS_TWO_STATES), 2) for it in (0, *changes.values)]
        starts = [0, *map(self._first_from, changes.times), len(self.times)]
        words = map(int.to_bytes, values, repeat(size))
        whole = b"".join(map(mul, words, map(sub, starts[1:], starts)))[::-1]
        used, columns = reduce(or_, values), [whole[position::size] for position in range(size)]
        return [int(columns[bit // 8].translate(_DIGITS[bit % 8]), 2) if used >> bit & 1 else 0 for bit in range(width)]
