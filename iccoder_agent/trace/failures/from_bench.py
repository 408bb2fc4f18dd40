"""Places failures in the dump by way of the testbench's own checks, which say what was compared with what."""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import islice

from iccoder_agent.design.expressions import Opaque, Signal
from iccoder_agent.design.logic import Bits, unknown_mask
from iccoder_agent.design.model import Site
from iccoder_agent.errors import IccoderError
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.recording import Recording
from iccoder_agent.replay.values import from_dump
from iccoder_agent.sim.log.failures import Failure
from iccoder_agent.trace.failures.bench_checks import BenchChecks
from iccoder_agent.trace.failures.bench_runs import MOST_SEARCHED, could_run, stimulus_before, wake_times
from iccoder_agent.trace.failures.checked_values import CheckedValues
from iccoder_agent.trace.failures.from_words import Evidence
from iccoder_agent.trace.failures.printed_lines import Printed, messages
from iccoder_agent.wave.times import parse_time

_MOST_FAILURES = 12
_MOST_TRIED = 20_000  # Pairs of a check and a time.


class FromBench:
    """Finds the statement that printed each failing line, when it ran, and what it compared."""

    def __init__(self, evidence: Evidence, recording: Recording) -> None:
        self._evidence, self._recording, self._dump = evidence, recording, recording.dump
        self._checks = BenchChecks(recording.model)
        self._values = CheckedValues(recording, self._checks)
        self._messages = messages(recording.model)
        self._stimuli: dict[Site, dict[Signal, Bits]] = {}

    def mismatches(self, failures: Sequence[Failure]) -> list[Mismatch]:
        printers = [self.printers(failure) for failure in failures]
        direct = [
            (failure, checking)
            for failure, candidates in zip(failures, printers, strict=True)
            if (checking := [(site, values) for site, values in candidates if self._checks.comparisons(site)])
        ]
        found: list[Mismatch] = []
        after = -1
        for failure, candidates in direct[:_MOST_FAILURES]:
            if placed := self._place(failure, candidates, after):
                found += placed
                after = placed[0].time
        if found:
            return found
        sites = [site for candidates in printers for site, _ in candidates]
        counters = list(dict.fromkeys(name for site in sites for name in self._checks.counters(site)))
        if not counters and not any(failure.gave_up or failure.time or failure.expected for failure in failures):
            counters = self._checks.named_counters()
        of_errors = [counter for counter in counters if not self._checks.counts_passes(counter)]
        return self._from_counters(of_errors) or self._from_counters([it for it in counters if it not in of_errors])

    def hang(self, failures: Sequence[Failure]) -> list[Mismatch]:
        """When the testbench gave up waiting, blame the outputs that it waits for."""
        recording, end = self._recording, self._dump.end_time
        awaited = [signal for signal in self._checks.awaited() if signal in recording.dumped]
        if end is None or not awaited or (failures and not any(failure.gave_up for failure in failures)):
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

    def printers(self, failure: Failure) -> list[tuple[Site, list[Printed]]]:
        for whole in (True, False):
            if found := [printer for message in self._messages if (printer := message.match(failure, whole))]:
                return found
        return []

    def _place(self, failure: Failure, candidates: list[tuple[Site, list[Printed]]], after: int) -> list[Mismatch]:
        """Of the statements that could have printed the line, prefers those that the dump bears out."""
        timed = [
            (site, time, values) for site, values in candidates if (time := self.time_of(failure, values)) is not None
        ]
        timed.sort(key=lambda it: (not self._values.agrees(*it), not self._is_in_turn(it[0], it[1])))
        if timed:
            return next(filter(None, (self._values.failing(*it) for it in timed)), [])
        how = "the time comes from the testbench's check and the dump"
        options = []
        for site, values in candidates[:400]:
            awake = set(wake_times(self._recording, site))
            times = self._possible_times(site, after, awake)[: _MOST_TRIED // min(len(candidates), 400)]
            for *doubts, time in sorted((not self._is_in_turn(site, it), it not in awake, it) for it in times):
                if self._values.agrees(site, time, values) and (found := self._values.failing(site, time, values)):
                    options.append((doubts, time, found))
                    break
        best = min(options, key=lambda option: option[:2])[2] if options else []
        return [replace(mismatch, inferred=mismatch.inferred or how) for mismatch in best]

    def _is_in_turn(self, site: Site, time: int) -> bool:
        if site not in self._stimuli:
            self._stimuli[site] = stimulus_before(self._recording, site)
        return all(self._recording.at(signal, time - 1) == value for signal, value in self._stimuli[site].items())

    def time_of(self, failure: Failure, values: list[Printed]) -> int | None:
        if failure.ticks is not None:
            return failure.ticks
        tick, unit = self._dump.tick or Fraction(1), self._evidence.bench_unit
        if failure.stamp:
            count, size = parse_time(failure.stamp)
            return round(count * (size or self._evidence.percent_t_unit or tick) / tick)
        for printed in values:
            if isinstance(printed.argument, Opaque) and printed.argument.what.endswith("time"):
                with suppress(IccoderError):
                    count, size = parse_time(printed.text)
                    if printed.specifier == "t" and not size:
                        size = self._evidence.percent_t_unit or tick
                    return round(count * (size or unit) / tick)
        return None

    def _possible_times(self, site: Site, after: int, awake: set[int]) -> list[int]:
        """When an error counter moved; else at the check's clock; else as the compared signals were about to change."""
        recording, checks = self._recording, self._checks
        counters = [counter for counter in checks.counters(site) if not checks.counts_passes(counter)]
        if counted := {time for counter in counters for time in self._counted_times(counter)}:
            return sorted(time for time in counted if time >= after)
        times = set(awake)
        if site.epoch or not site.process.edges:
            read = {signal for test, _ in site.guards for signal in test.reads} | set(site.reads)
            names = [recording.dumped[signal] for signal in read if signal in recording.dumped]
            times |= {time for name in names for time in self._dump.changes(name).times} | {self._dump.end_time or 0}
        return sorted(time for time in times if time > max(after, 0))[:MOST_SEARCHED]

    def _counted_times(self, counter: Signal) -> list[int]:
        if counter not in self._recording.dumped:
            return []
        changes, falls = self._dump.changes(self._recording.dumped[counter]), self._checks.falls_on_failure(counter)
        pairs = zip(changes.times[:MOST_SEARCHED], map(from_dump, changes.values), strict=False)
        # An X in `errors + (got != want)` makes the counter X, and that is a failure too.
        return [time for time, value in pairs if value != falls and (time or not (falls or unknown_mask(value)))]

    def _from_counters(self, counters: list[Signal]) -> list[Mismatch]:
        found: list[Mismatch] = []
        for counter in counters:
            sites, skipped = self._checks.tallies(counter), self._checks.counts_passes(counter)
            event = "did not count a pass" if skipped else "recorded an error"
            how = f"the log names no signal or time; this is where {counter.name} {event}"
            times = self._counted_times(counter)
            if skipped:
                times = sorted({time for site in sites for time in wake_times(self._recording, site)} - set(times))
            tallied = (self._tallied(sites, time, skipped) for time in times[: _MOST_TRIED // len(sites)])
            found += [
                replace(it, inferred=how) for each in islice(filter(None, tallied), _MOST_FAILURES) for it in each
            ]
        return found

    def _tallied(self, sites: list[Site], time: int, skipped: bool) -> list[Mismatch]:
        in_turn = [site for site in sites if self._is_in_turn(site, time)]
        able = (
            site
            for site in (in_turn if skipped else in_turn or sites)
            if could_run(self._recording, site, time, site.guards[: len(site.guards) - skipped])
        )
        return _consistent([self._values.failing(site, time, [], skipped) for site in able])


def _consistent(options: list[list[Mismatch]]) -> list[Mismatch]:
    """Of checks that may each have counted the error, keeps what they agree on."""
    by_signal: dict[str, Mismatch] = {}
    for mismatch in (mismatch for option in options for mismatch in option):
        first = by_signal.setdefault(mismatch.signal, mismatch)
        if first.expected != mismatch.expected:
            by_signal[mismatch.signal] = replace(first, expected=None)
    definite = [mismatch for mismatch in by_signal.values() if mismatch.expected is not None]
    return definite or list(by_signal.values())
