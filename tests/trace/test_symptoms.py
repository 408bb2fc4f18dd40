import random
import re

import counter
import pytest

from iccoder_agent.errors import IccoderError
from iccoder_agent.trace.dumped_design import load_design, sources_for_dump
from iccoder_agent.trace.failures.locate import evidence_of
from iccoder_agent.trace.failures.symptom import place_symptom
from iccoder_agent.wave.dump import open_dump

pytestmark = pytest.mark.icarus

WRONG = "tb.total is 4'd6 at 30ns, and should be 4'd3"
NEVER = "tb.done should become 1 between 0 and 100ns, and does not"


@pytest.fixture
def read(project):
    """`total` counts in twos, so `odd` and `done` stay low."""
    path, workspace = counter.dump(project, step="count + 2", ending="count == 5"), project.workspace()
    dump = open_dump(workspace, path)
    design = load_design(workspace, sources_for_dump(workspace, "rtl", dump), dump)
    return lambda text: " ".join(place_symptom(evidence_of(design, dump), design.model, text)[1])


READINGS = {
    WRONG: [
        "total is 6 at 30ns, expected 3", "At 30 ns the output total = 4'h6 but it should be 0x3.", "total should be 3 at t=30",
        "total is 6 instead of 3 @30ns", "total is 6, not 3, at 0.03us", "total is not 3 at 30ns", "expected total to be 3 at 30ns; got 6",
        "total在30ns时是6，应该是3", "30纳秒时 total 的值为６，期望值为３", "在30ns，total 应为 3，实际为 6", "total 在 30ns 是 6 而不是 3",
    ],
    NEVER: [
        "done never rises", "done doesn't go high", "done is never asserted", "done should rise", "done never becomes 1",
        "done 一直不拉高", "done从未变高", "done 没有置位", "done is stuck at 0, expected 1",
    ],
    "tb.done stays at 0 between 0 and 100ns": ["done stays low", "done is stuck at 0", "done never changes", "done始终为0", "done 一直是低电平"],
    "tb.dut.u_inner.state stays at 2'd1 between 5ns and 100ns": ["state is stuck in RUN", "state 卡在 RUN", "state never leaves RUN after 5ns"],
    "state should become 2'd2": ["state never reaches DONE", "state 没有进入 DONE"],
    "tb.total is 4'hc at 60ns, and should be 4'd6, taking the numbers as binary": ["total is 1100 at 60ns, expected 0110"],
    "tb.total is 4'd4 just before 25ns": ["total is 4 at 25ns, expected 2"],
    "tb.total is 4'd6 at 25ns, and should not be": ["total should never be 6", "total 不应该是 6"],
    "tb.total[1] is 1 at 30ns, and should be 0": ["total[1] is high at 30ns"],
    f"{WRONG}. The symptom was read as: {NEVER}": ["done never rises; total is 6 at 30ns, expected 3"],
}  # fmt: skip


def test_wordings(read):
    assert [
        (text, found) for reading, texts in READINGS.items() for text in texts if reading not in (found := read(text))
    ] == []


def test_what_cannot_be_read_or_is_not_so_is_refused(read):
    refusals = {
        "total is 5 at 30ns, expected 3": "contradicts the symptom 'total is 5 at 30ns, expected 3' about tb.total: at 30ns it is 4'd6",
        "total should be 6 at 30ns": "as expected",
        "total never reaches 4": "becomes 4'd4 at 15ns",
        "total is stuck at 4": "changes to 4'd2 at 5ns",
        "done is stuck at 1": "stays at 0",
        "done is X": "never X",
        "total is 6 at 2us, expected 3": "ends at 100ns",
        "total is 6 at 30ns, expected 99": "has 4 bits",
        "totl is 6 at 30ns": "The nearest are tb.total",
        "late is 3 at 50ns": "does not drive tb.late",
        "it does not work": "names no signal",
        "total looks strange": "does not say what is wrong",
        "total is 6 in cycle 3": "as a time",
        "total is 6 when odd is 0": "names both",
        "total is 6 7 at 30ns": "not clear",
    }
    for text, cause in refusals.items():
        with pytest.raises(IccoderError, match=re.escape(cause)):
            read(text)


def test_any_words_give_a_reading_or_an_error_of_ours(read):
    words = "total done state total[9:1] is never should not at 30ns 0 6 x z RUN stuck after by , ; 一直 应该 高 -1 4'hz rises".split()  # noqa: SIM905
    chance, answered = random.Random(1), 0
    for _ in range(1500):
        try:
            answered += bool(read(" ".join(chance.choices(words, k=chance.randint(1, 7)))))
        except IccoderError as error:
            assert str(error).endswith(".")
    assert answered > 30


@pytest.mark.parametrize(
    ("edit", "symptom", "line"),
    [
        ({"step": "count + 2"}, "total is 6 at 30ns, expected 3", counter.COUNTS),
        ({"ending": "count == LAST && !en"}, "done never rises", counter.FINISHES),
    ],
)
def test_a_symptom_is_traced_and_a_fix_for_it_is_never_called_sure(project, edit, symptom, line):
    dump = counter.dump(project, **edit)
    traced = project.call("waveform_trace", verilogPath="rtl", vcdPath=dump, symptom=symptom).structured
    assert (counter.INNER, line) in [(it["file"], it["line"]) for it in traced["suspects"][:2]]
    before, found = project.files(), project.json("debug", "rtl", counter.BENCH, "--symptom", symptom, "--fix")
    assert (
        found["verdict"] == "unchecked"
        and line in [fix["line"] for fix in found["fixes"]]
        and project.files() == before
    )
    assert all(fix["confidence"] == "ambiguous" and "only the symptom" in fix["reason"] for fix in found["fixes"])
    assert found["suspects"][0]["reason"].endswith("the symptom is gone")


def test_a_true_symptom_fails_the_command_though_the_testbench_passes(project):
    counter.install(project, "count + 2")
    bench = project.root / counter.BENCH
    bench.write_text(bench.read_text().replace("#100 $finish;", 'begin #100 $display("PASS"); $finish; end'))
    done = project.run("debug", "rtl", counter.BENCH, "--symptom", "odd never rises")
    assert done.returncode == 1 and "#1" in done.stdout


FLOP = "module flop(input clk, rst, d, output reg q, r);\n  always @(posedge clk) if (rst) begin\n    q <= 0; {} end\n  else begin q <= d; r <= !r; end\nendmodule\n"
UNCHECKED = """module tb; reg clk = 0, rst = 1, key = 0; wire q, r;
  flop dut(clk, rst, {}, q, r); always #5 clk = !clk; initial begin #12 rst = 0; #50 $finish; end endmodule"""


@pytest.mark.parametrize(
    ("reset", "wire", "signal", "said"),
    [
        ("r <= 0;", "key", None, "No output is X"),
        ("", "key", "tb.r", "r has no reset"),
        ("r <= 0;", "Key", "tb.q", "write key if"),
    ],
)
def test_a_run_that_checks_nothing_gets_lint_and_its_unknown_outputs(project, reset, wire, signal, said):
    project.write("rtl/flop.v", FLOP.format(reset))
    project.write("tb/tb.v", UNCHECKED.format(wire))
    found = project.json("debug", "rtl", "tb/tb.v")
    assert found["verdict"] == "unchecked" and [it["signal"] for it in found.get("mismatches", [])] == [signal] * bool(
        signal
    )
    assert said in project.run("debug", "rtl", "tb/tb.v", "--html", "r.html").stdout
