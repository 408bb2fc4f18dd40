"""What a trace found, as plain values that cross from the worker to any face."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from iccoder_agent.design.expressions import Place
from iccoder_agent.design.sources import Sources
from iccoder_agent.mutate.mutant import Mutant
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.diagnostic import Diagnostic

WEAK_BELOW = 0.45  # The suspiciousness of a structural fault, a fair cure, or a third of a spectrum's fit.


@dataclass(frozen=True)
class Suspect:
    """A line that may be the faulty one."""

    file: str
    line: int
    reason: str
    source: str
    values: str = ""  # What the line read and gave when it mattered.
    time: int | None = None
    score: float = 0.0

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"

    def as_json(self) -> dict[str, Any]:
        return {"file": self.file, "line": self.line, "reason": self.reason, "source": self.source}


@dataclass(frozen=True)
class Link:
    """One step of the chain from cause to symptom."""

    signal: str
    time: int
    value: str
    file: str
    line: int
    remark: str = ""


@dataclass(frozen=True)
class LevelEntry:
    """One wire of the static cone, with the lines that drive it and its values around the failure."""

    names: list[str]  # One wire, under each name that it has.
    places: list[Place]
    history: str


@dataclass(frozen=True)
class RankedMutant:
    """A mutant, with what the replay made of it."""

    mutant: Mutant
    quality: float  # How well it cured the failures, from 0 to 1; 0 also if it was not tried.
    nearness: float  # Of its line to the failure, from 0 to 1.


@dataclass(frozen=True)
class ZeroDelayLoop:
    """What kept simulated time from going on. Its lines are the first suspects."""

    time: int
    when: str  # In words: at that time, or after it.
    signals: list[str]
    inferred: str  # What the dump does not show.
    is_the_only_failure: bool


@dataclass
class Trace:
    frontend: str
    tick: Fraction | None
    mismatches: list[Mismatch]
    levels: list[list[LevelEntry]]
    suspects: list[Suspect] = field(default_factory=list)
    chain: list[Link] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    mutants: list[RankedMutant] = field(default_factory=list)  # The best to simulate first; none without a replay.
    loop: ZeroDelayLoop | None = None
    warnings: list[Diagnostic] = field(default_factory=list)  # The simulator's, about lines in the cone.

    @property
    def is_weak(self) -> bool:
        return not self.suspects or self.suspects[0].score < WEAK_BELOW


@dataclass(frozen=True)
class Fix:
    """Edits with which the unchanged testbench passes. `file` and `line` are those of the main one."""

    file: str
    line: int
    summary: str
    diff: str  # For people.
    patch: str  # For `git apply`, byte for byte.
    texts: dict[str, str]  # Each changed file's whole new text.
    also_passes: tuple[str, ...] = ()  # Other tests that cover the changed files.
    ambiguity: str = ""  # Why the test does not single it out.
    origin: str = "search"  # Or "model".

    @property
    def confidence(self) -> str:
        return "ambiguous" if self.ambiguity else "high"


@dataclass
class Debugged:
    """Everything that `debug` found."""

    verdict: str
    reason: str
    case: TestCase
    simulator: str
    dump: str | None  # In the run folder.
    trace: Trace | None = None
    fixes: list[Fix] = field(default_factory=list)
    simulations: int = 0  # Of edits; 0 if no fix was sought.
    simulations_to_first_fix: int | None = None
    notes: list[str] = field(default_factory=list)
    symptom: str = ""  # What a person said is wrong, if the dump bore it out.

    @property
    def sources(self) -> Sources:
        return self.case.sources
