"""Replays the design from the dump's inputs up to the failure, and checks every value against the dump."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from operator import itemgetter

from iccoder_agent.design.expressions import Ref, Signal
from iccoder_agent.design.model import Process
from iccoder_agent.design.scan import mask
from iccoder_agent.design.sources import Sources
from iccoder_agent.trace.logic import Bits, from_dump
from iccoder_agent.trace.machine import Firing, Inputs, Machine, State
from iccoder_agent.trace.mismatch import Mismatch
from iccoder_agent.trace.process_code import Unsettled
from iccoder_agent.trace.recording import Recording
from iccoder_agent.trace.stimulus import Stimulus, clock_inputs, read_stimulus
from iccoder_agent.trace.structure import racing_assignments, written_by_two_blocks

Correction = tuple[int, Bits, Bits]  # The slot, what the replay gave, and what the dump holds.

SLACK = 16  # Steps replayed past the last failure, for an edit that makes a result come later.
_AFTERMATH = 800  # The same, where those steps are known to have passed.
_MOST_STEPS = 8000
_SITE_STEPS = 2_400_000  # Larger designs get a shorter window.
_WARM_UP_SITE_STEPS = 20_000_000
_MEMORY_BIT_STEPS = 1 << 31  # Each step that writes a memory keeps a copy of it.
_BITS_PER_SITE = 4000  # Copying this many takes about as long as running a site.
_MOST_RESAMPLED = 6


@dataclass
class Replay:
    machine: Machine
    times: list[int]
    inputs: list[tuple[Inputs, Inputs]]
    start: State
    states: list[State] = field(default_factory=list)  # Settled, after each step.
    fired: list[list[Firing]] = field(default_factory=list)
    corrections: dict[int, list[list[Correction]]] = field(default_factory=dict)
    sampled_after_the_edge: bool = False
    delay: int = 0
    end: int = 0  # The last time that it covers.
    notes: list[str] = field(default_factory=list)

    def step_at(self, time: int) -> int:
        return max(0, bisect_right(self.times, time) - 1)

    def step_seen_by(self, mismatch: Mismatch) -> int:
        """What a check sampled. With `<= #1`, that is from before an edge which has only just passed."""
        step, slot = self.step_at(mismatch.sampled_at), self.machine.model.by_name[mismatch.signal].slot
        if (
            self.delay
            and self.times[step] > mismatch.sampled_at - self.delay // 2
            and self.before(step)[slot] == mismatch.actual
        ):
            return max(0, step - 1)
        return step

    def before(self, step: int) -> State:
        return self.states[step - 1] if step else self.start

    def advance(self, state: State, step: int, dirty: int = 0) -> int:
        """One step of a what-if run. Where it repeats a mistake of the replay, it gets the same correction."""
        machine = self.machine
        if not dirty and (changes := self._idle_steps.get(step)):
            for slot, value in changes:
                state[slot] = value
            return 0
        ran = machine.step(state, *self.inputs[step], dirty if step else machine.everything)
        for group in self.corrections.get(step, ()):
            ran += machine.step(state, [(slot, right) for slot, wrong, right in group if state[slot] == wrong], ())
        return ran

    @cached_property
    def _idle_steps(self) -> dict[int, Inputs]:
        """Steps at which a clock only took the edge that nothing waits for, with all that changed."""
        model = self.machine.model
        clocks = {alias.slot for signal in clock_inputs(self.machine) for alias in model.aliases[signal]}
        slots = [*clocks, *range(len(model.signals), len(self.start))]
        found: dict[int, Inputs] = {}
        for step in range(1, len(self.states)):
            if not self.fired[step] and not self.inputs[step][1] and step not in self.corrections:
                old, new = self.states[step - 1][:], self.states[step]
                changes = [(slot, new[slot]) for slot in slots if old[slot] != new[slot]]
                for slot, value in changes:
                    old[slot] = value
                if old == new:
                    found[step] = changes
        return found

    def disagreements(self) -> dict[Signal, int]:
        """Each signal that the replay got wrong, and the first such step. Start-up order is nobody's fault."""
        found: dict[Signal, int] = {}
        for step, groups in self.corrections.items():
            for slot, _, _ in groups[0] if step else ():
                found.setdefault(self.machine.model.signals[slot], step)
        return found


def replay(recording: Recording, sources: Sources, mismatches: Sequence[Mismatch]) -> Replay | None:
    """Tries the ways in which a simulator may order simultaneous events, and keeps the one closest to the dump."""
    machine = Machine(recording.model)
    recording.dump.load(list(dict.fromkeys(recording.dumped.values())))
    start, end = _window(machine, recording, mismatches)
    stimulus = read_stimulus(machine, recording, start, end)
    notes: list[str] = []
    initial = _initial_state(machine, recording, start, notes)
    checker = _Checker(machine, recording, stimulus, end, _longest_delay(sources, recording))
    clocks = {signal.slot for signal in clock_inputs(machine)}
    blocking = {signal.slot for signal in machine.inputs if _is_set_by_blocking(recording, signal)}
    samplings = [clocks, clocks | blocking, {signal.slot for signal in machine.inputs}]
    best: Replay | None = None
    for reverse in (False, True):
        if reverse:
            if not (racing_assignments(recording.model) or written_by_two_blocks(recording.model)):
                break
            machine = Machine(recording.model)
            machine.reverse_clocked_order()
        for position, early in enumerate(samplings):
            if early in samplings[:position]:
                continue
            attempt = Replay(
                machine, stimulus.times, stimulus.split(early), initial, sampled_after_the_edge=early != clocks
            )
            with suppress(Unsettled):
                if checker.run(attempt, len(best.corrections.keys() - {0}) if best else None):
                    best, attempt.notes = attempt, notes
            if best and not best.corrections.keys() - {0}:
                return best
    if best:  # A testbench may drive an input with `=` at some edges and with `<=` at others.
        attempt = Replay(best.machine, best.times, best.inputs[:], initial, notes=notes)
        attempt.sampled_after_the_edge = best.sampled_after_the_edge
        with suppress(Unsettled):
            if checker.run(attempt, len(best.corrections.keys() - {0}), clocks):
                return attempt
    return best


def _other_samplings(early: Inputs, late: Inputs, clocks: Collection[int]) -> Iterator[tuple[Inputs, Inputs]]:
    """Every input seen after the edge, none, or one of them the other way."""
    changes, now = [*early, *late], {slot for slot, _ in early}
    data = [slot for slot, _ in changes if slot not in clocks]
    for seen in ({*now, *data}, now - {*data}, *(now ^ {slot} for slot in data[:_MOST_RESAMPLED])):
        if seen != now:
            yield [it for it in changes if it[0] in seen], [it for it in changes if it[0] not in seen]


def is_every_failure(mismatches: Sequence[Mismatch]) -> bool:
    """Testbenches stop printing at ten or so. With fewer, what followed the last one was accepted too."""
    return len(mismatches) < 5 and all(it.since is None and it.expected is not None for it in mismatches)


def _window(machine: Machine, recording: Recording, mismatches: Sequence[Mismatch]) -> tuple[int, int]:
    dump, first = recording.dump, mismatches[0].time
    names = [recording.dumped[signal] for signal in machine.inputs if signal in recording.dumped]
    horizon = (dump.end_time or 0) if is_every_failure(mismatches) else 0
    times = dump.between(max(names, key=dump.count), 0, max(horizon, 2 * mismatches[-1].time)).times if names else []
    size = sum(len(process.sites) for process in (*machine.settling, *machine.clocked))
    bits = sum(signal.width for process in machine.clocked for signal in process.writes)
    steps = max(200, min(_MOST_STEPS, _SITE_STEPS // max(1, size), _MEMORY_BIT_STEPS // max(1, bits)))
    position = bisect_right(times, first)
    start = times[position - steps] if position > steps else 0
    latest = times[position + steps // 2] if position + steps // 2 < len(times) else mismatches[-1].time
    last = max(mismatch.time for mismatch in mismatches if mismatch.time <= latest)
    return start, max([last, *times[bisect_right(times, last) :][: min(steps // 2, _AFTERMATH) if horizon else SLACK]])


def _initial_state(machine: Machine, recording: Recording, start: int, notes: list[str]) -> State:
    state = machine.blank_state()
    with suppress(Unsettled):
        machine.initialise(state)
    if start:
        _rebuild_undumped(machine, recording, start, state, notes)
        for signal in recording.dumped:
            state[signal.slot] = recording.at(signal, start - 1)
        machine.forget_edges(state)
    return state


def _rebuild_undumped(machine: Machine, recording: Recording, start: int, state: State, notes: list[str]) -> None:
    """Runs just the processes that write what the dump lacks, from time zero to the window."""

    def lacking(signals: Collection[Signal]) -> list[Signal]:
        return [signal for signal in signals if signal not in recording.dumped and not signal.temporary]

    needed: list[Process] = [process for process in machine.clocked if lacking(process.writes)]
    for process in needed:
        needed += {writer for signal in lacking(process.reads) for writer in machine.writers.get(signal, ())} - set(
            needed
        )
    if not needed:
        return
    small, memories = (
        Machine(machine.model, needed),
        [signal for process in needed for signal in lacking(process.writes)],
    )
    busiest = max(
        (recording.dump.count(recording.dumped[it]) for it in small.inputs if it in recording.dumped), default=0
    )
    size = sum(len(process.sites) for process in needed) + sum(it.width for it in memories) // _BITS_PER_SITE
    if busiest * size > _WARM_UP_SITE_STEPS:
        notes.append(
            f"{memories[0].name} is not in the dump, and what it held before {recording.dump.time(start)} is unknown."
        )
        return
    early, values = {signal.slot for signal in clock_inputs(small)}, small.blank_state()
    values[: len(machine.model.signals)] = state[: len(machine.model.signals)]
    with suppress(Unsettled):
        for inputs in read_stimulus(small, recording, 0, start - 1).split(early):
            small.step(values, *inputs)
    for memory in memories:
        state[memory.slot] = values[memory.slot]


def _is_set_by_blocking(recording: Recording, signal: Signal) -> bool:
    model = recording.model
    sites = (site for alias in model.aliases[signal] for site in model.drivers.get(alias, ()))
    return any(
        site.kind == "assign" and site.blocking and site.process.kind != "continuous" and site.epoch for site in sites
    )


def _longest_delay(sources: Sources, recording: Recording) -> int:
    """Of the design's `<= #1` and `assign #1`, in ticks. The replay has no delays, so it may run this far ahead."""
    texts = (mask(source.text) for path, source in sources.files.items() if path not in sources.bench_files)
    found = [delay for text in texts for delay in re.findall(r"(?:=|\bassign)\s*#\s*\(?\s*(\d{1,6}(?:\.\d+)?)?", text)]
    longest = max((Fraction(delay or 1) for delay in found), default=0)
    return int(2 * longest * Fraction(10) ** sources.timescale[0] / (recording.dump.tick or 1))


def _is_plain_wire(process: Process) -> bool:
    return process.sites[0].kind == "port" and isinstance(process.sites[0].value, Ref)


class _Checker:
    def __init__(self, machine: Machine, recording: Recording, stimulus: Stimulus, end: int, delay: int) -> None:
        self._recording, self._delay, self._end, self._signals = recording, delay, end, machine.model.signals
        # Registers first, then in data order, so that a difference is corrected where it starts.
        self._rank = {
            signal.slot: 0 if process.kind == "clocked" else rank
            for rank, process in enumerate((*machine.settling, *machine.clocked), 1)
            for signal in process.writes
            if signal in recording.dumped and not signal.temporary and not _is_plain_wire(process)
        }
        self._updates: list[list[tuple[int, Bits]]] = [[] for _ in stimulus.times]
        for slot in self._rank:
            changes = recording.dump.between(recording.dumped[self._signals[slot]], stimulus.times[0], end + delay)
            for time, value in zip(changes.times, changes.values, strict=True):
                self._updates[max(0, bisect_right(stimulus.times, time) - 1)].append((slot, from_dump(value)))

    def run(self, attempt: Replay, to_beat: int | None, clocks: Collection[int] | None = None) -> bool:
        """Given the `clocks`, it tries other samplings at each edge that comes out wrong."""
        machine, state, dumped = attempt.machine, attempt.start[:], attempt.start[:]
        attempt.delay, attempt.end = self._delay, self._end
        checked = itemgetter(*self._rank) if self._rank else len
        for step, (early, late) in enumerate(attempt.inputs):
            attempt.fired.append([])
            machine.step(state, early, late, 0 if step else machine.everything, attempt.fired[-1])
            for slot, value in self._updates[step]:
                dumped[slot] = value
            if clocks is not None and step and attempt.fired[-1] and checked(state) != checked(dumped):
                for inputs in _other_samplings(early, late, clocks):
                    other, fired = attempt.before(step)[:], list[Firing]()
                    machine.step(other, *inputs, 0, fired)
                    if checked(other) == checked(dumped):
                        state, attempt.inputs[step], attempt.fired[-1] = other, inputs, fired
                        attempt.sampled_after_the_edge |= len(inputs[0]) > len(early)
                        break
            if checked(state) != checked(dumped):
                self._correct(attempt, step, state, dumped)
                if to_beat is not None and len(attempt.corrections.keys() - {0}) >= to_beat:
                    return False
            attempt.states.append(state[:])
        return True

    def _correct(self, attempt: Replay, step: int, state: State, dumped: State) -> None:
        for remaining in range(6, -1, -1):
            wrong = [slot for slot in self._rank if state[slot] != dumped[slot]]
            wrong = [slot for slot in wrong if not self._is_only_delayed(slot, attempt.times[step], state[slot])]
            if not wrong:
                return
            first = min(map(self._rank.__getitem__, wrong))
            group = [(slot, state[slot], dumped[slot]) for slot in wrong if self._rank[slot] == first or not remaining]
            attempt.corrections.setdefault(step, []).append(group)
            attempt.machine.step(state, [(slot, right) for slot, _, right in group], (), 0, attempt.fired[-1])

    def _is_only_delayed(self, slot: int, time: int, value: Bits) -> bool:
        if not self._delay:
            return False
        soon = self._recording.dump.between(self._recording.dumped[self._signals[slot]], time, time + self._delay)
        return value in map(from_dump, soon.values[1:])
