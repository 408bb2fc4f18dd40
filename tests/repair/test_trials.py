"""How a trial ends, and which mutants share a batch."""

from dataclasses import replace

import pytest
import shortlisted

from iccoder_agent.mutate.schemata import Region, Switch
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.repair.closed_loop import search as closed_loop
from iccoder_agent.repair.closed_loop.batch import Batch, Trial
from iccoder_agent.repair.closed_loop.reproduction import reproduce
from iccoder_agent.repair.closed_loop.search import ClosedLoopSearch

pytestmark = pytest.mark.verilator

PIPE = """module pipe(input clk, valid, input [31:0] in, output ready, output reg [31:0] a, b, c, d); initial {a, b, c, d} = 0;
  assign ready = in != 32'd3000;
  always @(posedge clk) if (valid && ready) begin a <= in; b <= b + a; c <= c * 3 + b; d <= d + c; end
endmodule
"""
BENCH = """`timescale 1ns/1ns
module tb;
  reg clk = 0, valid = 1; reg [31:0] sent = 0, digest = 0; wire ready; wire [31:0] a, b, c, d;
  pipe dut(clk, valid, sent, ready, a, b, c, d);
  always #5 clk = !clk;
  always @(posedge clk) if (valid && ready) begin sent <= sent + 1; digest <= digest * 31 + d; end
  task stop; $finish; endtask
  initial begin
    wait (sent == 6000) #1 valid = 0;
    #200000 valid = 1;
    wait (sent == 7000);
    if (digest != 0) begin $display("PASS"); stop; end
    $finish;
  end
  initial #1000000 begin $display("FAIL: watchdog"); $finish; end
endmodule
"""


def failing_run(project, design, bench):
    return shortlisted.failing_run(project, {"rtl/m.v": design, "tb/tb.v": bench})


def listed(project, design, bench):
    return shortlisted.shortlisted(project, {"rtl/m.v": design, "tb/tb.v": bench})


def reproduced(project, runner):
    (folder := project.root / ".iccoder/runs/batch").mkdir(parents=True)
    batch = Batch(runner.workspace, runner.case, {}, folder, Cancel(), keeps_delays=False, refusals=set())
    return reproduce(batch, runner, keeps_delays=False)


def watched_trials(project, design, bench, *readies):
    runner, start = failing_run(project, design, bench), design.index("in != ")
    region = Region("rtl/m.v", start, design.index(";", start), "value", "1")
    mutants = {number: [Switch(region, text)] for number, text in enumerate(readies)}
    (folder := project.root / ".iccoder/runs/batch").mkdir(parents=True)
    batch = Batch(runner.workspace, runner.case, mutants, folder, Cancel(), keeps_delays=False, refusals=set())
    watch = reproduce(batch, runner, keeps_delays=False).watch
    return batch.run([Trial((number,)) for number in mutants], 20, [], 0, watch)


def test_a_run_too_short_to_show_progress_is_never_taken_for_a_hang(project):
    bench = BENCH.replace("#1000000", "#900").replace("000", "")
    [right] = watched_trials(project, PIPE.replace("3000", "3"), bench, "1'b1")
    assert right.passes


def test_a_hang_is_stopped_long_before_the_watchdog_and_a_later_wait_is_not(project):
    """The pass also ends with two calls of `$finish`, at which Verilator 5.006 exits."""
    hung, right = watched_trials(project, PIPE, BENCH, "in != 32'd2000", "1'b1")
    assert not hung.passes and hung.time < 200_000
    assert right.passes and right.time > 260_000


TWO_WIRES = """module m(input clk, a, b, output reg p = 0, output reg q = 0);
  wire left = a;
  wire right = b;
  always @(posedge clk) begin p <= left; q <= right; end
endmodule
"""
TOGGLING = """module tb;
  reg clk = 0; reg [5:0] n = 0; wire p, q; m dut(clk, n[0], n[1], p, q);
  always #5 clk = !clk;
  always @(posedge clk) n <= n + 1;
  initial #500 begin $display("FAIL: p=%b q=%b", p, q); $finish; end
endmodule
"""


def test_mutants_that_would_close_a_loop_between_them_get_different_batches(project, monkeypatch):
    runner, found = listed(project, TWO_WIRES, TOGGLING)
    search = ClosedLoopSearch(runner, project.root, Cancel(), print)
    search.add(found)

    def feeding(numbers):
        mutants = (found.entries[number].mutant for number in numbers)
        return {it.line for it in mutants if {2: "right", 3: "left"}.get(it.line, "?") in it.splices[0].text}

    assert feeding(range(len(found.entries))) == {2, 3}
    monkeypatch.setattr(closed_loop, "_FIRST_BATCH", len(found.entries) - 2)
    assert len(feeding(search._next_batch(600))) == 1


def test_a_mutant_starts_before_it_first_acts_though_no_register_seems_to_notice(project):
    """Inverting all of `pair` leaves its parity alone, until `late` lets it through."""
    design = """module m(input clk, a, b, output reg p = 0, output reg q = 0);
  wire [1:0] pair = {a, 1'b0};
  reg [5:0] late = 0;
  always @(posedge clk) begin late <= late + 1; p <= p ^ (^pair); q <= late[5] & pair[1]; end
endmodule
"""
    starts = [it.start for it in listed(project, design, TOGGLING)[1].entries if "{a, 1'b1}" in it.mutant.summary]
    assert starts == [0]


def test_no_mutant_stands_on_a_clocks_way_into_an_instance(project):
    design = TWO_WIRES.replace("module m", "module inner") + "module m(input c, a, b, output p, q);\n"
    entries = listed(project, design + "inner u(c, a, b, p, q); endmodule", TOGGLING)[1].entries
    replaced = {it.mutant.summary.rpartition(" for ")[2] for it in entries if it.mutant.line == 7}
    assert "`a`" in replaced and "`c`" not in replaced


@pytest.mark.parametrize("line", ['"step %0d: %0d words differ", n, n / 3', '"%0d of 3 tests passed", 3 - n / 3'])
def test_a_failure_is_reproduced_though_passing_lines_before_it_look_alike(project, line):
    bench = TOGGLING.replace("n <= n + 1;", f"begin n <= n + 1; $display({line}); if (n == 4) $finish; end")
    runner = failing_run(project, TWO_WIRES, bench)
    assert reproduced(project, runner).first_failure.log.line == runner.baseline.log.line


def test_a_failure_is_reproduced_though_the_testbenchs_own_generator_is_called_in_another_order(project):
    functions = """integer state = 1;
  function integer next(input unused); begin state = state * 5 + 1; next = state; end endfunction
  function integer step(input unused); for (step = 9 * next(0) + next(0); 0; step++); endfunction
  always #5"""
    runner = failing_run(
        project, TWO_WIRES, TOGGLING.replace("always #5", functions).replace('q=%b", p, q', '%0d", p, step(0)')
    )
    assert reproduced(project, runner).first_failure.log.line.startswith("FAIL: p=")


@pytest.mark.parametrize(("printed", "follows"), [("n", True), ("unset === 1'bx", False)])
def test_a_run_that_prints_other_numbers_does_not_follow_the_dump(project, printed, follows):
    bench = TOGGLING.replace("  always #5", f'  reg unset; initial #99 $display("seen %0d", {printed});\n  always #5')
    runner = failing_run(project, TWO_WIRES, bench)
    assert reproduced(project, runner).follows_the_dump == follows


def test_a_trial_that_gets_beyond_the_failure_and_runs_out_of_time_is_given_more(project, monkeypatch):
    bench = """module tb;
  reg clk = 0; reg [5:0] n = 0; wire p, q; m dut(clk, n[0], n[1], p, q);
  always #5 clk = !clk;
  always @(posedge clk) n <= n + 1;
  initial begin #22 if (p != 0) $display("FAIL: p=%b", p); else #100_000_000 $display("PASS"); $finish; end
endmodule
"""
    runner, found = listed(project, TWO_WIRES, bench)
    right = next(it for it in found.entries if it.mutant.summary == "`!a` for `a`")
    monkeypatch.setattr(closed_loop, "_MORE_TIME", 1000)
    search, _ = shortlisted.searched_singly(project, monkeypatch, runner, replace(found, entries=[right]))
    assert search.passes


def test_a_trial_is_given_no_more_time_than_the_budget_has_left(project, monkeypatch):
    bench = TOGGLING.replace("#500 begin", "#22 begin if (p == 0) forever #5; ")
    runner, found = listed(project, TWO_WIRES, bench)
    endless = next(it for it in found.entries if it.mutant.summary == "`!a` for `a`")
    limits, run = [], closed_loop.Batch.run

    def recorded(batch, trials, seconds, *more):
        limits.append(seconds)
        return run(batch, trials, min(seconds, limits[-2]) if seconds > 100 else seconds, *more)

    monkeypatch.setattr(closed_loop.Batch, "run", recorded)
    monkeypatch.setattr(closed_loop, "_MORE_TIME", 1e6)
    shortlisted.searched_singly(project, monkeypatch, runner, replace(found, entries=[endless]))
    assert 100 < max(limits) <= 600


def test_a_ring_pointer_is_not_widened_and_signals_declared_together_are_widened_once(project):
    design = """module m(input clk, a, b, output p, q);
  reg [1:0] head = 0; reg ring [0:3];
  reg [1:0] ones = 0, twos = 0;
  always @(posedge clk) begin ring[head] <= a; head <= head + 1; ones <= ones + a; twos <= twos + b; end
  assign {p, q} = {ring[0], ones == twos};
endmodule
"""
    assert [it.steps[0][0].line for it in listed(project, design, TOGGLING)[1].widenings] == [3]


@pytest.mark.parametrize("timescale", ["1ns/1ns", "1us/1ps"])
def test_mutants_that_first_act_after_the_failure_are_built_last(project, monkeypatch, timescale):
    design = """module m(input clk, input [7:0] n, output reg [7:0] early, late); initial {early, late} = 0;
  always @(posedge clk) if (n < 20) early <= early + n;
  always @(posedge clk) if (n > 60)
    late <= late + n;
endmodule
"""
    bench = f"""`timescale {timescale}
module tb;
  reg clk = 0; reg [7:0] n = 0; wire [7:0] early, late;
  m dut(clk, n, early, late);
  always #5 clk = !clk;
  always @(posedge clk) n <= n + 1;
  initial begin #400 if (early != 1) $display("FAIL: the first half"); #400 $display("late %0d", late); $finish; end
endmodule
"""
    runner, found = listed(project, design, bench)
    late, early = (next(it for it in found.entries if it.mutant.line == line) for line in (4, 2))
    _, built = shortlisted.searched_singly(project, monkeypatch, runner, replace(found, entries=[early, late, early]))
    assert built == [0, 2, 1]
