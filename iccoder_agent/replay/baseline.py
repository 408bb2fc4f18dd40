"""A finished replay: the state after each step, from which mutant runs branch off."""

from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property

from iccoder_agent.design.expressions import Signal
from iccoder_agent.design.logic import Bits
from iccoder_agent.replay.machine import Firing, Inputs, Machine, State
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.stimulus import clock_inputs

Correction = tuple[int, Bits, Bits]  # The slot, what the replay gave, and what the dump holds.


@dataclass
class Replay:
    """The unchanged design's run. A step is a moment at which some input changed."""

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
        """One step of a mutant run. Where it repeats a mistake of the replay, it gets the same correction."""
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
