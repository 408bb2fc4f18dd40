"""The dump, looked up by the model's signals."""

import itertools
import re
from collections import defaultdict
from dataclasses import dataclass

from iccoder_agent.design.expressions import Signal
from iccoder_agent.design.logic import Bits, all_x
from iccoder_agent.design.model import Model
from iccoder_agent.replay.values import from_dump
from iccoder_agent.wave.dump import Dump

# Tools number unnamed blocks differently, and some leave them out.
_UNNAMED = re.compile(r"\.(?:genblk\d+|\$unm_blk_\d+|\$ivl_\w+)")


class DumpNames:
    """Finds the design's names in the dump."""

    def __init__(self, dump: Dump, moved: dict[str, str]) -> None:
        self._dump = dump
        self._moved = moved  # A top module → the scope that holds it in the dump.
        self._loose: dict[str, list[str]] = defaultdict(list)
        for name in dump.variables:
            self._loose[_UNNAMED.sub("", name)].append(name)

    def shown(self, name: str) -> str:
        top, dot, rest = name.partition(".")
        return self._moved.get(top, top) + dot + rest

    def find(self, name: str) -> str | None:
        name = self.shown(name)
        similar = self._loose.get(_UNNAMED.sub("", name), [])
        found = similar[0] if len(similar) == 1 else name
        return found if found in self._dump.variables and self._dump.variables[found].kind == "bits" else None


class Recording:
    """Gives the dumped value of a model's signal, under whichever of its names was dumped."""

    def __init__(self, model: Model, dump: Dump, names: DumpNames) -> None:
        self.model, self.dump, self.names = model, dump, names
        own = {signal: names.find(signal.name) for signal in model.signals if signal.word == signal.width}
        self.misfits = [signal for signal, name in own.items() if name and dump.variables[name].width != signal.width]
        fitting = {signal: name for signal, name in own.items() if name and dump.variables[name].width == signal.width}
        fitting |= {signal: name for signal in model.signals if signal.dimensions and (name := self._as_words(signal))}
        self.dumped: dict[Signal, str] = {}
        for signal in model.signals:
            if name := fitting.get(signal) or next(filter(None, map(fitting.get, model.aliases[signal])), None):
                self.dumped[signal] = name

    def _as_words(self, array: Signal) -> str | None:
        """Verilator dumps a small array word by word."""
        words = []
        for indices in itertools.product(*array.dimensions):
            name = self.names.find(array.name + "".join(f"[{index}]" for index in indices))
            if name is None or self.dump.variables[name].width != array.word:
                return None
            words.append(name)
        return self.dump.join(words)

    def at(self, signal: Signal, time: int) -> Bits:
        return from_dump(self.dump.at(self.dumped[signal], time)) if signal in self.dumped else all_x(signal.width)


@dataclass
class Moment:
    """Stands in for `S` in compiled code. Signals are read just before `time`, except those in `settled`."""

    recording: Recording
    time: int
    settled: frozenset[Signal] | None = frozenset()  # None: all of them.

    def __getitem__(self, slot: int) -> Bits:
        signal = self.recording.model.signals[slot]
        return self.recording.at(signal, self.time - (self.settled is not None and signal not in self.settled))
