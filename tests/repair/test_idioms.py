"""Testbench idioms that Verilator refuses or runs otherwise. The closed loop's program must print what Icarus prints."""

import pytest

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.repair.closed_loop.batch import Batch, Trial
from iccoder_agent.repair.closed_loop.scheduling import with_late_writes
from iccoder_agent.sim import case
from iccoder_agent.sim.run import run_case
from iccoder_agent.sim.runs import run_folder

pytestmark = pytest.mark.verilator

DESIGN = """`timescale 1ns/1ps
module dut(input clk, rst_n, go, input [7:0] d, output reg [7:0] q, output reg done, output [7:0] c); reg [2:0] n;
assign c = q ^ d;
always @(posedge clk or negedge rst_n) if (!rst_n) begin q<=0; done<=0; n<=0; end else begin done <= n==3; n <= go ? 1 : n==0||n==3 ? 0 : n+1; if (go) q <= q+d; end
endmodule
"""
BENCH = """`timescale 1ns/1ps
module tb; reg clk = 0, rst_n = 0, go = 0; reg [7:0] d = 0; wire [7:0] q, c; wire done; integer r = 0, s = 0, i;
dut u(clk, rst_n, go, d, q, done, c); always #5 clk = ~clk; initial #12 rst_n = 1;
task fin; begin $display("FAIL: r %%0d s %%0d", r, s); $finish; end endtask
%s
endmodule
"""
IDIOMS = {
    "a time-out in a named fork": "task ask(input integer lim); begin go=1; @(negedge clk) go=0; fork : w begin wait(done); r=r+1; disable w; end begin repeat(lim) @(posedge clk); r=r+100; disable w; end join @(negedge clk); end endtask initial begin #22 ask(9); ask(9); ask(1); #52 ask(20); s=$time; #400 fin; end",
    "a time-out that is a delay": "task ask(input integer lim); begin go=1; @(negedge clk) go=0; fork : w begin @(posedge done) r=r+1; disable w; end begin #(lim) r=r+100; disable w; end join @(negedge clk); end endtask initial begin #22 ask(100); ask(3); #52 ask(200); s=$time; #400 fin; end",
    "disable fork": "initial begin #22 go=1; #10 go=0; fork begin @(posedge done) r=1; end begin #500 r=2; end join_any disable fork; #600 s=$time; fin; end",
    "branches that disable each other": "initial begin #22 go=1; #10 go=0; fork begin : a wait(done) r=1; disable b; end begin : b repeat(50) @(posedge clk); r=2; disable a; end join s=$time; #600 fin; end",
    "a disabled branch within tasks": "task tick; begin @(posedge clk); r=r+1; end endtask task many; forever begin tick; if (go) tick; else s=s+1; end endtask initial begin fork : w many; begin #103 disable w; end join #100 tick; tick; fin; end",
    "a block around a fork": "initial begin begin : b fork forever #7 r=r+1; begin #52 disable b; end join s=99; end s=s+$time; #100 fin; end",
    "an always block that is disabled": "always begin : blk @(posedge clk); r=r+1; #23 s=s+1; end initial begin #52 disable blk; #100 fin; end",
    "one name for two forks": "task a; fork : t begin #5 r=r+1; disable t; end #50 r=r+100; join endtask task b; fork : t begin #60 s=s+1; disable t; end begin #20 s=s+100; disable t; end join endtask initial begin a; b; a; #200 fin; end",
    "waits in the arms of an if": "initial begin fork : w begin if (go) #5 r=1; else #6 r=2; if (!go) @clk disable w; else r=9; end #80 r=7; join s=$time; #100 fin; end",
    "a model's latency": "reg a=0; always @(posedge go) a <= #25 1; initial begin #22 go=1; @(posedge a) s=$time; fin; end",
    "a draw as the subject of a case": "integer sd=4; function integer pick(input integer n); pick={$random(sd)}%n; endfunction initial begin repeat(9) if (!go) case (pick(4)) 0: r=r+1; 1,2: r=r+10; default: r=r+100; endcase else r=0; s=$random(sd); fin; end",
    "two draws in a condition": "integer sd=4; initial begin repeat(9) if ({$random(sd)}%4==0) r=r+1; else if ($random(sd)&1 && $random(sd)&2) r=r+10; s=$random(sd); fin; end",
    "a draw as an index": "integer sd=4; reg [7:0] m[0:4]; initial begin for(i=0;i<5;i=i+1) m[i]=i; r=m[{$random(sd)}%5]; s=$random(sd); fin; end",
    "a draw whose value is not needed": "integer sd=4; parameter P=0; initial begin r = ({$random(sd)}%100) < P; r=$random(sd)&P; s=$random(sd); fin; end",
    "a watchdog beyond 32 bits of ticks": "localparam T=5_000_000; real h=0.25; initial begin #T r=$time; #h; #(h*3) s=$time; fin; end",
    "late writes to plain variables": "reg signed [7:0] k = 1, j; task put(input [7:0] v); begin {go, d} <= {1'b1, v}; k <= -2; j <= k; r = r + d; @(posedge clk) go <= 0; s = s + q + j; end endtask initial begin #22 @(posedge clk) put(3); put(5); d <= 9; d <= 7; #0 r = r + d; #1 r = r * d; fin; end",
    "late writes to a variable and its bits": "initial begin #22 @(posedge clk) d[1] <= 1; d <= 4; go <= 1; #1 r = d; @(posedge clk) d <= 0; d[0] <= 1; #1 s = q + 16 * d; fin; end",
    "late writes to a task's own variable": "task t; reg [7:0] d; begin d = 1; d <= 2; r = d; #1 s = d; end endtask initial begin #22 d <= 5; t; s = s + 16 * d; fin; end",
    "a wait for what was just caused": "initial begin #22 @(negedge clk) d=4; wait(c[2]); r=$time; @(posedge clk); s=$time; fin; end initial #300 fin;",
    "late writes at time 0": "initial begin go <= 1; d[0] <= 1; #1 r = go + 2 * d; #21 @(posedge clk) d <= 4; #1 s = d; fin; end",
    "delayed writes in a task": "task t(input [7:0] v); begin @(posedge clk); go <= #1 1; d <= #1 v; r = r + $time; @(posedge clk) {go, d} <= #2 {1'b0, v+8'd1}; end endtask initial begin #22 t(3); t(5); #9 s = q + d; fin; end",
    "delayed nets": "wire [7:0] f; wire [3:0] #2 g = q[3:0] + 1; assign #3 f[3:0] = d[3:0]; assign #(1 + 1) f[7:4] = 9; initial begin #22 d = 5; #2 r = f; #2 s = f + g; fin; end",
    "a `do` whose body draws": "task automatic t; repeat (2) begin do begin go <= $random % 3 == 0; @(posedge clk); end while (!done); r = r + $time; end endtask initial begin #22 t; fin; end",
    "a `do` in an `else`": "integer sd = 3; initial begin #22 if ($random(sd) & 0) r = 1; else do @(posedge clk) s = s + 1; while (s < 3); fin; end",
    "a port that is released": "initial begin #22 force done = 1; #20 r = done; release done; #20 s = done; fin; end",
    "$dist_uniform": "integer sd = 3; initial begin repeat (9) r = 3 * r + $dist_uniform(sd, -100, 100); s = $dist_uniform(sd, 4, 4) + $dist_uniform(sd, 0, 9); fin; end",
    "a popped value that is not used": "integer b [$]; integer x; always @(posedge clk) begin b.push_back(r); b.push_back(r); x = b.pop_front(); r = r + 1; end initial begin #52 s = b.size(); fin; end",
    "a clocked block's task": "reg [1:0] v = 0; task mark(input integer at); v[at] <= 1; endtask always @(posedge clk) begin r = 3 * r + v; mark(0); mark(1); if (go) v <= 0; end initial begin #22 go = 1; #20 go = 0; #40 fin; end",
    "a task that waits, in an always block": "task put(input [7:0] v); begin {go, d} <= {1'b1, v}; @(posedge clk) s = 3 * s + go + d; go <= 0; end endtask always begin wait (rst_n); put(r); put(r + 1); r = r + 1; end initial begin #122 r = q; fin; end",
}


@pytest.mark.parametrize("idiom", IDIOMS)
def test_it_runs_as_on_icarus(project, idiom):
    project.write("dut.v", DESIGN)
    project.write("tb.v", BENCH % IDIOMS[idiom])
    workspace = project.workspace()
    test = case.TestCase("", gather(Index(workspace), "dut.v", "tb.v"), simulator="icarus")
    with run_folder(workspace) as folder:
        expected = run_case(workspace, test, folder, Cancel(), dump=False).log.line
        batch = Batch(workspace, test, {}, folder / "batch", Cancel(), keeps_delays=False, refusals=set())
        assert batch.run([Trial()], 20, [])[0].log.line == expected
    assert expected.startswith("FAIL: r ")


def test_functions_that_call_each_other_do_not_delay_the_writes_of_a_clocked_blocks_task():
    """Verilator 5.006 cannot build recursion, so only the text is compared."""
    recursion = (
        "function automatic even(input integer n); even = n ? odd(n - 1) : 1; endfunction "
        "function automatic odd(input integer n); odd = n ? even(n - 1) : 0; endfunction "
    )
    bench = BENCH % (recursion + IDIOMS["a clocked block's task"])
    assert with_late_writes(bench) == bench
