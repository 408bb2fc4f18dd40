"""What the trials so far say of each line, and how the search and its answer use that."""

import itertools
import time
from dataclasses import replace

import pytest
from shortlisted import searched_singly, shortlisted

from iccoder_agent.repair import repair
from iccoder_agent.repair.closed_loop import probing
from iccoder_agent.repair.closed_loop.batch import TrialResult
from iccoder_agent.repair.closed_loop.clues import Clues, odds_by_failure
from iccoder_agent.sim.log.reader import Log
from iccoder_agent.trace.result import Trace

# The source should give `n * 3 % 7 == 1`, which no edit makes. The sink can make up for that.
SOURCE = """module source(input clk, output reg [7:0] n, output flag, output spare);
  initial n = 0;
  always @(posedge clk) n <= n + 1;
  assign flag = n[3];
  assign spare = n[1] & n[2];
endmodule
"""
SINK = """module sink(input clk, seen, spare, input [7:0] n, output reg [15:0] total, output reg other);
  wire copy = seen;
  wire wanted = n * 3 % 7 == 1;
  initial total = 0;
  always @(posedge clk) if (copy)
    total <= total * 3 + n;
  always @(posedge clk) other <= spare ^ wanted;
endmodule
"""
TOP = """module top(input clk, output [15:0] total, output other);
  wire [7:0] n; wire flag, spare;
  source a(.clk(clk), .n(n), .flag(flag), .spare(spare));
  sink b(.clk(clk), .seen(flag), .spare(spare), .n(n), .total(total), .other(other));
endmodule
"""
BENCH = """module tb;
  reg clk = 0; reg [7:0] n = 0; reg [15:0] want = 0; wire [15:0] total; wire other;
  top dut(clk, total, other);
  always #5 clk = !clk;
  always @(posedge clk) begin n <= n + 1; if (n * 3 % 7 == 1) want <= want * 3 + n; end
  initial begin #2000 if (total === want) $display("PASS"); else $display("FAIL: digest %h", total); $finish; end
endmodule
"""
FLAG, SPARE, CONDITION = ("rtl/source.v", 4), ("rtl/source.v", 5), ("rtl/sink.v", 5)
FILES = {"rtl/source.v": SOURCE, "rtl/sink.v": SINK, "rtl/top.v": TOP, "tb/tb.v": BENCH}


def failing(line, at):
    return TrialResult(False, Log("fail", line), at, 0)


def test_a_line_is_likelier_the_more_its_edits_help():
    original, hung = failing("FAIL 1", 100), TrialResult(False, Log(), 100, 0)
    results = [failing("FAIL 1", 200), failing("FAIL 2", 100), None, original, failing("FAIL 1", 20)]
    effects = {("a.v", line): odds_by_failure(it, original) for line, it in enumerate(results) if it}
    odds = [Clues({}, effects, {}).odds(("a.v", line)) for line in range(len(results))]
    assert odds == sorted(set(odds), reverse=True) and odds_by_failure(hung, original) == odds[-1]


def test_a_line_is_fed_through_ports_and_copies(project):
    feeders = shortlisted(project, FILES)[1].feeders
    assert feeders[CONDITION] == {("rtl/sink.v", 2), FLAG}
    assert CONDITION in feeders["rtl/sink.v", 6]


@pytest.mark.verilator
@pytest.mark.parametrize(("worth", "tried"), [(0.5, [0, 2, 1]), (5, [0, 1])], ids=["an unlikely pass", "a likely one"])
def test_what_feeds_an_unlikely_pass_is_tried_next_though_outranked(project, monkeypatch, worth, tried):
    runner, found = shortlisted(project, FILES)
    passing = next(it for it in found.entries if it.place == CONDITION and it.mutant.summary.startswith("`wanted` for"))
    spare, flag = (next(it for it in found.entries if it.place == place) for place in (SPARE, FLAG))
    shares = ((passing, 1), (spare, 0.3), (flag, 0.1))
    entries = [replace(entry, worth=worth * share, urgency=share) for entry, share in shares]
    search, built = searched_singly(project, monkeypatch, runner, replace(found, entries=entries))
    assert built == tried
    assert search.clues.fed_by(FLAG) == [CONDITION]
    search.passes.clear()  # As when none is confirmed.
    assert not search.clues.fed_by(FLAG)


@pytest.mark.verilator
def test_the_line_that_feeds_a_fix_is_named_as_a_guess(project, monkeypatch):
    monkeypatch.setattr(repair, "_DEAR_SECONDS", 0)
    monkeypatch.setattr(Trace, "is_weak", True)
    for path, text in FILES.items():
        project.write(path, text)
    suspects = project.call("fix_search", rtlPath="rtl", tbPath="tb/tb.v", budget=600).structured["suspects"]
    reasons = {(it["file"], it["line"]): it["reason"] for it in suspects[:6]}
    assert reasons[FLAG].startswith("a guess: ") and "it feeds rtl/sink.v:" in reasons[FLAG]


def cut_short(project, monkeypatch, files):
    """The whole shortlist, and one whose deadline comes after half of its looks at the clock."""
    ticks = itertools.count()
    clock = type("Clock", (), {"monotonic": staticmethod(lambda: time.monotonic() + 1000 * next(ticks))})
    monkeypatch.setattr(probing, "time", clock)
    whole = shortlisted(project, files, 10**9)[1]
    steps, ticks = next(ticks), itertools.count()
    return whole, shortlisted(project, files, 1000 * steps // 2)[1]


def test_a_shortlist_that_is_cut_short_has_the_likeliest_mutants_of_every_line(project, monkeypatch):
    whole, kept = (
        {(it.place, it.mutant.splices): it.mutant.prior for it in found.entries if it.mutant.operator == "signal"}
        for found in cut_short(project, monkeypatch, FILES)
    )
    assert 0 < len(kept) < len(whole) and min(kept.values()) >= max(whole[it] for it in whole.keys() - kept.keys())


def test_it_keeps_the_unlikely_mutants_that_read_what_nothing_else_does(project, monkeypatch):
    whole, kept = (
        {(it.place, it.mutant.splices) for it in found.entries if "wanted" in it.mutant.splices[0].text}
        for found in cut_short(project, monkeypatch, FILES | {"rtl/sink.v": SINK.replace(" ^ wanted", "")})
    )
    assert len(whole) > 10 and kept == whole


def test_a_shortlist_with_no_time_has_no_edit_of_a_declaration(project):
    files = FILES | {
        "rtl/source.v": SOURCE.replace("n[3];", "n > HALF;").replace("  initial", "  localparam HALF = 9; initial")
    }
    some, none = (
        {it.mutant.operator for it in shortlisted(project, files, seconds)[1].entries} & {"parameter", "sign"}
        for seconds in (600, 0)
    )
    assert some and not none
