import pytest

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.workspace.project import Roles

DUT = "module {}(input clk, input [3:0] a, output reg [3:0] y); always @(posedge clk) y <= a + 1; endmodule\n"
PORTS = "(input clk, input [3:0] a, y, output reg [7:0] n);"
SECOND = {
    "case equality": f"{PORTS} always @(posedge clk) n <= y !== a ? y : n;",
    "tally": f"{PORTS} always @(posedge clk) if (y != a) n <= n + 1;",
    "no output": "(input clk, input [3:0] a, y, n); always @(posedge clk) $display(y);",
    "stimulus": "(output reg clk, output reg [3:0] a, input [3:0] y, n); always #5 clk = !clk;",
    "next stage": f"{PORTS} always @(posedge clk) if (y != a) n <= n + y;",
}


def roles(
    project, second, path="rtl/two.v", name="two", wiring="clk, a, y, n", dut="dut", dut_path="rtl/dut.v", **said
):
    project.write(dut_path, DUT.format(dut))
    project.write(path, f"module {name}{second} endmodule\n")
    project.write("tb/tb.v", f"module tb; {dut} #() u(clk, a, y); {name} v({wiring}); endmodule\n")
    return gather(Index(project.workspace()), f"{dut_path},{path}", "tb/tb.v", roles=Roles(**said))


@pytest.mark.parametrize("kind", SECOND)
@pytest.mark.parametrize("wiring", ["clk, a, y, n", ".n(n), .y(y[3:0]), .a, .clk(clk)", ".*"])
def test_structure_tells_a_helper_among_the_designs_files(project, kind, wiring):
    sources = roles(project, SECOND[kind], wiring=wiring)
    assert ("rtl/two.v" in sources.bench_files) == (kind != "next stage")
    assert "dut" not in sources.bench_modules and not sources.notes


def test_a_module_beside_the_testbench_is_its_own_although_it_is_listed(project):
    assert roles(project, SECOND["next stage"], "tb/two.v").bench_modules == {"tb", "two"}


def test_something_is_left_to_test(project):
    assert roles(project, SECOND["next stage"], "tb/two.v", dut_path="tb/dut.v").bench_modules == {"tb"}


def test_a_name_alone_does_not_make_a_design_a_helper(project):
    assert roles(project, SECOND["next stage"], dut="uptime_monitor").bench_modules == {"tb"}


def test_a_twin_named_as_the_reference_is_a_noted_guess(project):
    twin = DUT.format("")[len("module ") :].replace("endmodule", "")
    sources = roles(project, twin, name="dutRef", wiring="clk, a, want")
    assert sources.bench_modules == {"tb", "dutRef"} and "because of its name" in sources.notes[0]
    assert roles(project, twin, name="refresh", wiring="clk, a, want").bench_modules == {"tb"}


def test_the_project_file_has_the_last_word(project):
    assert roles(project, SECOND["tally"], design=["two"]).bench_modules == {"tb"}
    assert roles(project, SECOND["next stage"], testbench=["rtl/t*"]).bench_files == {"tb/tb.v", "rtl/two.v"}
