import os

import pytest
from traced import checking, replayed, simulate, traced

from iccoder_agent.replay.events import Events
from iccoder_agent.trace.ranking import localise
from iccoder_agent.trace.ranking.findings import find_faults
from iccoder_agent.trace.ranking.slicing import Slicer

pytestmark = pytest.mark.icarus

ADDER = "module add(input [7:0] p,\ninput [7:0] q, output [7:0] s); assign s = p + q; endmodule"
FAULTS = {
    "truncation": ("reg [3:0] t;\nalways @* t = a;\nalways @* y = t;", {2, 3}),
    "has no reset": ("reg [7:0] n;\nalways @(posedge clk)\nif (rst) y <= 0;\nelse begin n <= n + 1; y <= n; end", {4}),
    "has no driver": ("wire [7:0] w;\nalways @* y = a + w;", {2}),
    "is an input that is not connected": ("wire [7:0] w;\nadd i(.p(a),\n.q(), .s(w));\nalways @* y = w + b;", {4}),
    "has 2 drivers": ("wire [7:0] w;\nassign w = a;\nassign w = b;\nalways @* y = w;", {3, 4}),
    "more than one always block": ("always @(posedge clk) y <= a;\nalways @(posedge clk2) y <= b;", {2, 3}),
    "a latch": ("always @*\nif (a[0]) y = b;", {2}),
    "a race": ("reg [7:0] t;\nalways @(posedge clk) t = a;\nalways @(posedge clk) y <= t;", {3}),
    "the sensitivity list lacks b": ("always @(a)\ny = a + b;", {2}),
    "from inputs that are all known": ("wire [7:0] w =\n a / (b & 1);\nalways @* y = w;", {2}),
}
SOUND = """reg [7:0] r, t; wire [3:0] low = a[3:0];
always @(posedge clk or posedge rst) if (rst) r <= 0; else begin t = r + 1; r <= t; end
always @(r or low or b) begin y = b; if (low[0]) y = r; end"""


def findings(project, body):
    simulate(project, body, others=ADDER * ("add " in body))
    run, _, output = replayed(project)
    last = len(run.states) - 1
    return find_faults(
        run, Slicer(Events(run)).slice([(output, 255, last - back) for back in range(30)], 2000), [output], True
    )


@pytest.mark.parametrize("words", FAULTS)
def test_each_structural_fault_is_found_on_its_line(project, words):
    body, lines = FAULTS[words]
    assert {finding.span.line for finding in findings(project, body) if words in finding.text} == lines


def test_a_sound_design_has_no_findings(project):
    assert [finding.text for finding in findings(project, SOUND)] == []


def test_an_x_is_traced_to_the_branch_that_lacks_its_reset(project):
    reference = "reg [7:0] n, late; always @(posedge clk) begin n <= rst ? 0 : n + 1; late <= rst ? 0 : n; end\n"
    trace = traced(project, simulate(project, FAULTS["has no reset"][0], check=reference + checking("late")))
    assert trace.suspects[0].line == 4
    assert trace.chain[0].signal.endswith("n")


def notes_of(project, log):
    return "\n".join(traced(project, log).notes)


def test_sources_that_changed_after_the_run(project):
    log = simulate(project, "always @* y = a - b;", check=checking("a + b"))
    assert notes_of(project, log) == ""
    path = project.write("dut.sv", (project.root / "dut.sv").read_text().replace("a - b", "a * b"))
    os.utime(path, (later := path.stat().st_mtime + 5, later))
    notes = notes_of(project, log)
    assert "dut.sv changed after the dump was made" in notes
    assert "The replay differs from the dump for tb.u.y" in notes


def test_a_signal_that_was_not_dumped(project):
    log = simulate(project, "wire [7:0] inner = a - b; always @* y = inner;", check=checking("a + b"), depth=1)
    assert "known only from the replay: inner" in notes_of(project, log)


def test_a_missing_memory_file(project):
    body = 'reg [7:0] m [0:3]; initial $readmemh("gone.hex", m); always @* y = m[a[1:0]];'
    assert "fills m from gone.hex, which could not" in notes_of(project, simulate(project, body, check=checking("a")))


def test_a_block_that_cannot_be_replayed_keeps_its_static_cone(project):
    log = simulate(project, "reg [7:0] r;\nalways @(posedge clk) r <= $random;\nalways @* y = r;", check=checking("a"))
    trace = traced(project, log)
    assert "dut.sv:3 cannot be replayed because it uses $random; r has only its static cone." in trace.notes
    assert {3, 4} <= {suspect.line for suspect in trace.suspects}


def test_a_crash_in_the_replay_leaves_the_static_ranking(project, monkeypatch):
    log = simulate(project, "wire [7:0] w = a - b;\nalways @* y = w;", check=checking("a + b"))
    monkeypatch.setattr(localise, "replay", lambda *_: {}["slot"])
    trace = traced(project, log)
    assert [suspect.line for suspect in trace.suspects] == [3, 2]
    assert "The replay failed (KeyError: 'slot'), so the lines are ordered by static distance" in trace.notes[-1]
