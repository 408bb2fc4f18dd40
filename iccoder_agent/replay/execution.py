"""Executes one process at all instants of the recorded run at once, with a mask of instants for each branch.

Its inputs are the dump's samples, so processes are independent of each other, and an error never builds up. What a
testbench draws at random or keeps in a large array cannot be evaluated. It is observed instead: a drawn variable is
read from the next sample, and a branch was taken where the counter inside it moved.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import NamedTuple

from iccoder_agent.design.expressions import Expr, Opaque, Ref, Select, Signal, indices, is_op
from iccoder_agent.design.model import Block, Body, Branch, Exit, Loop, Process, Site
from iccoder_agent.replay.bit_slices import Evaluator, Slices, chosen
from iccoder_agent.replay.samples import Samples

_MOST_TURNS = 64  # Of a loop.
_MOST_VISITS = 8000  # Nested loops with bounds that cannot be evaluated would go on for minutes.


@dataclass(eq=False)
class Visit:
    """One place in the unrolled process, and the instants that reach it."""

    site: Site
    mask: int
    evaluator: Evaluator
    order: int
    guard: "Visit | None"  # The test just above it. Of a `case`, only the item that matched is above anything.
    taken: int = 0  # For a test, the instants at which it held.


class Write(NamedTuple):
    """A whole assignment, or one part of a concatenation."""

    visit: Visit
    target: Expr
    value: Slices
    shift: int  # Of this part within the assigned value.


def base_of(node: Expr) -> Signal | None:
    while isinstance(node, Select):
        node = node.operands[0]
    return node.signal if isinstance(node, Ref) else None


def parts_of(target: Expr, shift: int = 0) -> list[tuple[Expr, int]]:
    """The leaves of a concatenation, each with the position of its lowest bit."""
    if not is_op(target, "{}"):
        return [(target, shift)]
    parts = []
    for part in reversed(target.operands):
        parts += parts_of(part, shift)
        shift += part.width
    return parts


def is_case_item(test: Site) -> bool:
    return test.value is not None and is_op(test.value, "case", "casez", "casex")


def waits(process: Process) -> bool:
    return process.problem == "it waits in the middle" or any(site.epoch for site in process.sites)


class Execution:
    """`flipped` is a site whose result is inverted, or a signal that is."""

    def __init__(self, samples: Samples, process: Process, flipped: Site | Signal | None = None) -> None:
        self._samples, self._flipped = samples, flipped
        self._now: dict[Signal, Slices] = {}
        if isinstance(flipped, Signal):
            self._now[flipped] = [bit ^ samples.always for bit in samples.read(flipped)]
        self._evaluator = self._new_evaluator()
        self._left: dict[int, int] = defaultdict(int)
        self._count = 0
        self.outputs: dict[Signal, Slices] = {}  # For a memory, a digest of its writes.
        self.visits: dict[Site, list[Visit]] = defaultdict(list)
        self.writes: dict[Signal, list[Write]] = defaultdict(list)
        self._run(process.body, samples.firings(process), None)

    def _new_evaluator(self) -> Evaluator:
        now, samples = self._now, self._samples
        return Evaluator(samples.always, lambda signal: now.get(signal) or samples.read(signal))

    def _visit(self, site: Site, mask: int, guard: Visit | None) -> Visit:
        self._count += 1
        self.visits[site].append(visit := Visit(site, mask, self._evaluator, self._count, guard))
        return visit

    def _run(self, body: Body, mask: int, guard: Visit | None) -> int:
        """Gives the instants that reach its end."""
        for item in body:
            if not mask:
                break
            if isinstance(item, Site):
                self._assign(self._visit(item, mask, guard))
            elif isinstance(item, Branch):
                mask = self._branch(item, mask, guard)
            elif isinstance(item, Block):
                mask = self._run(item.body, mask, guard) | self._left.pop(item.label, 0)
            elif isinstance(item, Loop):
                for _ in range(_MOST_TURNS):
                    mask = self._run(item.body, mask, guard) if self._count < _MOST_VISITS else 0
            elif isinstance(item, Exit):
                self._left[item.label] |= mask
                mask = 0
        return mask

    def _branch(self, branch: Branch, mask: int, guard: Visit | None) -> int:
        done, outer = 0, guard
        for test, body in branch.arms:
            if mask and test.value:
                visit = self._visit(test, mask, outer if is_case_item(test) else guard)
                truth = self._observed(test, body, branch.otherwise) if test.process.in_bench else None
                truth = self._evaluator.truth(test.value) if truth is None else truth
                visit.taken = mask & (truth ^ (self._samples.always if test is self._flipped else 0))
                guard = visit
                done, mask = done | self._run(body, visit.taken, guard), mask ^ visit.taken
        return done | self._run(branch.otherwise, mask, guard)

    def _observed(self, test: Site, body: Body, otherwise: Body) -> int | None:
        """When a test that cannot be evaluated held, going by the variables that its branches change."""
        samples = self._samples
        if all(samples.read(signal) for signal in test.reads):
            return None
        for branch, inverted in ((body, 0), (otherwise, samples.always)):
            if changes := [samples.changes(it) for it in _assigned_in(branch) if samples.is_dumped(it)]:
                return reduce(or_, changes) >> 1 ^ inverted
        return None

    def _assign(self, visit: Visit) -> None:
        site, samples = visit.site, self._samples
        if not (site.target and site.value):
            return
        if isinstance(site.target, Ref) and isinstance(site.value, Opaque) and not site.target.signal.dimensions:
            value = [bit >> 1 for bit in samples.read(site.target.signal)]
        else:
            value = self._evaluator.assigned(site.value, site.target.width)
        if site is self._flipped:
            value = [bit ^ samples.always for bit in value]
        for part, shift in parts_of(site.target):
            if signal := base_of(part):
                self.writes[signal].append(write := Write(visit, part, value[shift : shift + part.width], shift))
                self._write(signal, write)
        if site.blocking and site.process.kind != "continuous":
            self._now = self._now | {
                it: self.outputs[it] for it in site.writes if it in self.outputs and not it.dimensions
            }
            self._evaluator = self._new_evaluator()

    def _write(self, signal: Signal, write: Write) -> None:
        mask, value = write.visit.mask, write.value
        if signal.dimensions:
            digest = list(self.outputs.get(signal) or [0] * (signal.word + 1))
            address = [bit for index in indices(write.target) for bit in self._evaluator.value(index)]
            for position, bit in enumerate([mask, *value, *address]):
                digest[position % len(digest)] ^= bit & mask
            self.outputs[signal] = digest
            return
        bits = list(self.outputs.get(signal) or self._samples.read(signal))
        for low, instants in self._evaluator.offsets(write.target, mask):
            if 0 <= low <= len(bits) - len(value):
                bits[low : low + len(value)] = chosen(instants, value, bits[low : low + len(value)])
        self.outputs[signal] = bits


def _assigned_in(body: Body) -> list[Signal]:
    """Under no further condition."""
    found = [signal for item in body if isinstance(item, Site) for signal in item.writes]
    return found + [signal for item in body if isinstance(item, Block) for signal in _assigned_in(item.body)]
