"""Dynamic slices through the testbench, by its record: from a statement that ran to the design's values behind it."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from iccoder_agent.design.codegen import constant_value
from iccoder_agent.design.expressions import Expr, Select, Signal, indices
from iccoder_agent.design.model import Model, Site
from iccoder_agent.replay.bench_events import Event
from iccoder_agent.replay.bench_probes import BenchProbes
from iccoder_agent.replay.bit_slices import back_to
from iccoder_agent.replay.execution import base_of, parts_of
from iccoder_agent.replay.questions import ANY_WORD, MISSED, STEERING, Step, Value, is_tally, moved
from iccoder_agent.replay.samples import Samples
from iccoder_agent.replay.sensitivity import uses

_MOST_PARTS = 32  # Writes of other bits that are passed over in search of a word's wanted ones.
_MOST_WORDS = 16  # Of a larger array that is read at an address which was not recorded, only the latest written count.


class Read(NamedTuple):
    """Some bits of an expression, as an event saw them."""

    event: int
    node: Expr
    bits: int = -1
    cost: int = 0


class _Write(NamedTuple):
    event: int
    bits: int
    shift: int  # From a bit of the word to that of the assigned value.


class Walk:
    """What one slice has been through."""

    def __init__(self, vouched: "Walk | None" = None, is_wrong: bool = False) -> None:
        self.seen: dict[tuple[int, int], int] = {}  # An event and a cost → bits.
        self.vouched = vouched.seen if vouched else {}  # A running sum was right as far as a passing check saw it.
        self.is_wrong = is_wrong


class BenchHistory:
    def __init__(self, model: Model, probes: BenchProbes, events: list[Event], samples: Samples) -> None:
        self._model, self._probes, self._events, self._samples = model, probes, events, samples
        self._by_signal: dict[Signal, list[int]] = defaultdict(list)
        for number, event in enumerate(events):
            for signal in event.site.writes:
                self._by_signal[signal].append(number)
        self._writes, self._shown = cache(self._find_writes), cache(self._find_shown)
        self._uses, self._inputs, self._instant = cache(_static_uses), cache(self._find_inputs), cache(samples.instant)
        self._is_wire, self._order = cache(self._find_is_wire), cache(self._find_order)
        self.reads_followed = 0

    def knows(self, signal: Signal) -> bool:
        return signal in self._probes.written

    def of_value(self, value: Value, instants: int, walk: Walk) -> list[Step]:
        """For a variable that the design read."""
        pending: list[Read] = []
        for word in self._words(value.signal, value.word):
            shown, latest = self._shown(value.signal, word)
            needed = f"{back_to(instants, shown, self._samples.always) & shown:b}"[::-1]
            for found in re.finditer("1", needed):
                pending += self._written(Value(value.signal, word, value.bits), latest[found.start()], 0, walk)
        return self.of_reads(pending, walk)

    def of_reads(self, reads: Iterable[Read], walk: Walk) -> list[Step]:
        leaves: dict[tuple[Value, int], int] = defaultdict(int)
        pending = list(reads)
        while pending:
            number, node, bits, cost = pending.pop()
            event, self.reads_followed = self._events[number], self.reads_followed + 1
            for part, part_bits, steers in self._uses(node, bits):
                signal, total = base_of(part), cost + STEERING * steers
                assert signal
                if self._is_wire(signal):
                    leaves[_located(part, part_bits, event), total] |= 1 << self._instant(event.time)
                elif total <= STEERING and signal in self._by_signal and not (total and signal in event.site.writes):
                    value = _located(part, part_bits, event)
                    for word in self._words_read(value, number):
                        end = self._seen_by(signal, word, number)
                        is_sum = signal in event.site.writes
                        pending += self._written(Value(signal, word, value.bits), end, total, walk, is_sum)
                        if signal.dimensions and walk.is_wrong and not total and not is_sum:
                            pending += self._beside(signal, word, number)
        return [Step(value, instants, cost) for (value, cost), instants in leaves.items()]

    def missed(self, reads: Iterable[Read], since: int, until: int) -> list[Step]:
        """A count that is short, or a word that is stale, was not written when it should have been."""
        read = (signal for it in reads for signal in it.node.reads() if self.knows(signal))
        sites = (site for signal in read for site in self._model.drivers[signal] if site.reads)
        tests = dict.fromkeys(test for site in sites for test, _ in site.guards)
        wires = dict.fromkeys(it for test in tests for it in test.reads if self._is_wire(it) and not it.dimensions)
        return [Step(Value(it, 0, (1 << it.width) - 1), (2 << until) - (1 << since), MISSED) for it in wires]

    def _written(self, value: Value, end: int, cost: int, walk: Walk, is_sum: bool = False) -> Iterator[Read]:
        """By the last writes of those bits, among the word's first `end`."""
        left = value.bits
        for write in reversed(self._writes(value.signal)[value.word][max(0, end - _MOST_PARTS) : end]):
            site, hit = self._events[write.event].site, left & write.bits
            old = walk.seen.get((write.event, cost), 0)
            if hit & ~old and not (is_sum and (write.event, 0) in walk.vouched):
                walk.seen[write.event, cost] = old | hit
                bits = moved(hit, write.shift)
                for node, is_value, more in self._inputs(site):
                    yield Read(write.event, node, bits if is_value and not is_sum else -1, cost + more)
            elif not hit and walk.is_wrong and site.guards and (strobe := site.guards[-1][0].value):
                yield Read(write.event, strobe, -1, cost)
            if not (left := left & ~write.bits):
                return

    def _beside(self, array: Signal, word: int, number: int) -> Iterator[Read]:
        """A write that went astray, or a burst that ended early, is near in address to the word that it missed."""
        for near in (word - 1, word + 1):
            if near in self._writes(array) and (end := self._seen_by(array, near, number)):
                event = self._writes(array)[near][end - 1].event
                inputs = self._inputs(self._events[event].site)
                yield from (Read(event, node, -1, more) for node, _, more in inputs if more)

    def _seen_by(self, signal: Signal, word: int, number: int) -> int:
        """How many of the word's writes an event saw. One with `<=` lands after all that runs at its time."""
        writes, events = self._writes(signal)[word], self._events
        end = bisect_left(writes, (number,))
        while end and not (last := events[writes[end - 1].event]).site.blocking and last.time == events[number].time:
            end -= 1
        return end

    def _words(self, signal: Signal, word: int) -> Iterable[int]:
        return self._writes(signal) if word == ANY_WORD else (word,) if word in self._writes(signal) else ()

    def _words_read(self, value: Value, number: int) -> Iterable[int]:
        """Or the work would be the product of the array's size and the number of its reads."""
        if value.word != ANY_WORD or len(self._writes(value.signal)) <= _MOST_WORDS:
            return self._words(value.signal, value.word)
        order = self._order(value.signal)
        end = bisect_left(order, (number,))
        return dict.fromkeys(word for _, word in order[max(0, end - _MOST_WORDS) : end])

    def _find_order(self, signal: Signal) -> list[tuple[int, int]]:
        """The event and the word of each write."""
        return sorted((write.event, word) for word, writes in self._writes(signal).items() for write in writes)

    def _find_is_wire(self, signal: Signal) -> bool:
        drivers = self._model.drivers.get(signal, ())
        is_driven = any(not it.process.in_bench or it.process.kind == "continuous" for it in drivers)
        return is_driven and (signal in self._model.reactive or not signal.in_bench)

    def _find_inputs(self, site: Site) -> list[tuple[Expr, bool, int]]:
        """Each with whether it is the assigned value, and its cost. A tally records nothing but its condition."""
        inputs = [(site.value, True, 0)] if site.value else []
        inputs += ((it.value, False, 0) for it in self._probes.inlined(site) if it.value)
        inputs += ((index, False, STEERING) for index in (indices(site.target) if site.target else ()))
        counted = site.guards[-1][0] if site.guards and site.reads and is_tally(site) else None
        tests = (test for test, _ in site.guards if test.epoch == site.epoch)
        return inputs + [(test.value, False, STEERING * (test is not counted)) for test in tests if test.value]

    def _find_writes(self, signal: Signal) -> dict[int, list[_Write]]:
        by_word: dict[int, list[_Write]] = defaultdict(list)
        for number in self._by_signal.get(signal, ()):
            event = self._events[number]
            assert event.site.target
            for part, shift in parts_of(event.site.target):
                if base_of(part) is signal and (low := _offset(part, event)) is not None and 0 <= low < signal.width:
                    word, start = divmod(low, signal.word)
                    by_word[word].append(_Write(number, (1 << part.width) - 1 << start, shift - start))
        return dict(by_word)

    def _find_shown(self, signal: Signal, word: int) -> tuple[int, dict[int, int]]:
        """The first instant whose sample shows each write, and how many writes it shows."""
        times = (self._events[write.event].time for write in self._writes(signal)[word])
        latest = {self._instant(time + 1): count for count, time in enumerate(times, 1)}
        return sum(1 << instant for instant in latest), latest


def _static_uses(node: Expr, bits: int) -> list[tuple[Expr, int, bool]]:
    return [(use.node, use.bits, use.steers) for use in uses(node, bits, 1, None)]


def _offset(node: Expr, event: Event) -> int | None:
    if not isinstance(node, Select):
        return 0
    outer, printed = _offset(node.operands[0], event), event.asked(node, "index")
    try:
        index = int(printed, 16) if printed else constant_value(node.operands[1])
    except ValueError:  # It has an X.
        return None
    return None if outer is None or index is None else outer + index * node.scale + node.bias


def _located(node: Expr, bits: int, event: Event) -> Value:
    signal = base_of(node)
    assert signal
    everything = (1 << signal.word) - 1
    while (low := _offset(node, event)) is None:
        node, bits = node.operands[0], -1
    if node.width > signal.word:
        return Value(signal, ANY_WORD, everything)
    return Value(signal, low // signal.word, (bits & (1 << node.width) - 1) << low % signal.word & everything)
