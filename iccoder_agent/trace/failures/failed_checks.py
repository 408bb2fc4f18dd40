"""Each time that a check of the testbench failed, whether it compared an output, a digest or a word of a memory.

The log says which statement complained. The dump says when: its error counter moves at each failure, printed or not.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from iccoder_agent.design.codegen import constant_value
from iccoder_agent.design.expressions import COMPARISONS, Signal, is_op
from iccoder_agent.design.model import Site
from iccoder_agent.replay.recording import Recording
from iccoder_agent.sim.log.failures import Failure
from iccoder_agent.trace.failures.bench_checks import BenchChecks
from iccoder_agent.trace.failures.bench_runs import is_watchdog, wake_times
from iccoder_agent.trace.failures.checked_values import CheckedValues
from iccoder_agent.trace.failures.from_bench import FromBench
from iccoder_agent.trace.failures.printed_lines import Printed

MOST_CHECKS = 12


@dataclass
class FailedCheck:
    test: Site | None  # The condition that failed. None if the testbench gave up on one that cannot be told.
    time: int
    values: list[Printed] = field(default_factory=list)
    is_hang: bool = False


class FailedChecks:
    def __init__(self, bench: FromBench, recording: Recording, failures: Sequence[Failure]) -> None:
        self._bench, self._recording, self._model = bench, recording, recording.model
        self._checks = BenchChecks(recording.model)
        self._values = CheckedValues(recording, self._checks)
        self._end = recording.dump.end_time or 0
        self._counted: dict[Signal, list[int]] = {}  # The times of failures that no line has claimed yet.
        self._summed: list[Signal] = []
        checks = [check for failure in failures if (check := self._placed(failure))]
        # One complaint may take several lines.
        checks = [it for it in checks if it.values or not any(_repeats(it, other) for other in checks)]
        printed = {check.time for check in checks if not check.is_hang}
        checks += (check for counter in dict.fromkeys(self._summed) for check in self._tallied(counter, printed))
        checks = [check for check in checks if not check.is_hang] or checks[:2]
        self.found = sorted(checks, key=lambda check: check.time)[:MOST_CHECKS]
        # Whether every other check is known to have passed.
        self.is_complete = len(checks) <= MOST_CHECKS and not any(self._counted.values())

    @property
    def is_late(self) -> bool:
        """The first failure is a hang, or of something that the testbench gathered: a count, a digest, a memory."""
        if not self.found or (test := self.found[0].test) is None or self.found[0].is_hang:
            return bool(self.found)
        return test.kind == "test" and not self._checks.reads_an_output(test.reads)

    @cached_property
    def awaited(self) -> list[Site]:
        """The waits for the design, and the conditions of the loops that poll it."""
        waits = [site for site in self._model.sites if site.kind == "wait" and site.process.in_bench]
        polls = (test for wait in waits for test, _ in wait.guards)
        return [site for site in dict.fromkeys((*waits, *polls)) if not self._model.reactive.isdisjoint(site.reads)]

    def _placed(self, failure: Failure) -> FailedCheck | None:
        options = []
        for site, values in self._bench.printers(failure):
            counters, time = self._counters_beside(site), self._bench.time_of(failure, values)
            tests = [test for test, _ in site.guards if not self._model.reactive.isdisjoint(test.reads)]
            tests = [test for test in tests if not set(test.reads) <= set(counters)]  # As in `if (errors < 10)`.
            # A complaint that nothing of the design leads to is a watchdog's.
            is_timer = bool(tests) and is_watchdog(self._recording, tests[-1], time or self._end)
            if failure.gave_up or not tests or is_timer:
                own = [it for it in tests[-1:] if it not in self.awaited and not (is_timer and self.awaited)]
                return FailedCheck(own[0] if own else None, time or self._end, [], True)
            if not counters and (sums := self._totals(tests[-1], site)):
                self._summed += sums
                return None
            counted = self._unclaimed(counters[0]) if counters else []
            times = [time] if time is not None else counted or [*wake_times(self._recording, site), self._end]
            agreed = next((it for it in times if self._values.agrees(site, it, values)), None)
            when = times[0 if counted else -1] if agreed is None else agreed
            options.append((agreed is None, when, FailedCheck(tests[-1], when, values), counted))
        if not options:
            return None
        *_, check, counted = min(options, key=lambda option: option[:2])
        if check.time in counted:
            counted.remove(check.time)
        return check

    def _counters_beside(self, report: Site) -> list[Signal]:
        """Those that count what this statement reports."""
        branches = [guards for guards in (report.guards, report.guards[:-1]) if guards]
        beside = (site for site in report.process.sites if site.guards in branches and site.epoch == report.epoch)
        steps = [site for site in beside if _is_increment(site) and site.writes[0] in self._recording.dumped]
        throttle = report.guards[-1][0].reads if report.guards else []  # As in `if (errors < 10)`.
        return [site.writes[0] for site in steps if site.guards == report.guards or site.writes == throttle]

    def _totals(self, test: Site, report: Site) -> list[Signal]:
        """The counters behind a closing line such as `if (errors) $display("FAILED")`."""
        compared = (it for it in (test.value.walk() if test.value else ()) if is_op(it, *COMPARISONS))
        if report.process.kind != "initial" or any(0 not in map(constant_value, it.operands) for it in compared):
            return []
        found = list(test.reads)
        for signal in found:
            sums = (site for site in self._model.drivers.get(signal, ()) if not _is_increment(site))
            values = (site.value for site in sums if site.value)
            terms = (value for value in values if not any(is_op(node, "-") for node in value.walk()))
            found += dict.fromkeys(it for value in terms for it in value.reads() if it not in found)
        is_tally = all(it.in_bench and not it.dimensions and it.direction == "" for it in found)
        steps = (site for it in found for site in self._model.drivers.get(it, ()) if _is_increment(site))
        return list(dict.fromkeys(site.writes[0] for site in steps if site.guards)) if is_tally else []

    def _tallied(self, counter: Signal, printed: set[int]) -> list[FailedCheck]:
        """Failures that were only counted. Of several checks that share the counter, any may have failed."""
        steps = [site for site in self._model.drivers[counter] if _is_increment(site) and site.guards]
        tests = {site.guards[-1][0].span: site.guards[-1][0] for site in steps}
        times = self._unclaimed(counter) if counter in self._recording.dumped else []
        only = next(iter(tests.values())) if len(tests) == 1 else steps[0]
        checks = [FailedCheck(only, time) for time in dict.fromkeys(times) if time not in printed]
        if self._counted.get(counter) and len(set(times)) == len(times):
            times.clear()
        return checks

    def _unclaimed(self, counter: Signal) -> list[int]:
        if counter not in self._counted:
            changes = self._recording.dump.changes(self._recording.dumped[counter])
            steps = zip(changes.times[1:], changes.values, changes.values[1:], strict=False)
            self._counted[counter] = [
                time
                for time, old, new in steps
                if isinstance(old, int) and isinstance(new, int)
                for _ in range(min(new - old, 2 * MOST_CHECKS))
            ]
        return self._counted[counter]


def _repeats(check: FailedCheck, other: FailedCheck) -> bool:
    return bool(other.values) and (check.test, check.time) == (other.test, other.time)


def _is_increment(site: Site) -> bool:
    is_sum = site.kind == "assign" and site.value is not None and is_op(site.value, "+")
    return is_sum and site.reads == site.writes and not site.writes[0].temporary
