"""A cocotb module, behind the driver interface."""

import json
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from iccoder_agent.errors import EnvironmentFault
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.sim.cocotb.install import Cocotb, find_cocotb
from iccoder_agent.sim.cocotb.recipe import ROOT_MARK, SIMULATORS
from iccoder_agent.sim.cocotb.results import FAILURES_FILE, RESULTS_FILE, judged
from iccoder_agent.sim.driver import Linkage
from iccoder_agent.sim.mirror import FileUse
from iccoder_agent.sim.result import RunResult
from iccoder_agent.sim.verilator.install import find_verilator
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import Patterns

_VERILATOR_FOR_COCOTB_2 = 5.036
_DEFAULT_SEED = 1  # cocotb's own is the clock, and a failure could then not be run again for its dump.


@dataclass(frozen=True)
class CocotbDriver:
    path: str
    module: str
    top: str
    cocotb: Cocotb  # As found where the test was resolved.
    folder: str  # Where the simulator starts.
    import_folders: tuple[str, ...]
    variables: Mapping[str, str]
    cases: tuple[str, ...]  # The only ones to run.
    seed: int | None
    patterns: Patterns
    file_names: tuple[str, ...]  # In the module's strings. Files of these kinds are copied, so that it can write them.
    simulators: tuple[str, ...] = SIMULATORS

    def linkage(self, simulator: str, workspace: Workspace, cancel: Cancel) -> Linkage:
        cocotb = find_cocotb(workspace, posixpath.dirname(self.path))
        if cocotb.version != self.cocotb.version:
            raise EnvironmentFault(
                f"{self.path} uses {self.cocotb}, but the machine that runs it has {cocotb.version}; run "
                f"`{cocotb.pip} cocotb=={self.cocotb.version}` there, or run it without --cluster."
            )
        use = FileUse(computed=("cocotb",), may_load=True, may_open=True, may_write=True, strings=self.file_names)
        libraries = cocotb.folder / "libs"
        environment = cocotb.python_environment(workspace, posixpath.relpath(".", self.folder or "."))
        environment |= _embedding(cocotb)
        if simulator == "icarus":
            library = _only(cocotb, "libs/libcocotbvpi_icarus.*")
            return Linkage(use, cocotb.readable, environment, vpi_module=str(library))
        _require_verilator_for(cocotb)
        environment["COCOTB_TRUST_INERTIAL_WRITES"] = "1"  # As cocotb's own makefile has it.
        return Linkage(
            use, cocotb.readable, environment, model="Vtop", dump_arguments=["--trace"],
            code={"verilator.cpp": cocotb.read(cocotb.folder / "share/lib/verilator/verilator.cpp")},
            verilator_options=["--vpi", "--public-flat-rw", "--timing", "--trace"],  # Its main calls trace().
            link_options=[f"-Wl,-rpath,{libraries}", f"-L{libraries}", "-lcocotbvpi_verilator"],
        )  # fmt: skip

    def environment(self, seed: int | None, folder: Path) -> Mapping[str, str]:
        chosen = next(it for it in (seed, self.seed, _DEFAULT_SEED) if it is not None)
        names = ("MODULE", "TOPLEVEL", "RANDOM_SEED")
        if not self.cocotb.is_legacy:
            names = ("COCOTB_TEST_MODULES", "COCOTB_TOPLEVEL", "COCOTB_RANDOM_SEED")
        own = dict(zip(names, (self.module, self.top, str(chosen)), strict=True))
        own |= {
            "TOPLEVEL_LANG": "verilog",
            "COCOTB_RESULTS_FILE": str(folder / RESULTS_FILE),
            "COCOTB_ANSI_OUTPUT": "0",
        }
        if self.cases:
            own["TESTCASE" if self.cocotb.is_legacy else "COCOTB_TESTCASE"] = ",".join(self.cases)
        setup = {
            "environment": {**self.variables, **own}, "import_folders": self.import_folders, "root_mark": ROOT_MARK,
            "started_in": self.folder, "folder": str(folder), "failures": str(folder / FAILURES_FILE),
        }  # fmt: skip
        return {"ICCODER_COCOTB": json.dumps(setup), "HOME": str(folder)}

    def judge(self, result: RunResult, status: int | None, folder: Path) -> RunResult:
        return judged(result, status, folder, self.cocotb, self.patterns)


def _embedding(cocotb: Cocotb) -> dict[str, str]:
    """How each version finds the Python to embed."""
    environment = {"LIBPYTHON_LOC": str(cocotb.libpython)}
    if cocotb.is_legacy:
        return environment | {"VIRTUAL_ENV": str(cocotb.python.parents[1])}
    environment["PYGPI_PYTHON_BIN"] = str(cocotb.python)
    if not cocotb.version.startswith("2.0."):
        environment["GPI_USERS"] = f"{cocotb.libpython};{_only(cocotb, 'simulator*.so')},initialize"
    return environment


def _require_verilator_for(cocotb: Cocotb) -> None:
    found = find_verilator().version
    if not cocotb.is_legacy and float(found) < _VERILATOR_FOR_COCOTB_2:
        raise EnvironmentFault(
            f"cocotb {cocotb.version} needs Verilator {_VERILATOR_FOR_COCOTB_2} or later, and this is {found}. Install "
            "one with `conda install -c conda-forge verilator`, or use Icarus or cocotb 1.9."
        )


def _only(cocotb: Cocotb, pattern: str) -> Path:
    if found := sorted(cocotb.folder.glob(pattern)):
        return found[0]
    raise EnvironmentFault(f"{cocotb} has no {pattern}; run `{cocotb.pip} --force-reinstall cocotb=={cocotb.version}`.")
