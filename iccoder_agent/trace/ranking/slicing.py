"""Stage 3: a dynamic slice, from a wrong value back through time along the statements that really ran.

The walk asks "why had these bits of this signal their value at this step?", nearest question first. The answer is the
last assignment that wrote them, which raises the same question for the operand bits that could have changed its result,
and for the conditions above it. If nothing wrote them, the question moves one step back.

A fault may also be an assignment that did not run. So the slice holds misses too: a condition that kept an assignment
from running, and a gap, which is a branch that ran and could have held one.

Each step back adds to a distance. The walk stops at a fixed size, so the distances decide what is left out.
"""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from iccoder_agent.design.expressions import Ref, Signal, indices
from iccoder_agent.design.logic import unknown_mask
from iccoder_agent.design.model import Process, Site
from iccoder_agent.replay.events import Event, Events
from iccoder_agent.trace.ranking.influence import influences

# What each kind of step back adds to a cause's distance from the symptom.
_DATA, _PORT, _GUARD, _MISSED, _HELD, _NOT_THE_X = 1.0, 0.1, 1.0, 1.5, 0.02, 3.0
# Each further visit to a statement costs more, or a free-running counter's history would crowd out all else.
_REPEATED, _MOST_MISSES_FOLLOWED = 0.3, 12
_MOST_MISSES_KEPT = 150
# Factors of those costs where the value itself flows to the symptom: data may travel far and still be the cause.
_DIRECT_STEP, _DIRECT_HOLD, _DIRECT_REPEAT = 0.5, 0.2, 0.02
_IDLE_STEPS_PER_CAUSE = 6
_LATER_START = 4.0  # So that a chain ends at the first failing signal where it can.


@dataclass(eq=False)
class Cause:
    """An event in the slice, linked towards the symptom."""

    event: Event
    signal: Signal  # Whose value this event gave, or could have given.
    distance: float
    effect: "Cause | None"  # The next step towards the symptom.
    missed: bool = False  # A test or a gap that left `signal` unassigned.
    is_direct: bool = False  # Its value flows into the symptom, through no condition.


@dataclass(eq=False)
class Origin:
    """Where the walk had to stop: an input, a net with no driver, or a register that was never written."""

    signal: Signal
    step: int
    is_unknown: bool
    effect: Cause | None


@dataclass
class Slice:
    """The events that led to a failure, by site."""

    causes: dict[Site, list[Cause]] = field(default_factory=lambda: defaultdict(list))  # Nearest first.
    origins: list[Origin] = field(default_factory=list)
    static: dict[Site, float] = field(default_factory=dict)  # Sites that cannot be replayed, and their distance.
    latched: dict[Signal, Cause | None] = field(default_factory=dict)
    is_complete: bool = True


def passes_through(site: Site) -> bool:
    """A wrapper's port, handed on under the same name. Any number of them leave a line as near as it was."""
    ends = [node.signal for node in (site.target, site.value) if isinstance(node, Ref) and node.signal.direction]
    return site.kind == "port" and len(ends) == 2 and (ends[0].leaf, ends[0].width) == (ends[1].leaf, ends[1].width)


class Slicer:
    def __init__(self, events: Events) -> None:
        self._events, self._replay, self._machine = events, events.replay, events.replay.machine
        self._guards: dict[tuple[Process, Signal], set[tuple[Site, bool]]] = {}

    def slice(self, starts: Sequence[tuple[Signal, int, int]], most: int) -> Slice:
        """Each start is a signal, its wrong bits and a step."""
        self._slice, self._order = Slice(), itertools.count()
        self._queue: list[tuple[float, int, Signal, int, int, Cause | None]] = []
        self._asked: dict[tuple[Signal, int], int] = defaultdict(int)
        self._taken: dict[tuple[int, Signal | None], int] = defaultdict(int)
        self._misses: dict[tuple[Site, Signal], int] = defaultdict(int)
        for signal, bits, step in starts:
            self._ask(signal, bits, step, 0 if signal is starts[0][0] else _LATER_START, None)
        self._followed = 0
        while self._queue and self._followed < most and len(self._asked) < _IDLE_STEPS_PER_CAUSE * most:
            distance, _, signal, bits, step, effect = heapq.heappop(self._queue)
            if bits := bits & ~self._asked[signal, step]:
                self._asked[signal, step] |= bits
                self._explain(signal, bits, step, distance, effect)
        self._slice.is_complete &= not self._queue
        return self._slice

    def _ask(self, signal: Signal, bits: int, step: int, distance: float, effect: Cause | None) -> None:
        heapq.heappush(self._queue, (distance, next(self._order), signal, bits, step, effect))

    def _explain(self, signal: Signal, bits: int, step: int, distance: float, effect: Cause | None) -> None:
        writers = self._machine.writers.get(signal, [])
        if step < 0 or not writers:
            return self._stop_at(signal, bits, step, distance, effect)
        for process in writers:
            run = self._events.run(process, step)
            bits = self._find_writes(run, len(run), signal, bits, distance, effect, blocking_only=False)
        if not bits:
            return None
        if all(process.kind == "continuous" for process in writers):
            return self._stop_at(signal, bits, step, distance, effect)
        if not signal.temporary and any(process.kind == "combinational" for process in writers):
            self._slice.latched.setdefault(signal, effect)
        ran = any(self._events.run(process, step) for process in writers)
        # A memory word is idle for most of its life, and that says little.
        return self._ask(
            signal,
            bits,
            step - 1,
            distance
            + _HELD * ran * (_DIRECT_HOLD if signal.word < signal.width or not effect or effect.is_direct else 1),
            effect,
        )

    def _stop_at(self, signal: Signal, bits: int, step: int, distance: float, effect: Cause | None) -> None:
        state = self._replay.states[step] if step >= 0 else self._replay.start
        self._slice.origins.append(Origin(signal, max(step, 0), bool(unknown_mask(state[signal.slot]) & bits), effect))
        for site in self._machine.model.drivers.get(signal, ()):
            if site.process.kind == "initial" and site.process in self._machine:
                run = self._events.run(site.process, 0)
                self._find_writes(run, len(run), signal, bits, distance, effect, blocking_only=False)
            elif site.process in self._machine.skipped and not site.process.in_bench:
                for part in (site, *(test for test, _ in site.guards)):
                    self._slice.static.setdefault(part, distance)
                    for source in part.reads if step >= 0 else ():
                        self._ask(
                            source, (1 << source.width) - 1, step - bool(site.process.edges), distance + _DATA, effect
                        )

    def _find_writes(
        self,
        run: list[Event],
        end: int,
        signal: Signal,
        bits: int,
        distance: float,
        effect: Cause | None,
        *,
        blocking_only: bool,
    ) -> int:
        """Walks a run backwards from `end`. Returns the bits that it did not write."""
        guards = self._guards_of(run[0].site.process, signal) if run else set()
        for index in range(end - 1, -1, -1):
            if not bits:
                break
            event = run[index]
            site = event.site
            if site.kind == "test":
                if (site, not event.result) in guards:
                    self._take(run, index, signal, -1, distance + _MISSED, effect, missed=True)
            elif site.kind == "gap":
                self._take(run, index, signal, -1, distance + _MISSED, effect, missed=True)
            elif signal in site.writes and (site.blocking or not blocking_only):
                written = sum(~keep & bits for slot, keep, _ in event.result if slot == signal.slot)
                # A write to another word matters too: its address may be what is wrong.
                self._take(
                    run, index, signal, written, distance + (0 if written else 2 * _MISSED), effect, missed=not written
                )
                bits &= ~written
                if written and not bits:  # The assignment could have been followed by another in its own branch.
                    for gap in (before for before in range(index) if run[before].site.kind == "gap"):
                        self._take(run, gap, signal, -1, distance + 2 * _MISSED, effect, missed=True)
        return bits

    def _take(
        self,
        run: list[Event],
        index: int,
        signal: Signal,
        bits: int,
        distance: float,
        effect: Cause | None,
        missed: bool = False,
    ) -> None:
        event = run[index]
        site = event.site
        if missed and self._misses[site, signal] > _MOST_MISSES_KEPT:
            self._slice.is_complete = False
            return
        key = id(event), None if site.kind == "test" else signal
        if key in self._taken and not bits & ~self._taken[key]:
            return
        self._taken[key] |= bits
        cause = Cause(
            event,
            signal,
            distance,
            effect,
            missed,
            site.kind != "test" and not missed and (not effect or effect.is_direct),
        )
        self._slice.causes[site].append(cause)
        visits = len(self._slice.causes[site])
        self._misses[site, signal] += missed
        if site.value is None or (missed and self._misses[site, signal] > _MOST_MISSES_FOLLOWED):
            self._slice.is_complete &= site.value is None
            return
        if not passes_through(site):
            self._followed += 1
            distance += _REPEATED * visits * (_DIRECT_REPEAT if cause.is_direct or signal.temporary else 1)
        is_unknown = site.kind != "test" and any(unknown_mask(value) & bits for _, _, value in event.result)
        operands = [
            found
            for node in (indices(site.target) if site.target else ())
            for found in influences(node, -1, event.state)
        ]
        operands += influences(site.value, self._value_bits(event, signal, bits), event.state)
        for source, source_bits in operands:
            step = 0 if passes_through(site) else _PORT if site.kind in ("port", "argument") else _DATA
            further = distance + step * (_DIRECT_STEP if cause.is_direct else 1)
            if is_unknown and not unknown_mask(event.state[source.slot]) & source_bits:
                further += _NOT_THE_X
            self._read(run, index, source, source_bits, further, cause)
        if bits and site.kind != "test":
            waiting = {test for test, _ in site.guards}
            for before in range(index - 1, -1, -1):
                if run[before].site in waiting:
                    waiting.remove(run[before].site)
                    self._take(run, before, signal, -1, distance + _GUARD + _NOT_THE_X * is_unknown, cause)

    def _read(self, run: list[Event], index: int, source: Signal, bits: int, distance: float, cause: Cause) -> None:
        step, process = cause.event.step, cause.event.site.process
        is_own = source in process.writes and len(process.sites) > 1
        if is_own and any(site.blocking and site.process is process for site in self._machine.model.drivers[source]):
            bits = self._find_writes(run, index, source, bits, distance, cause, blocking_only=True)
        if bits and not source.temporary:
            was_there = (
                process.kind == "clocked" and cause.event.state[source.slot] == self._replay.before(step)[source.slot]
            )
            self._ask(source, bits, step - (was_there or is_own), distance, cause)

    def _value_bits(self, event: Event, signal: Signal, bits: int) -> int:
        """From bits of the signal to bits of the assigned value."""
        if event.site.kind == "test" or len(event.result) != 1:
            return -bool(bits)
        written = ~event.result[0][1]
        return int(bits >> (written & -written).bit_length() - 1)

    def _guards_of(self, process: Process, signal: Signal) -> set[tuple[Site, bool]]:
        if (process, signal) not in self._guards:
            sites = (site for site in self._machine.model.drivers[signal] if site.process is process)
            self._guards[process, signal] = {guard for site in sites for guard in site.guards}
        return self._guards[process, signal]
