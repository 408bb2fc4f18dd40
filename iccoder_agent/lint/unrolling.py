"""Runs a process down all its paths at once, as synthesis does: loops are unrolled and constant branches dropped.

That gives the bits which each statement reads and writes, and those which every path assigns. Rules that went by whole
signals and by the text would complain of each generate loop and of each feature that a parameter switches off.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from iccoder_agent.design.expressions import Const, Expr, Opaque, Ref, Select, Signal, is_op
from iccoder_agent.design.model import Block, Body, Branch, Exit, Loop, Process, Site
from iccoder_agent.lint import folding
from iccoder_agent.lint.folding import Known

_MOST_STEPS = 8000  # Of one process. The rest of a longer loop is run once, with its counter unknown.
_MOST_ENUMERATED_BITS = 12


class Access(NamedTuple):
    signal: Signal
    bits: int
    is_exact: bool  # Otherwise an index is computed, and only some of the bits are meant.


@dataclass(eq=False)
class Step:
    """A site, in one turn of the loops around it."""

    number: int  # In its process.
    site: Site
    known: Known
    conditions: tuple["Step", ...]
    reads: list[Access] = field(default_factory=list)
    exposed: dict[Signal, int] = field(default_factory=dict)  # Read before every path has assigned them.
    writes: list[Access] = field(default_factory=list)
    strays: list[Select] = field(default_factory=list)  # Those that reach outside their vector.


@dataclass
class Unrolled:
    process: Process
    steps: list[Step]
    assigned: dict[Signal, int]  # On every path.


class _Path(NamedTuple):
    known: dict[int, int]  # Never changed in place, since steps keep it.
    assigned: dict[Signal, int]

    def fork(self) -> "_Path":
        return _Path(self.known, dict(self.assigned))


def unroll(process: Process) -> Unrolled:
    run = _Run(process)
    end = run.body(process.body, _Path({}, {}), ())
    return Unrolled(process, run.steps, end.assigned if end else {})


@cache
def ones(width: int) -> int:
    return (1 << width) - 1


def leaves(target: Expr) -> Iterator[Expr]:
    """The parts of a concatenation, lowest first."""
    if is_op(target, "{}"):
        for part in reversed(target.operands):
            yield from leaves(part)
    else:
        yield target


class _Run:
    def __init__(self, process: Process) -> None:
        self.steps: list[Step] = []
        self._is_combinational = process.kind == "combinational"
        self._exits: dict[int, list[_Path]] = defaultdict(list)

    def body(self, body: Body, start: _Path, conditions: tuple[Step, ...]) -> _Path | None:
        """None if every path has left it."""
        path: _Path | None = start
        for item in body:
            if path is None:
                break
            if isinstance(item, Site):
                path = path if item.kind == "gap" else self._site(item, path, conditions)
            elif isinstance(item, Branch):
                path = self._branch(item, path, conditions)
            elif isinstance(item, Loop):
                path = self._loop(item, path, conditions)
            elif isinstance(item, Block):
                path = _joined([self.body(item.body, path, conditions), *self._exits.pop(item.label, ())])
            elif isinstance(item, Exit):
                self._exits[item.label].append(path)
                path = None
        return path

    def _site(self, site: Site, path: _Path, conditions: tuple[Step, ...]) -> _Path:
        step, known = self._step(site, path, conditions), path.known
        if site.kind == "wait":
            return path._replace(known={})
        target, value = site.target, site.value
        if not (target and value):
            return path
        step.writes = [access for leaf in leaves(target) if (access := self._access(leaf, step, path))]
        keeps = isinstance(target, Ref) and isinstance(value, Ref) and target.signal is value.signal
        for signal, bits, is_exact in step.writes:
            if is_exact and not keeps:
                path.assigned[signal] = path.assigned.get(signal, 0) | bits
            if signal.slot in known and site.blocking:
                known = {slot: held for slot, held in known.items() if slot != signal.slot}
        is_variable = site.blocking and site.process.kind != "continuous"
        if isinstance(target, Ref) and is_variable and folding.is_known(value, path.known):
            held = folding.assigned(value, target.width)(path.known)
            if isinstance(held, int):
                known = {**known, target.signal.slot: int(held)}
        return _Path(known, path.assigned)

    def _step(self, site: Site, path: _Path, conditions: tuple[Step, ...]) -> Step:
        self.steps.append(step := Step(len(self.steps), site, path.known, conditions))
        if site.value:
            self._read(site.value, step, path)
        return step

    def _read(self, node: Expr, step: Step, path: _Path) -> None:
        if isinstance(node, Const):
            return
        if access := self._access(node, step, path):
            step.reads.append(access)
            if fresh := access.bits & ~path.assigned.get(access.signal, 0):
                step.exposed[access.signal] = step.exposed.get(access.signal, 0) | fresh
        else:
            for operand in folding.live_operands(node, path.known):
                self._read(operand, step, path)

    def _access(self, node: Expr, step: Step, path: _Path) -> Access | None:
        """Its indices are read on the way."""
        if not (found := folding.located(node, path.known)):
            return None
        signal, low = found
        width, inner, is_stray = node.width, node, False
        while isinstance(inner, Select):
            vector, start = inner.operands[0], folding.offset(inner, path.known)
            self._read(inner.operands[1], step, path)
            if start is not None and not 0 <= start <= vector.width - inner.width:
                step.strays.append(inner)
                is_stray = True
            inner = vector
        if low is None or is_stray:
            return Access(signal, ones(signal.width), False)
        return Access(signal, ones(width) << low, True)

    def _branch(self, branch: Branch, path: _Path, conditions: tuple[Step, ...]) -> _Path | None:
        ends: list[_Path | None] = []
        tests: list[Step] = []
        for test, body in branch.arms:
            assert test.value
            taken = folding.truth(test.value, path.known)
            step = self._step(test, path, conditions)
            if taken is None:
                tests.append(step)
                conditions = (*conditions, step)
            if taken is not False:
                ends.append(self.body(body, path.fork(), conditions))
            if taken:
                return _joined(ends)
        listed, rest = _joined(ends), self.body(branch.otherwise, path, conditions)
        whole = _joined([listed, rest])
        matters = self._is_combinational and listed and whole and listed.assigned != whole.assigned
        return listed if matters and (branch.is_full or _covers_every_value(tests, path.known)) else whole

    def _loop(self, loop: Loop, start: _Path, conditions: tuple[Step, ...]) -> _Path | None:
        path: _Path | None = start
        test = loop.test and loop.test.value
        while path and test and len(self.steps) < _MOST_STEPS and folding.truth(test, path.known) is not None:
            path = self.body(loop.body, path, conditions)
        if path is None:
            return None
        written = {signal for site in loop.sites for signal in site.writes}
        if len(self.steps) >= _MOST_STEPS:  # In doubt, the turns that are left assign all the rest.
            path.assigned.update((signal, ones(signal.width)) for signal in written)
        slots = {signal.slot for signal in written}
        known = {slot: held for slot, held in path.known.items() if slot not in slots}
        end = self.body(loop.body, path._replace(known=known), conditions)
        return end and end._replace(known=known)


def _joined(ends: list[_Path | None]) -> _Path | None:
    paths = [path for path in ends if path]
    if not paths:
        return None
    known, assigned = paths[0]
    for other in paths[1:]:
        if other.known is not known:
            known = dict(known.items() & other.known.items())
        assigned = {signal: both for signal, bits in other.assigned.items() if (both := bits & assigned.get(signal, 0))}
    return _Path(known, assigned)


def _covers_every_value(tests: list[Step], known: Known) -> bool:
    """Whether some arm is taken whatever the tests read, as in a `case` that lists all its codes."""
    values = [step.site.value for step in tests if step.site.value]
    read: dict[Signal, int] = defaultdict(int)
    for signal, bits, _ in (access for step in tests for access in step.reads if access.signal.slot not in known):
        read[signal] |= bits
    if sum(bits.bit_count() for bits in read.values()) > _MOST_ENUMERATED_BITS:
        return False
    if any(isinstance(node, Opaque) for value in values for node in value.walk()):
        return False
    arms, slots = [folding.holds(value) for value in values], [signal.slot for signal in read]
    for combination in itertools.product(*map(_values_within, read.values())):
        state = defaultdict(int, {**known, **dict(zip(slots, combination, strict=True))})
        if not any(arm(state) for arm in arms):
            return False
    return True


def _values_within(mask: int) -> list[int]:
    values = [0]
    while mask:
        lowest = mask & -mask
        values += [value | lowest for value in values]
        mask ^= lowest
    return values
