"""What a simulator must do for `run`: build a test case into a program that can be started."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from iccoder_agent.process.cancel import Cancel
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.diagnostic import Diagnostic
from iccoder_agent.sim.driver import Linkage
from iccoder_agent.sim.mirror import FileUse
from iccoder_agent.workspace.settings import Settings


@dataclass(frozen=True)
class BuildOptions:
    dump: bool = False
    timeout: float | None = None
    runs_once: bool = False  # As a mutant does. It is not worth caching, nor another simulator's try.
    linkage: Linkage | None = None  # Of the case's driver; `Build` fills it in.


@dataclass(frozen=True)
class Program:
    path: Path
    command: Sequence[str]  # Plusargs are added to it.
    installation: Sequence[str]  # The simulator's own programs and libraries.
    file_use: FileUse = field(default_factory=FileUse)
    warnings: Sequence[Diagnostic] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class BuildFailure:
    diagnostics: Sequence[Diagnostic]  # At least one is an error.
    timed_out: bool = False


class Simulator(Protocol):
    name: str

    def build(
        self, case: TestCase, folder: Path, options: BuildOptions, settings: Settings, cancel: Cancel
    ) -> Program | BuildFailure:
        """The program must serve every seed and plusarg. What it prints for us stands between `fence.FENCE`s."""

    def seed_plusarg(self, seed: int) -> str:
        """What seeds `$urandom`."""

    def refusal(self, program: Program, output: str, case: TestCase) -> BuildFailure | None:
        """For a program that ended with an error: whether it was rejected before it began."""
