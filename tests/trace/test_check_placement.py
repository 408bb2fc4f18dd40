"""What a check really saw and wanted, in testbenches whose log does not say."""

import subprocess

import pytest
from traced import DUMPER

from iccoder_agent.trace.tracer import trace_dump

pytestmark = pytest.mark.icarus

CLOCK = "module tb; reg clk = 0; always #5 clk = ~clk; integer errors = 0, n;\n"
SUMMARY = 'if (errors) $display("FAILED"); $finish;'


def traced(project, design, bench, log=None):
    project.write("dut.v", design)
    project.write("tb.v", f"{CLOCK}{bench}\nendmodule\n")
    project.write("../dumper.v", DUMPER)
    subprocess.run(["iverilog", "-g2012", "-o", "s.vvp", "tb.v", "dut.v", "../dumper.v"], cwd=project.root, check=True)
    printed = subprocess.check_output(["vvp", "-n", "s.vvp"], cwd=project.root, text=True)
    return trace_dump(project.workspace(), "dut.v", "w.vcd", log or printed, 2)


DOUBLER = "module dut(input clk, output reg [7:0] y = 1);\nalways @(posedge clk) y <= y + y + 1;\nendmodule\n"


def test_expected_values_are_read_from_the_testbenchs_data_file(project):
    project.write("want.hex", "02\n04\n08\n")
    bench = f"""wire [7:0] y; reg [7:0] want [0:2]; dut u(clk, y); initial begin $readmemh("want.hex", want);
      for (n = 0; n < 3; n = n + 1) @(negedge clk) if (y !== want[n]) errors = errors + 1; {SUMMARY} end"""
    assert [it.expected for it in traced(project, DOUBLER, bench).mismatches][:2] == [2, 4]


def test_a_symptom_can_be_stated_in_place_of_a_log(project):
    trace = traced(project, DOUBLER, "wire [7:0] y; dut u(clk, y); initial #60 $finish;", "y is 7 at 20, expected 4")
    assert [(it.signal, it.time, it.expected) for it in trace.mismatches] == [("tb.y", 20, 4)]


def test_a_word_of_an_array_is_not_unknown_because_its_neighbours_are(project):
    design = "module dut(input clk);\nreg [7:0] m [0:3];\nalways @(posedge clk) m[1] <= 8'd6;\nendmodule\n"
    bench = 'dut u(clk); wire [7:0] w = u.m[1]; initial begin #22 if (w !== 7) $display("FAILED"); $finish; end'
    trace = traced(project, design, bench)
    assert (trace.mismatches[0].actual, trace.suspects[0].line) == (6, 3)


def test_a_digest_or_a_count_of_items_is_not_a_count_of_errors(project):
    bench = """wire [7:0] y; reg [7:0] sum = 0; integer items = 0; dut u(clk, y);
      always @(negedge clk) if (y[0]) begin sum = sum + y; items = items + 1; end
      initial begin #52 if (items != 5 || sum !== 8'd62) $display("FAILED"); $finish; end"""
    [mismatch] = traced(project, DOUBLER, bench).mismatches
    assert (mismatch.signal, mismatch.expected) == ("tb.y", None) and "failed at 52" in mismatch.inferred


def test_a_check_after_a_zero_delay_sees_blocking_writes_and_dead_code_breaks_a_tie(project):
    design = """module dut(input clk, input on, output reg y = 0);
      reg armed = 0;
      always @(posedge clk) begin
        y = armed;
        if (!on)
          armed = 1;
      end endmodule\n"""
    bench = """wire y; reg on = 1, want = 0; dut u(clk, on, y); initial #32 $finish; always @(posedge clk) begin
      #0 if (y !== want) $display("ERROR at %0t: y=%b, expected %b", $time, y, want); want = 1; end"""
    trace = traced(project, design, bench)
    assert not trace.mismatches[0].before and trace.suspects[0].line == 5
    assert [it.line for it in trace.suspects if it.score > 1 / 1.1] == [5]


def test_what_the_last_clock_edge_gives_was_never_checked(project):
    design = """module dut(input clk, output reg [2:0] y = 0);
      always @(posedge clk) y <= y == 1 ? 3'd3 : y == 3 ? 3'd0 : y + 3'd1; endmodule\n"""
    bench = """wire [2:0] y; reg [2:0] want = 0; dut u(clk, y); initial #29 $finish; always @(posedge clk) begin
      if (y !== want) $display("ERROR at %0t: y=%0d, expected %0d", $time, y, want); want = want + 1; end"""
    cures = {it.mutant.summary: it.quality for it in traced(project, design, bench).mutants}
    assert next(quality for summary, quality in cures.items() if "3'd2 :" in summary.partition(" for ")[0]) == 1


@pytest.mark.parametrize("depth", [110, 140])
def test_wrappers_do_not_hide_the_only_logic_unless_a_note_says_so(project, depth):
    ports = "(input clk, input [7:0] a, output [7:0] y);"
    design = f"module m{depth}{ports} assign y = a + 8'd1; endmodule\n"
    design += "".join(f"module m{n}{ports} m{n + 1} u(.clk(clk), .a(a), .y(y)); endmodule\n" for n in range(depth))
    bench = """reg [7:0] a = 0; wire [7:0] y; m0 u(clk, a, y); initial #60 $finish;
      always @(negedge clk) begin if (y !== a) $display("ERROR at %0t: y=%0d, expected %0d", $time, y, a); a <= a + 3; end"""
    trace = traced(project, design, bench)
    assert trace.suspects[0].line == 1 if depth < 128 else any("depth of 128" in note for note in trace.notes)
