"""A cocotb Makefile's settings, as make itself evaluates them, with a stub in place of cocotb's own makefiles."""

import os
import posixpath
import shutil

from iccoder_agent.design.scan import parse_timescale
from iccoder_agent.errors import EnvironmentFault, IccoderError
from iccoder_agent.process.system_files import installed_files
from iccoder_agent.sim.cocotb.recipe import SIMULATORS, Recipe
from iccoder_agent.sim.cocotb.rehearsal import Rehearsal

_STUB = """SIM ?= icarus
SIM_BUILD ?= sim_build
COCOTB_RESULTS_FILE ?= results.xml
SHELL := /bin/bash
$(SIM_BUILD):
\tmkdir -p $@
"""
_VARIABLES = """
SIM MODULE COCOTB_TEST_MODULES TOPLEVEL COCOTB_TOPLEVEL VERILOG_SOURCES VHDL_SOURCES VERILOG_INCLUDE_DIRS COMPILE_ARGS
EXTRA_ARGS SIM_ARGS PLUSARGS COCOTB_PLUSARGS COCOTB_HDL_TIMEUNIT COCOTB_HDL_TIMEPRECISION TESTCASE COCOTB_TESTCASE
COCOTB_TEST_FILTER RANDOM_SEED COCOTB_RANDOM_SEED COCOTB_LOG_LEVEL CUSTOM_COMPILE_DEPS CUSTOM_SIM_DEPS SIM_CMD_PREFIX
""".split()  # noqa: SIM905
_PASSED_ON = ("TESTCASE", "COCOTB_TESTCASE", "COCOTB_TEST_FILTER", "COCOTB_RANDOM_SEED", "COCOTB_LOG_LEVEL")
_HEADING = "\x01"
# The shell splits the values into words, as it does in cocotb's own rules.
_REPORT = """.PHONY: iccoder-report
iccoder-report: $(VERILOG_SOURCES)
\t@{{ printf '%s\\0' {words} {heading}environment && env -0; }} >{report}.partial && mv {report}.partial {report}
"""


def read_makefile(stage: Rehearsal, path: str, simulator: str) -> Recipe:
    """`simulator` is the user's choice, if there is one."""
    values, notes = _evaluate(stage, path, simulator), []
    if (own := " ".join(values["SIM"]).lower()) not in ("", *SIMULATORS):
        values = _evaluate(stage, path, "icarus")
        notes.append(f"{path} asks for SIM={own}, which cannot be run here; it was read with SIM=icarus.")
    folder, tops = posixpath.dirname(path), values["TOPLEVEL"] or values["COCOTB_TOPLEVEL"]
    recipe = Recipe(
        path, folder, " ".join(values["MODULE"] or values["COCOTB_TEST_MODULES"]).replace(",", " ").split(),
        tops[0].rpartition(".")[2] if tops else "", own, notes=notes,
    )  # fmt: skip
    unit, precision = values["COCOTB_HDL_TIMEUNIT"] or ["1ns"], values["COCOTB_HDL_TIMEPRECISION"] or ["1ps"]
    recipe.listing.timescale = parse_timescale(f"{''.join(unit)}/{''.join(precision)}")
    if recipe.listing.timescale is None:
        raise IccoderError(f"{path} has a COCOTB_HDL_TIMEUNIT or TIMEPRECISION that is no time; write it like 1ns.")
    recipe.listing.tops += tops[1:]
    recipe.vhdl = [posixpath.basename(name) for name in values["VHDL_SOURCES"]]
    includes = [word for name in values["VERILOG_INCLUDE_DIRS"] for word in ("-I", name)]
    # EXTRA_ARGS goes to the compiler and to the run.
    for_run = [it for it in values["EXTRA_ARGS"] if it[0] == "+" and "+" not in it.partition("=")[0][1:]]
    for_compiler = [word for word in values["EXTRA_ARGS"] if word not in for_run]
    stage.add_options(recipe, [*includes, *values["COMPILE_ARGS"], *for_compiler])
    stage.add_sources(recipe, values["VERILOG_SOURCES"], folder)
    stage.add_arguments(recipe, [*values["SIM_ARGS"], *for_run, *(values["PLUSARGS"] or values["COCOTB_PLUSARGS"])])
    exported = {name: value for name, _, value in (item.partition("=") for item in values["environment"])}
    passed_on = {name: " ".join(values[name]) for name in (*_PASSED_ON, "RANDOM_SEED") if values[name]}
    stage.add_environment(recipe, {name: it for name, it in exported.items() if name not in _VARIABLES} | passed_on)
    needed = (*values["CUSTOM_COMPILE_DEPS"], *values["CUSTOM_SIM_DEPS"])
    if absent := [name for name in needed if not (stage.root / folder / name).exists()]:
        names = ", ".join(map(posixpath.basename, absent))
        recipe.notes.append(f"{path} also makes {names}, which was not done; make that first if the test needs it.")
    if values["SIM_CMD_PREFIX"]:
        recipe.listing.unused.append(f"SIM_CMD_PREFIX ({path})")
    return recipe


def _evaluate(stage: Rehearsal, path: str, simulator: str) -> dict[str, list[str]]:
    if not (make := shutil.which("make")):
        raise EnvironmentFault(f"make is needed to read {path}; install it with `sudo apt-get install make`.")
    (stage.tools / "Makefile.sim").write_text(_STUB)
    (stage.tools / "Makefile.inc").touch()
    words = " ".join(f"{_HEADING}{name} $({name})" for name in _VARIABLES)
    report = f"report-{simulator}"
    (stage.tools / "report.mk").write_text(_REPORT.format(words=words, heading=_HEADING, report=stage.scratch / report))
    command = [os.path.realpath(make), "-f", posixpath.basename(path), "-f", str(stage.tools / "report.mk")]
    command += ["iccoder-report", *([f"SIM={simulator}"] if simulator else [])]
    values: dict[str, list[str]] = {name: [] for name in (*_VARIABLES, "environment")}
    current: list[str] = []
    left = stage.run(command, path, report, simulator, installed_files(command[0]))
    for word in filter(None, os.fsdecode(left).split("\0")):
        if word[0] == _HEADING:
            current = values.get(word[1:], [])
        else:
            current.append(word)
    return values
