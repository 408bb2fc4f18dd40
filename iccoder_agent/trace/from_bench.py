"""Places failures in the dump by way of the testbench's own checks, which say what was compared with what."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from iccoder_agent.design.expressions import Expr, Opaque, Ref, Select, Signal, is_op
from iccoder_agent.design.model import Site
from iccoder_agent.errors import IccoderError
from iccoder_agent.trace.bench_checks import BenchChecks, Comparison
from iccoder_agent.trace.codegen import NotCompilable, assigned_source, evaluate, function, locate
from iccoder_agent.trace.from_words import Evidence
from iccoder_agent.trace.log_clues import Clue, parse_value
from iccoder_agent.trace.logic import Bits, differing, unknown_mask
from iccoder_agent.trace.mismatch import Mismatch
from iccoder_agent.trace.printed_lines import BASES, Printed, templates
from iccoder_agent.trace.recording import Moment, Recording
from iccoder_agent.wave.times import parse_time

_MOST_FAILURES = 12
_MOST_SEARCHED = 4000
_HANG_WORDS = re.compile(r"time.?out|timed|watchdog|hang|hung|stuck|超时|卡死", re.IGNORECASE)


class FromBench:
    def __init__(self, evidence: Evidence, recording: Recording) -> None:
        self._evidence, self._recording, self._dump = evidence, recording, recording.dump
        self._checks = BenchChecks(recording.model)
        self._templates = templates(recording.model)

    def mismatches(self, clues: Sequence[Clue]) -> list[Mismatch]:
        printers = [
            [(it.site, values) for it in self._templates if (values := it.match(clue)) is not None] for clue in clues
        ]
        direct = [
            (clue, checking)
            for clue, candidates in zip(clues, printers, strict=True)
            if (checking := [(site, values) for site, values in candidates if self._checks.comparisons(site)])
        ]
        found: list[Mismatch] = []
        after = -1
        for clue, candidates in direct[:_MOST_FAILURES]:
            if placed := self._place(clue, candidates, after):
                found += placed
                after = placed[0].time
        if found:
            return found
        sites = [site for candidates in printers for site, _ in candidates]
        return self._from_counters(list(dict.fromkeys(name for site in sites for name in self._checks.counters(site))))

    def hang(self, clues: Sequence[Clue]) -> list[Mismatch]:
        """When the testbench gave up waiting, blame the outputs that it waits for."""
        recording, end = self._recording, self._dump.end_time
        awaited = [signal for signal in self._checks.awaited() if signal in recording.dumped]
        if end is None or not awaited or (clues and not any(_HANG_WORDS.search(clue.line) for clue in clues)):
            return []
        inputs = [
            name for signal, name in recording.dumped.items() if signal.in_bench and not self._checks.is_output(signal)
        ]
        self._dump.load(inputs)
        stimuli = [self._dump.changes(name).times for name in inputs]
        busiest = max(stimuli, key=len, default=[end])
        since = max((times[-1] for times in stimuli if times and times[-1] < end * 0.9), default=0)
        until = busiest[min(len(busiest) - 1, bisect_right(busiest, since) + 600)]
        how = "the testbench stopped making progress, and this is an output that it waits for"
        return [
            Mismatch(signal.name, signal.width, until, recording.at(signal, until), None, -1, False, since, how)
            for signal in awaited
            if len(self._dump.between(recording.dumped[signal], until, end).times) <= 1
        ]

    def _place(self, clue: Clue, candidates: list[tuple[Site, list[Printed]]], after: int) -> list[Mismatch]:
        for site, values in candidates:
            if (time := self._time_of(clue, values)) is not None and (found := self._failing(site, time, values)):
                return found
        if any(self._time_of(clue, values) is not None for _, values in candidates):
            return []
        how = "the time comes from the testbench's check and the dump"
        options = []
        for site, values in candidates[:40]:
            for time in self._possible_times(site, after):
                if self._agrees(values, time) and (found := self._failing(site, time, values)):
                    options.append([replace(mismatch, inferred=mismatch.inferred or how) for mismatch in found])
                    break
        return min(options, key=lambda found: found[0].time, default=[])

    def _time_of(self, clue: Clue, values: list[Printed]) -> int | None:
        if clue.ticks is not None:
            return clue.ticks
        tick, unit = self._dump.tick or Fraction(1), self._evidence.bench_unit
        for printed in values:
            if isinstance(printed.argument, Opaque) and printed.argument.what.endswith("time"):
                with suppress(IccoderError):
                    count, size = parse_time(printed.text)
                    if printed.specifier == "t" and not size:
                        size = self._evidence.percent_t_unit or tick
                    return round(count * (size or unit) / tick)
        return None

    def _possible_times(self, site: Site, after: int) -> list[int]:
        """When an error counter moved; else whenever the compared signals were about to change."""
        recording = self._recording
        if counted := [time for counter in self._checks.counters(site) for time in self._counted_times(counter)]:
            return sorted(time for time in counted if time >= after)
        read = {signal for test, _ in site.guards for signal in test.reads} | set(site.reads)
        names = [recording.dumped[signal] for signal in read if signal in recording.dumped]
        times = {time for name in names for time in self._dump.changes(name).times if time > max(after, 0)}
        return sorted(times | {self._dump.end_time or 0})[:_MOST_SEARCHED]

    def _counted_times(self, counter: Signal) -> list[int]:
        if counter not in self._recording.dumped:
            return []
        changes = self._dump.changes(self._recording.dumped[counter])
        pairs = zip(changes.times, changes.values, strict=True)
        return [time for time, value in pairs if isinstance(value, int) and value][:200]

    def _from_counters(self, counters: list[Signal]) -> list[Mismatch]:
        found: list[Mismatch] = []
        for counter in counters:
            how = f"the log names no signal or time; this is where {counter.name} counted an error"
            for time in self._counted_times(counter)[:_MOST_FAILURES]:
                options = [
                    self._failing(site, time, [])
                    for site in self._checks.tallies(counter)
                    if self._could_run(site, time)
                ]
                found += [replace(mismatch, inferred=how) for mismatch in _consistent(options)]
        return found

    def _could_run(self, site: Site, time: int) -> bool:
        for test, taken in site.guards:
            if test.value and all(signal in self._recording.dumped for signal in test.reads):
                with suppress(NotCompilable):
                    moments = (
                        self._moment(site, time),
                        Moment(self._recording, time),
                        Moment(self._recording, time, None),
                    )
                    if all(bool(evaluate(test.value, moment)) != taken for moment in moments):
                        return False
        return True

    def _agrees(self, values: list[Printed], time: int) -> bool:
        """Whether the dump shows the printed values at this time."""
        for printed in values:
            argument = printed.argument
            if printed.specifier in BASES and all(signal in self._recording.dumped for signal in argument.reads()):
                with suppress(NotCompilable):
                    moments = Moment(self._recording, time), Moment(self._recording, time, None)
                    seen = [evaluate(argument, moment) for moment in moments]
                    value = parse_value(printed.text, argument.width, BASES[printed.specifier])
                    if value not in seen and not unknown_mask(value or 0):
                        return False
        return True

    def _moment(self, site: Site, time: int) -> Moment:
        """What the testbench computed since its last wait is new; all else is as it was before this time."""
        earlier = (other for other in site.process.sites if other.epoch == site.epoch and other.number < site.number)
        return Moment(
            self._recording, time, frozenset(signal for other in earlier if other.blocking for signal in other.writes)
        )

    def _failing(self, site: Site, time: int, values: list[Printed]) -> list[Mismatch]:
        found: list[Mismatch] = []
        for comparison in self._checks.comparisons(site):
            with suppress(NotCompilable):
                found += self._compare(comparison, time, values)
        return found

    def _compare(self, comparison: Comparison, time: int, values: list[Printed]) -> Iterator[Mismatch]:
        observed, wanted = comparison.observed, comparison.wanted
        early = self._moment(comparison.site, time)
        printed_actual, expected = _printed(observed, values, observed.width), None
        if wanted:
            expected = _printed(wanted, values, observed.width)
            if expected is None and all(signal in self._recording.dumped for signal in wanted.reads()):
                with suppress(NotCompilable):
                    expected = function(assigned_source(wanted, observed.width))(early)
        seen = evaluate(observed, early)
        before = time > 0 and (
            seen == printed_actual
            or printed_actual is None
            or bool(unknown_mask(printed_actual) and unknown_mask(seen))
        )
        moment = early if before else Moment(self._recording, time, None)
        if expected is not None and evaluate(observed, moment) == expected:
            return
        for part, part_expected in _parts(observed, expected):
            for signal in part.reads():
                offset = _offset(part, signal, moment)
                checked = -1 if offset is None else ((1 << part.width) - 1) << offset
                actual = moment[signal.slot]
                whole = None if offset is None or part_expected is None else actual & ~checked | part_expected << offset
                if (
                    offset is None
                    and part.width == signal.width
                    and len(list(filter(self._checks.is_output, part.reads()))) == 1
                ):
                    whole = part_expected  # As in `ref !== (ref ^ dut ^ ref)`, which lets an X in ref match anything.
                mismatch = Mismatch(signal.name, signal.width, time, actual, whole, checked, before)
                if whole is None or differing(actual, whole):
                    yield from self._at_the_design(mismatch, signal)

    def _at_the_design(self, mismatch: Mismatch, signal: Signal) -> Iterator[Mismatch]:
        """Moves a mismatch on a testbench variable back to the output that it was sampled from."""
        recording = self._recording
        if self._checks.is_output(signal):
            yield mismatch
            return
        if signal not in recording.dumped:
            return
        changed = self._dump.between(recording.dumped[signal], 0, mismatch.time).times
        for source, site in dict(self._checks.copied_from(signal)).items():
            how = f"{signal.name} was sampled from it"
            moved = replace(mismatch, signal=source.name, width=source.width, inferred=how)
            exact = isinstance(site.value, Ref) and source.width == signal.width
            times = [
                time for time in (mismatch.time, *changed[-1:]) if recording.at(source, time - 1) == mismatch.actual
            ]
            if exact and times:
                yield replace(moved, time=times[0], before=True)
            else:
                since = changed[max(0, len(changed) - signal.width - 1)] if changed else 0
                actual = recording.at(source, mismatch.time)
                yield replace(moved, actual=actual, expected=None, checked=-1, before=False, since=since)


def _consistent(options: list[list[Mismatch]]) -> list[Mismatch]:
    """Of checks that may each have counted the error, keeps what they agree on."""
    by_signal: dict[str, Mismatch] = {}
    for mismatch in (mismatch for option in options for mismatch in option):
        first = by_signal.setdefault(mismatch.signal, mismatch)
        if first.expected != mismatch.expected:
            by_signal[mismatch.signal] = replace(first, expected=None)
    definite = [mismatch for mismatch in by_signal.values() if mismatch.expected is not None]
    return definite or list(by_signal.values())


def _printed(node: Expr, values: list[Printed], width: int) -> Bits | None:
    for printed in values:
        if printed.specifier in BASES and _same(printed.argument, node):
            return parse_value(printed.text, width, BASES[printed.specifier])
    return None


def _same(left: Expr, right: Expr) -> bool:
    def shape(node: Expr) -> list[object]:
        parts = (part for part in node.walk() if not is_op(part, "$signed", "$unsigned"))
        return [
            (getattr(part, "signal", None), getattr(part, "op", None), getattr(part, "bits", None)) for part in parts
        ]

    return shape(left) == shape(right)


def _parts(observed: Expr, expected: Bits | None) -> Iterator[tuple[Expr, Bits | None]]:
    if is_op(observed, "{}", "$signed", "$unsigned"):
        offset = 0
        for part in reversed(observed.operands):
            yield from _parts(part, None if expected is None else expected >> offset & ((1 << part.width) - 1))
            offset += part.width
    else:
        yield observed, expected


def _offset(part: Expr, signal: Signal, moment: Moment) -> int | None:
    if not isinstance(part, Ref | Select):
        return None
    base, offset = locate(part)
    value = function(offset)(moment) if isinstance(offset, str) else offset
    return value if base.signal is signal and isinstance(value, int) and 0 <= value < signal.width else None
