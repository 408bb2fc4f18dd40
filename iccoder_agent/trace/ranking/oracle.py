"""Judges a mutant's run by the only truth at hand: the failures should go, and outputs that passed should stay.

There is no correct design to compare with, and the replay cannot run the testbench's checks. So the oracle guesses what
they would have accepted. A mismatch is cured if its signal has the expected value at its step. Any other change to a
watched output counts as broken, weighted by how sure it is that the old value had been checked and accepted:

- Fully before the first failure, less between failures, and hardly where the wrong value already stood.
- Not at all during reset, after the last check, where the old value was X, or while the output's `valid` was low.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import itemgetter

from iccoder_agent.design.expressions import Signal
from iccoder_agent.design.logic import Bits, unknown_mask
from iccoder_agent.design.signal_roles import is_handshake_name, resets
from iccoder_agent.replay.baseline import Replay
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.set_up import SLACK, is_every_failure

# How sure we are that the testbench accepted an output: before the first failure, and between later ones.
_ACCEPTED, _BETWEEN_FAILURES, _UNNAMED_LATER, _LEADING_UP = 1.0, 0.6, 0.15, 0.1
_CONTINUING = 0.1  # The same difference, held for another step, is not a new one.
_SHIFTED = 0.75  # What a cure counts for if the value comes at another step.
_TELLING_BITS = 6  # A narrower value turns up at another step by chance.
_FIRST_CURE = 0.3  # The quality for the first failure alone. Many mutants cure one by luck, so the rest count squared.
_HARM = 0.25  # For each doubling of what is broken: the guess at what was checked is rough, so it never rules out.
_LONGEST_RESET = 200  # Steps.


@dataclass
class ReplayOutcome:
    """What one run of a mutant did to the watched outputs."""

    cured: set[int] = field(default_factory=set)  # Positions among the mismatches.
    shifted: set[int] = field(default_factory=set)  # The expected value came, but a little sooner or later.
    broken: float = 0.0  # About how many accepted values it changed.
    moved: bool = False  # The first failing value changed, though perhaps not to the right one.
    abandoned: bool = False  # It broke too much to be run as far as the failure.
    is_inert: bool = False  # It changes no value at all before the failure.
    last_seen: dict[int, tuple[Bits, Bits]] = field(default_factory=dict)

    @property
    def is_harmless_change(self) -> bool:
        """A testbench that notices a missing pulse does so long after the pulse, so a cure can look like this."""
        return bool(self.last_seen) and self.broken < 1


class Oracle:
    """Stands in for the testbench's checks. It watches the failing signals and the outputs that the testbench reads."""

    def __init__(self, replay: Replay, mismatches: Sequence[Mismatch]) -> None:
        machine, model = replay.machine, replay.machine.model
        self.mismatches = [it for it in mismatches if it.signal in model.by_name and it.time <= replay.end]
        failing = [model.by_name[mismatch.signal] for mismatch in self.mismatches]
        self.watched = list(
            dict.fromkeys([*failing, *(it for it in machine.writers if _is_checked_output(replay, it))])
        )
        self.outputs = itemgetter(*(signal.slot for signal in self.watched), self.watched[0].slot)
        self.baseline = [self.outputs(state) for state in replay.states]
        self.steps = [replay.step_seen_by(mismatch) for mismatch in self.mismatches]
        self._checks: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._shifted: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._tainted: dict[tuple[int, int], float] = {}
        self._is_paced_by_the_design = any(it.width == 1 and is_handshake_name(it.leaf) for it in self.watched)
        starts = []
        for number, (mismatch, signal, step) in enumerate(zip(self.mismatches, failing, self.steps, strict=True)):
            starts.append(step if mismatch.since is None else replay.step_at(mismatch.since))
            for checked_at in range(starts[-1], step + 1):
                self._checks[checked_at].append((number, self.watched.index(signal)))
            self._taint(self.watched.index(signal), step)
            for checked_at in self._nearby_steps(mismatch, self.watched.index(signal), step):
                self._shifted[checked_at].append((number, self.watched.index(signal)))
        self.first = [number for number, step in enumerate(self.steps) if step == self.steps[0]]
        self.first_step, self.last_step, self._trusted_until = self.steps[0], max(self.steps), min(starts) - 1
        late = [step for step, checks in self._shifted.items() if any(number in self.first for number, _ in checks)]
        self.deciding_step = max([self.first_step, *late])  # By when the first failure must have been cured.
        self.last_step = (
            len(self.baseline) - 1 if is_every_failure(mismatches) else max([self.last_step, *self._shifted])
        )
        self.failing_first = [failing[number] for number in self.first]
        self._failing = len(set(failing))
        self._trusted_from = min(_end_of_reset(replay), self._trusted_until)
        self._last_checked = _last_checked(replay, self.mismatches)
        self._qualifiers = {index: self._qualifier(index) for index in range(len(self.watched))}

    def observe(self, outcome: ReplayOutcome, step: int, outputs: tuple[Bits, ...]) -> None:
        """Needs calling only for steps at which the outputs differ from the baseline."""
        baseline = self.baseline[step]
        for number, index in self._checks.get(step, ()):
            if outputs[index] != baseline[index]:
                outcome.moved |= number in self.first
                if self.mismatches[number].is_cured_by(outputs[index]):
                    outcome.cured.add(number)
        for number, index in self._shifted.get(step, ()):
            if self.mismatches[number].is_cured_by(outputs[index]):
                outcome.shifted.add(number)
        if not self._trusted_from <= step <= self._last_checked:
            return
        for index in range(len(self.watched)):
            pair = outputs[index], baseline[index]
            if pair[0] != pair[1] and not unknown_mask(pair[1]):
                qualifier = self._qualifiers[index]
                if qualifier is None or baseline[qualifier]:
                    outcome.broken += self._trust(index, step) * (
                        _CONTINUING if outcome.last_seen.get(index) == pair else 1
                    )
                    outcome.last_seen[index] = pair

    def cures_first(self, outcome: ReplayOutcome) -> bool:
        return not (outcome.cured.isdisjoint(self.first) and outcome.shifted.isdisjoint(self.first))

    def quality(self, outcome: ReplayOutcome) -> float:
        """1 if every failure is cured and nothing is broken."""
        if not self.cures_first(outcome):
            return 0.0
        share = len(outcome.cured | outcome.shifted) / len(self.mismatches)
        on_time = 1 if not outcome.cured.isdisjoint(self.first) else _SHIFTED
        return on_time * (_FIRST_CURE + (1 - _FIRST_CURE) * share**2) / (1 + _HARM * math.log2(1 + 2 * outcome.broken))

    def _nearby_steps(self, mismatch: Mismatch, index: int, step: int) -> range:
        """A testbench that waits for `done` would take a right result whenever it came, if it is no coincidence."""
        steps = range(max(0, step - SLACK), min(len(self.baseline), step + SLACK))
        is_telling = mismatch.expected and (mismatch.checked & ((1 << mismatch.width) - 1)).bit_count() >= _TELLING_BITS
        if not is_telling or any(mismatch.is_cured_by(self.baseline[at][index]) for at in steps):
            return range(0)
        return steps if self._is_paced_by_the_design else range(0)

    def _trust(self, index: int, step: int) -> float:
        if (index, step) in self._tainted:
            return self._tainted[index, step]
        if step < self._trusted_until:
            return _ACCEPTED
        if step in self._checks or step + 1 in self._checks:
            return 0
        return _BETWEEN_FAILURES if index < self._failing else _UNNAMED_LATER

    def _taint(self, index: int, step: int) -> None:
        """A wrong value may have been there for a while before it was checked, and may stay afterwards."""
        wrong = self.baseline[step][index]
        for direction in (-1, 1):
            at = step
            while 0 <= at < len(self.baseline) and self.baseline[at][index] == wrong:
                is_apart = at < step - 1 or (at > step + 1 and self.watched[index].width == 1)
                trust = _LEADING_UP if is_apart else 0
                self._tainted[index, at] = min(trust, self._tainted.get((index, at), 1))
                at += direction

    def _qualifier(self, index: int) -> int | None:
        """A `valid` output without which a data output is unlikely to have been checked."""
        steps = [step for step, checks in self._checks.items() if any(checked == index for _, checked in checks)]
        if self.watched[index].width == 1 and (not steps or is_handshake_name(self.watched[index].leaf)):
            return None
        stem = self.watched[index].leaf.rpartition("_")[0]
        found = [
            other
            for other, signal in enumerate(self.watched)
            if signal.width == 1
            and is_handshake_name(signal.leaf)
            and all(self.baseline[step][other] for step in steps)
            if steps or signal.leaf.rpartition("_")[0] == stem
        ]
        return min(found, key=lambda other: not self.watched[other].leaf.startswith(stem), default=None)


def _is_checked_output(replay: Replay, signal: Signal) -> bool:
    model = replay.machine.model
    if not any(process.in_bench for process in model.processes):  # With no testbench at hand, every output counts.
        return signal.direction == "output" and signal.name.count(".") == 1
    is_port = any(site.kind == "port" for site in model.drivers[signal])
    return (is_port or not signal.in_bench) and any(
        site.process.in_bench and site.kind != "port" for site in model.readers.get(signal, ())
    )


def _last_checked(replay: Replay, mismatches: Sequence[Mismatch]) -> int:
    """A testbench that samples at the clock edge never sees what the run's last edge gives."""
    edges = {replay.times[step]: step for step, fired in enumerate(replay.fired) if fired}
    samples_at_edges = edges and all(it.before and it.time in edges for it in mismatches)
    return max(edges.values()) - 1 if samples_at_edges else len(replay.times)


def _end_of_reset(replay: Replay) -> int:
    """The step at which the first reset ends, with any that overlap it. A later pulse is part of the test."""
    if replay.times[0]:
        return 0
    levels, pulses = resets(replay.machine.model), []
    for signal in (it for it in replay.machine.inputs if it in levels):
        active = [state[signal.slot] == levels[signal] for state in replay.states[:_LONGEST_RESET]]
        if True in active and False in active[(start := active.index(True)) :]:
            pulses.append((start, active.index(False, start)))
    first_end = min((end for _, end in pulses), default=0)
    return max((end for start, end in pulses if start <= first_end), default=0)
