"""An open dump: the choice of reader, and a bounded cache of the signals read so far."""

import os
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from operator import itemgetter
from time import time_ns

from iccoder_agent.errors import IccoderError
from iccoder_agent.process.caches import FileCache
from iccoder_agent.wave.layout import Layout
from iccoder_agent.wave.model import Changes, Reader, ReaderFailed, Value, Variable, concatenate, settle
from iccoder_agent.wave.tidy import TidyFile, tidy
from iccoder_agent.wave.times import format_time
from iccoder_agent.wave.vcdvcd_reader import VcdvcdReader
from iccoder_agent.wave.wellen_reader import WellenReader
from iccoder_agent.workspace.paths import Workspace, signature
from iccoder_agent.workspace.settings import format_size

_CACHED_CHANGES = 4_000_000
_CLOCK_STEP_NS = 20_000_000
_OPEN_DUMPS: FileCache["Dump"] = FileCache(2)


class Dump:
    def __init__(self, path: str, source: TidyFile, reader: str) -> None:
        self.path = path
        self.notes = [f"{path} ends in the middle of a line, which was left out."] if source.was_cut else []
        self.end_time = source.end_time
        # What the summary has said of each cached signal, with the names of its states.
        self.descriptions: dict[str, tuple[object, list[str]]] = {}
        self._source = source
        self._untried = [kind for kind in (WellenReader, VcdvcdReader) if reader in ("auto", kind.name)]
        self._tried_both = reader == "auto"
        self._problems: list[str] = []
        self._raw: OrderedDict[str, Sequence[tuple[int, Value]]] = OrderedDict()
        self._settled: dict[str, Changes] = {}
        self._joined: dict[str, tuple[Variable, list[str]]] = {}
        self.reader = self._next_reader()
        self.tick: Fraction | None = source.header.tick if source.header else getattr(self.reader, "tick", None)

    def __del__(self) -> None:
        self._source.file.close()

    @property
    def variables(self) -> dict[str, Variable]:
        return self.reader.variables

    def time(self, ticks: int) -> str:
        return format_time(ticks, self.tick)

    def join(self, words: list[str]) -> str:
        """A name by which an array that was dumped word by word can be read as one vector, the first word lowest."""
        name = f"{{{words[-1]}…{words[0]}}}"
        self._joined[name] = Variable(name, sum(self.variables[word].width for word in words), "bits"), words
        return name

    def load(self, names: Sequence[str]) -> None:
        """Reads these signals together, which for vcdvcd is one pass over the file instead of many."""
        for name in (name for name in names if name in self._joined and name not in self._raw):
            self.load(words := self._joined[name][1])
            self._raw[name] = concatenate([(self.variables[word], self.changes(word)) for word in words])
        missing = [name for name in names if name not in self._raw]
        if not missing:
            return None
        wanted, total = set(names), sum(map(len, self._raw.values()))
        for name in [name for name in self._raw if name not in wanted and name not in self._joined]:
            if total > _CACHED_CHANGES:
                total -= len(self._raw.pop(name))
                self._settled.pop(name, None)
                self.descriptions.pop(name, None)
        while True:
            try:
                return self._raw.update(zip(missing, self.reader.read(missing), strict=True))
            except ReaderFailed as error:
                self._problems.append(f"{self.reader.name}: {error}")
                self.reader = self._next_reader()

    def changes(self, name: str) -> Changes:
        if name not in self._settled:
            self.load([name])
            self._settled[name] = settle(self._variable(name), self._raw[name])
        return self._settled[name]

    def between(self, name: str, start: int, end: int) -> Changes:
        """Only what is needed to know the signal from `start` to `end`."""
        self.load([name])
        raw = self._raw[name]
        first, last = (bisect_right(raw, time, key=itemgetter(0)) for time in (start, end))
        return settle(self._variable(name), raw, first - 1, last)

    def around(self, name: str, time: int) -> Changes:
        """The few changes on either side of `time`."""
        self.load([name])
        position = bisect_right(self._raw[name], time, key=itemgetter(0))
        return settle(self._variable(name), self._raw[name], position - 8, position + 8)

    def at(self, name: str, time: int) -> Value:
        return (self._settled.get(name) or self.between(name, time, time)).at(time)

    def first_values(self, name: str, most: int) -> list[Value]:
        self.load([name])
        return [value for _, value in self._raw[name][:most]]

    def declared_type(self, name: str) -> str:
        """Its sign and range, as far as the dump says."""
        return self._declared_types.get(name) or f"[{self.variables[name].width - 1}:0]"

    @cached_property
    def _declared_types(self) -> dict[str, str]:
        return Layout(self._source).types if self._source.header else {}

    def count(self, name: str) -> int:
        """About how many changes the signal has, without converting them."""
        self.load([name])
        return len(self._raw[name])

    def _variable(self, name: str) -> Variable:
        return self._joined[name][0] if name in self._joined else self.variables[name]

    def _next_reader(self) -> Reader:
        while self._untried:
            kind = self._untried.pop(0)
            try:
                return kind(self._source)
            except ReaderFailed as error:
                self._problems.append(f"{kind.name}: {error}")
        _OPEN_DUMPS.drop(self.path)
        advice = "make the dump again" if self._tried_both else "try --wave-reader auto"
        raise IccoderError(f"Cannot read {self.path} ({'; '.join(self._problems)}); {advice}.")


def open_dump(workspace: Workspace, given: str) -> Dump:
    path = workspace.resolve(given)
    reader, limits = workspace.settings.wave_reader, workspace.limits
    with workspace.open(path) as file:
        status = os.fstat(file.fileno())
        if status.st_size > limits.max_dump:
            raise IccoderError(f"{path} is {format_size(status.st_size)}, over {limits.cite('max_dump')}.")

        def build() -> Dump:
            return Dump(path, tidy(os.fdopen(os.dup(file.fileno()), "rb"), path, limits), reader)

        # File times move in steps, so a file this new could change again and keep its signature.
        unsettled = 0 <= time_ns() - status.st_ctime_ns < _CLOCK_STEP_NS
        return _OPEN_DUMPS.get([path], (workspace.root, signature(status), reader, unsettled and object()), build)
