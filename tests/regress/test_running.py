import pytest
from project import DEMO
from regressing import Heard, bench, check, constant, expects, regress, verdicts

from iccoder_agent.regress import model
from iccoder_agent.regress.grouping import signature
from iccoder_agent.sim.icarus import simulator

HANGS = bench('if (!$value$plusargs("rounds=%d", rounds)) forever #1;', "integer rounds;")


@pytest.mark.icarus
def test_one_compile_serves_every_seed_and_each_seed_repeats(project, monkeypatch):
    body = 'if ($value$plusargs("seed=%d", seed)) $display("%0d %0d %0d", seed, $urandom, $random);'
    project.write("tb.v", bench(body, "integer seed;").replace("#1;", ""))
    compiles, real = [], simulator.compile_design
    monkeypatch.setattr(simulator, "compile_design", lambda *arguments: compiles.append(1) or real(*arguments))
    drawn = [test.log_tail.split()[:3] for test in regress(project, seeds=(1, 2, 3)).tests]
    assert len(compiles) == 1 and [row[0] for row in drawn] == ["1", "2", "3"]
    assert len({row[1] for row in drawn}) == len({row[2] for row in drawn}) == 3
    assert regress(project, seeds=(2,)).tests[0].log_tail.split()[:3] == drawn[1]


@pytest.mark.icarus
def test_configured_tests(project):
    project.write("tb.v", check("WIDTH == 8", "parameter WIDTH = 4;"))
    project.write("hang.v", HANGS)
    tables = {
        "wide": "parameters = { WIDTH = 8 }\nseeds = [7]",
        "known": "expect_fail = true",
        "mended": "parameters = { WIDTH = 8 }\nexpect_fail = true",
        "typo": "parameters = { WIDHT = 8 }\nexpect_fail = true",
    }
    text = "".join(f'[[test]]\nname = "{name}"\ntestbench = "tb.v"\n{keys}\n' for name, keys in tables.items())
    project.write(
        "iccoder.toml", text + '[[test]]\ntestbench = "hang.v"\ntimeout = 0.2\n[[test]]\ntestbench = "gone.v"\n'
    )
    tests = {test.label: test for test in regress(project).tests}
    assert {name: test.passed for name, test in tests.items()} == {
        "gone.v": False, "hang.v": False, "known": True, "mended": False, "typo": False, "wide (seed 7)": True,
    }  # fmt: skip
    assert tests["hang.v"].verdict == "timeout" and "WIDHT" in tests["typo"].first_error
    assert "It reads +rounds=" in tests["hang.v"].first_error
    assert "gone.v does not exist" in tests["gone.v"].first_error
    assert tests["wide (seed 7)"].rerun == "iccoder-agent regress wide --seed 7"


def test_the_longest_starts_first_and_passes_leave_no_dump(project):
    project.write("a_tb.v", check("1", "// " + "padding " * 20))
    project.write("b_tb.v", check("1", "", "repeat (1500000) #1;"))
    regress(project, slots=1)
    regress(project, slots=1, use_cache=False, heard=(heard := Heard()))
    assert heard.ran == ["b_tb.v", "a_tb.v"] and not list((project.root / ".iccoder/runs").iterdir())


def test_failures_are_grouped_and_one_member_is_traced(project):
    project.copy(DEMO, "watch")
    for name in "ab":
        project.write(f"{name}/tb.v", expects(1))
        project.write(f"{name}/core.v", constant(2))
    project.write("iccoder.toml", '[[test]]\ntestbench = "watch/tb/tb_stopwatch.v"\nseeds = 2\n')
    report = regress(project, most_traces=1)
    assert [len(group.members) for group in report.groups] == [2, 1, 1]
    first, second = report.groups[0].members
    assert (project.root / first.dump).is_file() and second.dump is None
    assert "watch/rtl/bcd_digit.v:14" in [suspect.place for suspect in second.suspects[:3]]
    assert "--traces" in report.groups[1].note


def test_a_trace_uses_the_parameters_of_its_test(project):
    design = """module core #(parameter MODE = 0) (input [7:0] d, output [7:0] q);
    if (MODE == 0) assign q = d;
    else assign q = d + 1;
endmodule
"""
    body = 'd = 5; #1 if (q !== d) $display("ERROR at %0t: q = %0d, expected %0d", $time, q, d); #1;'
    project.write("core.v", design)
    project.write("tb.v", bench(body, "parameter MODE = 0; reg [7:0] d; wire [7:0] q; core #(MODE) dut(d, q);"))
    project.write("iccoder.toml", '[[test]]\ntestbench = "tb.v"\nparameters = { MODE = 1 }\n')
    report = regress(project, most_traces=1)
    assert verdicts(report) == {"tb.v": "fail"} and report.tests[0].suspects[0].place == "core.v:3"


@pytest.mark.parametrize(
    "one, other, alike",
    [
        ("ERROR at 15 ns: q = 0a, expected ff", "ERROR at  2050 ns: q = xx, expected 1c", True),
        ("[   10] FAIL got=-3 want=8'hff", "[12345] FAIL got=4 want=8'h01", True),
        ("ERROR: q0 is wrong", "ERROR: q1 is wrong", False),
        ("ERROR: tb.v:10: ", "ERROR: tb.v:20: ", False),
    ],
)
def test_signatures_leave_out_times_and_values(one, other, alike):
    signatures = {signature(model.TestResult("t", "t", None, "fail", False, first_error=line)) for line in (one, other)}
    assert (len(signatures) == 1) == alike
