"""Each piece of advice that offers lines for iccoder.toml is followed, and must then work."""

import re

import pytest
from regressing import check, constant, expects, regress

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.errors import IccoderError
from iccoder_agent.regress.parcels import named_files
from iccoder_agent.sim.mirror import FileUse
from iccoder_agent.workspace.project import Test as Table

pytestmark = pytest.mark.icarus


def follow_the_advice(project):
    (test,) = regress(project).tests
    assert not test.passed
    keys = re.search(r"with (testbench = .*) and (\w+ = \{.*\})", test.first_error)
    project.write("iccoder.toml", "\n".join(["[[test]]", *keys[1].split(", "), keys[2]]))
    return regress(project).tests[0].verdict


@pytest.mark.parametrize("name", ["rom.hex", "../../../../x/rom.hex", "D:\\\\work\\\\rom.hex", "/home/me/rom.hex"])
def test_a_data_file_elsewhere_is_offered(project, name):
    project.write("tb/tb.v", check("m[0] === 7", "reg [7:0] m[0:0];", f'$readmemh("{name}", m);'))
    project.write("sw/out/rom.hex", "07\n")
    assert follow_the_advice(project) == "pass"


def test_placed_data_serves_a_computed_name_and_hides_a_namesake(project):
    before = '$sformat(name, "rom%0d.hex", 1); $readmemh(name, m);'
    project.write("tb.v", check("m[0] === 7", "reg [7:0] m[0:0]; reg [63:0] name;", before))
    project.write("rom1.hex", "01\n")
    project.write("sw/a.hex", "07\n")
    project.write("iccoder.toml", '[[test]]\ntestbench = "tb.v"\ndata = { "rom1.hex" = "sw/a.hex" }\n')
    assert regress(project).passed and (project.root / "rom1.hex").read_text() == "01\n"
    project.write("../outside.hex", "07\n")
    project.write("iccoder.toml", '[[test]]\ntestbench = "tb.v"\ndata = { "rom1.hex" = "../outside.hex" }\n')
    assert "../outside.hex, in data, is not a file in the workspace" in regress(project).tests[0].first_error


@pytest.mark.parametrize(
    "files",
    [
        {"core.v": f"`ifdef WITH_CORE\n{constant(7)}`endif\n"},
        {"core.v": constant("`V"), "run.py": "command += ['-D', 'V=7']\n"},
        {"core.v": f"`ifdef SIM\n`define V 7\n`endif\n{constant('`V')}"},
        {"core.v": "module core(output [7:0] q);\n`ifdef SIM\nassign q = 7;\n`else\nBUFG b(q);\n`endif\nendmodule\n"},
        {"core.v": f'`ifndef SIM\n`include "board.vh"\n`endif\n{constant(7)}'},
    ],
)
def test_a_define_is_offered(project, files):
    for name, content in {"tb.v": expects(7), **files}.items():
        project.write(name, content)
    assert follow_the_advice(project) == "pass"


@pytest.mark.parametrize(
    "declarations, files, words",
    [
        ("Uart u();", {"uart.vhd": "ENTITY uart IS\nEND;"}, "Uart, in uart.vhd, is VHDL"),
        ("ram u();", {"ip/ram.xci": "", "ip/ram_stub.v": "module ram; endmodule"}, "ip/ram.xci, is vendor IP"),
        ("MMCME2_BASE u();", {}, "Xilinx"),
        ("altsyncram u();", {}, "Altera"),
        ("SB_PLL40_CORE u();", {}, "Lattice"),
        ("rPLL u();", {}, "Gowin"),
        ("fifo u();", {".gitmodules": '[submodule "f"]\n\tpath = lib/f\n'}, "lib/f is not checked out"),
        ("import axi_pkg::*;", {}, "tb.v:2: error: No file in the workspace defines the package axi_pkg"),
        ("axi_pkg::word_t w;", {}, "the package axi_pkg"),
    ],
)
def test_what_cannot_be_built_is_named(project, declarations, files, words):
    for name, content in {"tb.v": check("1", declarations), **files}.items():
        project.write(name, content)
    (test,) = regress(project).tests
    assert not test.passed and words in test.first_error and "syntax error" not in test.first_error


def test_a_package_that_no_live_code_uses_is_not_missed(project):
    project.write("tb.sv", check("1", "`ifdef UVM\nimport uvm_pkg::*;\n`endif\n`define LATER other::x\n"))
    assert regress(project).passed


def test_myhdl_and_vhdl_projects_are_told_why_nothing_ran(project):
    project.write("tb_a.vhd", "entity tb_a is end;")
    project.write("test_b.v", "module test_b; reg a;\ninitial $from_myhdl(a); endmodule\n")
    with pytest.raises(IccoderError, match=r"MyHDL must drive them.*test_b\.v.*tb_a\.vhd.*ghdl"):
        regress(project)
    assert "test_b.v:2: error: It calls $from_myhdl" in regress(project, "test_b.v").tests[0].first_error


def test_placed_data_goes_into_a_parcel(project):
    project.write("tb.v", check("1"))
    project.write("sw/a.hex", "07\n")
    workspace = project.workspace()
    sources = gather(Index(workspace), "", "tb.v", [Table(testbench="tb.v", data={"rom.hex": "sw/a.hex"})])
    assert named_files(workspace, sources, FileUse(loaded=("./rom.hex",))) == {"sw/a.hex"}
