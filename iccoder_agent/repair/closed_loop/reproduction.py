"""Whether Verilator, with no mutant on, fails as the test's own simulator did; and what that run says of a trial."""

import re
from dataclasses import dataclass

from iccoder_agent.errors import IccoderError
from iccoder_agent.repair.closed_loop.batch import Batch, Trial, TrialResult, Watch, shape_of
from iccoder_agent.repair.runner import Runner
from iccoder_agent.sim.log.failures import read_failure
from iccoder_agent.sim.log.notices import read_report
from iccoder_agent.workspace.text import decode_loosely

_SLOWDOWN, _SLOWDOWN_AFTER_AN_EARLY_END = 3, 12  # Beyond these multiples of the original's time, a trial has hung.
_LEAST_SECONDS = 0.05
# A stall is a hang once it is so many times the original's longest pause, and this part of its run. The original may
# itself have hung at a wait that is meant to be long.
_PAUSES, _SHARE_OF_THE_RUN = 3, 12
_SALTS, _KEPT_SALTS = 8, 6
_UNKNOWN_VALUE = re.compile(r"\b[0-9a-f]*[xz][0-9a-fxz]*\b(?<!\b0x)", re.IGNORECASE)


class NotReproduced(IccoderError):
    pass


@dataclass(frozen=True)
class Reproduction:
    first_failure: TrialResult
    keeps_delays: bool
    salt: int  # With which it fails so.
    other_salts: tuple[int, ...]  # Those with which the original fails come first, since they tell most.
    cpu_seconds: float  # What one trial may take.
    passing_ends: tuple[int, ...]  # When it ended, with each salt that it passes.
    follows_the_dump: bool  # Else the dump cannot say when a mutant first acts.
    checks_passed: int
    end: int
    watch: Watch

    def is_cured_by(self, trial: TrialResult) -> bool:
        """A mutant of a processor may jump to the end of its program, which reports success."""
        return trial.passes and (trial.checks_passed is None or trial.checks_passed >= self.checks_passed)

    def has_failed_before(self, second: float) -> bool:
        """If so, a mutant that first acts then is no cure by itself."""
        return self.follows_the_dump and (self.first_failure.time + 1) * self.first_failure.tick < second


def reproduce(batch: Batch, runner: Runner, *, keeps_delays: bool) -> Reproduction | None:
    """Simulators draw random numbers in different orders: from one seed in several processes, or after `&&`.

    So in a test that draws any, it is enough that the same check fails with some sequence of them.
    """
    original, patience = runner.baseline, 2 * runner.baseline.seconds + 1
    salts = range(_SALTS + 1 if batch.draws_random_numbers else 1)
    lines = [failure.line for failure in original.log.failures]
    runs = batch.run(trials := [Trial(salt=salt) for salt in salts], patience, lines)
    if misleading := {shape for run in runs for shape in run.last_shapes}:
        runs = batch.run(trials, patience, [line for line in lines if shape_of(line) not in misleading])
    shapes = set(map(shape_of, (original.log.line, *lines)))
    alike = [salt for salt in salts if not runs[salt].passes and shape_of(runs[salt].log.line) in shapes]
    if not alike:
        return None
    ours, theirs = (read_failure(log.line, [], []).line.split() for log in (runs[0].log, original.log))
    if ours != theirs and not batch.may_draw_otherwise and not _UNKNOWN_VALUE.search(original.log.line):
        return None
    is_same_run = ours == theirs and (original.simulator != "verilator" or not batch.draws_random_numbers)
    own = 0 if is_same_run else min(alike, key=lambda salt: runs[salt].time)  # The sooner, the cheaper each trial.
    first, [whole] = runs[own], batch.run([Trial(salt=own)], patience, [])
    passing = {salt: runs[salt] for salt in salts if runs[salt].passes}
    # A run that stops at its first failure, or at a wait's time-out, may be far shorter than a passing one.
    may_be_short = not passing and (runner.ended_early or whole.time == first.time)
    longest = max(result.seconds for result in (whole, *runs))
    slowdown = _SLOWDOWN_AFTER_AN_EARLY_END if may_be_short else _SLOWDOWN
    return Reproduction(
        first,
        keeps_delays,
        salt=own,
        other_salts=tuple(sorted((salt for salt in salts if salt != own), key=passing.__contains__)[:_KEPT_SALTS]),
        cpu_seconds=_LEAST_SECONDS + longest * slowdown,
        passing_ends=tuple(it.time for it in passing.values()),
        follows_the_dump=is_same_run and _prints_the_same(whole, original.output),
        checks_passed=whole.checks_passed or 0,
        end=whole.time,
        watch=_watch(whole),
    )


def _prints_the_same(run: TrialResult, output: str) -> bool:
    """Two runs that have drifted apart may still fail in the same words, but seldom print the same numbers too."""
    lines = {" ".join(line.split()) for line in output.split("\n")}
    shapes = set(map(shape_of, lines))
    own = (" ".join(line.split()) for line in decode_loosely(run.printed).split("\n"))
    return all(line in lines for line in own if shape_of(line) in shapes and not read_report(line))


def _watch(original: TrialResult) -> Watch:
    """Only as far as the original got: what follows may hold a long wait that is meant."""
    pause = max(_PAUSES * original.longest_pause, original.time // _SHARE_OF_THE_RUN)
    return Watch(pause, original.last_progress + pause // _PAUSES)
