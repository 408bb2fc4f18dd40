import os

import pytest
from project import REPOSITORY
from traced import checking, replayed, simulate, traced

from iccoder_agent.design.constant_faults import only_value, oversized_literals, shared_codes
from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.design.slang_frontend import build_model
from iccoder_agent.replay.events import Events
from iccoder_agent.trace.ranking import localise
from iccoder_agent.trace.ranking.findings import find_faults
from iccoder_agent.trace.ranking.slicing import Slicer
from iccoder_agent.trace.story import tell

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
    "overflow": ("reg [3:0] s;\nalways @* s = a[3:0] + b[3:0];\nalways @* y = s;", {2}),
    "4'd16 does not fit its size, so it is 0": ("always @*\nif (a[3:0] == (4'd16)) y = 0;\nelse y = b;", {3}),
    "2'b1_01 does not fit": ("localparam P = 2'b1_01;\nlocalparam Q = P + 1;\nalways @* y = a + Q;", {2}),
    "4'h1f does not fit": ("`define TOP 4'h1f\nalways @* y = a & `TOP;", {2}),
    "done is never given any value but 0": (
        "reg done; always @(posedge clk) if (rst) done <= 0;\nelse if (a[0]) done <= 1'b0;\nalways @* y = b + done;", {3},
    ),
    "has the same code as": (
        "localparam IDLE = 0;\nlocalparam [1:0] RUN = 1, STOP = 2;\nlocalparam END = 4;\nreg [1:0] s, next;\n"
        "always @* next = s == IDLE ? RUN : s == RUN ? STOP : s == END ? IDLE : a[0] ? END : s;\n"
        "always @(posedge clk) s <= rst ? IDLE : next; always @* y = s + a;", {2, 4},
    ),
    "this label has the same code as the label on line": ("always @* case (a[1:0])\n1: y = a;\n2: y = b;\n1: y = 0;\ndefault: y = 1; endcase", {3, 5}),
}  # fmt: skip
SOUND = ["""reg [7:0] r, t; wire [3:0] low = a[3:0];
always @(posedge clk or posedge rst) if (rst) r <= 0; else begin t = r + 1; r <= t; end
always @(r or low or b) begin y = b; if (low[0]) y = r; end""",
    # Modular sums.
    "reg [3:0] s, t; always @* begin s = a[3:0] + b[3:0]; t = s + a[7:4]; y = {s, t}; end",
    # Leading zeros, wildcards and a negative number are no excess.
    "always @* y = a + 4'h0f + (b === 5'hxx) + 4'sd8 + -4'd1;",
    # A flag that is set once, and a feature that a parameter turns off.
    """parameter ON = 0; reg seen = 0, f; always @(posedge clk) begin if (a[0]) seen <= 1; f <= rst ? 0 : ON; end
    always @* y = b + seen + f;""",
    # One state with two names, and a counter's two equal bounds.
    """localparam IDLE = 0, RESET = IDLE, RUN = 1, LOW = 0, START = 0; reg s; reg [3:0] n;
    always @(posedge clk) begin s <= rst ? RESET : s == IDLE ? RUN : IDLE; n <= rst ? START : n == LOW ? 9 : a[0] ? LOW : n - 1; end
    always @* y = s + n + a;""",
]  # fmt: skip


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


@pytest.mark.parametrize("body", SOUND)
def test_a_sound_design_has_no_findings(project, body):
    assert [finding.text for finding in findings(project, body)] == []


@pytest.mark.parametrize("listing", sorted(REPOSITORY.glob("fixtures/*/*/bugs.json")), ids=lambda it: it.parent.name)
def test_the_correct_fixtures_have_no_faulty_constants(project, listing):
    project.copy(listing.parent)
    model = build_model(gather(Index(project.workspace()), "rtl", None, []))
    assert len(model.sites) > 20
    assert oversized_literals(model, model.sites) == {}
    assert list(shared_codes(model, model.sites)) == []
    assert [signal.name for signal in model.signals if only_value(model, signal) is not None] == []


def test_values_keep_their_leading_zeros(project):
    log = simulate(project, "always @(posedge clk) y <= 8'h0f;", check=checking("8'hf0"))
    assert "y was 8'h0f, expected 8'hf0" in tell(traced(project, log))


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


def test_a_missing_memory_file_blames_no_line(project):
    body = 'reg [7:0] m [0:3]; initial $readmemh("gone.hex", m);\nalways @* y = m[a[1:0]] + 1;'
    simulate(project, body, check=checking("a"))
    found = project.json("debug", "dut.sv", "tb.sv")
    assert (found["verdict"], found["suspects"]) == ("fail", [])
    assert "gone.hex" in found["reason"]
