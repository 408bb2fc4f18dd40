import asyncio
import subprocess
from contextlib import closing

import pytest
from stopwatch import BENCH, DIGIT, TOP, install, places, swap

from iccoder_agent.handlers.catalogue import TOOLS
from iccoder_agent.handlers.person import Nobody
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.workspace.tasks import Task

CARRY = (DIGIT, "step && at_max", "step || at_max")


def search(project, bench=BENCH, budget=120):
    return project.call("fix_search", rtlPath="rtl", tbPath=bench, budget=budget)


def passes_in_plain_icarus(project, fix):
    subprocess.run(["git", "apply"], cwd=project.root, input=fix["diff"].encode(), check=True)
    subprocess.run(["iverilog", "-g2012", "-o", "plain.vvp", DIGIT, TOP, BENCH], cwd=project.root, check=True)
    return b"TEST PASSED" in subprocess.run(["vvp", "-n", "plain.vvp"], cwd=project.root, capture_output=True).stdout


@pytest.mark.icarus
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("gbk", "\r\n")])
def test_the_fix_applies_with_git_and_the_search_changes_nothing(project, encoding, newline):
    [place] = install(project, CARRY)
    text = (project.root / DIGIT).read_text("utf-8").replace("at_max;", "at_max;  // 进位")
    project.write(DIGIT, text.replace("\n", newline).encode(encoding))
    before = project.files()
    result = search(project)
    assert project.files() == before
    assert places(result.structured["fixes"])[0] == places(result.structured["suspects"])[0] == place
    assert not result.is_error and "not proof" in result.text
    assert passes_in_plain_icarus(project, result.structured["fixes"][0])
    assert (project.root / DIGIT).read_bytes() == before[DIGIT].replace(b"||", b"&&")


def test_two_faulty_lines_give_one_diff(project):
    bugs = install(project, (TOP, "{tens, ones}", "{ones, tens}"), (TOP, ".MAX(5)", ".MAX(6)"))
    found = search(project).structured
    assert set(places(found["suspects"][:2])) == set(bugs)
    assert passes_in_plain_icarus(project, found["fixes"][0])


def test_a_passing_test_needs_no_fix(project):
    install(project)
    result = search(project)
    assert not result.is_error
    assert (result.structured["verdict"], result.structured["fixes"], result.structured["simulations"]) == (
        "pass",
        [],
        0,
    )


def test_a_fix_that_breaks_another_test_is_not_offered(project):
    project.write("rtl/gate.v", "module gate(input a, b, output y);\n  assign y = a & b;\nendmodule\n")
    for name, cases in {"tb_one": ((1, 0, 1),), "tb_other": ((0, 0, 0), (1, 1, 1), (0, 1, 0))}.items():
        checks = "".join(f'a = {a}; b = {b}; #1 if (y !== {y}) $fatal(1, "y is %b", y);\n' for a, b, y in cases)
        project.write(
            f"tb/{name}.v",
            f'module {name}; reg a, b; wire y; gate dut(a, b, y);\ninitial begin\n{checks}$display("PASS"); end endmodule\n',
        )
    result = search(project, "tb/tb_one.v")
    assert "it breaks tb/tb_other.v" in result.text
    assert "assign y = a;" in result.structured["fixes"][0]["diff"]
    assert all(fix["alsoPasses"] == ("tb/tb_other.v",) for fix in result.structured["fixes"])


@pytest.mark.parametrize("progress", ["", '$display("reset OK");'], ids=["unchecked", "a row passes"])
def test_a_fix_is_not_offered_if_another_test_complains_in_its_own_words(project, progress):
    project.write("rtl/gate.v", "module gate(input a, b, output y);\n  assign y = a & b;\nendmodule\n")
    start = "reg a, b; wire y; integer n = 0; gate dut(a, b, y); initial begin"
    project.write("tb/tb_one.v", f"""module tb_one; {start}
  a = 1; b = 0; #1 if (y !== 1) $fatal(1, "y is %b", y);
  $display("PASS"); end endmodule
""")  # fmt: skip
    project.write("tb/tb_other.v", f"""module tb_other; {start} {progress}
  a = 0; b = 1; #1 if (y !== a) n = n + 1;
  if (n == 0) $display("gate ACCEPTED"); else $display("gate REJECTED");
  $finish; end endmodule
""")  # fmt: skip
    result = search(project, "tb/tb_one.v")
    assert "it breaks tb/tb_other.v" in result.text
    assert result.structured["fixes"] and not any("a | b" in fix["diff"] for fix in result.structured["fixes"])


def test_an_edit_that_silences_the_checks_is_no_fix(project):
    project.write("rtl/square.v", """module square(input clk, go, input [7:0] x, output reg valid = 0, output reg [7:0] y);
  always @(posedge clk) valid <= go;
  always @(posedge clk) y <= x;
endmodule
""")  # fmt: skip
    project.write("tb/tb.v", """module tb; reg clk = 0, go = 0; reg [7:0] x = 1, want; wire valid; wire [7:0] y;
  integer errors = 0;
  square dut(clk, go, x, valid, y);
  always #5 clk = ~clk;
  initial begin
    repeat (40) begin
      go = ~go; x = x + 3; want = x * x * x + 77;
      @(posedge clk) #1 if (valid && y !== want) begin errors++; $display("ERROR at %0t: y=%0d expected %0d", $time, y, want); end
    end
    if (errors == 0) $display("PASS");
    $finish;
  end
endmodule
""")  # fmt: skip
    result = search(project, "tb/tb.v")
    assert result.is_error and result.structured["fixes"] == []
    assert "passes but is no fix: it stops tb.valid from ever changing" in result.text


def test_wrapping_up_returns_the_suspects_found_so_far(project):
    install(project, CARRY)
    swap(project, BENCH, "errors == 0", "errors == -1")  # Nothing can pass, so only the request ends the search.
    with closing(Toolbox(project.workspace(), "auto", Task("test"))) as toolbox:

        def progress(_, words):
            if "simulations" in words:
                toolbox.wrap_up()

        result = asyncio.run(toolbox.call(TOOLS["fix_search"], {"rtlPath": "rtl", "tbPath": BENCH}, Nobody(), progress))
    assert "stopped early" in result.text and result.structured["suspects"]
    assert not list(project.root.glob(".iccoder/runs/*/edit-*/"))


def test_the_embedded_backend_writes_the_fix_and_undo_takes_it_back(project):
    install(project, CARRY)
    broken = project.files()[DIGIT]
    assert project.run("run", "fix", "--mode", "ask").returncode == 1
    assert project.files()[DIGIT] == broken
    assert "The test now passes" in project.run("run", "fix").stdout
    assert project.files()[DIGIT] == broken.replace(b"||", b"&&")
    assert project.run("undo").returncode == 0 and project.files()[DIGIT] == broken


def test_a_search_does_not_count_as_reading_a_persons_newer_edit(project):
    install(project)
    with closing(Toolbox(project.workspace(), "auto", Task("test"))) as toolbox:

        def call(tool, **arguments):
            return asyncio.run(toolbox.call(TOOLS[tool], arguments, Nobody()))

        stale = call("file_read", path=DIGIT).text
        project.write(DIGIT, stale + "// mine\n")
        call("fix_search", rtlPath="rtl", tbPath=BENCH)
        assert "changed on disk" in call("file_write", path=DIGIT, content=stale).text


LIMIT = "module limit(input [3:0] a, output y);\n  assign y = a > 4'd8;\nendmodule\n"
SEEDED = """module {name}; reg [3:0] a = 8; wire y; integer seed = 8; limit u(a, y);
initial begin if ($value$plusargs("seed=%d", seed)) a = seed;
#10 if (y !== ({want})) $display("FAIL at %0t: y=%0d expected %0d", $time, y, !y); else $display("PASS"); end
endmodule
"""


@pytest.mark.parametrize("other", ["tb_other", "tb_one"], ids=["another test", "its own"])
def test_a_fix_that_breaks_one_seed_is_not_offered(project, other):
    project.write("rtl/limit.v", LIMIT)
    for name in {"tb_one", other}:
        project.write(f"{name}.v", SEEDED.format(name=name, want="a > 8 || seed == 24"))
    tables = [("tb_one", [24]), (other, [1, 8, 9])]
    project.write("iccoder.toml", "".join(f'[[test]]\ntestbench = "{n}.v"\nseeds = {seeds}\n' for n, seeds in tables))
    found = search(project, "tb_one.v", budget=4).structured
    assert not found["fixes"] and any("(seed 8)" in note for note in found["notes"])


def test_the_best_edit_is_simulated_although_the_trace_used_the_budget(project):
    install(project, CARRY)
    assert search(project, budget=0.001).structured["simulations"] >= 1


def test_an_edit_that_switches_off_a_part_of_the_design_is_no_fix(project):
    stages = range(1, 11)
    project.write("rtl/chain.v", f"""module chain(input clk, go, output bad);
  reg s0 = 0, {", ".join(f"s{n} = 0" for n in stages)};
  always @(posedge clk) s0 <= go;
  always @(posedge clk) begin {" ".join(f"s{n} <= s{n - 1};" for n in stages)} end
  assign bad = s10;
endmodule
""")  # fmt: skip
    project.write("tb/tb.v", """module tb; reg clk = 0, go = 0; wire bad; chain dut(clk, go, bad);
  integer errors = 0;
  always #5 clk = ~clk;
  initial begin
    repeat (60) begin
      go = ~go; @(posedge clk) #1 if (bad !== 0) begin errors++; $display("ERROR at %0t: bad=%b expected 0", $time, bad); end
    end
    if (errors == 0) $display("PASS");
    $finish;
  end
endmodule
""")  # fmt: skip
    result = search(project, "tb/tb.v")
    assert "passes but is no fix: it switches off part of the design" in result.text
    assert 3 not in [fix["line"] for fix in result.structured["fixes"]]


COUNTING = """module tb; reg clk = 0; wire [7:0] n; wire done; integer errors = 0, sum = 0; counter dut(clk, n, done);
  always #5 clk = ~clk;
  task report; begin if (errors == 0) $display("PASS"); $finish; end endtask
  initial begin
    while (!done) begin @(posedge clk) #1 sum = sum + n; if (CHECK) begin errors++; $display("ERROR: n=%0d", n); end end
    report;
  end
  initial begin #9000 errors++; $display("ERROR: that is enough"); report; end
endmodule
"""


def counter(project, step, check):
    project.write(
        "rtl/counter.v",
        "module counter(input clk, output reg [7:0] n = 0, output done);\n"
        f"  always @(posedge clk) if ({step}) n <= n + 1;\n  assign done = n == 64;\nendmodule\n",
    )
    project.write("tb/tb.v", COUNTING.replace("CHECK", check))
    return search(project, "tb/tb.v", budget=5)


def test_an_edit_that_ends_the_run_before_the_failure_is_no_fix(project):
    result = counter(project, "n != 99", "sum > 500")
    assert "passes but is no fix: it ends the run at" in result.text and not result.structured["fixes"]


def test_a_fix_may_shorten_a_run_that_hung_though_its_watchdog_does_not_say_so(project):
    assert counter(project, "n == 99", "0").structured["fixes"][0]["line"] == 2
