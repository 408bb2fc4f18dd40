"""When a statement of the testbench ran and what it saw, as far as the dump can tell."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

from iccoder_agent.design.codegen import (
    NotCompilable,
    assigned_source,
    constant_value,
    evaluate,
    function,
    locate,
)
from iccoder_agent.design.expressions import Expr, Ref, Select, Signal, is_op
from iccoder_agent.design.logic import Bits, unknown_mask
from iccoder_agent.design.model import Site
from iccoder_agent.replay.recording import Moment, Recording
from iccoder_agent.replay.values import from_dump

MOST_SEARCHED = 4000
_LEAST_PATIENCE = 40  # Cycles that a watchdog counts.


@dataclass
class Seen:
    """Stands in for `S` in compiled code, with the values that `site` saw when it ran at `time`.

    What the testbench computed since its last wait is new; all else is as it was before. A variable that is not in
    the dump is worked out from its assignments, and raises `NotCompilable` if it cannot be.
    """

    recording: Recording
    site: Site
    time: int
    settled: bool = False  # The design's signals are new too.
    given: dict[Signal, Bits] = field(default_factory=dict)  # By the log.

    def __getitem__(self, slot: int) -> Bits:
        signal = self.recording.model.signals[slot]
        if signal in self.given:
            return self.given[signal]
        writers = self.recording.model.drivers.get(signal, [])
        recent = [it for it in writers if _runs_just_before(it, self.site)]
        if signal not in self.recording.dumped and not writers and signal.name in self.recording.model.contents:
            words = self.recording.model.contents[signal.name]
            count, size = signal.width // signal.word, signal.word
            return from_dump("".join(words.get(at, "x" * size)[-size:] for at in reversed(range(count))))
        if signal not in self.recording.dumped:
            return self._computed(signal, recent) if recent else _constant_table(signal, writers)
        is_ours = any(writer.process is self.site.process for writer in writers)
        is_new = bool(recent) or not self.time or (self.settled and not is_ours)
        return self.recording.at(signal, self.time - (not is_new))

    def contradicts(self, conditions: Iterable[tuple[Expr | None, bool]]) -> bool:
        """Whether one of them is known to come out the other way."""
        for condition, taken in conditions:
            with suppress(NotCompilable):
                if condition and not unknown_mask(value := evaluate(condition, self)) and bool(value) != taken:
                    return True
        return False

    def _computed(self, signal: Signal, writers: list[Site]) -> Bits:
        for writer in reversed(writers):
            there = Seen(self.recording, writer, self.time, self.settled)
            own_guards = [guard for guard in writer.guards if guard not in self.site.guards]
            if not (writer.value and isinstance(writer.target, Ref)) or signal in writer.reads:
                break
            if all(test.value and (evaluate(test.value, there) >= 1) == taken for test, taken in own_guards):
                value: Bits = function(assigned_source(writer.value, signal.width))(there)
                return value
        raise NotCompilable(signal.name)


def could_run(recording: Recording, site: Site, time: int, guards: Iterable[tuple[Site, bool]]) -> bool:
    for test, taken in guards:
        views = Seen(recording, site, time), Seen(recording, site, time, True), Seen(recording, test, time)
        if all(view.contradicts([(test.value, taken)]) for view in views):
            with suppress(NotCompilable):
                if test.value and bool(evaluate(test.value, Moment(recording, time, None))) != taken:
                    return False
    return True


def stimulus_before(recording: Recording, site: Site) -> dict[Signal, Bits]:
    """The constants that the statement's own process is sure to have left in variables. They tell apart the checks
    of a directed test, which look alike."""
    found: dict[Signal, Bits] = {}
    for signal in site.process.writes:
        writers = [it for it in recording.model.drivers[signal] if it.process is site.process or it.epoch or it.guards]
        earlier = [it for it in writers if it.number < site.number and it.epoch < site.epoch]
        in_same_loop = any(it.number > site.number and it.guards[:1] == site.guards[:1] != () for it in writers)
        shared = any(it.process is not site.process or _runs_just_before(it, site) for it in writers)
        if earlier and signal in recording.dumped and not in_same_loop and not shared:
            last = earlier[-1]
            is_sure = last.guards == site.guards[: len(last.guards)] and isinstance(last.target, Ref)
            if is_sure and last.value and constant_value(last.value) is not None:
                found[signal] = function(assigned_source(last.value, signal.width))(None)
    return found


def wake_times(recording: Recording, site: Site) -> list[int]:
    """When the statement's process may have reached it: at its clock's edges, as it changed other variables, or as it
    ended the run."""
    dump, dumped, process = recording.dump, recording.dumped, site.process
    times: set[int] = set()
    for clock, rising in process.edges if not site.epoch else ():
        if clock in dumped:
            edges = dump.changes(dumped[clock]).times[1:MOST_SEARCHED]
            times.update(time for time in edges if recording.at(clock, time) == rising)
    beside = (other for other in process.sites if other.epoch == site.epoch and not times)
    for signal in {signal for other in beside for signal in other.writes if signal in dumped}:
        times.update(dump.changes(dumped[signal]).times[1:MOST_SEARCHED])
    is_repeated = any(site in loop.sites for loop in process.loops if loop.has_another_way_out)
    if not times and site.epoch == process.last_epoch and not is_repeated:
        times.add(dump.end_time or 0)
    return sorted(times)


def is_watchdog(recording: Recording, test: Site, time: int) -> bool:
    """Whether the test reads a timer: a variable of the testbench that has long gone up by one in every cycle."""
    timers = (it for it in test.reads if it.in_bench and not it.dimensions and it in recording.dumped)
    for signal in timers:
        changes = recording.dump.between(recording.dumped[signal], 0, time)
        times, values = changes.times[-_LEAST_PATIENCE:], changes.values[-_LEAST_PATIENCE:]
        periods = {later - earlier for earlier, later in pairwise(times)}
        counts = all(isinstance(old, int) and new == old + 1 for old, new in pairwise(values))
        limits = (it for it in (test.value.walk() if test.value else ()) if is_op(it, "==", ">", ">=", "<", "<="))
        is_limited = any(it.reads() == [signal] for it in limits)
        if (
            len(times) == _LEAST_PATIENCE
            and counts
            and is_limited
            and len(periods) == 1
            and time - times[-1] <= min(periods)
        ):
            return True
    return False


def _runs_just_before(other: Site, site: Site) -> bool:
    return other.process is site.process and other.epoch == site.epoch and other.number < site.number and other.blocking


def _constant_table(signal: Signal, writers: list[Site]) -> Bits:
    """Icarus dumps no arrays, but a table of expected values is often filled with constants, each word once."""
    words: dict[int, int] = {}
    for writer in writers:
        target = writer.target
        offset = locate(target)[1] if isinstance(target, Select) and target.width == signal.word else None
        if not isinstance(offset, int) or offset in words or not writer.value or constant_value(writer.value) is None:
            raise NotCompilable(signal.name)
        words[offset] = function(assigned_source(writer.value, signal.word))(None)
    if not words:
        raise NotCompilable(signal.name)
    return sum(word << offset for offset, word in words.items() if offset >= 0)
