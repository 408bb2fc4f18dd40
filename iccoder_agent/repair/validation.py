"""What an edit must show, beyond one passing run, before it is offered as a fix.

It must not merely keep the testbench from noticing, and it must break no other run that uses the edited files: no other
test, and no other seed or table of its own. Those runs are the very ones that `regress` would make.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from iccoder_agent.design.index import Index, distance
from iccoder_agent.errors import IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.worker import Worker
from iccoder_agent.repair.candidate import Candidate
from iccoder_agent.repair.runner import Runner
from iccoder_agent.repair.worker_calls import silencing
from iccoder_agent.sim.case import Job, TestCase, label_of
from iccoder_agent.sim.log.reader import count_passes
from iccoder_agent.sim.resolve import all_tests, job_of
from iccoder_agent.sim.result import RunResult
from iccoder_agent.trace.own_wording import with_any_complaint
from iccoder_agent.workspace.project import load_project

_MOST_OTHER_TESTS, _MOST_SEEDS_OF_EACH = 24, 100  # More would leave no time for a fix. The rest are named.
_SEED = re.compile(r"(\b\w*seed\w*\s*=\s*)(\d+)\b", re.IGNORECASE)
_OTHER_SEEDS = 3
_RANKS = {"pass": 2, "unchecked": 1}


@dataclass(frozen=True)
class Validated:
    candidate: Candidate
    also_passes: tuple[str, ...]
    still_fails: tuple[str, ...]
    score: float = 0.0  # How likely it is to be what was meant. Only those of one search compare.
    other_seeds: tuple[int, int] = (0, 0)  # How many it fails, of how many.


class Validator:
    def __init__(self, runner: Runner, failing: Collection[str], worker: Worker, cancel: Cancel) -> None:
        self._runner, self._failing, self._worker, self._cancel = runner, failing, worker, cancel
        self._before: dict[str, list[str]] = {}
        self.rejections: list[str] = []
        self.not_run: list[str] = []
        self.unfinished: Candidate | None = None  # One that passed, and whose validation was cut short.

    def validate(self, candidate: Candidate) -> Validated | None:
        self.unfinished = candidate
        found = self._silences(candidate) or self._other_runs(candidate)
        self.unfinished = None
        if isinstance(found, Validated):
            return found
        file, line = candidate.places()[0]
        self.rejections.append(f"{file}:{line}: {candidate.summary} passes but is no fix: {found}.")
        return None

    def other_seeds_failed(self, candidate: Candidate) -> int:
        """Only to choose among fixes: a scratch copy of the testbench gets other random seeds."""
        path = candidate.sources.testbench or ""
        text = candidate.sources.files[path].text if path else ""
        reseeded = (_SEED.sub(rf"\g<1>{7919 * number}", text) for number in range(1, _OTHER_SEEDS + 1))
        runs = (self._runner.quick(candidate.sources.with_texts({path: other})) for other in reseeded if other != text)
        return sum(run.verdict != "pass" for run in runs)

    def _other_runs(self, candidate: Candidate) -> Validated | str:
        passes: list[str] = []
        fails: list[str] = []
        for job in (job for job in self._other_jobs if candidate.texts.keys() & job.case.sources.files.keys()):
            name, after = job.case.name, self._verdicts(replace(job, case=job.case.with_texts(candidate.texts)))
            if set(after) == {"pass"}:
                passes.append(name)
                continue
            if name not in self._before:
                self._before[name] = self._verdicts(job)
            for seed, old, new in zip(job.seeds, self._before[name], after, strict=True):
                if _RANKS.get(new, 0) < _RANKS.get(old, 0):
                    return f"it breaks {label_of(name, seed)}"
            fails += [label_of(name, seed) for seed, new in zip(job.seeds, after, strict=True) if new == "fail"][:1]
        return Validated(candidate, tuple(passes), tuple(fails))

    def _verdicts(self, job: Job) -> list[str]:
        def judge(case: TestCase, run: RunResult) -> str:
            return with_any_complaint(self._runner.workspace, self._worker, case, run, self._cancel).verdict

        return self._runner.verdicts(job, judge)

    def _silences(self, candidate: Candidate) -> str | None:
        runner, baseline = self._runner, self._runner.baseline
        run, workspace, patterns = runner.dumped(candidate.sources), runner.workspace, runner.case.patterns
        try:
            if run.verdict != "pass" or not run.dump or not baseline.dump:
                return f"it does not pass when the run is repeated on {run.simulator.title()}"
            if skipped := _skipped(run) - _skipped(baseline):
                return f"it makes {min(skipped)} skip"
            if not run.cases and count_passes(run.output, patterns) < count_passes(baseline.output, patterns):
                return "fewer checks report a pass than before"
            before, after = (dump.relative_to(workspace.root).as_posix() for dump in (baseline.dump, run.dump))
            given = workspace, before, after, self._failing, runner.baseline_gave_up
            return self._worker.call(silencing.how_it_silences, *given, cancel=self._cancel)
        finally:
            runner.discard(run)

    @cached_property
    def _other_jobs(self) -> list[Job]:
        """The nearest first."""
        case, index = self._runner.case, Index(self._runner.workspace)
        project, design = load_project(index.workspace), case.sources.files.keys() - case.sources.bench_files
        own = case.testbench
        found: list[Job] = []
        for test in sorted(all_tests(index, project), key=lambda test: distance(own, test.testbench)):
            try:
                job = job_of(index, project, test)
            except IccoderError:
                continue  # It cannot run, with the edit or without.
            is_own = test.name == case.name and _settings(job) == _settings(Job(case))
            seeds = [seed for seed in job.seeds if not is_own or seed != case.seed]
            if not seeds or job.case.expect_fail or not design & job.case.sources.files.keys():
                continue
            if len(found) == _MOST_OTHER_TESTS:
                self.not_run.append(test.name)
                continue
            if len(seeds) > _MOST_SEEDS_OF_EACH:
                self.not_run.append(f"{len(seeds) - _MOST_SEEDS_OF_EACH} seeds of {test.name}")
            found.append(replace(job, seeds=tuple(seeds[:_MOST_SEEDS_OF_EACH])))
        return found


def _skipped(run: RunResult) -> set[str]:
    return {case.name for case in run.cases if case.verdict == "skipped"}


def _settings(job: Job) -> object:
    sources = job.case.sources
    return sources.files.keys(), sources.tops, sources.defines, sources.parameters, job.case.plusargs, job.case.duration
