"""One fault, reported in many styles. From time 45 to 55 `q` is 8'h3a (58) and should be 8'h25 (37)."""

import subprocess

import pytest

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.design.slang_frontend import build_model
from iccoder_agent.replay.recording import Recording
from iccoder_agent.sim.log.reader import read_log
from iccoder_agent.trace.dumped_design import load_design, sources_for_dump
from iccoder_agent.trace.failures.locate import find_mismatches
from iccoder_agent.trace.failures.printed_lines import Message
from iccoder_agent.trace.failures.printed_values import parse_value
from iccoder_agent.wave.dump import open_dump

DESIGN = """module step(input clk, input [7:0] d, output reg [7:0] q, output reg [3:0] a, output done, ser);
  initial begin q = 8'h20; a = 0; end
  always @(posedge clk) q <= d == 8'h24 ? 8'h3a : d + 1;
  always @(posedge clk) a <= d[3:0];
  zero inner(clk, d, done);
  assign ser = q[0];
endmodule
module zero(input clk, input [7:0] d, output reg is_zero);
  initial is_zero = 0;
  always @(posedge clk) is_zero <= d == 0;
endmodule
"""
BENCH = """module tb;
  reg clk = 0; reg [7:0] d = 8'h20, want = 8'h20; wire [7:0] q; wire [3:0] a; wire done, ser;
  integer errors = 0, cycle = 0, i;
  step dut(clk, d, q, a, done, ser);
  always #5 clk = ~clk;
  always @(negedge clk) d <= d + 1;
  always @(posedge clk) begin want <= d + 1; cycle <= cycle + 1; end
  initial begin $dumpfile("wave.vcd"); $dumpvars(0, tb); #118 $finish; end
%s
endmodule
"""
NS = "`timescale 1ns/1ps\n"
COUNT = '\ninitial #117 if (errors) $display("FAILED: %0d errors", errors); else $display("PASSED");'
EACH = "always @(negedge clk) "
WRONG = EACH + "if (q !== want) "
LOOP = "initial for (i = 0; i < 10; i = i + 1) begin "
TABLE = "reg [7:0] table_ [0:15]; integer k; initial for (k = 0; k < 16; k = k + 1) table_[k] = 8'h21 + k;\n"

WORDINGS = {
    "time": WRONG + '$display("ERROR at %0d: q=%h expected %h", $time, q, want);',
    "percent t": WRONG + '$display("[%t] FAIL q: got %0d, want %0d", $time, q, want);',
    "timeformat": 'initial $timeformat(-9, 2, " ns", 10);' + WRONG + '$display("%t FAIL q=%b exp=%b", $time, q, want);',
    "bare timeformat": 'initial $timeformat(-6, 3, "", 0);'
    + (WRONG + '$display("FAIL t=%t q=%h exp=%h", $realtime, q, want);'),
    "real time": WRONG + '$display("Mismatch @%0.1f q=0x%h expected=0x%h", $realtime, q, want);',
    "no time": WRONG + '$display("FAIL: q is %0d, should be %0d", q, want);',
    "no name": WRONG + '$display("ERROR at time %0t: expected %h, got %h", $time, want, q);',
    "no name or time": WRONG + '$display("FAIL: expected %h, got %h", want, q);',
    "cycle": WRONG + '$display("ERROR at cycle %0d: q=%0d expected=%0d", cycle, q, want);',
    "chinese": WRONG + '$display("错误：时间 %0t，q 期望值 %h，实际值 %h", $time, want, q);',
    "error": WRONG + '$error("q=%0d, expected %0d", q, want);',
    "fatal": WRONG + '$fatal(1, "bad q: %h != %h", q, want);',
    "versus": WRONG + '$display("%0d: MISMATCH on q (%0d vs %0d)", $time, q, want);',
    "a is a word": WRONG + '$display("ERROR: a wrong value at %0d ns, got %h expected %h", $time, q, want);',
    "inputs too": WRONG + '$display("FAIL: d=%h a=%h q=%h (expected %h)", d, a, q, want);',
    "following lines": WRONG
    + 'begin $display("ERROR: q at %0t", $time); $display("  Expected: %h", want); $display("  Got: %h", q); end',
    "embedded newlines": WRONG + '$display("\\nFAIL at %0t\\n  d = %h\\n  q = %h\\n  want = %h", $time, d, q, want);',
    "posedge": 'always @(posedge clk) if (q != want) $display("ERROR %0t q=%h exp=%h", $time, q, want);',
    "after the edge": 'always @(posedge clk) #1 if (q != want) $display("ERROR t=%0t q=%h exp=%h", $time, q, want);',
    "strobe": 'always @(posedge clk) if (d == 36) $strobe("ERROR t=%0t q=%h exp=%h", $time, q, want);',
    "labelled pairs": WRONG + '$display("FAIL t=%0t a=%h q=%h exp_a=%h exp_q=%h", $time, a, q, a, want);',
    "mixed radixes": WRONG + '$display("Error: d=%0d, expected=%h, got=%h", d, want, q);',
    "name twice": WRONG + '$display("FAIL at %0t: expected q=%h, got q=%h", $time, want, q);',
    "pieces": WRONG + 'begin $write("[%0t] ", $time); $write("FAIL "); $display("q=%h exp=%h", q, want); end',
}
CHECKS = {
    "assert": EACH + "assert (q == want);",
    "assert else": EACH + 'assert (q == want) else $error("wrong");',
    "else branch": EACH + 'if (q === want) $display("ok"); else $display("FAIL");',
    "count": WRONG + "errors = errors + 1;" + COUNT,
    "count by ternary": EACH + "errors = q == want ? errors : errors + 1;" + COUNT,
    "count by sum": EACH + "errors = errors + (q !== want);" + COUNT,
    "count at posedge": "always @(posedge clk) if (q !== want) errors <= errors + 1;" + COUNT,
    "count after the edge": "always @(posedge clk) begin #1; if (q !== want) errors++; end" + COUNT,
    "count of passes": "integer passes = 0;"
    + (EACH + 'if (q === want) passes++; initial #117 if (passes != 11) $display("FAILED");'),
    "count in a struct": "struct packed {int bad; int all;} s = 0;"
    + (EACH + 'begin s.all++; if (q !== want) s.bad++; end initial #117 $display("Mismatches: %0d", s.bad);'),
    "flag": "reg failed = 0;" + WRONG + 'failed = 1; initial #117 if (failed) $display("TEST FAILED");',
    "flag cleared": "reg ok = 1;" + WRONG + 'ok = 0; initial #117 if (ok) $display("PASS"); else $display("FAIL");',
    "flag by and": "reg ok = 1;" + EACH + 'ok = ok & (q == want); initial #117 $display("%s", ok ? "PASS" : "FAIL");',
    "match wire": "wire same = q === want;" + EACH + "if (!same) errors++;" + COUNT,
    "task": "task check(input [63:0] name, input [7:0] got, exp);"
    'if (got !== exp) $display("FAIL %0s: %h, not %h", name, got, exp); endtask\n'
    + (EACH + 'begin check("low", a, (want - 1) & 15); check("next", q, want); end'),
    "task with a condition": 'task must(input ok); if (!ok) $display("FAIL at %0t", $time); endtask\n'
    + (EACH + "must(q == want);"),
    "task that waits": "task check(input [7:0] exp); begin @(negedge clk); if (q !== exp) errors++; end endtask\n"
    + (LOOP + "check(8'h21 + i); end" + COUNT),
    "automatic task": "task automatic check(input [7:0] exp); begin @(negedge clk);"
    'if (q !== exp) $display("FAIL: got %0d, expected %0d", q, exp); end endtask\n' + (LOOP + "check(33 + i); end"),
    "task given the output": "task check(input [7:0] got, exp); begin if (got !== exp)"
    '$display("FAIL %h/%h", got, exp); #1; end endtask\n' + (EACH + "check(q, want);"),
    "directed": "task check(input [7:0] exp); if (q !== exp) errors++; endtask initial begin "
    + "".join(f"i = {step}; #10 check({33 + step});" for step in range(8)) + " end" + COUNT,
    "directed, with one wording": "initial begin "
    + "".join(f'i = {step}; #10 if (q !== {33 + step}) $display("FAIL");' for step in range(8)) + " end",
    "table of constants": "reg [7:0] words [0:9]; initial begin "
    + "".join(f"words[{step}] = {33 + step};" for step in range(10)) + " end\n"
    + (LOOP + "@(negedge clk); if (q !== words[i]) errors++; end" + COUNT),
    "woken by an output": "initial begin wait (a == 4); if (q !== 37) errors++; end" + COUNT,
    "terms with conditions": EACH + "if ((d > 99 && !done) || (d < 9 && ser) || q != want) errors++;" + COUNT,
    "prefix written elsewhere": EACH
    + 'begin $write("q: "); if (q != want) $display("wrong value!"); else $display("ok"); end',
    "array": TABLE + LOOP + '@(negedge clk); if (q !== table_[i]) $display("FAIL %0d: %h %h", i, q, table_[i]); end',
    "queue": "reg [7:0] fifo[$]; reg [7:0] head; always @(posedge clk) fifo.push_back(d + 1);"
    + (EACH + "begin head = fifo.pop_front(); if (q !== head) errors++; end" + COUNT),
    "function": "function [7:0] next(input [7:0] x); next = x + 1; endfunction\n"
    + (EACH + "if (q !== next(d)) errors++;" + COUNT),
    "inputs change after the check": "reg [7:0] e = 33;"
    + (LOOP + "#10; if (q !== e) errors++; e = e + 1; end" + COUNT),
    "expectation set before the check": "reg [7:0] e;" + LOOP + "#10; e = 33 + i; if (q !== e) errors++; end" + COUNT,
    "expectation set on both sides": "reg [7:0] e;"
    + (LOOP + "e = 33 + i; #10; if (q !== e) errors++; end" + COUNT),
    "read task": "reg [7:0] r; task read(output [7:0] v); begin @(negedge clk); v = q; #7; end endtask\n"
    + (LOOP + 'read(r); if (r !== 33 + i) $display("ERROR: read %h, expected %h", r, 33 + i); end'),
    "concatenation": EACH + 'if ({done, q} !== {1\'b0, want}) $display("FAIL %b %b", {done, q}, {1\'b0, want});',
    "several outputs": EACH + "if (done !== 0 || q !== want || a !== want[3:0] - 4'd1) errors++;" + COUNT,
    "hierarchy": EACH + 'if (dut.q !== want) $display("FAIL in %m");',
    "macro": '`define CHECK(x, y) if ((x) !== (y)) $display("FAIL: %h != %h", x, y);\n' + EACH + "`CHECK(q, want)",
    "case": EACH + 'case (q) want: ; default: $display("FAIL"); endcase',
    "formatted string": "task complain(input string text); $display(\"ERROR: %s\", text); endtask\n"
    + (WRONG + 'complain($sformatf("%h, not %h", q, want));'),
    "wider expectation": EACH + 'if (q != d + 1) $display("FAIL %0d %0d", q, d + 1);',
    "expectation from an input": EACH + "if (d + 8'd1 !== q) errors++;" + COUNT,
    "output on the right": EACH + "if (want !== q) errors++;" + COUNT,
    "flag in a final block": "reg failed = 0;" + WRONG + 'failed = 1; final $display("%0d tests failed", failed);',
    "checker module": 'watch w(clk, q, want); endmodule\nmodule watch(input clk, input [7:0] got, exp);'
    + (EACH + 'if (got !== exp) $display("ERROR %h %h", got, exp);'),
    "limited messages": WRONG + 'begin errors++; if (errors < 1) $display("FAIL %h", q); end' + COUNT,
    "parallel branches": "initial fork #3; repeat (9) begin @(negedge clk); if (q != want) errors++; end join" + COUNT,
    "mask": EACH + "if ((q & 8'h1f) !== (want & 8'h1f)) errors++;" + COUNT,
    "difference in place": EACH + "if ((q ^ want) != 0) errors++;" + COUNT,
    "result variable": "reg good;" + EACH
    + 'begin good = 1; if (q !== want) good = 0; if (!good) $display("FAIL"); end',
    "difference": "reg [7:0] diff;" + EACH + 'begin diff = q ^ want; if (diff != 0) $display("FAIL %b", diff); end',
    "sampled first": "reg [7:0] got;" + EACH + 'begin got = q; if (got !== want) $display("FAIL"); end',
    "captured in an array": "reg [7:0] got [0:9];" + LOOP + "@(negedge clk) got[i] = q; end initial #115"
    ' for (int n = 0; n < 9; n++) if (got[n] !== 33 + n) $display("FAIL: got %h, not %h", got[n], 33 + n);',
    "function that checks": "function same(input [7:0] x, y); same = x === y; endfunction\n"
    + (EACH + "if (!same(q, want)) errors++;" + COUNT),
    "signed": EACH + 'if ($signed(q) != $signed(want)) $display("FAIL %0d %0d", $signed(q), $signed(want));',
    "implication": EACH + 'if (d > 33 && !done && q != want) $display("FAIL");',
}  # fmt: skip


def mismatches(project, check, timescale=NS, keep_bench=True, design=DESIGN):
    project.write("rtl/step.v", timescale + design)
    bench = project.write("tb/tb.sv", timescale + BENCH % check)
    subprocess.run(["iverilog", "-g2012", "-o", "sim", "rtl/step.v", "tb/tb.sv"], cwd=project.root, check=True)
    log = subprocess.run(["vvp", "-n", "sim"], cwd=project.root, capture_output=True, encoding="utf-8").stdout
    if not keep_bench:
        bench.unlink()
    return read(project, log, "wave.vcd")


def read(project, log, dump_path):
    workspace = project.workspace()
    dump = open_dump(workspace, dump_path)
    design = load_design(workspace, sources_for_dump(workspace, "rtl", dump), dump)
    return find_mismatches(design, dump, Recording(design.model, dump, design.names), read_log(log).failures)


def assert_is_the_fault(found, ticks=1000, expected=0x25):
    assert [(it.signal.rpartition(".")[2], it.actual, it.expected) for it in found] == [("q", 0x3A, expected)]
    assert 45 * ticks <= found[0].sampled_at < 55 * ticks


@pytest.mark.parametrize("style", [*WORDINGS, *CHECKS])
def test_with_the_testbench(project, style):
    assert_is_the_fault(mismatches(project, (WORDINGS | CHECKS)[style]))


@pytest.mark.parametrize("style", WORDINGS)
def test_from_words_alone(project, style):
    assert_is_the_fault(mismatches(project, WORDINGS[style], keep_bench=False))


@pytest.mark.parametrize("keep_bench", [True, False])
@pytest.mark.parametrize(("timescale", "ticks"), [("", 1), ("`timescale 10us/100ns\n", 100)])
@pytest.mark.parametrize("style", ["time", "percent t", "error"])
def test_other_timescales(project, style, timescale, ticks, keep_bench):
    assert_is_the_fault(mismatches(project, WORDINGS[style], timescale, keep_bench), ticks)


@pytest.mark.parametrize("check", [WORDINGS["error"], WORDINGS["following lines"], CHECKS["count"]])
def test_the_whole_text_of_the_simulation_tool(project, check):
    project.write("rtl/step.v", NS + DESIGN)
    project.write("tb/tb.sv", NS + BENCH % check)
    run = project.call("simulation", rtlPath="rtl", tbPath="tb/tb.sv")
    assert_is_the_fault(read(project, run.text, run.structured["vcdPaths"][0]))


def test_only_what_the_log_left_out_is_called_inferred(project):
    assert not mismatches(project, WORDINGS["time"])[0].inferred
    assert "time" in mismatches(project, WORDINGS["no time"])[0].inferred
    assert "tb.errors" in mismatches(project, CHECKS["count"])[0].inferred


def test_a_check_at_the_clock_edge_sees_the_values_from_before_it(project):
    [found] = mismatches(project, CHECKS["count at posedge"])
    assert (found.time, found.before) == (55_000, True)


def test_a_tolerance_blames_the_output_without_an_exact_expectation(project):
    check = "integer gap;" + EACH + 'begin gap = q - want; if (gap > 2 || gap < -2) $display("FAIL: too far"); end'
    assert_is_the_fault(mismatches(project, check), expected=None)


def test_an_output_that_nothing_assigns_can_be_named(project):
    check = 'wire ser_ref = 0; initial #117 $display("ser has 9 mismatches, the first at time 10");'
    [found, *_] = mismatches(project, check, design=DESIGN.replace("assign ser = q[0];", ""))
    assert (found.signal, found.expected) == ("tb.ser", 0)


def test_a_line_that_only_lists_outputs_blames_them_all(project):
    found = mismatches(project, WRONG + '$display("FAIL: a=%0d q=%0d", a, q);', keep_bench=False)
    assert {(it.signal, it.actual, it.expected) for it in found} == {("step.a", 4, None), ("step.q", 58, None)}


def test_a_reference_copy_stands_in_for_a_missing_testbench(project):
    found = mismatches(project, "wire [7:0] q_ref = want;" + CHECKS["count"], keep_bench=False)
    assert_is_the_fault(found)
    assert "tb.q_ref" in found[0].inferred


def test_an_expectation_that_is_neither_printed_nor_dumped_stays_unknown(project):
    found = mismatches(project, TABLE + LOOP + "@(negedge clk); if (q !== table_[i]) errors++; end" + COUNT)
    assert_is_the_fault(found, expected=None)


def test_a_value_assembled_serially_leads_to_the_wrong_bit(project):
    gather = "reg [7:0] r; initial begin for (i = 0; i < 8; i++) begin @(negedge clk); r[i] = ser; end #3;"
    [found] = mismatches(project, gather + 'if (r !== 8\'h55) $display("FAIL: got %h", r); end')
    assert found.signal == "tb.ser" and found.since <= 50_000 <= found.time


@pytest.mark.parametrize("wait", ["wait (done);", "@(posedge done);", "while (!done) @(posedge clk);"])
def test_a_watchdog_blames_the_awaited_output(project, wait):
    [found] = mismatches(project, f'initial begin {wait} $finish; end initial #117 $display("TIMEOUT");')
    assert (found.signal, found.actual) == ("tb.done", 0)


@pytest.mark.parametrize(
    ("text", "base", "value"),
    [("8'h3a", 10, 58), ("0x3A", 10, 58), ("0b11", 10, 3), ("0b11", 16, 0x11), ("-2", 10, 254), ("3a", 10, None)],
)
def test_values_are_read_in_their_own_radix(text, base, value):
    assert parse_value(text, 8, base) == value


@pytest.mark.parametrize("scope", ["%m", "%M", "%l", "%L"])
def test_a_scope_in_a_message_takes_no_argument(project, scope):
    project.write("rtl/step.v", DESIGN)
    project.write("tb/tb.sv", BENCH % (WRONG + f'$display("FAIL in {scope} with %h for %h", q, want);'))
    model = build_model(gather(Index(project.workspace()), "rtl", "tb/tb.sv"))
    [site] = [it for it in model.sites if getattr(it.value, "what", "") == "$display"]
    _, printed = Message([site]).match(read_log("FAIL in work.tb with 3a for 25").failures[0], whole=True)
    assert [(it.argument.signal.leaf, it.text) for it in printed] == [("q", "3a"), ("want", "25")]
