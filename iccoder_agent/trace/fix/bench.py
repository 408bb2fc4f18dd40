"""Runs edited designs under the unchanged testbench, each in a scratch folder."""

import itertools
import re
import shutil
from dataclasses import replace
from pathlib import Path

from iccoder_agent.design.sources import Sources
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.sim.execute import Outcome, RunOptions
from iccoder_agent.sim.simulate import simulate
from iccoder_agent.sim.testplan import parameters_of
from iccoder_agent.trace.failures.log_clues import read_clues
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import Patterns, Test
from iccoder_agent.workspace.settings import GIB

_LONGEST_AFTER_A_TIMEOUT = 10.0


class Bench:
    def __init__(
        self, workspace: Workspace, folder: Path, patterns: Patterns, baseline: Outcome, cancel: Cancel
    ) -> None:
        # An edited generate loop can take all the memory that it is allowed, on every core at once.
        limits = replace(workspace.limits, max_memory=min(workspace.limits.max_memory, 2 * GIB))
        self.workspace = Workspace(workspace.root, replace(workspace.settings, limits=limits))
        self._folder, self._patterns, self._cancel = folder, patterns, cancel
        self._numbers = itertools.count()
        self.baseline = baseline
        clues = read_clues(baseline.output, patterns)
        self.baseline_gave_up = baseline.verdict == "timeout" or any(clue.gave_up for clue in clues)
        self._is_timed = bool(clues) and (clues[0].ticks is not None or clues[0].time is not None)
        self._timeout = _LONGEST_AFTER_A_TIMEOUT if baseline.verdict == "timeout" else 1 + 3 * baseline.seconds
        # A run that ends at its first failure says little about how long a passing one takes.
        self.ended_early = baseline.verdict == "fail" and len(clues) == 1 and self._is_timed

    def quick(self, sources: Sources) -> Outcome:
        """With no dump. Where the first failure's time tells enough, the run stops there."""
        options = RunOptions(
            self._patterns, dump=False, timeout=self._timeout, most_failures=1 if self._is_timed else None
        )
        return self._run(sources, options)

    def patient(self, sources: Sources, test: Test | None = None) -> Outcome:
        test = test or Test()
        options = RunOptions(self._patterns, test.plusargs, False, test.timeout, 1)
        return self._run(sources, options, test)

    def dumped(self, sources: Sources) -> Outcome:
        return self._run(sources, RunOptions(self._patterns))

    def progress(self, outcome: Outcome) -> float:
        """Greater is better: a later first failure, else fewer failures. Only runs of one testbench compare."""
        clues = read_clues(outcome.output, self._patterns)
        if outcome.verdict != "fail" or not clues or (clues[0].gave_up and not self.baseline_gave_up):
            return 0
        if self._is_timed:
            number, unit = clues[0].time or (0, None)
            return float(clues[0].ticks if clues[0].ticks is not None else number * (unit or 1))
        last = outcome.output.strip().rpartition("\n")[2]
        tally = re.search(r"\d+", last) if len(clues) < 40 and clues[-1].expected is None else None
        return 1 / max(1, int(tally[0]) if tally else outcome.output.count("\n"))

    def discard(self, outcome: Outcome) -> None:
        if outcome.dump:
            outcome.dump.unlink(missing_ok=True)

    def _run(self, sources: Sources, options: RunOptions, test: Test | None = None) -> Outcome:
        folder = self._folder / f"edit-{next(self._numbers)}"
        folder.mkdir()
        try:
            duration, parameters = (test.duration, parameters_of(test)) if test else ("", {})
            outcome = simulate(self.workspace, sources, folder, options, self._cancel, duration, parameters)
            return replace(outcome, dump=outcome.dump and outcome.dump.rename(folder.with_suffix(".vcd")))
        finally:
            shutil.rmtree(folder, ignore_errors=True)
