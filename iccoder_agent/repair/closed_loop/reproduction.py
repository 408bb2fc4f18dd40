"""Whether Verilator, with no mutant on, fails as the test's own simulator did; and what that run says of a trial."""

import re
from dataclasses import dataclass

from iccoder_agent.errors import IccoderError
from iccoder_agent.repair.closed_loop.batch import Batch, Trial, TrialResult, shape_of
from iccoder_agent.repair.runner import Runner
from iccoder_agent.sim.log.failures import read_failure

_SLOWDOWN, _SLOWDOWN_AFTER_AN_EARLY_END = 3, 12  # Beyond these multiples of the original's time, a trial has hung.
_LEAST_SECONDS = 0.05
_SALTS, _KEPT_SALTS = 8, 6
_UNKNOWN_VALUE = re.compile(r"\b[0-9a-f]*[xz][0-9a-fxz]*\b(?<!\b0x)", re.IGNORECASE)


class NotReproduced(IccoderError):
    pass


@dataclass(frozen=True)
class Reproduction:
    first_failure: TrialResult
    keeps_delays: bool
    salts: tuple[int, ...]  # Those with which the original fails come first, since they tell most.
    cpu_seconds: float  # What one trial may take.
    passing_ends: tuple[int, ...]  # When it ended, with each salt that it passes.
    follows_the_dump: bool  # Else the dump cannot say when a mutant first acts.
    checks_passed: int
    end: int

    def is_cured_by(self, trial: TrialResult) -> bool:
        """A mutant of a processor may jump to the end of its program, which reports success."""
        return trial.passes and (trial.checks_passed is None or trial.checks_passed >= self.checks_passed)


def reproduce(batch: Batch, runner: Runner, *, keeps_delays: bool) -> Reproduction | None:
    original, patience = runner.baseline, 2 * runner.baseline.seconds + 1
    [whole] = batch.run([Trial()], patience, [])
    if whole.passes or shape_of(whole.log.line) != shape_of(original.log.line):
        return None
    ours, theirs = (read_failure(log.line, [], []).line.split() for log in (whole.log, original.log))
    # Verilator's own random numbers change with how it happens to order a design's statements.
    has_other_stimulus = original.simulator == "verilator" and batch.draws_random_numbers
    if ours != theirs and not has_other_stimulus and not _UNKNOWN_VALUE.search(original.log.line):
        return None
    salts = range(1, _SALTS + 1) if batch.draws_random_numbers else range(0)
    lines = [failure.line for failure in original.log.failures]
    first, *others = batch.run([Trial(salt=salt) for salt in (0, *salts)], patience, lines)
    passing = {salt: other for salt, other in zip(salts, others, strict=True) if other.passes}
    # A run that stops at its first failure, or at a wait's time-out, may be far shorter than a passing one.
    may_be_short = not passing and (runner.ended_early or whole.time == first.time)
    longest = max(result.seconds for result in (whole, *passing.values()))
    seconds = _LEAST_SECONDS + longest * (_SLOWDOWN_AFTER_AN_EARLY_END if may_be_short else _SLOWDOWN)
    kept = sorted(salts, key=passing.__contains__)[:_KEPT_SALTS]
    ends = tuple(it.time for it in passing.values())
    is_same_run = ours == theirs and not has_other_stimulus
    checks_passed = whole.checks_passed or 0
    return Reproduction(first, keeps_delays, tuple(kept), seconds, ends, is_same_run, checks_passed, whole.time)
