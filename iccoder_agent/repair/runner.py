"""Runs edited designs as the failing test case, each in a scratch folder."""

import itertools
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from iccoder_agent.design.sources import Sources
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.sim.case import Job, TestCase
from iccoder_agent.sim.result import RunResult
from iccoder_agent.sim.run import Build
from iccoder_agent.sim.simulator import BuildOptions
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.settings import GIB

_LONGEST_AFTER_A_TIMEOUT = 10.0
_SLOWDOWN = 3  # A mutant that takes this many times as long as the original has probably hung.


class Runner:
    def __init__(self, workspace: Workspace, case: TestCase, baseline: RunResult, folder: Path, cancel: Cancel) -> None:
        # An edited generate loop can take all the memory that it is allowed, on every core at once.
        limits = replace(workspace.limits, max_memory=min(workspace.limits.max_memory, 2 * GIB))
        self.workspace = Workspace(workspace.root, replace(workspace.settings, limits=limits))
        self.case, self.baseline = case, baseline
        self._folder, self._cancel, self._numbers = folder, cancel, itertools.count()
        failures = baseline.log.failures
        self.baseline_gave_up = not failures or baseline.verdict == "timeout" or any(it.gave_up for it in failures)
        self._is_timed = bool(failures) and (failures[0].ticks is not None or failures[0].time is not None)
        self._timeout = _LONGEST_AFTER_A_TIMEOUT if baseline.verdict == "timeout" else 1 + _SLOWDOWN * baseline.seconds
        # A run that ends at its first failure says little about how long a passing one takes.
        # Each of cocotb's cases ends so.
        ends_at_a_failure = bool(baseline.cases) or (len(failures) == 1 and self._is_timed)
        self.ended_early = baseline.verdict == "fail" and ends_at_a_failure

    def quick(self, sources: Sources) -> RunResult:
        """With no dump. Where the first failure's time tells enough, the run stops there."""
        return self._limited(sources, self._timeout, until_failure=self._is_timed)

    def until_it_fails(self, sources: Sources) -> RunResult:
        return self._limited(sources, self._timeout * (_SLOWDOWN if self.ended_early else 1), until_failure=True)

    def patient(self, sources: Sources) -> RunResult:
        return self._run(replace(self.case, sources=sources), BuildOptions(runs_once=True), until_failure=True)

    def dumped(self, sources: Sources) -> RunResult:
        return self._run(
            replace(self.case, sources=sources), BuildOptions(dump=True, runs_once=True), until_failure=False
        )

    def verdicts(self, job: Job, judge: Callable[[TestCase, RunResult], str]) -> list[str]:
        """One for each seed, from one build."""
        folder = self._folder / f"edit-{next(self._numbers)}"
        try:
            build = Build(self.workspace, job.case, folder, self._cancel)
            return [judge(job.case, build.run(seed, folder / str(seed), until_failure=True)) for seed in job.seeds]
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def progress(self, result: RunResult) -> float:
        """Greater is better: a later first failure, else fewer failures. Only runs of one testbench compare."""
        failures = result.log.failures
        if result.verdict != "fail" or not failures or (failures[0].gave_up and not self.baseline_gave_up):
            return 0
        if self._is_timed:
            number, unit = failures[0].time or (0, None)
            return float(failures[0].ticks if failures[0].ticks is not None else number * (unit or 1))
        return 1 / max(1, result.log.failure_count)

    def discard(self, result: RunResult) -> None:
        if result.dump:
            result.dump.unlink(missing_ok=True)

    def _limited(self, sources: Sources, seconds: float, *, until_failure: bool) -> RunResult:
        case = replace(self.case, sources=sources, timeout=seconds)
        return self._run(case, BuildOptions(timeout=self._timeout, runs_once=True), until_failure=until_failure)

    def _run(self, case: TestCase, options: BuildOptions, *, until_failure: bool) -> RunResult:
        folder = self._folder / f"edit-{next(self._numbers)}"
        try:
            build = Build(self.workspace, case, folder, self._cancel, options)
            result = build.run(case.seed, folder, until_failure=until_failure)
            return replace(result, dump=result.dump and result.dump.rename(folder.with_suffix(".vcd")))
        finally:
            shutil.rmtree(folder, ignore_errors=True)
