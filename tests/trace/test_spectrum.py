"""Slices of the whole run from a log and a dump alone."""

import subprocess

import pytest
from late_checks import BENCH, DESIGN, FAULTY, STYLES, WRONG_WORD, words_written

from iccoder_agent.replay import samples
from iccoder_agent.replay.recording import Recording
from iccoder_agent.sim.log.reader import read_log
from iccoder_agent.trace.dumped_design import load_design, sources_for_dump
from iccoder_agent.trace.failures.failed_checks import FailedChecks
from iccoder_agent.trace.failures.from_bench import FromBench
from iccoder_agent.trace.failures.locate import evidence_of, find_mismatches
from iccoder_agent.trace.ranking import evidence
from iccoder_agent.trace.ranking.spectrum import Spectrum
from iccoder_agent.trace.ranking.spectrum_lines import spectrum_lines
from iccoder_agent.trace.story import tell, trace_json
from iccoder_agent.trace.tracer import trace_dump
from iccoder_agent.wave.dump import open_dump

pytestmark = pytest.mark.icarus


def simulate(project, checks, design=DESIGN):
    project.write("dut.v", design)
    project.write("tb.v", BENCH % checks)
    subprocess.run(["iverilog", "-g2012", "-o", "sim.vvp", "tb.v", "dut.v"], cwd=project.root, check=True)
    return subprocess.check_output(["vvp", "-n", "sim.vvp"], cwd=project.root, text=True)


def spectrum_and_lines(project, log):
    workspace, failures = project.workspace(), read_log(log).failures
    dump = open_dump(workspace, "w.vcd")
    design = load_design(workspace, sources_for_dump(workspace, "dut.v", dump), dump)
    recording = Recording(design.model, dump, design.names)
    checks = FailedChecks(FromBench(evidence_of(design, dump), recording), recording, failures)
    spectrum = Spectrum(recording, checks, find_mismatches(design, dump, recording, failures))
    return spectrum, spectrum_lines(spectrum, design.sources)


@pytest.mark.parametrize("style", STYLES)
def test_a_wrong_word_is_followed_back_to_its_write_and_set_against_the_right_ones(project, style):
    spectrum, lines = spectrum_and_lines(project, simulate(project, STYLES[style]))
    [failing] = spectrum.failing
    wrong = set(range(60, 64)) if "frame" in style else {WRONG_WORD}
    assert words_written(spectrum, failing) == wrong
    assert len(words_written(spectrum, spectrum.passing) - wrong) > 90
    assert lines[0].place[1] in FAULTY


@pytest.mark.parametrize(
    "checks",
    [
        """initial begin repeat (60) receive(word); finish; end initial begin #4400 $display("FAILED: stalled"); $finish; end""",
        """initial begin repeat (60) begin for (k = 0; valid !== 1 && k < 200; k = k + 1) @(negedge clk);
      if (k == 200) begin $display("FAILED: no word within 200 cycles"); $finish; end receive(word); end finish; end""",
    ],
    ids=["a watchdog", "a poll that runs out of turns"],
)
def test_a_hang_is_traced_to_the_last_thing_that_the_awaited_signal_depends_on(project, checks):
    stuck = DESIGN.replace("  assign valid = head != tail;", "  assign valid = head != tail && !halted;").replace(
        "  reg [7:0] next;",
        "  reg [7:0] next; reg halted = 0; always @(posedge clk) if (put && d == 8'd40) halted <= 1;",
    )
    spectrum, lines = spectrum_and_lines(project, simulate(project, checks, stuck))
    assert spectrum.is_hang and 4 in [line.place[1] for line in lines[:2]]


@pytest.mark.parametrize(
    ("declaration", "value", "needed"),
    [("reg [5:0]", "d + d", 8), ("reg [7:0]", "9'd256 - d[0]", 9), ("reg signed [3:0]", "$signed(d[2:0]) * -4'sd3", 5)],
)
def test_a_variable_that_lost_bits_is_known_with_the_width_that_it_needed(project, declaration, value, needed):
    extra = f"{declaration} narrow, wraps; always @(posedge clk) begin narrow <= {value}; wraps <= 0 - d[0]; end"
    design = DESIGN.replace("  reg [7:0] next;", f"  reg [7:0] next; {extra}")
    spectrum, _ = spectrum_and_lines(project, simulate(project, STYLES["a digest of each frame"], design))
    sites = {it.writes[0].leaf: it for it in spectrum.probe.run.model.sites if it.kind == "assign"}
    infection, width = spectrum.probe.of_widening(sites["narrow"])
    assert infection.local and width == needed and not spectrum.probe.of_widening(sites["wraps"])[0].local


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(evidence, "_LARGE_WHEN_LATE", 0)
    monkeypatch.setattr(evidence, "_LARGE", 0)
    monkeypatch.setattr(evidence, "_LONG_RUN", 0)


def test_a_late_check_is_told_as_the_output_and_the_path_that_its_value_took(project, as_if_large):
    log = simulate(project, STYLES["a memory that a clocked model fills"])
    trace = trace_dump(project.workspace(), "dut.v", "w.vcd", log, 2)
    [mismatch] = trace.mismatches
    assert (mismatch.signal, mismatch.actual) == ("tb.q", 255 - WRONG_WORD) and "tb.v:21 failed" in mismatch.inferred
    assert trace.suspects[0].line in FAULTY and "d=8'h3f" in trace.suspects[0].values
    assert [link.signal for link in trace.chain][-2:] == ["tb.dut.ram", "tb.mem"]


def test_a_failure_that_many_lines_explain_alike_is_called_weak(project, as_if_large):
    checks = """reg [15:0] sum = 0; initial begin repeat (50) begin receive(word); sum = sum + word; end
    if (sum !== 7) $display("FAILED: wrong digest"); $finish; end"""
    weak = trace_dump(project.workspace(), "dut.v", "w.vcd", simulate(project, checks), 2)
    assert trace_json(weak)["weakEvidence"] and "evidence is weak" in tell(weak) and "#1 " not in tell(weak)
    clear = trace_dump(project.workspace(), "dut.v", "w.vcd", simulate(project, STYLES["a digest of each frame"]), 2)
    assert not trace_json(clear)["weakEvidence"] and "#1 " in tell(clear)


def test_of_a_long_run_what_follows_the_failure_is_left_out_first(project, monkeypatch):
    monkeypatch.setattr(samples, "_MOST_SAMPLES", 400)
    spectrum, lines = spectrum_and_lines(project, simulate(project, STYLES["a monitor on the other edge"]))
    assert not spectrum.samples.is_whole and lines[0].place[1] in FAULTY
