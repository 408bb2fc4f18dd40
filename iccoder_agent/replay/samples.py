"""The dumped run, sampled just before each clock edge, as bit slices."""

from bisect import bisect_right
from functools import partial
from itertools import pairwise
from operator import mul

from iccoder_agent.design.expressions import Signal
from iccoder_agent.design.signal_roles import clocks
from iccoder_agent.replay.bit_slices import Slices
from iccoder_agent.replay.recording import Recording

_MOST_SAMPLES = 30_000  # Of a longer run, the first quarter of these and the rest from its end.
_AS_TWO_STATES = str.maketrans("xzuw-lh", "0000001")


class Samples:
    def __init__(self, recording: Recording, until: int) -> None:
        self._recording, dump = recording, recording.dump
        edges = {
            (recording.dumped[signal], rising)
            for known in [clocks(recording.model)]
            for process in recording.model.processes
            for signal, rising in process.edges
            if not process.in_bench and signal in known and signal in recording.dumped
        }
        times: set[int] = set()
        for name, rising in edges:
            changes = dump.between(name, 0, until)
            times.update(time - 1 for time, value in zip(changes.times, changes.values, strict=True) if value == rising)
        if not edges:  # With no clock, each change of an input is an instant.
            inputs = (name for signal, name in recording.dumped.items() if signal.direction == "input")
            times.update(time for name in set(inputs) for time in dump.between(name, 0, until).times)
        self.times = sorted(time for time in times if time >= 0) or [until]
        if len(self.times) > _MOST_SAMPLES:
            del self.times[_MOST_SAMPLES // 4 : -_MOST_SAMPLES * 3 // 4]
        self.always = (1 << len(self.times)) - 1
        self._sliced: dict[str, Slices] = {}

    def read(self, signal: Signal) -> Slices:
        if (name := self._recording.dumped.get(signal)) is None:
            return [0] * signal.width
        if name not in self._sliced:
            self._sliced[name] = self._slice(name, signal.width)
        return self._sliced[name]

    def _slice(self, name: str, width: int) -> Slices:
        """Writes the value at each instant into one long string, whose every `width`th character is then one slice."""
        changes, spelling = self._recording.dump.between(name, 0, self.times[-1]), f"0{width}b"
        starts = [0, *map(partial(bisect_right, self.times), (time - 1 for time in changes.times)), len(self.times)]
        texts = (format(value, spelling) if isinstance(value, int) else str(value) for value in (0, *changes.values))
        whole = "".join(map(mul, texts, (end - start for start, end in pairwise(starts))))
        whole = whole.translate(_AS_TWO_STATES)[::-1]
        return [int(column, 2) if "1" in (column := whole[position::width]) else 0 for position in range(width)]
