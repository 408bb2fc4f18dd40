import pytest
from traced import checking, replayed, simulate, traced

from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.trace.dumped_design import sources_for_dump
from iccoder_agent.trace.ranking import mutation_analysis, suspiciousness
from iccoder_agent.trace.ranking.localise import localise

pytestmark = pytest.mark.icarus

NARROW = "reg [2:0] t;\nalways @* t = a;\nalways @* y = t + b;"
LATE = "reg [7:0] n = 0; always @(posedge clk) n <= n + 1;\nalways @* y = n == 57 ? a - b : a + b;"


def test_a_truncation_says_which_width_to_try(project):
    best = traced(project, simulate(project, NARROW, check=checking("a + b"))).suspects[0]
    assert best.line == 2 and "giving t 8 bits corrects" in best.reason


@pytest.mark.parametrize(
    "body",
    [
        "localparam ID = 8'h5a;\nalways @* y = a[0] ? ID : b;",
        "`define ID 8'h5a\nalways @* y = a[0] ? `ID : b;",
        "always @* y = a[0] ? 8'h5a : b;",
    ],
    ids=["parameter", "macro", "literal"],
)
def test_a_constant_that_is_the_wrong_value_gets_the_expected_one(project, body):
    best = traced(project, simulate(project, body, check=checking("a[0] ? 8'hc3 : b"))).suspects[0]
    assert best.line == 2 and "`8'hc3` for `8'h5a` corrects" in best.reason


def test_a_fault_and_a_cure_on_one_line_outweigh_any_cure_alone(project):
    trace = traced(project, simulate(project, NARROW, check=checking("a + b")))
    assert trace.suspects[0].score > max(it.quality for it in trace.mutants)


def test_a_line_whose_mutants_move_the_failure_scores_more_than_the_slice_alone_can_give(project):
    log = simulate(project, "always @* y = a * a;", check=checking("{a[3:0], b[7:4]} * 8'd77 + 8'd13"))
    best = traced(project, log).suspects[0]
    assert "changes the failing output" in best.reason and best.score > suspiciousness._IN_THE_SLICE


def analysed(project, expected, effort=1):
    """The mutants of LATE, by summary, for one failure at 570 ns. `expected` gives its value from `a` and `b`."""
    simulate(project, LATE, check=checking("a + b"))
    _, recording, _ = replayed(project)
    a, b, y = (recording.at(recording.model.by_name[f"tb.{name}"], 569) for name in "aby")
    sources = sources_for_dump(project.workspace(), "dut.sv", recording.dump)
    found = localise(recording, sources, [Mismatch("tb.y", 8, 570, y, expected(a, b) % 256)], effort)
    return {it.mutant.summary: it for it in found.analysis.results}


def test_a_mutant_that_lay_dormant_until_the_failure_overtakes_one_that_acts_at_once(project):
    results = analysed(project, lambda a, b: a + b)
    dormant, early = results["`b - a` for `a - b`"], results["`a - b` for `a + b`"]
    assert dormant.initial_priority < early.initial_priority < dormant.priority
    assert early.priority < dormant.priority


def test_more_mutants_are_run_while_no_cure_convinces(project, monkeypatch):
    def count_run():
        results = analysed(project, lambda a, b: 77 * a + 13, effort=0.005).values()
        return sum(it.outcome is not None for it in results)

    with_second_pass = count_run()
    monkeypatch.setattr(mutation_analysis, "_SECOND_PASS", 0)
    assert count_run() < with_second_pass
