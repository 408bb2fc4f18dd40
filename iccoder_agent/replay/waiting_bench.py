"""Slices through the testbench's processes that wait, such as its tasks and its `initial` blocks.

Such a process cannot be executed at all instants at once, so it is observed. A variable was written where the dump
shows it changing, from whatever its assignments read. A word of an array was written while its index named it and the
conditions above the write held.
"""

from collections.abc import Iterator
from functools import cache, reduce
from operator import and_, or_
from typing import NamedTuple

from iccoder_agent.design.codegen import constant_value
from iccoder_agent.design.expressions import Expr, Ref, Signal, indices
from iccoder_agent.design.model import Model, Site
from iccoder_agent.replay.bit_slices import Evaluator, back_to, differing
from iccoder_agent.replay.execution import base_of, parts_of
from iccoder_agent.replay.questions import ANY_WORD, STEERING, Step, Value, is_tally, located
from iccoder_agent.replay.samples import Samples
from iccoder_agent.replay.sensitivity import uses


class _Written(NamedTuple):
    """Instants, each the first whose sample shows a write."""

    shown: int
    at_edges: int = 0  # The write was made at the edge before, so it read the sample before.
    cleared: int = 0  # It gave a running total its constant start.


class WaitingBench:
    def __init__(self, model: Model, samples: Samples) -> None:
        self._model, self._samples = model, samples
        self._evaluator = Evaluator(samples.always, samples.read)
        self._of_variable, self._of_array = cache(self._variable_writes), cache(self._array_writes)

    def reads(self, node: Expr, bits: int, instants: int) -> Iterator[Step]:
        """A loop that takes no time may have read any word."""
        for use in uses(node, bits, instants, self._evaluator):
            signal, cost = base_of(use.node), STEERING * use.steers
            assert signal
            counters = [it for index in indices(use.node) for it in index.reads() if it.temporary]
            if signal.dimensions and counters:
                yield Step(Value(signal, ANY_WORD, (1 << signal.word) - 1), use.instants, cost)
            else:
                yield from (Step(value, mask, cost) for value, mask in located(use, use.instants, self._evaluator))

    def writes(self, value: Value, instants: int) -> Iterator[Step]:
        signal, always = value.signal, self._samples.always
        sites = [site for site in self._model.drivers.get(signal, ()) if site.value and site.target]
        if signal.dimensions:
            words = self._of_array(signal)
            found = list(words.values()) if value.word == ANY_WORD else [words.get(value.word, _Written(0))]
        else:  # One that is not in the dump is a function's, and is read as soon as it is written.
            found = [self._of_variable(signal) if self._samples.is_dumped(signal) else _Written(always)]
        last = reduce(or_, (back_to(instants, it.shown, always) & it.shown for it in found), 0)
        at_edges, cleared = (reduce(or_, (it[field] for it in found), 0) for field in (1, 2))
        # A task's statement is one site for each call.
        for site in {(site.span, *site.reads): site for site in sites}.values():
            if mask := last & ~cleared if site.reads else last:
                yield from self._sources(site, value, mask, (mask & ~at_edges) | (mask & at_edges) >> 1)

    def written_words(self, array: Signal) -> list[int]:
        return sorted(self._of_array(array))

    def before_clearing(self, signal: Signal, instants: int) -> int:
        """A total that is checked and then cleared at once shows only in the sample before."""
        written = self._of_variable(signal) if self._samples.is_dumped(signal) else _Written(0)
        just_cleared = instants & written.shown & written.cleared
        return instants ^ just_cleared | just_cleared >> 1

    def _sources(self, site: Site, value: Value, shown: int, read: int) -> Iterator[Step]:
        assert site.value and site.target
        signal = value.signal
        for part, shift in parts_of(site.target):
            if base_of(part) is not signal:
                continue
            for step in self.reads(site.value, value.bits << shift if isinstance(part, Ref) else -1, read):
                assert isinstance(step.question, Value)
                source = step.question.signal
                is_own = source in site.process.writes and not source.dimensions
                yield step._replace(instants=shown >> (source is signal)) if is_own else step
        if site.guards and is_tally(site) and not signal.temporary and (test := site.guards[-1][0]).value:
            for step in self.reads(test.value, -1, read):
                assert isinstance(step.question, Value)
                yield step._replace(instants=shown) if step.question.signal in site.process.writes else step

    def _variable_writes(self, signal: Signal) -> _Written:
        samples, sites = self._samples, self._model.drivers.get(signal, [])
        constants = {constant_value(site.value): site.value for site in sites if site.value and not site.reads}
        starts = [value for known, value in constants.items() if known is not None]
        differs = [differing(samples.read(signal), self._evaluator.assigned(it, signal.width)) for it in starts]
        is_total = any(signal in site.reads for site in sites)
        cleared = samples.always ^ reduce(and_, differs, samples.always) if is_total else 0
        return _Written(samples.changes(signal), samples.changes_at_edges(signal), cleared)

    def _array_writes(self, array: Signal) -> dict[int, _Written]:
        samples, shown = self._samples, dict[int, int]()
        sites = {site.span: site for site in self._model.drivers.get(array, ()) if site.epoch and site.value}
        for site in sites.values():
            assert site.target and site.value
            counters = [it for index in indices(site.target) for it in index.reads()]
            if counters and site.value.reads() and all(map(samples.is_dumped, counters)):
                able = reduce(and_, map(self._holding, site.guards), samples.always) or samples.always
                for low, mask in self._evaluator.offsets(site.target, able):
                    shown[low // array.word] = shown.get(low // array.word, 0) | mask << 1 & samples.always
        return {word: _Written(mask, mask) for word, mask in shown.items()}

    def _holding(self, guard: tuple[Site, bool]) -> int:
        test, outcome = guard
        if not test.value or not all(map(self._samples.is_dumped, test.reads)):
            return self._samples.always
        return self._evaluator.truth(test.value) ^ (0 if outcome else self._samples.always)
