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
from iccoder_agent.cli.wiring import open_workspace
from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.errors import EnvironmentFault, IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.confine import WEAK_SANDBOX_WARNING, choose_sandbox
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.icarus.install import find_icarus, icarus_version
from iccoder_agent.sim.run import run_case
from iccoder_agent.sim.runs import run_folder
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
        "sandbox": lambda: _sandbox(workspace),
        "libraries": _libraries,
        "backend": lambda: check_backend(options.backend, workspace.limits),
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
    with tempfile.TemporaryDirectory(prefix="iccoder-") as root:
        Path(root, "tb.v").write_text('module tb; initial $display("PASS"); endmodule\n')
        scratch = Workspace(root, workspace.settings)
        with run_folder(scratch) as folder:
            outcome = run_case(scratch, TestCase("", gather(Index(scratch), "", "tb.v")), folder, Cancel(), dump=False)
    if outcome.verdict != "pass":
        raise IccoderError(
            f"{icarus.iverilog} fails a trial run ({outcome.reason}); reinstall it, or try another --sandbox."
        )
    return "ok", f"Icarus Verilog {icarus_version(icarus)} at {icarus.iverilog} ran a trial testbench"


def _sandbox(workspace: Workspace) -> Finding:
    sandbox = choose_sandbox(workspace.settings.sandbox)
    return ("warning", f"check. {WEAK_SANDBOX_WARNING}") if sandbox == "check" else ("ok", f"{sandbox} confines Icarus")


def _libraries() -> Finding:
    found, missing = [], []
    for name in _LIBRARIES:
        try:
            found.append(f"{name} {metadata.version(name)}")
        except metadata.PackageNotFoundError:
            missing.append(name)
    return "warning" if missing else "ok", ", ".join(found) + f"; not on this platform: {', '.join(missing)}" * bool(
        missing
    )
