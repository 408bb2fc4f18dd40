"""Testbench idioms that Verilator refuses or runs otherwise. The closed loop's program must print what Icarus prints."""

import pytest

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.repair.closed_loop.batch import Batch, Trial
from iccoder_agent.repair.closed_loop.scheduling import declaration_ends, with_late_writes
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
    "two calls in the condition of a `for`": "reg [7:0] m[0:5]; integer j; function integer key(input [7:0] v); key = v % 5; endfunction initial begin for (i = 0; i < 6; i = i + 1) begin for (j = i; j > 0 && // sorted?\n key(m[j - 1]) > key(7 * i); j = j - 1) m[j] = m[j - 1]; m[j] = 7 * i; end r = m[1]; s = m[4]; fin; end",
    "two draws in the condition of a `while`": "integer sd = 4; initial begin repeat (9) if (!go) while ($random(sd) % 9 < $random(sd) % 7) @(posedge clk) r = r + 1; else r = 0; s = $random(sd); fin; end",
    "a generator of its own": "reg [15:0] lfsr = 1; reg [3:0] hi, lo; function [7:0] next(input integer n); begin lfsr = lfsr * 77 + 1; next = lfsr[15:8] % n; end endfunction initial begin repeat (5) begin {hi, lo} = next(200); r = 3 * r + hi + lo + (r[0] ? next(9) : 0); end s = next(99) - 2 * next(50); fin; end",
    "a pop into several variables, or with `<=`": "reg [7:0] b [$]; reg [3:0] hi, lo; always @(posedge clk) if (b.size()) d <= ~b.pop_back(); initial begin #22 for (i = 1; i < 7; i = i + 1) b.push_back(8'(17 * i + 1)); {hi, lo} = b.pop_front(); r = 100 * hi + lo; #20 s = 10 * d + b.size(); fin; end",
    "a recursive function": "function automatic integer fib(input integer n); // two calls\n if (n < 2) fib = n; else fib = fib(n - 1) + fib(n - 2); endfunction : fib initial begin #22 r = fib($time - 7); fin; end",
    "functions that call each other": "function automatic even(input integer n); if (n) even = odd(n - 1); else even = 1; endfunction function automatic odd(input integer n); if (n) odd = even(n - 1); else odd = 0; endfunction initial begin #22 r = even($time); s = odd($time); fin; end",
    "a recursive task that waits": "task automatic walk; input integer n; if (n) begin @(posedge clk) r = 3 * r + n; walk(n - 1); s = 2 * s + n; end endtask initial begin #22 walk(5); fin; end",
    "a recursive function with a wide value": "function automatic [99:0] mix(input integer n); if (n < 2) mix = n; else mix = mix(n - 1) << 9 ^ mix(n - 2); endfunction initial begin #22 r = mix($time - 4) >> 40; fin; end",
    "a call into a generated instance": "genvar g; generate for (g = 0; g < 2; g = g + 1) begin : lane if (g < 2) begin agent #(g) a(); initial begin a.run(3 + g); r = 10 * r + a.twice(1); end end end endgenerate initial #22 fin; endmodule module agent #(parameter N = 0) (); integer n; task run(input integer k); #k n = k + N; endtask function integer twice(input integer k); twice = 2 * n + k; endfunction",
    "gates with delays": "wire b, n; buf #(1) pad (b, clk); nand #2 (n, b, rst_n); always @(posedge n) begin r = r + 1; s = $time; end initial #72 fin;",
    "`foreach` beside `for`": "integer m[0:3]; task automatic t; foreach (m[k]) m[k] = k + 1; for (int j = 0; j < 3; j++) for (int k = j; k > 0; k--) r = 3 * r + m[k]; endtask initial begin #22 t; fin; end",
    "a count in an assertion": "task automatic same(input integer a, b); assert (a == b) else begin r++; $display(a); end endtask initial begin #22 same(1, $time); same(22, $time); fin; end",
    "an open drain": "tri1 sda; assign (strong0, highz1) sda = !go; initial begin #1 r = sda; go = 1; #1 r = 2 * r + sda; go = 0; #1 s = 4 + sda; fin; end",
    "a macro with no semicolon": "\n`define ADD(v) begin r = r + (v); end\n integer sd = 4; initial begin repeat (9) begin if ($random(sd) % 2 == 0) `ADD(1) else `ADD(10) end s = 1; if ($random(sd) % 2) `ADD(100) end initial #9 fin;",
    "a generator with several streams": "reg [15:0] state [0:1]; function automatic [7:0] next(input integer n); reg [15:0] new_state, y; begin new_state = state[n]; y = new_state * 77 + 1; state[n] = y; next = y >> 8; end endfunction initial begin state[0] = 1; state[1] = 2; r = next(0) - 2 * next(0); s = next(1) - 3 * next(1); fin; end",
    "a draw as the index of a target": "integer sd = 4; reg [7:0] m[0:4]; initial begin for (i = 0; i < 5; i = i + 1) m[i] = i; repeat (4) m[{$random(sd)} % 5] = $random(sd); r = {m[0], m[1], m[2], m[3]}; s = $random(sd); fin; end",
    "a draw in one arm of an `if`": "integer sd = 4; initial begin #22 if (go) r = $random(sd); else r = 1; s = $random(sd); fin; end",
    "recursion in one arm of a choice": "function automatic integer gcd(input integer a, b); gcd = b ? gcd(b, a % b) : a; endfunction initial begin #22 r = gcd(12 * $time, 90); fin; end",
    "a draw by another module's function": "numbers #(40) big(); initial begin r = big.any(0) >> 30; s = big.any(0) % 999; fin; end endmodule module numbers #(parameter N = 8) (); integer sd = 4; function [N-1:0] any(input unused); any = {$random(sd), $random(sd)}; endfunction",
    "an output of another width": "task get(output [3:0] a, output [11:0] b); begin @(posedge clk); a = 21; b = 1001; end endtask initial begin #22 if (!go) get(r, d); else r = 1; s = d; fin; end",
    "two delayed writes at one time": "task put(input [7:0] v); begin {go, d} <= #1 {1'b1, v}; @(posedge clk) s = 2 * s + go; go <= #1 0; end endtask initial begin #22 repeat (20) put(3); fin; end initial repeat (99) #3 r = r + 1; initial repeat (99) #2 i = 0;",
    "writes round an always block's loop": "always begin wait (rst_n); go <= 1; @(posedge clk); go <= 0; end always @(posedge clk) r = 2 * r + go; initial #92 fin;",
    "a function with a shared counter, on a wire": "function [7:0] ones(input [7:0] v); begin ones = 0; for (i = 0; i < 8; i = i + 1) ones = ones + v[i]; end endfunction wire [7:0] w = go ? 0 : ones(ones(d)); initial begin #22 d = 127; #1 r = w; fin; end",
    "draws in a `return`": "integer sd = 4; function integer gap(input unused); return $random(sd) % 99 - 2 * ($random(sd) % 99); endfunction initial begin r = gap(0); fin; end",
    "a block disabled by its path": "always begin : one begin : work #23 r = r + 1; end end always begin : two begin : work #23 s = s + 1; end end initial begin repeat (3) #10 disable two.work; #100 fin; end",
    "a write after some edges": "initial begin #22 d <= repeat (3) @(posedge clk) 9; r = $time; @(d) s = $time + d; fin; end",
    "a Z in a variable, on a bus that is pulled up": "tri1 [3:0] bus; tri1 line; reg [3:0] out = 4'bz; reg one; assign #1 bus = out; assign line = one; always @(posedge clk) begin r = 16 * r + bus; s = 2 * s + line; end initial begin one = 1'bz; #22 out <= 4'h5; one <= 0; #10 out <= {3'bzzz, go}; #10 out <= #1 4'b0z0z; one <= 1'bz; #10 out[3] = 1'bz; #10 fin; end",
    "a time with a fraction": 'reg [159:0] text; initial begin #22.7 r = $time; s = $realtime * 10; $sformat(text, "%0t %0d", $time, $time); r = r + text % 9973; fin; end',
    "late writes to an array, in a loop of any length": "reg [7:0] m[0:15]; integer k; initial for (i = 0; i < 16; i = i + 1) m[i] = 0; always @(posedge clk) for (k = 0; k <= d; k = k + 1) if (m[k] <= 5) m[k] <= m[k] + 1; initial begin #22 d = 3; #70 r = m[0]; s = m[3]; fin; end",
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


def test_a_recursion_deeper_than_its_copies_is_no_pass(project):
    deep = "function automatic integer sum(input integer n); sum = n ? n + sum(n - 1) : 0; endfunction"
    project.write("dut.v", DESIGN)
    project.write("tb.v", BENCH % f'{deep} initial begin $display("PASS"); #999 r = sum($time); $finish; end')
    workspace = project.workspace()
    test = case.TestCase("", gather(Index(workspace), "dut.v", "tb.v"), simulator="icarus")
    with run_folder(workspace) as folder:
        batch = Batch(workspace, test, {}, folder / "batch", Cancel(), keeps_delays=False, refusals=set())
        assert not batch.run([Trial()], 20, [])[0].passes


def test_functions_that_call_each_other_do_not_delay_the_writes_of_a_clocked_blocks_task():
    recursion = (
        "function automatic even(input integer n); even = n ? odd(n - 1) : 1; endfunction "
        "function automatic odd(input integer n); odd = n ? even(n - 1) : 0; endfunction "
    )
    bench = BENCH % (recursion + IDIOMS["a clocked block's task"])
    assert with_late_writes(bench) == bench


def test_a_member_of_a_type_is_no_variable():
    types = "typedef struct packed { logic a; logic b; } pair; typedef logic [1:0] two; class c; int n; endclass"
    assert declaration_ends(f"module tb; {types} reg own; endmodule").keys() == {"own"}
