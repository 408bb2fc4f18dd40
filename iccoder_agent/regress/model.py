"""The plain values of a regression. A `Job` and its results can go to another process or machine."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from iccoder_agent.process.cancel import Cancel
from iccoder_agent.sim.case import Job, Seed, label_of
from iccoder_agent.sim.result import CaseResult, RunResult
from iccoder_agent.trace.result import Debugged, Suspect

# Those of a simulation, then: it could not be set up or run; the regression was interrupted first.
Verdict = Literal["pass", "fail", "unchecked", "compile_error", "timeout", "error", "not_run"]


@dataclass(frozen=True)
class SeedResult:
    job: str  # Its name.
    seed: Seed
    verdict: Verdict
    reason: str
    seconds: float = 0.0
    data: Mapping[str, str] | None = None  # As `RunResult.data`. None if the run must not be cached.
    run: RunResult | None = None  # With only the end of its log. None if it was cached, or could not be run.


class Executor(Protocol):
    def run(self, jobs: Sequence[Job], cancel: Cancel) -> Iterator[SeedResult]:
        """Starts jobs in the order given, and yields one result for each seed of each, as they finish.

        After a cancel it ends early, or raises `Cancelled`. A job that cannot be run gives the verdict `error`.
        """


@dataclass
class TestResult:
    name: str  # The same for each seed of a test; `label` tells them apart.
    testbench: str
    seed: Seed
    verdict: Verdict
    passed: bool  # Whether it counts as passed, given `expect_fail` and --allow-unchecked.
    cached: bool = False
    seconds: float = 0.0
    first_error: str = ""
    log_tail: str = ""
    place: tuple[str, int] | None = None
    expect_fail: bool = False
    rerun: str = ""  # A shell command.
    dump: str | None = None  # Relative to the workspace. Only the traced member of a group has one.
    suspects: list[Suspect] = field(default_factory=list)  # Those of its group.
    notes: tuple[str, ...] = ()
    run: RunResult | None = None

    @property
    def label(self) -> str:
        return label_of(self.name, self.seed)

    @property
    def cases(self) -> Sequence[CaseResult]:
        return self.run.cases if self.run else ()

    @property
    def failed(self) -> bool:
        return not self.passed and self.verdict != "not_run"


@dataclass
class Group:
    """Failures that look alike. The first member is the one that is traced."""

    signature: str
    members: list[TestResult]
    debugged: Debugged | None = None  # None if it was not run again; its `trace` is None if that found nothing.
    note: str = ""  # Why there is no trace.


@dataclass
class Report:
    tests: list[TestResult]
    groups: list[Group] = field(default_factory=list)
    seconds: float = 0.0
    interrupted: bool = False
    started: float = 0.0  # Seconds since the epoch.
    notes: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        """A report with no tests is that of an empty shard: a regression with none is refused before it starts."""
        return not self.interrupted and all(test.passed for test in self.tests)
