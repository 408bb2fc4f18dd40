"""Runs a script with cocotb's runners replaced by ones that only record their arguments.

Usage: iccoder_runner_calls.py SCRIPT OUTPUT
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import runpy
import sys
import traceback
import types
from pathlib import Path
from typing import Any

_calls: list[dict[str, Any]] = []
_INSTALLED = tuple(sys.path)
_BUILD_ARGUMENTS = ("hdl_library", "verilog_sources", "vhdl_sources", "sources", "includes", "defines", "parameters")


def _record(simulator: str | None, arguments: dict[str, Any]) -> Path:
    given = {name: value for name, value in arguments.items() if value or name == "seed"}
    _calls.append({
        "simulator": simulator or "", "arguments": given, "folder": os.getcwd(), "environment": dict(os.environ),
        "import_folders": [os.path.abspath(folder) for folder in sys.path if folder not in _INSTALLED],
    })  # fmt: skip
    return Path("results.xml")


class _Runner:
    def __init__(self, simulator_name: str) -> None:
        self._simulator = simulator_name
        self._built: dict[str, Any] = {}

    def build(self, *given: Any, **named: Any) -> None:
        self._built = {**dict(zip(_BUILD_ARGUMENTS, given)), **named}  # noqa: B905

    def test(self, *given: Any, **named: Any) -> Path:
        named.update(zip(("test_module", "hdl_toplevel"), given))  # noqa: B905
        return _record(self._simulator, {**self._built, **{k: v for k, v in named.items() if v is not None}})


def _run(simulator: str | None = None, **named: Any) -> Path:
    return _record(os.environ.get("SIM") or simulator, named)


def _replace_runners() -> None:
    common = {
        "get_runner": _Runner, "Runner": _Runner, "Simulator": _Runner, "Verilog": str, "VerilatorControlFile": str,
        "VHDL": str, "get_results": lambda *_, **__: (1, 0), "check_results_file": lambda *_: None, "run": _run,
    }  # fmt: skip
    for name in ("cocotb.runner", "cocotb_tools.runner", "cocotb_test.simulator"):
        package, _, leaf = name.partition(".")
        if importlib.util.find_spec(package):
            sys.modules[name] = types.ModuleType(name)
            vars(sys.modules[name]).update(common)
            setattr(importlib.import_module(package), leaf, sys.modules[name])


def _call_runners(script: str) -> None:
    if "__main__" in Path(script).read_text(errors="replace") or not importlib.util.find_spec("pytest"):
        try:
            names = runpy.run_path(script, run_name="__main__")
            for name, function in names.items() if not _calls else ():
                if name.startswith("test") and isinstance(function, types.FunctionType):
                    function()
        except (Exception, SystemExit):
            traceback.print_exc()
    if not _calls and importlib.util.find_spec("pytest"):
        options = ["-q", "-s", "--tb=short", "-p", "no:cacheprovider", "-o", "addopts="]
        importlib.import_module("pytest").main([script, *options])
    if not _calls:
        runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    script, output = sys.argv[1:]
    sys.argv, sys.path[0] = [script], os.path.dirname(script)
    _replace_runners()
    try:
        _call_runners(script)
    finally:
        Path(output).write_text(json.dumps(_calls, default=str))
