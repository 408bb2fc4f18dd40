"""How cocotb modules are found, and where their settings come from."""

import pytest
from cocotb_benches import ADDER, BROKEN, HEAD, STUB, case, lay_out, resolved, simulate, sums
from hypothesis import given, settings
from hypothesis import strategies as st

from iccoder_agent.design.index import Index
from iccoder_agent.errors import IccoderError
from iccoder_agent.sim.cocotb.modules import has_cocotb_tests, names_used
from iccoder_agent.sim.resolve import all_tests
from iccoder_agent.workspace.project import load_project

PLAIN = "TOPLEVEL = adder\nMODULE = test_adder\nVERILOG_SOURCES = $(PWD)/../rtl/adder.v\n"
RUNNER = """import pytest
from pathlib import Path
from cocotb_tools.runner import get_runner
@pytest.mark.parametrize("width", [6, 7])
def test_it(width):
    runner = get_runner("icarus")
    runner.build(sources=[Path(__file__).resolve().parents[1] / "rtl/adder.v"], hdl_toplevel="adder",
                 parameters={"W": width}, defines={"FAST": 1}, timescale=("1ns", "10ps"))
    runner.test("test_adder", "adder", plusargs=["+n=2"], extra_env={"MODE": "quick"}, seed=9, pre_cmd=["x"])
"""


def names(project):
    workspace = project.workspace()
    return [test.name for test in all_tests(Index(workspace), load_project(workspace))]


def test_modules_are_found_by_what_they_are(project):
    files = {
        "a.py": sums().encode("utf-16"),
        "b.py": "from cocotb import test as check\n@check\nasync def f(dut): pass\n",
        "c.py": "from cocotb.regression import TestFactory\nTestFactory(f).generate_tests()\n",
        "d.py": "import cocotb as c\n@c.parametrize(n=[1])\nasync def f(dut, n): pass\n",
        "e.py": sums() + "def broken(:\n",
        "test_helper.py": 'import cocotb\n"""\n@cocotb.test()\n"""\n',
        "test_myhdl.py": "from myhdl import *\ndef test_bench(): pass\n",
        "env/pyvenv.cfg": "",
        "env/lib/test_vendor.py": sums(),
        "old/test_old.py": sums(),
        "iccoder.toml": "[regress]\nexclude = ['old']\n",
        "tb.v": "module tb; reg clk; endmodule\n",
        "Makefile": "TOPLEVEL = tb\n$(error listing runs nothing)\n" + STUB,
    }
    for name, content in files.items():
        project.write(name, content)
    assert names(project) == ["a.py", "b.py", "c.py", "d.py", "e.py"]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.text(max_size=30))
def test_a_module_stays_a_test_whatever_follows(junk):
    assert has_cocotb_tests(f"{sums()}\n{junk}") and isinstance(names_used(f"{sums()}\n{junk}"), set)


def test_a_makefile_is_evaluated_by_make(project):
    check = (
        "import model\nassert len(dut.a) == int(os.environ['PARAM_W']) == 8 and cocotb.plusargs['n'] == '3'\n"
        "assert open(os.environ['VECTORS']).read() == open('near.txt').read() == 'data'"
    )
    lay_out(project, HEAD + case(check) + case("assert False", "other"), '`include "w.vh"\n' + ADDER + "`GIVEN\n")
    for name, content in {"inc/w.vh": "", "lib/model.py": "", "data/v.txt": "data", "sim/near.txt": "data"}.items():
        project.write(name, content)
    makefile = (
        "\ufeffCOCOTB_TOPLEVEL := adder\nCOCOTB_TEST_MODULES := test_adder\nTESTCASE = check\n"
        "VERILOG_SOURCES = $(wildcard $(PWD)/../rtl/*.v)\nVERILOG_INCLUDE_DIRS = ../inc\nCOCOTB_HDL_TIMEPRECISION = 10ps\n"
        "export PARAM_W := $(shell expr 4 \\* 2)\nexport PARAM_GONE := 1\nexport VECTORS = $(abspath ../data/v.txt)\n"
        "export PYTHONPATH := $(PWD)/../lib:$(PYTHONPATH)\nPLUSARGS += -fst +n=3\n" + STUB + "COMPILE_ARGS += -DGIVEN= -gspecify "
        "$(foreach v,$(filter PARAM_%,$(.VARIABLES)),-P adder.$(subst PARAM_,,$(v))=$($(v)))\n"
    )  # fmt: skip
    project.write("sim/Makefile", makefile.replace("\n", "\r\n"))
    result = simulate(project)
    assert result.findings.verdict == "pass", result.text
    assert "-gspecify (sim/Makefile)" in result.text and "the parameter adder.GONE" in result.text
    assert resolved(project).sources.timescale == (-9, -11)


def test_the_makefile_chooses_the_simulator_unless_the_user_does(project):
    lay_out(project, sums())
    project.write("tests/Makefile", "SIM ?= verilator\n" + PLAIN + "COMPILE_ARGS += -DON_$(SIM)\n" + STUB)
    for asked, simulator in (("auto", "verilator"), ("icarus", "icarus")):
        found = resolved(project, simulator=asked)
        assert found.simulator == simulator and f"ON_{simulator}" in found.sources.defines
    project.write("tests/Makefile", "SIM = vcs\n" + PLAIN + STUB)
    assert "SIM=vcs" in " ".join(resolved(project).notes)


def test_what_the_user_gives_wins(project):
    lay_out(project, sums(), BROKEN)
    project.write("mended/adder.v", ADDER)
    project.write("tests/Makefile", PLAIN + "COMPILE_ARGS = -Padder.W=5 -DA=1\nPLUSARGS = +n=1\n" + STUB)
    found = resolved(project, rtl="mended", parameters={"W": 6}, defines={"A": 2}, plusargs=["n=2"])
    assert found.sources.order == ("mended/adder.v",) and "rtl/adder.v (the sources given" in " ".join(found.notes)
    assert (found.sources.parameters, found.sources.defines, found.plusargs) == ({"W": "6"}, {"A": "2"}, ("n=2",))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("$(error set the board)", "set the board"),
        ("VERILOG_SOURCES += gone.v", "gone.v"),
        ("VHDL_SOURCES = a.vhd", "VHDL"),
    ],
)
def test_a_makefile_that_cannot_be_followed_is_an_error_and_not_a_guess(project, line, words):
    lay_out(project, sums())
    project.write("tests/Makefile", f"{PLAIN}{line}\n{STUB}")
    with pytest.raises(IccoderError, match=words):
        resolved(project)
    assert "not used" in " ".join(resolved(project, rtl="rtl", top="adder").notes)


def test_a_runner_call_is_recorded(project):
    lay_out(project, HEAD + case("assert len(dut.a) == 6 and os.environ['MODE'] == 'quick'"))
    project.write("tests/test_runner.py", RUNNER)
    found = resolved(project)
    assert (found.sources.defines, found.sources.timescale, found.plusargs) == ({"FAST": "1"}, (-9, -11), ("n=2",))
    notes = " ".join(found.notes)
    assert (
        found.driver.seed == 9
        and "runs it 2 times" in notes
        and "were not used: pre_cmd= (tests/test_runner.py)." in notes
    )
    assert simulate(project).findings.verdict == "pass"


def test_a_cocotb_test_call_is_recorded(project):
    lay_out(project, sums())
    project.write("cocotb_test/__init__.py", "")
    call = "run(verilog_sources=['rtl/adder.v'], toplevel='adder', module='test_adder', parameters={'W': '5'})"
    project.write("run.py", f"from cocotb_test.simulator import run\nif __name__ == '__main__':\n    {call}\n")
    assert resolved(project).sources.parameters == {"W": "5"}


def test_a_guess_is_shown_and_a_tie_is_an_error(project):
    project.write("rtl/adder.v", ADDER)
    project.write("rtl/other.v", "module other(input clk, output q); endmodule\n")
    project.write("check.py", sums())
    found = resolved(project, "check.py")
    assert found.sources.tops == ("adder",) and "is a guess" in found.notes[0]
    project.write("rtl/twin.v", ADDER.replace("adder", "twin"))
    with pytest.raises(IccoderError, match=r"adder, twin fit equally well.*--top"):
        resolved(project, "check.py")
    assert resolved(project, "check.py", top="twin").sources.order == ("rtl/twin.v",)
