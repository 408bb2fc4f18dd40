"""One test, resolved: all that decides its log and its verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from iccoder_agent.design.sources import Sources
from iccoder_agent.sim.diagnostic import Diagnostic
from iccoder_agent.sim.driver import Driver
from iccoder_agent.workspace.project import Patterns

Seed = int | None


@dataclass(frozen=True)
class TestCase:
    """A plain value, which can go to another process or machine."""

    __test__ = False  # Or pytest would collect it.

    name: str  # As `regress --list` gives it.
    sources: Sources  # With the tops, defines and parameters.
    seed: Seed = None
    plusargs: tuple[str, ...] = ()  # Without their `+`.
    patterns: Patterns = field(default_factory=Patterns)
    duration: str = ""
    timeout: float | None = None  # In place of the user's limit.
    expect_fail: bool = False
    notes: tuple[str, ...] = ()
    simulator: str = "auto"
    driver: Driver | None = None  # If there is one, `sources` is the design alone.
    obstacle: Diagnostic | None = None  # Why no simulator can build it, in better words than a simulator's.
    dumped_words: tuple[str, ...] = ()  # Of memories, by their full names.
    stands_in_for_icarus: bool = False  # Then `$stop` is an ordinary end, and not the failure that it is to Verilator.

    @property
    def testbench(self) -> str:
        return self.driver.path if self.driver else self.sources.testbench or ""

    @property
    def label(self) -> str:
        return label_of(self.name, self.seed)

    def as_run_by(self, simulator: str) -> "TestCase":
        """With `auto` settled, and the macro by which sources tell the simulator."""
        sources = replace(self.sources, predefined="VERILATOR" if simulator == "verilator" else "__ICARUS__")
        stands_in = self.stands_in_for_icarus or (self.simulator == "auto" and not self.driver)
        return replace(self, sources=sources, simulator=simulator, stands_in_for_icarus=stands_in)

    def with_texts(self, texts: Mapping[str, str]) -> "TestCase":
        """With those of the edited files that it uses."""
        own = {path: text for path, text in texts.items() if path in self.sources.files}
        return replace(self, sources=self.sources.with_texts(own))


@dataclass(frozen=True)
class Job:
    """One build, run once for each seed."""

    case: TestCase
    seeds: tuple[Seed, ...] = (None,)

    def cases(self) -> list[TestCase]:
        return [replace(self.case, seed=seed) for seed in self.seeds]


def label_of(name: str, seed: Seed) -> str:
    return name if seed is None else f"{name} (seed {seed})"
