import pytest
from regressing import bench, check, constant, expects, regress, verdicts

from iccoder_agent.errors import IccoderError, UsageError

PASSES = bench('$display("PASS");')


@pytest.mark.parametrize(
    "design, testbench",
    [("{}/rtl/core.v", "{}/tb/tb.v"), ("rtl/{}/core.v", "tb/{}/tb.v"), ("rtl/{}/core.v", "tb/{}_tb.v")],
)
def test_designs_that_reuse_a_name_each_get_their_own(project, design, testbench):
    for value, name in enumerate(("uart", "fifo", "alu")):
        project.write(design.format(name), constant(value))
        project.write(testbench.format(name), expects(value))
    assert list(verdicts(regress(project)).values()) == ["pass"] * 3


def test_a_tie_is_not_guessed_and_the_advice_settles_it(project):
    project.write("a/core.v", constant(1))
    project.write("b/core.v", constant(2))
    project.write("tb.v", expects(1))
    (test,) = regress(project).tests
    assert test.verdict == "error" and "a/core.v and b/core.v" in test.first_error
    assert 'testbench = "tb.v" and sources = ["a/core.v"]' in test.first_error
    project.write("iccoder.toml", '[[test]]\ntestbench = "tb.v"\nsources = ["a/core.v"]\n')
    assert regress(project).passed


def test_what_is_missing_is_named(project):
    project.write("a/tb.v", expects(1))
    project.write("a/old.v", constant(1, "old_core"))
    project.write("b/tb.v", check("1", "reg [7:0] m[0:0];", '$readmemh("rom.hex", m); forever #1;'))
    module, data = regress(project).tests
    assert "Unknown module type: core" in module.first_error and "a/old.v has old_core" in module.first_error
    assert module.suspects[0].place == "a/tb.v:2"
    assert data.verdict == "fail" and "Make rom.hex first" in data.first_error


def test_a_broken_testbench_is_a_failure_and_a_helper_is_no_test(project):
    project.write("typo_tb.v", "modul tb; endmodule\n")
    project.write("binary_tb.v", b"\0\1\2\xff" * 50)
    project.write("tb_tasks.v", "task nothing; begin end endtask\n")
    project.write("tb_clock.v", "module ticker; reg clk = 0; endmodule\n")
    project.write("tb_driven.v", "module driven(input clk); endmodule\n")
    project.write("good_tb.v", check("1", '`include "tb_tasks.v"\nticker clock();'))
    report = regress(project)
    assert verdicts(report) == {"binary_tb.v": "error", "good_tb.v": "pass", "typo_tb.v": "error"}
    assert any("tb_driven.v" in note for note in report.notes)


def test_patterns_and_exclusions(project):
    for path in ("uart/tb.v", "big/uart/tb.v", "fifo_tb.v", "old/tb.v"):
        project.write(path, PASSES)
    project.write("iccoder.toml", '[regress]\nexclude = ["old/"]\n')
    assert list(verdicts(regress(project, "uart/tb.v"))) == ["uart/tb.v"]
    assert list(verdicts(regress(project, "./big/", "fi*"))) == ["big/uart/tb.v", "fifo_tb.v"]
    assert len(regress(project, "tb").tests) == 3
    with pytest.raises(UsageError, match=r"did you mean 'fifo_tb\.v'"):
        regress(project, "fofi_tb.v")


def test_no_tests_is_an_error(project):
    with pytest.raises(IccoderError, match="No tests were found"):
        regress(project)


def test_shards_cover_each_run_once(project):
    for name in "ab":
        project.write(f"{name}_tb.v", PASSES)
    shards = [list(verdicts(regress(project, seeds=(1, 2), shard=(part, 5)))) for part in range(1, 6)]
    assert shards == [["a_tb.v (seed 1)"], ["a_tb.v (seed 2)"], ["b_tb.v (seed 1)"], ["b_tb.v (seed 2)"], []]


@pytest.mark.parametrize(
    "text, message",
    [
        ('name = "a"\n[[test]]\ntestbench = "tb.v"\nname = "a"', ":6: another test"),
        ("seeds = []", ":3: wrong value for 'seeds'"),
        ("plusarg = []", ":3: unknown key 'plusarg'; did you mean 'plusargs'"),
    ],
)
def test_a_wrong_test_table_gets_its_line(project, text, message):
    project.write("iccoder.toml", f'[[test]]\ntestbench = "tb.v"\n{text}\n')
    with pytest.raises(UsageError, match=message):
        regress(project)


@pytest.mark.icarus
def test_a_module_that_comes_twice_gets_both_files_named(project):
    project.write("core.v", constant(1) + constant(0, "memory"))
    project.write("tb.v", expects(1) + constant(0, "memory"))
    (test,) = regress(project).tests
    assert test.verdict == "compile_error" and "It is in tb.v and core.v" in test.first_error


def test_a_testbench_is_known_by_what_it_is(project):
    design = "wire [7:0] q; core dut(q);"
    project.write("rtl/core.v", constant(1))
    project.write("sim/bringup.v", expects(1).replace("module tb", "module bringup"))
    project.write("sim/harness.v", f"module harness; {design} tester t(q); endmodule\n")
    project.write("sim/tester.v", check("q == 1").replace("module tb", "module tester(input [7:0] q)"))
    for name, content in {
        "synth": f"module synth; {design} reg r; initial r = 0; always @(q) r <= #1 q; endmodule",
        "formal": f"module formal; {design} initial assume(q); always @* assert(q); endmodule",
        "glbl": "module glbl; reg GSR = 1; initial #100 GSR = 0; endmodule",
        "helper": f"module helper; {design} initial #1; endmodule\nmodule user(input a); helper h(); endmodule",
        "ported": f"module ported(`PORTS); {design} initial #1; endmodule",
        "optional": f"`ifdef SELF_TEST\nmodule optional; {design} initial #1; endmodule\n`endif",
    }.items():
        project.write(f"rtl/{name}.v", content + "\n")
    assert verdicts(regress(project)) == {"sim/bringup.v": "pass", "sim/harness.v": "pass"}


def test_a_tie_behind_an_unmet_ifdef_is_no_error(project):
    project.write("a/core.v", constant(1))
    project.write("b/core.v", constant(2))
    project.write("tb.v", check("1", "`ifdef BOARD\ncore dut();\n`endif"))
    assert regress(project).passed
    project.write("iccoder.toml", "[design]\ndefines = { BOARD = true }\n")
    assert verdicts(regress(project)) == {"tb.v": "error"}
