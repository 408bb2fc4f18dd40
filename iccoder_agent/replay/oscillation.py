"""Finds the loop that kept a simulation at one instant.

A simulator writes an instant's values when the instant is over, so the dump ends with the time at which the loop began
and without the change that began it. The search starts from the last settled state and tries changes of the inputs:
the clock edges that were due, then those with one other input changed, then with several. Every write wakes its
readers, as on Icarus, where two blocks that each set a default and then the old value wake each other for ever.
"""

import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import networkx

from iccoder_agent.design.expressions import Signal
from iccoder_agent.design.logic import Bits, known_ones
from iccoder_agent.design.model import Loop, Site
from iccoder_agent.replay.machine import Machine, SiteFunction, State
from iccoder_agent.replay.process_code import EndlessLoop, Unsettled
from iccoder_agent.replay.recording import Recording
from iccoder_agent.replay.set_up import state_before
from iccoder_agent.replay.stimulus import clock_inputs

Change = dict[Signal, Bits]

_RANDOM_TRIALS = 200
_MOST_SITE_RUNS = 3_000_000  # A few seconds.
_PATIENCE = 20  # Times the replay's own limit, so that a long carry chain is not taken for a loop.
# A clock that has run this long with no other input changing belongs to a testbench that only lacks its $finish.
_IDLE_EDGES = 10_000


@dataclass(frozen=True)
class Oscillation:
    """Signals that keep changing each other, or a loop statement that does not end."""

    signals: list[Signal]
    sites: list[Site]
    loop: Loop | None
    guessed: Change  # What the inputs must have done, beyond the clock edges that were due.


def find_oscillation(recording: Recording, time: int) -> Oscillation | None:
    machine = Machine(recording.model)
    recording.dump.load(list(dict.fromkeys(recording.dumped.values())))
    start = state_before(machine, recording, time, [])
    with suppress(Unsettled):  # For the wires that were not dumped.
        machine.step(start, (), (), machine.everything if time else 0)
    watch = _Watch(machine)
    clocks = clock_inputs(machine)
    due = {clock: start[clock.slot] ^ 1 for clock in clocks if _is_due(recording, clock, time)}
    others = [it for it in machine.inputs if it not in due and not it.dimensions]
    is_idle = _is_idle(recording, clocks, [it for it in others if it not in clocks], time)
    with machine.edited(watch.functions, {}):
        for guessed in _guesses([] if is_idle else others, start):
            changes = [(signal.slot, value) for signal, value in (due | guessed).items()]
            watch.log.clear()
            try:
                machine.step(start[:], changes, (), 0 if time else machine.everything)
            except Unsettled as error:
                if found := watch.endless(guessed) if isinstance(error, EndlessLoop) else watch.cycle(guessed):
                    return found
            watch.runs += len(watch.log)
            if watch.runs > _MOST_SITE_RUNS:
                break
    return None


class _Watch:
    """Logs each site that runs, with the signals that it changes."""

    def __init__(self, machine: Machine) -> None:
        self.log: list[tuple[Site, list[int]]] = []
        self.runs = 0
        self._signals = machine.model.signals
        processes = (*machine.settling, *machine.clocked)
        self.functions = {it: self._logging(it, machine.site_function(it)) for each in processes for it in each.sites}
        machine.most_runs *= _PATIENCE
        for process in machine.settling:  # `always @*` waits on its loop counter too, which another block may share.
            for signal in process.reads if process.kind == "combinational" and process.sensitivity is None else ():
                machine.wakes[signal.slot] |= machine.bit[process]

    def endless(self, guessed: Change) -> Oscillation | None:
        """The outermost loop that is still turning."""
        running = {site for site, _ in self._tail()}
        loops = (it for it in self.log[-1][0].process.loops if it.test in running) if self.log else ()
        loop = max(loops, key=lambda it: len(it.sites), default=None)
        return Oscillation([], [], loop, guessed) if loop else None

    def cycle(self, guessed: Change) -> Oscillation | None:
        """What only follows the loop changes as often, but leads back to nothing."""
        tail = self._tail()
        changing = {self._signals[slot] for _, slots in tail for slot in slots}
        ran = sorted({site for site, _ in tail}, key=lambda site: site.number)
        graph = networkx.DiGraph()
        for site in ran:
            causes = _causes(site) & changing
            graph.add_edges_from((cause, site.process) for cause in causes)
            graph.add_edges_from((site.process, signal) for signal in changing.intersection(site.writes))
        parts = (part for part in networkx.strongly_connected_components(graph) if len(part) > 1)
        around = set().union(*parts)
        signals = sorted(changing & around, key=lambda signal: signal.slot)
        writers = [site for site in ran if site.process in around and around.intersection(site.writes)]
        tests = {test for site in writers for test, _ in site.guards if around.intersection(test.reads)}
        sites = [site for site in ran if site in tests or site in writers]
        return Oscillation(signals, sites, None, guessed) if sites else None

    def _tail(self) -> list[tuple[Site, list[int]]]:
        return self.log[len(self.log) // 2 :]

    def _logging(self, site: Site, function: SiteFunction) -> SiteFunction:
        def run(state: State) -> Any:
            result = function(state)
            writes = () if site.kind == "test" else result
            self.log.append((site, [slot for slot, keep, bits in writes if state[slot] & keep | bits != state[slot]]))
            return result

        return run


def _causes(site: Site) -> set[Signal]:
    process = site.process
    if process.edges:
        return {signal for signal, _ in process.edges}
    return set(site.reads if process.sensitivity is None else process.sensitivity)


def _is_due(recording: Recording, clock: Signal, time: int) -> bool:
    """Whether its last period repeats with an edge at this time."""
    if clock not in recording.dumped:
        return False
    times = recording.dump.around(recording.dumped[clock], time - 1).times
    times = [it for it in times if it < time]
    return len(times) >= 3 and time - times[-1] == times[-2] - times[-3]


def _is_idle(recording: Recording, clocks: list[Signal], others: list[Signal], time: int) -> bool:
    dump, dumped = recording.dump, recording.dumped
    changed = (dump.around(dumped[it], time).times[-1:] for it in others if it in dumped)
    since = max((last for times in changed for last in times), default=0)
    beats = (dump.around(dumped[clock], time).times for clock in clocks if clock in dumped)
    return any(time - since > _IDLE_EDGES * (times[-1] - times[-2]) for times in beats if len(times) > 1)


def _guesses(inputs: list[Signal], state: State) -> Iterator[Change]:
    """The fewest changes first."""
    yield {}
    for signal in inputs:
        old, ones = state[signal.slot], (1 << signal.width) - 1
        values = dict.fromkeys((0, ones, known_ones(old) + 1 & ones))
        yield from ({signal: value} for value in values if value != old)
    dice = random.Random(0)
    for trial in range(_RANDOM_TRIALS if inputs else 0):
        count = 1 + trial * len(inputs) // _RANDOM_TRIALS
        drawn = {it: dice.getrandbits(it.width) for it in dice.sample(inputs, count)}
        yield {signal: value for signal, value in drawn.items() if value != state[signal.slot]}
