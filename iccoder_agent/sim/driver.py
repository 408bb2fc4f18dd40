"""A testbench that is not Verilog. It drives the design's top from outside, and is arbitrary code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from iccoder_agent.process.cancel import Cancel
from iccoder_agent.workspace.paths import Workspace

if TYPE_CHECKING:
    from iccoder_agent.sim.mirror import FileUse
    from iccoder_agent.sim.result import RunResult


@dataclass(frozen=True)
class Linkage:
    """How a driver is joined to one simulator, on this machine."""

    file_use: "FileUse"
    installation: Sequence[str] = ()  # More programs and libraries that the build and the run may read.
    environment: Mapping[str, str] = field(default_factory=dict)
    vpi_module: str = ""  # For Icarus: the library to load.
    # For Verilator:
    code: Mapping[str, str] = field(default_factory=dict)  # C++ files and headers, `main` among them: path → text.
    model: str = ""  # The class that `main` expects, such as Vtop.
    prelude: str = ""  # C++ to put before the model's.
    verilator_options: Sequence[str] = ()
    link_options: Sequence[str] = ()
    dump_arguments: Sequence[str] = ()  # With which `main` dumps by itself. Otherwise each `eval` is dumped.


class Driver(Protocol):
    """A plain value, like the `TestCase` that holds it. Its `repr` goes into the cache's fingerprint."""

    @property
    def path(self) -> str:
        """Its main file."""

    @property
    def simulators(self) -> tuple[str, ...]:
        """Those that it can drive, the preferred one first."""

    def linkage(self, simulator: str, workspace: Workspace, cancel: Cancel) -> Linkage: ...

    def environment(self, seed: int | None, folder: Path) -> Mapping[str, str]:
        """For one run, in the run folder `folder`."""

    def judge(self, result: "RunResult", status: int | None, folder: Path) -> "RunResult":
        """`result` is by the log alone. `status` is the exit status, or None if we stopped the run."""
