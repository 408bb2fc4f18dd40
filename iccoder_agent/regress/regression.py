"""A regression from start to end: plan, look in the cache, run the rest, group and trace the failures."""

import math
import shlex
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Protocol

from iccoder_agent.design.index import HEADER_SUFFIXES, SOURCE_SUFFIXES, Index
from iccoder_agent.errors import Cancelled, EnvironmentFault, IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.confine import sandbox_notes
from iccoder_agent.process.cores import usable_cores
from iccoder_agent.process.worker import Worker
from iccoder_agent.regress.cache import Cache
from iccoder_agent.regress.fingerprint import Fingerprints
from iccoder_agent.regress.grouping import group_failures
from iccoder_agent.regress.model import Executor, Group, Report, SeedResult, TestResult
from iccoder_agent.regress.plan import Selection, plan, unambiguous_job
from iccoder_agent.regress.tracing import is_traceable, share_findings, trace_groups
from iccoder_agent.sim.advice import next_step
from iccoder_agent.sim.case import Job, Seed
from iccoder_agent.sim.data_files import data_digests
from iccoder_agent.sim.discovery import discovery_notes
from iccoder_agent.sim.resolve import NamedTest
from iccoder_agent.trace.own_wording import without_a_false_pass
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import load_project
from iccoder_agent.workspace.protection import PROJECT_FILE

Run = tuple[str, Seed]  # A test's name, and one of its seeds.


@dataclass(frozen=True)
class Options:
    selection: Selection = field(default_factory=Selection)
    use_cache: bool = True
    allow_unchecked: bool = False
    most_traces: int = 10
    slots: int | None = None
    rerun_options: Sequence[str] = ()  # What a rerun needs besides the test's name and seed.


class Listener(Protocol):
    def planned(self, to_run: int, unchanged: int) -> None: ...

    def finished(self, test: TestResult) -> None: ...

    def tracing(self, group: Group) -> None: ...


@dataclass
class _Known:
    """A result, kept for as long as no save affects it."""

    fingerprint: str
    result: SeedResult
    traced: Group | None = None


class Regression:
    def __init__(self, workspace: Workspace, executor: Executor, worker: Worker, options: Options) -> None:
        self.workspace, self.executor, self.worker, self.options = workspace, executor, worker, options
        self.known: dict[Run, _Known] = {}
        self.fault: EnvironmentFault | None = None  # What cut the last run short.

    def run(self, listener: Listener, cancel: Cancel) -> Report:
        """After a cancel it still returns, with `not_run` for the rest."""
        return _Round(self, listener, cancel).run()

    def run_affected(self, saved: Sequence[str], listener: Listener, cancel: Cancel) -> Report | None:
        """Runs what has changed since the last call, and reports on everything. None if nothing has."""
        if not all(path.lower().endswith(SOURCE_SUFFIXES + HEADER_SUFFIXES) or path == PROJECT_FILE for path in saved):
            # A test that computes the names of its data files may read any file that is not Verilog.
            self.known = {run: known for run, known in self.known.items() if not _reads_anything(known.result)}
        before = set(self.known)
        this = _Round(self, listener, cancel)
        this.prepare()
        is_same = not this.is_news and before == set(self.known) and PROJECT_FILE not in saved
        return None if is_same else this.finish()


def _reads_anything(result: SeedResult) -> bool:
    has_run = result.run is not None and result.run.seconds > 0  # As a cocotb module that could not be imported has.
    return result.data is None and (has_run or result.verdict not in ("compile_error", "error"))


class _Round:
    def __init__(self, regression: Regression, listener: Listener, cancel: Cancel) -> None:
        self._regression, self._listener, self._cancel = regression, listener, cancel
        self._workspace, self._options = regression.workspace, regression.options
        self._started, self._clock = time.time(), time.monotonic()
        self._index, self._project = Index(self._workspace), load_project(self._workspace)
        self._planned = {test.name: test for test in plan(self._index, self._project, self._options.selection)}
        self._cache = Cache(self._workspace)
        self._jobs: dict[str, Job] = {}
        self._fingerprints: dict[str, str] = {}
        self._results: dict[Run, TestResult] = {}
        self._known: dict[Run, _Known] = {}
        self._to_run: list[Job] = []
        self._unrunnable: list[SeedResult] = []
        self.is_news = False

    def run(self) -> Report:
        self.prepare()
        return self.finish()

    def prepare(self) -> None:
        fingerprints = Fingerprints(self._workspace.settings)
        for test in self._planned.values():
            if self._cancel.requested:
                break
            try:
                job = self._jobs[test.name] = unambiguous_job(self._index, self._project, test)
            except IccoderError as error:
                self._fingerprints[test.name] = str(error)
                fresh = (seed for seed in test.seeds if not self._carry_over(test, seed))
                self._unrunnable += (SeedResult(test.name, seed, "error", str(error)) for seed in fresh)
                continue
            self._fingerprints[test.name] = fingerprints.of(job.case)
            seeds = [seed for seed in job.seeds if not self._carry_over(test, seed) and not self._recall(job, seed)]
            if seeds:
                self._to_run.append(replace(job, seeds=tuple(seeds)))
        self._to_run.sort(key=self._expected_cost, reverse=True)
        self._regression.known = self._known

    def finish(self) -> Report:
        self._simulate()
        tests = [
            self._results.get((test.name, seed)) or self._judged(SeedResult(test.name, seed, "not_run", ""))
            for test in self._planned.values()
            for seed in test.seeds
        ]
        groups = group_failures(tests, self._jobs)
        self._trace(groups)
        interrupted = self._cancel.requested or any(test.verdict == "not_run" for test in tests)
        return Report(tests, groups, time.monotonic() - self._clock, interrupted, self._started, self._notes())

    def _carry_over(self, test: NamedTest, seed: Seed) -> bool:
        known, job = self._regression.known.get((test.name, seed)), self._jobs.get(test.name)
        data = known.result.data if known else None
        if (
            known is None
            or known.fingerprint != self._fingerprints[test.name]
            or (job and data and data_digests(self._workspace, job.case.sources, data) != data)
        ):
            self.is_news = True
            return False
        self._known[test.name, seed] = known
        self._results[test.name, seed] = self._judged(known.result, cached=known.result.verdict == "pass")
        return True

    def _recall(self, job: Job, seed: Seed) -> bool:
        found = self._cache.find(self._fingerprints[job.case.name], job, seed) if self._options.use_cache else None
        if found:
            self._accept(found, cached=True)
        return found is not None

    def _expected_cost(self, job: Job) -> tuple[float, int]:
        """A test that was never timed may be the longest; among those, the size of the sources is the only hint."""
        seconds = self._cache.seconds(job.case.name)
        size = sum(len(item.text) for item in job.case.sources.files.values())
        return math.inf if seconds is None else seconds, size

    def _simulate(self) -> None:
        self._listener.planned(len(self._unrunnable) + sum(len(job.seeds) for job in self._to_run), len(self._results))
        self._regression.fault = None
        try:
            for result in self._unrunnable:
                self._listener.finished(self._accept(result))
            with suppress(Cancelled):
                results = self._regression.executor.run(self._to_run, self._cancel) if self._to_run else ()
                for result in map(self._reread, results):
                    self._cache.record(self._fingerprints[result.job], result)
                    self._listener.finished(self._accept(result))
        except EnvironmentFault as fault:  # What did finish is still reported.
            self._regression.fault = fault
        finally:
            self._cache.save()

    def _reread(self, result: SeedResult) -> SeedResult:
        if not result.run:
            return result
        case = self._jobs[result.job].case
        run = without_a_false_pass(self._workspace, self._regression.worker, case, result.run, self._cancel)
        return replace(result, verdict=run.verdict, reason=run.reason, run=run)

    def _accept(self, result: SeedResult, *, cached: bool = False) -> TestResult:
        self._known[result.job, result.seed] = _Known(self._fingerprints[result.job], result)
        test = self._results[result.job, result.seed] = self._judged(result, cached=cached)
        return test

    def _judged(self, result: SeedResult, *, cached: bool = False) -> TestResult:
        planned, job, verdict = self._planned[result.job], self._jobs.get(result.job), result.verdict
        expect_fail, run = planned.test.expect_fail, result.run
        is_good = verdict == "pass" or (verdict == "unchecked" and self._options.allow_unchecked)
        first_error = "" if is_good else self._with_advice(job, result)
        if is_good and expect_fail:
            first_error = f"expected to fail, but it did not; if it is mended, remove expect_fail from {PROJECT_FILE}"
        has_failed_a_check = verdict == "fail" and run is not None and run.blames_the_design
        name = f"./{planned.name}" if planned.name.startswith("-") else planned.name
        seeding = () if result.seed is None else ("--seed", str(result.seed))
        return TestResult(
            planned.name, planned.testbench, result.seed, verdict,
            passed=has_failed_a_check if expect_fail else is_good, cached=cached,
            seconds=0.0 if cached else result.seconds, first_error=first_error, log_tail=run.output if run else "",
            place=run.place if run else None, expect_fail=expect_fail, run=run,
            notes=(*(job.case.notes if job else ()), *(run.notes if run else ())),
            rerun=shlex.join(["iccoder-agent", "regress", name, *seeding, *self._options.rerun_options]),
        )  # fmt: skip

    def _with_advice(self, job: Job | None, result: SeedResult) -> str:
        if result.verdict == "unchecked" and not (job and job.case.testbench.endswith(".py")):
            return f"{result.reason}; print PASS or FAIL, set [patterns] in {PROJECT_FILE}, or use --allow-unchecked"
        step = next_step(self._index, job.case, result.run) if job and result.run else ""
        return f"{result.reason.removesuffix('.')}. {step}" if step else result.reason

    def _trace(self, groups: list[Group]) -> None:
        most, fresh = self._options.most_traces, []
        traceable = [group for group in groups if is_traceable(group)]
        for group in traceable[most:]:
            group.note = f"Not traced: --traces allows {most}. Its rerun command traces it."
        for group in traceable[:most]:
            known = self._known[group.members[0].name, group.members[0].seed]
            earlier = known.traced and known.traced.debugged
            if known.traced and earlier and (self._workspace.root / (earlier.dump or "")).is_file():
                group.debugged, group.note = earlier, known.traced.note
            else:
                known.traced = group
                fresh.append(group)
        if fresh:
            slots, worker = self._options.slots or usable_cores(), self._regression.worker
            trace_groups(self._workspace, worker, fresh, self._jobs, slots, self._cancel, self._listener.tracing)
        for group in groups:
            share_findings(group, self._jobs.get(group.members[0].name))

    def _notes(self) -> list[str]:
        notes = sandbox_notes(self._workspace.settings.sandbox)
        return notes if self._options.selection.patterns else [*notes, *discovery_notes(self._index, self._project)]
