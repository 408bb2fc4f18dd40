"""Runs a replay while checking every value against the dump, and corrects those that differ."""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from operator import itemgetter

from iccoder_agent.design.expressions import Ref
from iccoder_agent.design.logic import Bits, differing
from iccoder_agent.design.model import Process
from iccoder_agent.replay.baseline import Replay
from iccoder_agent.replay.machine import Firing, Inputs, Machine, State
from iccoder_agent.replay.recording import Recording
from iccoder_agent.replay.stimulus import Stimulus
from iccoder_agent.replay.values import from_dump

_MOST_RESAMPLED = 6


def _is_plain_wire(process: Process) -> bool:
    return process.sites[0].kind == "port" and isinstance(process.sites[0].value, Ref)


class DumpCheck:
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
            if clocks is not None and step and attempt.fired[-1] and self._differing(state, dumped):
                for inputs in _other_samplings(early, late, clocks):
                    other, fired = attempt.before(step)[:], list[Firing]()
                    machine.step(other, *inputs, 0, fired)
                    if not self._differing(other, dumped):
                        state, attempt.inputs[step], attempt.fired[-1] = other, inputs, fired
                        attempt.sampled_after_the_edge |= len(inputs[0]) > len(early)
                        break
            if checked(state) != checked(dumped):
                self._correct(attempt, step, state, dumped)
                if to_beat is not None and len(attempt.corrections.keys() - {0}) >= to_beat:
                    return False
            attempt.states.append(state[:])
        return True

    def _differing(self, state: State, dumped: State) -> list[int]:
        return [slot for slot in self._rank if state[slot] != dumped[slot] and differing(state[slot], dumped[slot])]

    def _correct(self, attempt: Replay, step: int, state: State, dumped: State) -> None:
        for remaining in range(6, -1, -1):
            wrong = self._differing(state, dumped)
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


def _other_samplings(early: Inputs, late: Inputs, clocks: Collection[int]) -> Iterator[tuple[Inputs, Inputs]]:
    """Every input seen after the edge, none, or one of them the other way."""
    changes, now = [*early, *late], {slot for slot, _ in early}
    data = [slot for slot, _ in changes if slot not in clocks]
    for seen in ({*now, *data}, now - {*data}, *(now ^ {slot} for slot in data[:_MOST_RESAMPLED])):
        if seen != now:
            yield [it for it in changes if it[0] in seen], [it for it in changes if it[0] not in seen]
