"""Carries one mutant forward through the replay, to see what the outputs would have been.

Most mutants act like the design most of the time. So the mutated statement is first evaluated alone, on the states that
the baseline recorded, to find the next step at which it gives something else. The machine runs from there only until
its state rejoins the baseline, and then the run skips ahead again. It ends as soon as the outcome is decided.
"""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from operator import itemgetter

from iccoder_agent.design.codegen import NotCompilable, function
from iccoder_agent.design.model import Site
from iccoder_agent.design.slang_frontend import build_model
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.mutate.mutant import Mutant
from iccoder_agent.replay.events import Event, Events
from iccoder_agent.replay.machine import Inputs, Machine, SiteFunction
from iccoder_agent.replay.process_code import Unsettled, site_source
from iccoder_agent.replay.set_up import SLACK
from iccoder_agent.trace.ranking.oracle import Oracle, ReplayOutcome

# Work is counted rather than timed, so that a trace gives the same answer on any machine. A unit is about 1 µs here.
_COMPILE, _PROBE, _STEP, _RUN, _SITE, _ELABORATE_SITE = 70, 0.5, 5, 0.5, 0.55, 200
_IDLE_STEP, _ENDLESS = 1.5, 1000
_MOST_MISSED, _SPOILT = 3, 8  # Failures left uncured, and values broken, after which a run has shown enough.
# A mutant can be nonsense: a name that one instance lacks, a negative width, an endless loop.
_NONSENSE = (
    NotCompilable,
    Unsettled,
    LookupError,
    ValueError,
    ArithmeticError,
    AssertionError,
    MemoryError,
    SyntaxError,
)


class CompiledMutant:
    """A function of the state for each site that the mutant replaces."""

    def __init__(self, mutant: Mutant) -> None:
        assert mutant.variants
        variants = mutant.variants()
        self.functions: dict[Site, SiteFunction] = {site: function(site_source(site, *new)) for site, *new in variants}
        self.reads = {site: [signal for node in new if node for signal in node.reads()] for site, *new in variants}

    def differs_at(self, event: Event) -> bool:
        result = self.functions[event.site](event.state)
        if event.site.kind == "test":
            return bool(result) != bool(event.result)
        return bool(result != event.result)


class MutantRunner:
    """Runs mutants against one baseline, and counts the `work` that they take."""

    def __init__(self, events: Events, oracle: Oracle, sources: Sources) -> None:
        self._events, self._oracle, self._sources, self._replay = events, oracle, sources, events.replay
        machine, firings = self._replay.machine, events.firings
        lengths = [len(events.run(process, oracle.first_step)) for process in machine.settling]
        lengths += (len(events.run(process, step)) for process in firings for step in list(firings[process])[:2])
        self._run_cost = _RUN + _SITE * sum(lengths) / max(1, len(lengths))
        # A mutant can make a loop endless, and must not cost much more than the longest honest run.
        memories = (signal.width // signal.word for signal in machine.model.signals)
        self._most_turns = 2 * max(64, *lengths, *memories)
        self.work = 0.0

    def prepare(self, mutant: Mutant) -> CompiledMutant | None:
        with suppress(*_NONSENSE):
            compiled = CompiledMutant(mutant)
            self.work += _COMPILE * len(compiled.functions)
            return compiled
        return None

    def first_difference(self, compiled: CompiledMutant, events: Sequence[Event]) -> Event | None:
        with suppress(*_NONSENSE):
            for event in events:
                self.work += _PROBE
                if event.site in compiled.functions and compiled.differs_at(event):
                    return event
        return None

    def first_effect(self, compiled: CompiledMutant) -> int:
        """The first step at which the mutant changes anything; past the first failure if there is none before it."""
        first = self._oracle.first_step + 1
        with suppress(*_NONSENSE):
            for site in compiled.functions:
                if site.process in self._replay.machine:
                    first = min(first, self._next_effect(compiled, self._events.of(site), 0, first - 1))
        return first

    def run(self, compiled: CompiledMutant, tolerance: float, rehearse_from: int = 0) -> ReplayOutcome:
        """Steps only while the state differs from the baseline, and skips ahead to the mutant's next effect.

        A rehearsal makes the mutant only from that step, and stops as far after the first failure.
        """
        replay, oracle, outcome = self._replay, self._oracle, ReplayOutcome()
        sites = [site for site in compiled.functions if site.process in replay.machine]
        timelines = [self._events.of(site) for site in sites]
        upcoming = [-1] * len(sites)
        step, last = (
            rehearse_from,
            min(oracle.last_step, 2 * oracle.first_step - rehearse_from) if rehearse_from else oracle.last_step,
        )
        replay.machine.most_turns[0] = self._most_turns
        with (
            suppress(*_NONSENSE),
            replay.machine.edited({site: compiled.functions[site] for site in sites}, compiled.reads) as dirty,
        ):
            while True:
                for index, timeline in enumerate(timelines):
                    if upcoming[index] < step:
                        upcoming[index] = self._next_effect(compiled, timeline, step, last)
                step = min(upcoming)
                if step > last or self._is_decided(outcome, step):
                    return outcome
                state = replay.before(step)[:]
                if not step and any(site.process.kind == "initial" for site in sites):
                    return outcome
                woken = dirty
                while True:
                    ran = replay.advance(state, step, woken)
                    self.work += _STEP + self._run_cost * ran if ran else _IDLE_STEP
                    if (outputs := oracle.outputs(state)) != oracle.baseline[step]:
                        oracle.observe(outcome, step, outputs)
                    woken, step = 0, step + 1
                    outcome.abandoned = outcome.broken > tolerance and step <= oracle.first_step
                    if (
                        outcome.abandoned
                        or step > last
                        or (step > oracle.first_step and self._is_decided(outcome, step))
                    ):
                        return outcome
                    if state == replay.states[step - 1]:
                        break
        self.work += _ENDLESS
        return ReplayOutcome()

    def run_elaborated(self, mutant: Mutant) -> ReplayOutcome:
        """For a mutant that changes the model itself. Signals are matched by name."""
        replay, oracle, outcome = self._replay, self._oracle, ReplayOutcome()
        old = replay.machine.model.signals
        self.work += _ELABORATE_SITE * len(replay.machine.model.sites)
        with suppress(IccoderError, *_NONSENSE):
            machine = Machine(build_model(mutant.applied(self._sources), with_checks=False))
            machine.model.contents = replay.machine.model.contents
            new = machine.model.by_name
            slots = {
                signal.slot: new[signal.name].slot for signal in old if signal.name in new and not signal.temporary
            }

            def moved(inputs: Inputs) -> Inputs:
                return [(slots[slot], value) for slot, value in inputs]

            state = machine.blank_state()
            machine.most_turns[0] = self._most_turns
            machine.initialise(state)
            if replay.times[0]:
                for slot, new_slot in slots.items():
                    state[new_slot] = replay.start[slot]
                machine.forget_edges(state)
            outputs = itemgetter(*(slots[signal.slot] for signal in (*oracle.watched, oracle.watched[0])))
            for step, (early, late) in enumerate(replay.inputs):
                if self._is_decided(outcome, step):
                    break
                self.work += _STEP + self._run_cost * machine.step(
                    state, moved(early), moved(late), 0 if step else machine.everything
                )
                for group in replay.corrections.get(step, ()) if not step or mutant.operator != "blocking" else ():
                    machine.step(
                        state, moved([(slot, right) for slot, wrong, right in group if state[slots[slot]] == wrong]), ()
                    )
                if (seen := outputs(state)) != oracle.baseline[step]:
                    oracle.observe(outcome, step, seen)
            return outcome
        return ReplayOutcome()

    def _is_decided(self, outcome: ReplayOutcome, step: int) -> bool:
        oracle = self._oracle
        if step <= oracle.deciding_step:
            return False
        missed = bisect_left(oracle.steps, step) - len(outcome.cured | outcome.shifted)
        is_spoilt = step > oracle.steps[-1] + SLACK and outcome.broken > _SPOILT
        return (
            step > oracle.last_step
            or is_spoilt
            or missed >= len(oracle.first) + _MOST_MISSED
            or not oracle.cures_first(outcome)
        )

    def _next_effect(self, compiled: CompiledMutant, timeline: list[Event], step: int, last: int) -> int:
        states = self._replay.states
        for position in range(bisect_left(timeline, step, key=itemgetter(0)), len(timeline)):
            event = timeline[position]
            self.work += _PROBE
            if event.step > last:
                break
            if event.site.kind == "gap":  # An added assignment matters only where it gives a new value.
                settled = states[event.step]
                if any(
                    settled[slot] & keep | bits != settled[slot]
                    for slot, keep, bits in compiled.functions[event.site](event.state)
                ):
                    return event.step
            elif compiled.differs_at(event):
                return event.step
        return last + 1
