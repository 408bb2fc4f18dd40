"""Dynamic slices over the whole run: at which instants did each site help to make a value?

The walk goes from question to question, each asked for a mask of instants at once:

- `Value`: why had these bits of this word their value? The answer is the last write to each, however long before.
- `Result`: why did this visit of a site give these bits? The answer is the reads that mattered, and the tests above it.

Each step has a cost, and the cheapest questions go first, so a slice is graded. The path of the data itself costs
nothing. Conditions and addresses cost more, and so does a test that kept a write from happening: they soon lead to
everything that ran.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from operator import or_
from typing import NamedTuple

from iccoder_agent.design.expressions import Expr, Ref, Signal, indices, is_op
from iccoder_agent.design.model import Process, Site
from iccoder_agent.replay.bench_history import BenchHistory, Walk
from iccoder_agent.replay.bit_slices import back_to
from iccoder_agent.replay.execution import Visit, is_case_item, waits
from iccoder_agent.replay.questions import (
    ANY_WORD,
    MISSED,
    REGISTER,
    STEERING,
    Result,
    Step,
    Value,
    is_tally,
    located,
    moved,
)
from iccoder_agent.replay.sensitivity import Use, uses
from iccoder_agent.replay.waiting_bench import WaitingBench
from iccoder_agent.replay.whole_run import WholeRun

_MOST_COST = 24
_MOST_RECORDED_COST = 10  # A record is walked one event at a time, which distant conditions are not worth.
# Of the work left. Further questions wait for the next cost, so that a long chain cannot starve its branches.
_SHARE_OF_THE_DATA, _SHARE_PER_COST = 0.7, 0.3
_MOST_SHAPES = 3  # Sets of bits asked of one word, after which whole bytes are, and then all.
_LONGEST_COPY = 24  # Wires through which a register may get its own value back.
_LARGE_PROCESS = 40  # Sites. A `case` of constants in a smaller one is control rather than a table.
_LONGEST_CASE = 48  # Items. In a longer one, those that did not match are no suspects.


class _Write(NamedTuple):
    """A write, where it lands in one word."""

    visit: Visit
    bits: int
    shift: int  # From a bit of the word to that of the assigned value.
    instants: int


class RunSlice:
    """For each site, the instants at which it is in the slice. For each signal, those at which a write would be."""

    def __init__(self) -> None:
        self.by_cost: dict[Site | Signal, dict[int, int]] = defaultdict(dict)  # Cheapest first.
        self.data_bits: dict[Site | Signal, int] = defaultdict(int)  # Of a site's value, those that became the data.
        self.in_bench = Walk()

    def add(self, key: Site | Signal, cost: int, instants: int) -> None:
        masks = self.by_cost[key]
        masks[cost] = masks.get(cost, 0) | instants

    def instants(self, key: Site | Signal, most_cost: int = _MOST_COST) -> int:
        return reduce(or_, (mask for cost, mask in self.by_cost.get(key, {}).items() if cost <= most_cost), 0)


class Dependences:
    def __init__(self, run: WholeRun) -> None:
        self.run, self._model, self._samples = run, run.model, run.samples
        self.waiting = WaitingBench(run.model, run.samples)
        self.history: BenchHistory | None = None  # If the testbench was recorded.
        # Each slice asks for much the same, and these depend on no instant.
        self._writes, self._uses, self._misses = cache(self._find_writes), cache(self._find_uses), cache(self._missed)
        self._atoms = cache(self._find_atoms)
        self._kept, self._writers = cache(self._find_kept), cache(self._executed_writers)

    def slice(self, starts: Iterable[Step], work: int, most_cost: int = _MOST_COST, stalled: int = 0) -> RunSlice:
        """`work` is the most questions to answer. At the instants `stalled`, what is not written is the failure."""
        found = RunSlice()
        waiting: list[dict[Value | Result, int]] = [{} for _ in range(most_cost + 1)]
        asked: dict[Value | Result, int] = {}
        shapes: dict[tuple[Signal, int], set[int]] = defaultdict(set)

        def ask(steps: Iterable[Step], cost: int) -> None:
            for question, instants, more in steps:
                if instants and cost + more <= most_cost:
                    if isinstance(question, Value) and question.bits not in (known := shapes[question[:2]]):
                        question = Value(*question[:2], _coarsened(question, known))
                    queue = waiting[cost + more]
                    queue[question] = queue.get(question, 0) | instants

        ask(starts, 0)
        for cost, queue in enumerate(waiting):
            until = int(work * (1 - (_SHARE_PER_COST if cost else _SHARE_OF_THE_DATA)))
            while queue and work > until:
                for question in list(queue):
                    old = asked.get(question, 0)
                    asked[question] = old | queue.pop(question)
                    if instants := asked[question] ^ old:
                        work -= 1
                        if isinstance(question, Value):
                            ask(self._explain(question, instants, cost, found, stalled), cost)
                        else:
                            found.add(question.visit.site, cost, instants)
                            found.data_bits[question.visit.site] |= 0 if cost else question.bits
                            ask(self.causes(question, instants), cost)
            ask([Step(question, instants, 1) for question, instants in queue.items()], cost)
        return found

    def causes(self, result: Result, instants: int) -> Iterator[Step]:
        visit = result.visit
        for use, fixed in self._uses(result):
            if mask := instants & use.instants:
                cost = STEERING * use.steers
                for value, part in [(fixed, mask)] if fixed else located(use, mask, visit.evaluator):
                    yield from self._read(visit, value, part, cost)
        if guard := visit.guard:
            site = visit.site
            # A table's index is its data, and a testbench's tally records nothing but its condition.
            is_data = is_tally(site) and (site.process.in_bench or self._is_table_item(guard.site))
            yield Step(Result(guard, 1), instants, 0 if is_data else REGISTER if site.kind == "test" else STEERING)

    def _is_table_item(self, test: Site) -> bool:
        return is_case_item(test) and test.process.kind != "clocked" and len(test.process.sites) > _LARGE_PROCESS

    def written_words(self, array: Signal) -> list[int]:
        words = {word for process in self._writers(array) for word in self._writes(process, array)}
        return sorted(words) or self.waiting.written_words(array)

    def _executed_writers(self, signal: Signal) -> list[Process]:
        writers = dict.fromkeys(site.process for site in self._model.drivers.get(signal, ()))
        return [it for it in writers if not (it.in_bench and (it.kind == "initial" or waits(it)))]

    def _find_uses(self, result: Result) -> list[tuple[Use, Value | None]]:
        """Each with what it reads, unless that depends on the instant."""
        (visit, bits), always, site = result, self._samples.always, result.visit.site
        found = (
            list(uses(site.value, -1 if site.kind == "test" else bits, always, visit.evaluator)) if site.value else []
        )
        for index in indices(site.target) if site.target else ():
            found += uses(index, -1, always, visit.evaluator, True)
        places = (
            located(use, always, visit.evaluator) if not any(it.reads() for it in indices(use.node)) else []
            for use in found
        )
        return [(use, place[0][0] if len(place) == 1 else None) for use, place in zip(found, places, strict=True)]

    def _read(self, visit: Visit, value: Value, instants: int, cost: int) -> Iterator[Step]:
        """A blocking assignment earlier in the process may have given the value."""
        process, left = visit.site.process, {value.bits: instants}
        if len(process.sites) > 1 and value.signal in self.run.execution(process).writes:
            writes = self._writes(process, value.signal).get(value.word, ())
            earlier = [it for it in writes if it.visit.site.blocking and it.visit.order < visit.order]
            yield from _last_writes(earlier, left, cost)
            if earlier and not value.signal.temporary:
                missed = self._misses(process, value.signal)
                yield from (Step(Result(it, 1), instants & mask, cost + MISSED) for it, mask in missed)
        if not value.signal.temporary:
            yield from (Step(value._replace(bits=bits), mask, cost) for bits, mask in left.items())

    def _explain(self, value: Value, instants: int, cost: int, found: RunSlice, stalled: int) -> Iterator[Step]:
        signal = value.signal
        if self.history and self.history.knows(signal):
            yield from self.history.of_value(value, instants, found.in_bench) if cost <= _MOST_RECORDED_COST else ()
            return
        if not (executed := self._writers(signal)):
            yield from self.waiting.writes(value, instants)
        for process in executed:
            if value.word == ANY_WORD:
                yield from (Step(value._replace(word=word), instants) for word in self._writes(process, signal))
                continue
            writes, needed = self._writes(process, signal).get(value.word, []), instants
            if process.kind == "initial":
                yield from _last_writes(writes, {value.bits: 1}, MISSED)
                continue
            if process.kind == "clocked":
                needed, kept = 0, self._kept(process, signal)
                for bits, written in self._atoms(process, value):
                    needed |= (since := back_to(instants >> 1, written & ~kept, self._samples.always))
                    yield from _last_writes(writes, {bits: since & written & ~kept}, REGISTER if cost else 0)
                    yield from _last_writes(writes, {bits: since & written & kept}, MISSED) if kept else ()
                if signal.dimensions and not cost:
                    yield from self._writes_beside(process, value, instants)
            else:
                yield from _last_writes(writes, {value.bits: instants}, 0)
            found.add(signal, cost, needed)
            missed = MISSED * (2 if signal.dimensions else 1)  # A word is idle for most of its life.
            for test, mask in self._misses(process, signal):
                yield Step(Result(test, 1), needed & mask, missed)
                if stalled:
                    yield Step(Result(test, 1), needed & mask & stalled, REGISTER)

    def _writes_beside(self, process: Process, value: Value, instants: int) -> Iterator[Step]:
        """A write that went astray, or a burst that ended early, is near in address to the word that it missed."""
        for word in (value.word - 1, value.word, value.word + 1):
            writes = self._writes(process, value.signal).get(word, [])
            written = reduce(or_, (it.instants for it in writes), 0)
            last = back_to(instants >> 1, written, self._samples.always) & written
            for write in writes:
                yield Step(Result(write.visit, 0), last & write.instants, STEERING)
            if word == value.word:
                yield from (Step(Result(it, 1), last & mask) for it, mask in self._misses(process, value.signal))

    def _find_writes(self, process: Process, signal: Signal) -> dict[int, list[_Write]]:
        by_word: dict[int, list[_Write]] = defaultdict(list)
        size = signal.word
        for visit, target, _, shift in self.run.execution(process).writes.get(signal, ()):
            for low, instants in visit.evaluator.offsets(target, visit.mask):
                for word in range(max(0, low) // size, (min(low + target.width, signal.width) - 1) // size + 1):
                    start = low - word * size
                    bits = moved((1 << target.width) - 1, start) & (1 << size) - 1
                    by_word[word].append(_Write(visit, bits, shift - start, instants))
        return dict(by_word)

    def _find_atoms(self, process: Process, value: Value) -> list[tuple[int, int]]:
        """The bits in groups that are always written together, each with the instants of its writes."""
        atoms = [(value.bits, 0)]
        for write in self._writes(process, value.signal).get(value.word, ()):
            inside = [(bits & write.bits, mask | write.instants) for bits, mask in atoms]
            atoms = [it for it in (*inside, *((bits & ~write.bits, mask) for bits, mask in atoms)) if it[0]]
        return atoms

    def _find_kept(self, process: Process, signal: Signal) -> int:
        """The instants at which a register was only given its own value back, as by `state <= next_state`."""
        writes = self.run.execution(process).writes.get(signal, ()) if not signal.dimensions else ()
        loops = (it.visit.mask for it in writes if self._may_copy(it.visit.site.value, signal, set()))
        return reduce(or_, loops, 0) & ~(self._samples.changes(signal) >> 1) if self._samples.is_dumped(signal) else 0

    def _may_copy(self, node: Expr | None, register: Signal, seen: set[Signal]) -> bool:
        if node and is_op(node, "?:"):
            return any(self._may_copy(arm, register, seen) for arm in node.operands[1:])
        if node and is_op(node, "+", "-", "|", "&", "^") and len(node.operands) == 2:  # As in `count + push - pop`.
            return all(it.reads() for it in node.operands) and self._may_copy(node.operands[0], register, seen)
        if not isinstance(node, Ref) or node.signal is register or node.signal in seen:
            return isinstance(node, Ref) and node.signal is register
        seen.add(node.signal)
        drivers = (site for site in self._model.drivers.get(node.signal, ()) if site.process.kind != "clocked")
        return len(seen) < _LONGEST_COPY and any(self._may_copy(site.value, register, seen) for site in drivers)

    def _missed(self, process: Process, signal: Signal) -> list[tuple[Visit, int]]:
        """The tests above the signal's assignments, with the instants at which each led away from one."""
        sites = [site for site in self._model.drivers[signal] if site.process is process]
        sites = sites if all(len(site.guards) <= _LONGEST_CASE for site in sites) else []
        visits = self.run.execution(process).visits
        return [
            (visit, mask)
            for test, outcome in dict.fromkeys(guard for site in sites for guard in site.guards)
            for visit in visits.get(test, ())
            if (mask := visit.mask ^ visit.taken if outcome else visit.taken)
        ]


def _last_writes(writes: Iterable[_Write], left: dict[int, int], cost: int) -> Iterator[Step]:
    """`left` maps bits to instants. What the writes account for is taken out of it."""
    for write in reversed(list(writes)):
        for bits, instants in list(left.items()):
            if bits & write.bits and (hit := instants & write.instants):
                yield Step(Result(write.visit, moved(bits & write.bits, write.shift)), hit, cost)
                left[bits] ^= hit
                if rest := bits & ~write.bits:
                    left[rest] = left.get(rest, 0) | hit


def _coarsened(value: Value, known: set[int]) -> int:
    """Arithmetic and shifts ask for ever new sets of bits, and each is a question of its own."""
    everything = (1 << value.signal.word) - 1
    bits = value.bits if len(known) < _MOST_SHAPES + value.signal.word // 8 else everything
    if len(known) >= _MOST_SHAPES:
        bits = sum(0xFF << low for low in range(0, bits.bit_length(), 8) if bits >> low & 0xFF) & everything
    known.add(bits)
    return bits
