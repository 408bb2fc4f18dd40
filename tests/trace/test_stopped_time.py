"""Runs that Icarus never ends, stopped by our wall clock."""

import pytest
from traced import simulate

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.trace import stopped_time
from iccoder_agent.trace.tracer import trace_run

pytestmark = pytest.mark.icarus

DESIGN = """module dut(input clk, go, input [3:0] n, output reg [3:0] y = 0);
{}
endmodule
module pass(input p, output q); assign q = p; endmodule
"""
BENCH = """`timescale 1ns/1ns
module tb;
  reg clk = 0, go = 0; reg [3:0] n = 0, i; wire [3:0] y;
  dut u(clk, go, n, y);
  always #5 clk = ~clk;
  initial begin
    {}
  end
endmodule
"""
STIMULUS = '#42 go = 1; #20 n = 9; #20 $display("PASS"); $finish;'
DEBUG = ("debug", "dut.v", "tb.v", "--timeout", "0.5")
COUNTER = "always @(posedge clk) y <= y + go;"
LATENT = "wire b; wire a = go & ~b;\nassign b = a;\nalways @(posedge clk) y <= y + a;"
# The design from line 2, when time stops, the loop's lines and signals, and whether its start is a guess.
LOOPS = {
    "wires": (LATENT, 42, {2, 3}, {"a", "b"}, True),
    "through a module": ("wire b; wire a = go & ~b;\npass p(a, b);\nalways @* y = a;", 42, {2, 3, 6}, {"a", "b", "p", "q"}, True),
    "one value of a bus": ("wire a = n == 9 && !a;\nalways @* y = a;", 62, {2}, {"a"}, True),
    "after a clock edge": ("reg r = 0; always @(posedge clk) r <= go;\nwire a = r & ~a;\nalways @* y = a;", 45, {3}, {"a"}, False),
    "non-blocking": ("reg a = 0;\nalways @* a <= go & ~a;\nalways @(posedge clk) y <= a;", 42, {3}, {"a"}, True),
    "defaults that wake each other": (
        "reg a, b;\nalways @* begin a = 0; if (go || b) a = 1; end\nalways @* begin b = 0; if (a && go) b = 1; end\n" + COUNTER,
        42, {3, 4}, {"a", "b"}, True,
    ),
    "a counter too narrow": ("reg [3:0] k;\nalways @(posedge clk) if (go)\nfor (k = 0; k < 16; k = k + 1)\ny <= k;", 45, {2, 4}, {"k"}, False),
    "a step that misses": ("integer k;\nalways @(posedge clk) if (go) begin k = 1;\nwhile (k != 8)\nk = k + 2; y <= k; end", 45, {2, 4, 5}, {"k"}, False),
    "at time zero": ("reg [3:0] k;\ninitial for (k = 0; k <= 15; k = k + 1) y = k;", 0, {2, 3}, {"k"}, True),
}  # fmt: skip


def debugged(project, design, stimulus=STIMULUS):
    project.write("dut.v", DESIGN.format(design))
    project.write("tb.v", BENCH.format(stimulus))
    found = project.json(*DEBUG)
    assert found["verdict"] == "timeout"
    return found


@pytest.mark.parametrize("name", LOOPS)
def test_the_loop_is_named(project, name):
    design, time, lines, signals, is_guessed = LOOPS[name]
    result = debugged(project, design)
    loop = result["loop"]
    assert (loop["time"], bool(loop["inferred"])) == (time, is_guessed)
    assert {signal.rpartition(".")[2] for signal in loop["signals"]} == signals
    assert {(it["file"], it["line"]) for it in result["suspects"]} == {("dut.v", line) for line in lines}


def test_the_story_gives_the_time_and_owns_to_its_guess(project):
    debugged(project, LATENT)
    text = project.run(*DEBUG).stdout
    assert "Time stopped at 42ns, in a zero-delay loop through tb.u.b, tb.u.a." in text
    assert "the loop starts if go becomes 1" in text and "Failure at" not in text


@pytest.mark.parametrize(
    "loop", ["while (y != 3) n = 1;", "for (i = 0; i < 16; i = i + 1) n = $random;", "forever n = 1;"]
)
def test_a_loop_in_the_testbench(project, loop):
    found = debugged(project, COUNTER, f"repeat (2) #6; for (n = 0; n < 3; n = n + 1) go = 0;\n{loop}")
    assert (found["loop"]["time"], found["suspects"][0]["file"], found["suspects"][0]["line"]) == (12, "tb.v", 8)


@pytest.mark.verilator
def test_a_loop_that_verilator_gives_up_on(project):
    project.write("dut.v", DESIGN.format(LATENT))
    project.write("tb.v", BENCH.format(STIMULUS))
    found = project.json("debug", "dut.v", "tb.v", "--simulator", "verilator")
    assert [it["line"] for it in found["suspects"]] == [2, 3]
    assert found["suspects"][0]["reason"].startswith("time stopped after 40ns")


@pytest.mark.verilator
def test_a_loop_that_never_began_is_not_blamed_on_verilator(project):
    project.write("dut.v", DESIGN.format(LATENT))
    project.write("tb.v", BENCH.format("while (y != 3) @(posedge clk);"))
    found = project.json(*DEBUG[:3], "--simulator", "verilator", "--timeout", "1")
    assert (found["verdict"], found["loop"]) == ("timeout", None)


def test_a_failure_before_the_loop_is_traced_too(project):
    result = debugged(
        project, LATENT, '#20 if (y !== 1) $display("ERROR at %0t: y=%0d expected 1", $time, y);' + STIMULUS
    )
    assert (result["loop"]["time"], result["mismatches"][0]["time"]) == (62, 20)
    lines = [it["line"] for it in result["suspects"]]
    assert set(lines[:2]) == {2, 3} and 4 in lines


@pytest.mark.parametrize(
    ("design", "stimulus"),
    [(COUNTER, "forever begin n = #7 n + 1; go = n[0]; end"), (LATENT, "while (y != 3) @(posedge clk);")],
)
def test_a_run_whose_time_goes_on_has_no_loop(project, design, stimulus):
    assert debugged(project, design, stimulus)["loop"] is None


def test_a_crash_in_the_search_leaves_the_trace(project, monkeypatch):
    simulate(project, "always @* y = a;")
    monkeypatch.setattr(stopped_time, "find_oscillation", lambda *_: {}["slot"])
    workspace = project.workspace()
    trace = trace_run(workspace, gather(Index(workspace), "dut.sv", "tb.sv"), "w.vcd", [], timed_out=True)
    assert trace.suspects[0].line == 2
    assert "The search for a zero-delay loop failed (KeyError: 'slot')." in trace.notes
