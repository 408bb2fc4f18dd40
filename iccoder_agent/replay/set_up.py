"""Sets up the replay of a failure: its window, its first state, and the order of simultaneous events.

The window ends soon after the failures and reaches back as far as the design's size allows. If it starts late, the
first state comes from the dump, and what the dump lacks is rebuilt by running only its writers from time zero.

A dump does not say whether an input that changed at a clock edge was seen by that edge, nor which of two racing blocks
ran first. So each order is replayed, and the one that needs the fewest corrections from the dump is kept.
"""

import re
from bisect import bisect_right
from collections.abc import Collection, Sequence
from contextlib import suppress
from fractions import Fraction

from iccoder_agent.design.expressions import Signal
from iccoder_agent.design.model import Process
from iccoder_agent.design.scan import mask
from iccoder_agent.design.sources import Sources
from iccoder_agent.design.structure import racing_assignments, written_by_two_blocks
from iccoder_agent.replay.baseline import Replay
from iccoder_agent.replay.dump_check import DumpCheck
from iccoder_agent.replay.machine import Machine, State
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.process_code import Unsettled
from iccoder_agent.replay.recording import Recording
from iccoder_agent.replay.stimulus import clock_inputs, read_stimulus

SLACK = 16  # Steps replayed past the last failure, for a mutant that makes a result come later.
_AFTERMATH = 800  # The same, where those steps are known to have passed.
_MOST_STEPS = 8000
_SITE_STEPS = 2_400_000  # Larger designs get a shorter window.
_SITES_PER_STEP = 60  # What a step costs besides its sites.
_WARM_UP_SITE_STEPS = 20_000_000
_MEMORY_BIT_STEPS = 1 << 31  # Each step that writes a memory keeps a copy of it.
_BITS_PER_SITE = 4000  # Copying this many takes about as long as running a site.


def replay(recording: Recording, sources: Sources, mismatches: Sequence[Mismatch]) -> Replay | None:
    """Tries the ways in which a simulator may order simultaneous events, and keeps the one closest to the dump."""
    machine = Machine(recording.model)
    recording.dump.load(list(dict.fromkeys(recording.dumped.values())))
    start, end = _window(machine, recording, mismatches)
    stimulus = read_stimulus(machine, recording, start, end)
    notes: list[str] = []
    initial = state_before(machine, recording, start, notes)
    checker = DumpCheck(machine, recording, stimulus, end, _longest_delay(sources, recording))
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
    if position * (size + _SITES_PER_STEP) <= _SITE_STEPS and position * bits <= _MEMORY_BIT_STEPS:
        steps = max(steps, position)  # Only a replay from the start can miss no cause.
    start = times[position - steps] if position > steps else 0
    latest = times[position + steps // 2] if position + steps // 2 < len(times) else mismatches[-1].time
    last = max(mismatch.time for mismatch in mismatches if mismatch.time <= latest)
    return start, max([last, *times[bisect_right(times, last) :][: min(steps // 2, _AFTERMATH) if horizon else SLACK]])


def state_before(machine: Machine, recording: Recording, start: int, notes: list[str]) -> State:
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
    """Runs just the processes that write what the dump lacks, from time zero to the window. Memories matter most."""
    model = machine.model
    written = [signal for process in machine.clocked for signal in _lacking(recording, process.writes)]
    wanted = [signal for signal in written if not signal.in_bench and model.readers.get(signal)]
    memories = [signal for signal in wanted if signal.word < signal.width]
    if wanted and not any(_rebuild(machine, recording, start, state, it) for it in (wanted, memories) if it):
        time = recording.dump.time(start)
        notes.append(f"{(memories or wanted)[0].name} is not in the dump, and what it held before {time} is unknown.")


def _rebuild(machine: Machine, recording: Recording, start: int, state: State, signals: list[Signal]) -> bool:
    """False if it would take too long."""
    needed: list[Process] = list(dict.fromkeys(writer for signal in signals for writer in machine.writers[signal]))
    for process in needed:
        feeding = (
            writer for signal in _lacking(recording, process.reads) for writer in machine.writers.get(signal, ())
        )
        needed += [writer for writer in dict.fromkeys(feeding) if writer not in needed]
    small = Machine(machine.model, needed)
    counts = (recording.dump.count(recording.dumped[it]) for it in small.inputs if it in recording.dumped)
    size = sum(len(process.sites) for process in needed) + sum(it.width for it in signals) // _BITS_PER_SITE
    if max(counts, default=0) * size > _WARM_UP_SITE_STEPS:
        return False
    early, values = {signal.slot for signal in clock_inputs(small)}, small.blank_state()
    values[: len(machine.model.signals)] = state[: len(machine.model.signals)]
    with suppress(Unsettled):
        for inputs in read_stimulus(small, recording, 0, start - 1).split(early):
            small.step(values, *inputs)
    for signal in signals:
        state[signal.slot] = values[signal.slot]
    return True


def _lacking(recording: Recording, signals: Collection[Signal]) -> list[Signal]:
    return [signal for signal in signals if signal not in recording.dumped and not signal.temporary]


def _is_set_by_blocking(recording: Recording, signal: Signal) -> bool:
    model = recording.model
    sites = (site for alias in model.aliases[signal] for site in model.drivers.get(alias, ()))
    return any(
        site.kind == "assign" and site.blocking and site.process.kind != "continuous" and site.epoch for site in sites
    )


def _longest_delay(sources: Sources, recording: Recording) -> int:
    """Of the design's `<= #1`, `assign #1` and `#1;`, in ticks. The replay may run this far ahead of the dump."""
    texts = (mask(source.text) for path, source in sources.files.items() if path not in sources.bench_files)
    found = [delay for text in texts for delay in re.findall(r"(?:=|\bassign)\s*#\s*\(?\s*(\d{1,6}(?:\.\d+)?)?", text)]
    found += (str(process.delay) for process in recording.model.processes if process.delay)
    longest = max((Fraction(delay or 1) for delay in found), default=0)
    return int(2 * longest * Fraction(10) ** sources.timescale[0] / (recording.dump.tick or 1))
