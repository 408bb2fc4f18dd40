"""What puts one mutant before another in the shortlist."""

from shortlisted import shortlisted

from iccoder_agent.mutate.mutant import Mutant, Splice
from iccoder_agent.repair.closed_loop.worth import Run, worth_of
from iccoder_agent.replay.infection import Infection

DESIGN = """module gate(input clk, input [7:0] level, output reg [7:0] count = 0, output reg [7:0] peak = 0);
  always @(posedge clk) if (level > 40) count <= count + 1;
  always @(posedge clk) if (level > 10) peak <= level;
endmodule
"""
BENCH = """module tb;
  reg clk = 0; reg [7:0] level = 0; wire [7:0] count, peak;
  gate dut(clk, level, count, peak);
  initial begin
    repeat (45) begin #5 clk = 1; #5 clk = 0; level = level + 1; end
    if (count !== 5) $display("FAIL: count is %0d, expected 5", count); else $display("PASS");
    $finish;
  end
endmodule
"""
MUTANT = Mutant("operator", 0.9, "rtl/gate.v", (Splice(0, 1, "-"),), 2, "- for +")


def acting_at(*instants):
    mask = sum(1 << at for at in instants)
    return Infection(mask, mask)


def test_a_moved_bound_outranks_other_slips_on_its_line(project):
    _, found = shortlisted(project, {"rtl/gate.v": DESIGN, "tb/tb.v": BENCH})
    worths = {entry.mutant.splices[0].text: entry.worth for entry in found.entries if entry.mutant.line == 2}
    assert worths["level >= 40"] > 10 * worths["count - 1"]


def test_a_mutant_that_acts_up_to_the_failure_outranks_one_that_stopped_long_before():
    run = Run(whole=1000, until_failure=900)
    assert worth_of(MUTANT, acting_at(400, 410, 890), run) > 2 * worth_of(MUTANT, acting_at(400, 410, 420), run)


def test_acting_after_the_failure_is_no_better_than_acting_at_it():
    run = Run(whole=1000, until_failure=500)
    assert worth_of(MUTANT, acting_at(400, 410, 990), run) == worth_of(MUTANT, acting_at(400, 410, 499), run)


def test_each_of_an_operators_many_mutants_of_a_line_is_worth_less():
    run, infection = Run(1000, 900), acting_at(890)
    assert worth_of(MUTANT, infection, run, share=0.9) < worth_of(MUTANT, infection, run, share=0.1)
