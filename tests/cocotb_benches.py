"""A small design, and cocotb modules for it that suit both 1.9 and 2.x."""

import shutil
import sys
import venv
from pathlib import Path

from iccoder_agent.design.index import Index
from iccoder_agent.sim.resolve import Request, resolve
from iccoder_agent.workspace.project import load_project

ADDER = """module adder #(parameter W = 4) (input clk, input [W-1:0] a, b, output reg [W:0] s);
  wire [W:0] total = a + b;
  always @(posedge clk) s <= total;
endmodule
"""
BROKEN = ADDER.replace("a + b", "a - b")
HEAD = """import os, cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge, Timer
"""
STUB = "include $(shell cocotb-config --makefiles)/Makefile.sim\n"


def case(body, name="check", options=""):
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    return f"\n@cocotb.test({options})\nasync def {name}(dut):\n{lines}"


def sums(check="assert dut.s.value == a + b"):
    return HEAD + case(
        'cocotb.start_soon(Clock(dut.clk, 10, "ns").start())\nawait Timer(7, "ns")\n'
        "for a, b in [(1, 0), (5, 3), (15, 15), (6, 9), (7, 7)]:\n"
        "    dut.a.value, dut.b.value = a, b\n    await Timer(10, 'ns')\n    " + check.replace("\n", "\n    "),
        "sums",
    )


def lay_out(project, module, design=ADDER):
    project.write("rtl/adder.v", design)
    project.write("tests/test_adder.py", module)


def simulate(project, settings=None, **arguments):
    return project.call("simulation", settings, tbPath="tests/test_adder.py", **arguments)


def resolved(project, testbench="tests/test_adder.py", settings=None, **request):
    workspace = project.workspace(**settings or {})
    return resolve(Index(workspace), load_project(workspace), Request(testbench=testbench, **request))[0].case


def empty_environment(project, name=".venv"):
    """Gives its site-packages."""
    venv.create(project.root / name, symlinks=True)
    return next((project.root / name).glob("lib/python3*/site-packages"))


def install_legacy(project, name=".venv"):
    packages = Path(sys.prefix) / "cocotb-1.9"
    assert packages.is_dir(), f"Run `pip install --target {packages} cocotb==1.9.2`."
    shutil.copytree(packages, empty_environment(project, name), dirs_exist_ok=True)
