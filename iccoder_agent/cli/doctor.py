"""`doctor`: tries each thing that the tools depend on, for real."""

import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from iccoder_agent import __version__
from iccoder_agent.cli.doctor_backend import check_backend
from iccoder_agent.cli.doctor_model import check_model
from iccoder_agent.cli.wiring import chosen_model, open_workspace
from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.errors import EnvironmentFault, IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.confine import WEAK_SANDBOX_WARNING, choose_sandbox
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.icarus.install import find_icarus, icarus_version
from iccoder_agent.sim.run import run_case
from iccoder_agent.sim.runs import run_folder
from iccoder_agent.sim.verilator.install import find_verilator
from iccoder_agent.ui.terminal import inert, print_json
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import load_project

Finding = tuple[str, str]  # "ok" or "warning", and what was found. A problem is an `IccoderError`.

_LIBRARIES = ("pyslang", "pyverilog", "pywellen", "vcdvcd", "networkx", "aiohttp", "watchfiles")


def doctor(options: Namespace) -> int:
    workspace = open_workspace(options)
    checks: dict[str, Callable[[], Finding]] = {
        "agent": lambda: ("ok", f"iccoder-agent {__version__} on Python {sys.version.split()[0]}"),
        "workspace": lambda: _workspace(workspace),
        "icarus": lambda: _icarus(workspace),
        "verilator": lambda: _verilator(workspace),
        "cocotb": lambda: _extra("cocotb", "Python testbenches need it here, or in the project's own .venv"),
        "fusesoc": lambda: _extra("fusesoc", ".core files need it"),
        "sandbox": lambda: _sandbox(workspace),
        "libraries": _libraries,
        "backend": lambda: check_backend(options.backend, workspace.limits),
        "model": lambda: check_model(chosen_model(options), workspace.limits),
    }
    findings = {}
    for name, check in checks.items():
        try:
            findings[name] = check()
        except IccoderError as error:
            findings[name] = "problem", str(error)
    if options.json:
        print_json({name: {"status": status, "detail": detail} for name, (status, detail) in findings.items()})
    else:
        print("\n".join(f"{status:8} {name:10} {inert(detail)}" for name, (status, detail) in findings.items()))
    return EnvironmentFault.exit_code if any(status == "problem" for status, _ in findings.values()) else 0


def _workspace(workspace: Workspace) -> Finding:
    load_project(workspace)
    if not os.access(workspace.root, os.W_OK):
        return "warning", f"{workspace.root} is read-only, so nothing can be compiled or written here"
    return "ok", str(workspace.root)


def _icarus(workspace: Workspace) -> Finding:
    icarus = find_icarus()
    _trial_run(workspace, "icarus", icarus.iverilog)
    return "ok", f"Icarus Verilog {icarus_version(icarus)} at {icarus.iverilog} ran a trial testbench"


def _verilator(workspace: Workspace) -> Finding:
    """Only some designs need it, so its absence is no problem."""
    try:
        verilator = find_verilator()
        _trial_run(workspace, "verilator", verilator.program)
    except IccoderError as error:
        return "warning", f"{error} Modern SystemVerilog and C++ testbenches need it."
    return "ok", f"Verilator {verilator.version} at {verilator.program} and {verilator.compiler} ran a trial testbench"


def _trial_run(workspace: Workspace, simulator: str, program: str) -> None:
    with tempfile.TemporaryDirectory(prefix="iccoder-") as root:
        Path(root, "tb.v").write_text('module tb; initial $display("PASS"); endmodule\n')
        scratch = Workspace(root, workspace.settings)
        case = TestCase("", gather(Index(scratch), "", "tb.v"), simulator=simulator)
        with run_folder(scratch) as folder:
            result = run_case(scratch, case, folder, Cancel(), dump=False)
    if result.verdict != "pass":
        raise IccoderError(f"{program} fails a trial run ({result.reason}); reinstall it, or try another --sandbox.")


def _extra(name: str, use: str) -> Finding:
    try:
        return "ok", f"{name} {metadata.version(name)}"
    except metadata.PackageNotFoundError:
        return "warning", f"not installed; {use}. In a clone of iccoder-agent, run `pip install '.[{name}]'`."


def _sandbox(workspace: Workspace) -> Finding:
    sandbox = choose_sandbox(workspace.settings.sandbox)
    return (
        ("warning", f"check. {WEAK_SANDBOX_WARNING}")
        if sandbox == "check"
        else ("ok", f"{sandbox} confines the simulators")
    )


def _libraries() -> Finding:
    found, missing = [], []
    for name in _LIBRARIES:
        try:
            found.append(f"{name} {metadata.version(name)}")
        except metadata.PackageNotFoundError:
            missing.append(name)
    if missing:
        return "warning", f"{', '.join(found)}; not on this platform: {', '.join(missing)}"
    return "ok", ", ".join(found)
