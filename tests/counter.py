"""A counter with a small state machine and a memory, under a testbench that checks nothing."""

INNER, BENCH = "rtl/inner.v", "tb/tb.v"
COUNTS, FINISHES = 7, 10  # Lines of INNER.

_INNER = """module inner #(parameter LAST = 5) (input clk, input en, output reg [3:0] count = 0, output done);
  localparam IDLE = 2'd0, RUN = 2'd1, DONE = 2'd2;
  reg [1:0] state = IDLE;
  reg [7:4] log [0:7];
  integer down = 2;
  always @(posedge clk) begin
    if (en) count <= {step};
    case (state)
      IDLE: state <= RUN;
      RUN: if ({ending}) state <= DONE;
      DONE: state <= DONE;
    endcase
    log[count[2:0]] <= count;
    down <= down - 1;
  end
  assign done = state == DONE;
endmodule
"""
_OUTER = """module outer (input clk, input en, output [3:0] total, output odd, output done);
  inner #(.LAST(4)) u_inner (.clk(clk), .en(en), .count(total), .done(done));
  assign odd = total[0];
endmodule
"""
_BENCH = """`timescale 1ns/1ns
module tb;
  reg clk = 0, en = 1;
  wire [3:0] total;
  wire odd, done;
  reg [11:4] late;
  outer dut (clk, en, total, odd, done);
  always #5 clk = ~clk;
  initial #42 late = 8'h81;
  initial #100 $finish;
endmodule
"""


def install(project, step="count + 1", ending="count == LAST"):
    project.write(INNER, _INNER.format(step=step, ending=ending))
    project.write("rtl/outer.v", _OUTER)
    project.write(BENCH, _BENCH)


def dump(project, folder="vcd", **edits):
    install(project, **edits)
    return project.call("simulation", rtlPath="rtl", tbPath=BENCH, vcdDir=folder).structured["vcdPaths"][0]
