"""What a test case is made of, and that none of it is dropped."""

import pytest
from regressing import regress, verdicts

pytestmark = pytest.mark.icarus

SHOWS = """module tb;
  parameter W = 1; parameter [1023:0] K = 0; parameter S = "none"; localparam L = 1; integer n = 0, seed = 0;
  initial begin
    if ($value$plusargs("n=%d", n) + $value$plusargs("seed=%d", seed)) ;
`ifdef D
    $write("D=%0d ", `D);
`endif
    $display("W=%0d K=%0h S=%0s n=%0d s=%0d", W, K, S, n, seed);
    if (W == 13 || seed == 3) $display("FAIL"); else if (W != 14) $display("PASS");
  end
endmodule
"""
ADDER = "module add #(parameter W = 4) (input [W-1:0] a, output [W-1:0] y);\nwire [3:0] s = a + 1;\nassign y = s;\nendmodule\n"
ADDER_BENCH = """module tb; parameter W = 4; reg [W-1:0] a = -2; wire [W-1:0] y; wire [W-1:0] want = a + 1'b1; add #(W) u(a, y);
initial #1 if (y !== want) $display("FAIL at %0t: y = %h, expected %h", $time, y, want); else $display("PASS");
endmodule
"""


def table(name, *lines):
    return "\n".join(["[[test]]", f'name = "{name}"', 'testbench = "tb.v"', *lines, ""])


def simulate(project, *tables, **arguments):
    project.write("tb.v", SHOWS)
    project.write("iccoder.toml", "".join(tables))
    return project.call("simulation", **{"tbPath": "tb.v", **arguments})


def test_a_testbench_runs_as_its_table_says_and_arguments_override_it(project):
    own = table(
        "t", 'parameters = { W = 2, K = "1024\'h5_0", S = "it\'s" }', "defines = { D = 1 }", 'plusargs = ["n=1"]'
    )
    assert simulate(project, own).structured["output"].startswith("D=1 W=2 K=50 S=it's n=1 s=0")
    given = {"parameters": {"W": "7", "S": '"8"'}, "defines": {"D": False}, "plusargs": ["+n=9"], "seed": 5}
    assert simulate(project, own, **given).structured["output"].startswith("W=7 K=50 S=8 n=9 s=5")


def test_the_command_line_reaches_the_same_case(project):
    simulate(project, table("t", "parameters = { W = 2 }"))
    words = ["--param", "K=0xf", "--define", "D", "--plusarg", "n=4", "--seed", "0"]
    for naming in (["tb.v"], ["--test", "t"], ["tb.v", "tb.v", "--top", "tb"]):
        assert project.json("sim", *naming, *words)["output"].startswith("D=1 W=2 K=f S=none n=4 s=0")
    assert project.run("debug").returncode == project.run("sim", "--test", "tt").returncode == 2


@pytest.mark.parametrize(
    ("second", "shown"),
    [("parameters = { W = 13 }", ("fail", "b", None)), ("seeds = 4", ("fail", "b", 3)),
     ("parameters = { W = 14 }", ("unchecked", "b", None)), ("seeds = 2", ("pass", "a", None)),
     ("parameters = { W = 13 }\nexpect_fail = true", ("pass", "a", None))],
)  # fmt: skip
def test_of_several_runs_the_worst_is_shown_and_named(project, second, shown):
    result = simulate(project, table("a"), table("b", second))
    assert (result.structured["verdict"], result.structured["test"], result.structured["seed"]) == shown
    assert f"test {shown[1]}" in result.text.partition("\n")[0]


@pytest.mark.parametrize("given", [{"Z": 1}, {"L": 2}, {"W": "4'hx"}, {"u.W": 1}, {"W 1": 1}])
def test_a_parameter_that_cannot_be_set_is_an_error(project, given):
    result = simulate(project, parameters=given)
    assert result.is_error and result.structured is None and next(iter(given)) in result.text


def test_a_plusarg_that_the_seed_hides_is_named(project):
    assert "+seed=9 was not used" in simulate(project, plusargs=["seed=9"], seed=1).text


def test_a_required_banner_that_never_comes_fails(project):
    assert simulate(project, "[patterns]\npass = ['BOOTED']\n").structured["verdict"] == "fail"
    assert verdicts(regress(project, allow_unchecked=True)) == {"tb.v": "fail"}


def test_a_dump_is_traced_with_the_parameters_that_made_it(project):
    project.write("add.v", ADDER)
    project.write("tb.v", ADDER_BENCH)
    run = project.call("simulation", tbPath="tb.v", parameters={"W": 8})
    found = project.call("waveform_trace", verilogPath="add.v", vcdPath="vcd/tb.vcd", simOutput=run.text).structured
    assert [(it["expected"], it["actual"]) for it in found["mismatches"]] == [("11111111", "00001111")]
    assert {it["line"] for it in found["suspects"][:2]} == {2, 3}


@pytest.mark.parametrize("given", [{"rtlPath": "check.v,other.v"}, {"test": "t"}])
def test_a_checker_that_nothing_instantiates_runs(project, given):
    project.write("check.v", 'module check; initial if (tb.W == 1) $error("W"); endmodule\n')
    project.write("other.v", "module other; initial $finish; endmodule\n")
    own = table("t", 'sources = ["check.v"]') if "test" in given else ""
    result = simulate(project, own, **given)
    assert result.structured["verdict"] == "fail" and ("other (other.v)" in result.text) == ("rtlPath" in given)


def test_a_data_file_is_found_beside_its_reader_and_a_choice_is_named(project):
    project.write("rtl/rom.v", 'module rom; reg [7:0] m [0:0]; initial $readmemh("a.hex", m); endmodule\n')
    project.write("tb/tb.v", 'module tb; rom u(); initial #1 $display("%h", u.m[0]); endmodule\n')
    project.write("rtl/a.hex", "11")
    assert project.call("simulation", tbPath="tb/tb.v").structured["output"] == "11\n"
    project.write("tb/a.hex", "22")
    result = project.call("simulation", tbPath="tb/tb.v").structured
    assert (result["output"], result["notes"]) == ("22\n", ["a.hex was read from tb/a.hex, not from rtl/a.hex."])


def test_a_name_may_climb_as_far_as_its_testbench_is_deep(project):
    project.write("sw/a.hex", "5a")
    body = '$readmemh("../../../../sw/a.hex", m); $display("%h", m[0]);'
    project.write("a/b/c/d/tb.v", f"module tb; reg [7:0] m [0:0]; initial begin {body} end endmodule\n")
    assert project.call("simulation", tbPath="a/b/c/d/tb.v").structured["output"] == "5a\n"


def test_an_endless_run_without_its_data_fails_and_blames_no_line(project):
    project.write(
        "tb.v", 'module tb; reg [7:0] m [0:0]; reg c = 0; always #1 c = !c; initial $readmemh("no.hex", m); endmodule'
    )
    found = project.json("debug", "tb.v")
    assert (found["verdict"], found["suspects"]) == ("fail", []) and "Make no.hex first" in found["notes"][0]


def test_a_memory_word_is_dumped_without_a_message(project):
    project.write("tb.v", "module tb; reg [7:0] m [0:0]; initial if (1) $dumpvars(0, m[0]); else; endmodule")
    assert project.call("simulation", tbPath="tb.v").structured["output"] == ""
    assert "m[0]" in (project.root / "vcd/tb.vcd").read_text()


def test_data_is_sought_where_a_python_script_runs_the_testbench(project):
    project.write("tb/tb.v", 'module tb; reg [7:0] m [0:0]; initial $readmemh("a.hex", m); endmodule\n')
    project.write("sim/a.hex", "5a")
    assert project.call("simulation", tbPath="tb/tb.v").structured["verdict"] == "fail"
    project.write("sim/run.py", "run(['iverilog', root + '/tb/tb.v'])\n")
    result = project.call("simulation", tbPath="tb/tb.v").structured
    assert result["verdict"] == "unchecked" and "sim/run.py" in result["notes"][0]
