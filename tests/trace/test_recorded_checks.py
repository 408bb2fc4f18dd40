"""Testbenches whose log and dump do not say what failed, though their record does."""

import json

import pytest
from benchmark.designs import labelled_bugs
from benchmark.scoring import score
from late_checks import BENCH, DESIGN, FAULTY, STYLES, WRONG_WORD, words_written
from project import REPOSITORY

from iccoder_agent.design.index import Index
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.replay.bench_history import BenchHistory
from iccoder_agent.sim.log.reader import read_log
from iccoder_agent.sim.origins import outcome_of
from iccoder_agent.sim.resolve import Request, resolve
from iccoder_agent.sim.result import RunResult
from iccoder_agent.sim.run import run_case
from iccoder_agent.trace import failed_run, tracer
from iccoder_agent.trace.failures import recorded_checks
from iccoder_agent.trace.ranking import evidence
from iccoder_agent.workspace.project import load_project

pytestmark = pytest.mark.icarus

FILL = "reg [7:0] mem [0:4095]; integer off; initial begin for (k = 0; k < 100; k = k + 1) begin receive(word); "
HIDDEN = {
    "a count of the words that differ": FILL
    + """mem[k] = word; end
    off = 0; for (i = 0; i < 100; i = i + 1) if (mem[i] !== i + 1) off = off + 1;
    if (off != 0 || k != 100) $display("FAILED: %0d differ", off); $finish; end""",
    "a flag, and words stored by halves": "reg ok = 1; "
    + FILL
    + """for (i = 0; i < 2; i = i + 1) mem[k][4*i +: 4] = word[4*i +: 4]; end
    for (i = 0; i < 100; i = i + 1) check(mem[i], i + 1);
    if (!ok) $display("FAILED"); $finish; end
  task check(input [7:0] got, want); if (got !== want) ok = 0; endtask""",
    "one of several monitors": """always @(posedge clk) take <= cycle % 8 == 5;
  genvar g; for (g = 0; g < 4; g = g + 1) begin : lane integer bad = 0;
    always @(posedge clk) if (take && valid && got % 4 == g && q !== got + 1) bad = bad + 1; end
  always @(posedge clk) if (take && valid) got <= got + 1;
  initial begin #9000 errors = lane[0].bad + lane[1].bad + lane[2].bad + lane[3].bad; finish; end""",
}
RUNNING_DIGEST = """reg [15:0] sum = 0, want = 0;
  function [15:0] fold(input [15:0] old, input [7:0] value); fold = old * 3 + value; endfunction
  task frame; begin repeat (4) begin receive(word); sum = fold(sum, word); got = got + 1; want = fold(want, got); end
    if (sum !== want) begin $display("FAILED: digest"); $finish; end end endtask
  initial begin repeat (25) frame; $finish; end"""


class InProcess:
    def call(self, function, *arguments, cancel):
        return function(*arguments)


@pytest.fixture
def traced(project, monkeypatch):
    """Gives the trace and its spectrum."""
    spectra = []
    monkeypatch.setattr(failed_run, "tracer", tracer)
    monkeypatch.setattr(evidence, "_LARGE_WHEN_LATE", 0)
    monkeypatch.setattr(evidence, "_LARGE", 0)
    monkeypatch.setattr(evidence, "_LONG_RUN", 0)
    rank_lines = evidence.spectrum_lines
    monkeypatch.setattr(evidence, "spectrum_lines", lambda *given: spectra.append(given[0]) or rank_lines(*given))

    def trace(checks, design=DESIGN):
        project.write("dut.v", design)
        project.write("tb.v", BENCH % checks)
        workspace, folder = project.workspace(), project.root / "run"
        [job] = resolve(Index(workspace), load_project(workspace), Request(rtl="dut.v", testbench="tb.v"))
        run = run_case(workspace, job.case, folder, Cancel(), dump=True)
        return failed_run.trace_failure(workspace, InProcess(), job.case, run, folder, Cancel()), spectra[-1]

    return trace


def is_inferred(trace):
    return any("could not be recorded" in note for note in trace.notes)


@pytest.mark.parametrize("style", [*HIDDEN, *STYLES])
def test_the_wrong_word_is_known_though_nothing_prints_it(traced, style):
    trace, spectrum = traced((HIDDEN | STYLES)[style])
    [failing] = spectrum.failing
    wrong = set(range(60, 64)) if "frame" in style else {WRONG_WORD}
    assert not is_inferred(trace) and words_written(spectrum, failing) == wrong
    assert len(words_written(spectrum, spectrum.passing) - wrong) > 90
    assert trace.suspects[0].line in FAULTY


def test_a_running_digest_is_followed_only_as_far_as_the_last_check_that_passed(traced):
    trace, spectrum = traced(RUNNING_DIGEST)
    assert words_written(spectrum, spectrum.failing[0]) == set(range(60, 64))
    assert trace.suspects[0].line in FAULTY


def test_a_digest_that_fails_again_and_again_is_followed_only_as_far_as_can_be_afforded(traced, monkeypatch):
    followed, follow = [], recorded_checks.RecordedChecks._followed
    monkeypatch.setattr(recorded_checks.RecordedChecks, "_followed", lambda *it: followed.append(1) or follow(*it))
    monkeypatch.setattr(recorded_checks, "_MOST_READS", 100)
    trace, _ = traced(RUNNING_DIGEST.replace('digest"); $finish;', 'digest");'))
    assert 1 <= len(followed) < 10 and trace.suspects[0].line in FAULTY


def test_a_record_is_not_used_if_the_probes_changed_the_run(traced):
    checks = """function [7:0] wanted(input unused); begin got = got + 1; wanted = got; end endfunction
  initial begin repeat (100) begin receive(word); if (word !== wanted(0)) errors = errors + 1; end finish; end"""
    assert is_inferred(traced(checks)[0])


def test_only_the_log_up_to_the_last_failure_says_whether_two_runs_went_alike():
    def outcome(log):
        return outcome_of(RunResult("fail", "", "icarus", log, read_log(log)))

    assert outcome("ok 1\nERROR: got 3\nState:\n") == outcome("ok 1\nERROR: got 3\n") != outcome("ok 2\nERROR: got 3\n")


def test_a_count_of_idle_cycles_is_a_watchdog_whatever_it_prints(traced):
    stuck = DESIGN.replace("head != tail;", "head != tail && head != 4'd12;")
    checks = """integer idle = 0; initial forever receive(word);
  always @(posedge clk) begin idle <= take ? 0 : idle + 1; if (sent == 12) force put = 0;
    if (idle > 200) begin $display("ERROR: it did not drain"); $finish; end end"""
    assert traced(checks, stuck)[1].is_hang


def test_the_command_records_a_late_check_and_leaves_nothing_behind(project):
    project.write("dut.v", DESIGN)
    project.write("tb.v", BENCH % HIDDEN["a count of the words that differ"])
    files, found = project.files(), project.json("debug", "dut.v", "tb.v")
    assert found["suspects"][0]["line"] in FAULTY and found["mismatches"][0]["actual"] == f"{255 - WRONG_WORD:b}"
    assert project.files() == files and not list(project.root.rglob("*record*"))


@pytest.mark.parametrize(("mode", "is_recorded"), [("agent", True), ("ask", False), ("plan", False)])
def test_a_dump_of_ours_is_traced_with_a_record_where_the_mode_lets_a_test_run(project, mode, is_recorded):
    project.write("dut.v", DESIGN)
    project.write("tb.v", BENCH % HIDDEN["a count of the words that differ"])
    run = project.call("simulation", rtlPath="dut.v", tbPath="tb.v")
    given = json.dumps({"verilogPath": "dut.v", "vcdPath": run.structured["vcdPaths"][0], "simOutput": run.text})
    files, found = project.files(), json.loads(project.run("call", "waveform_trace", given, "--mode", mode).stdout)
    assert (found["structuredContent"]["mismatches"][0]["actual"] == f"{255 - WRONG_WORD:b}") == is_recorded
    assert project.files() == files and not list(project.root.rglob("*record*"))


@pytest.mark.parametrize(("broken", "note"), [("BenchProbes", ""), ("read_events", "led nowhere")])
def test_a_fault_in_making_or_reading_a_record_leaves_the_trace_of_the_dump(traced, monkeypatch, broken, note):
    monkeypatch.setattr(tracer if broken == "BenchProbes" else evidence, broken, None)
    trace, _ = traced(STYLES["a digest of each frame"])
    assert trace.suspects[0].line in FAULTY and note in " ".join(trace.notes)


def test_a_table_that_a_function_reads_is_followed_only_to_its_latest_words(traced, monkeypatch):
    followed, written = [], BenchHistory._written
    monkeypatch.setattr(BenchHistory, "_written", lambda *given: followed.append(1) or written(*given))
    traced(
        FILL
        + """mem[k] = word; off = k + 1; if (look(k) !== off) errors = errors + 1; end finish; end
        function [7:0] look(input integer at); look = mem[at]; endfunction"""
    )
    assert 100 < len(followed) < 100 * 100 / 2


def test_a_record_that_lacks_a_check_in_a_macro_gives_way_to_the_log():
    bugs = labelled_bugs(REPOSITORY / "fixtures/held_out", "irq_ctrl")
    [(design, bug)] = (it for it in bugs if it[1].name == "logical-not-on-mask")
    assert score(design, bug, None).rank == 1
