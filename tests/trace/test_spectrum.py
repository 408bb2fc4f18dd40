"""One design with a rare fault, under testbenches that each find it late and in another way.

Words go through a queue. A word is scaled as it enters, wrongly if its low six bits are all ones.
"""

import subprocess

import pytest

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

DESIGN = """module queue(input clk, rst, put, input [7:0] d, input take, output valid, output [7:0] q);
  reg [7:0] ram [0:7];
  reg [3:0] head, tail;
  reg [7:0] next;
  always @* begin
    next = d + 8'd1;
    if (d[5:0] == 6'h3f)
      next = ~d;
  end
  always @(posedge clk) if (put) ram[head[2:0]] <= next;
  always @(posedge clk) if (rst) head <= 0;
    else if (put) head <= head + 4'd1;
  always @(posedge clk) if (rst) tail <= 0;
    else if (take && valid) tail <= tail + 4'd1;
  assign valid = head != tail;
  assign q = ram[tail[2:0]];
endmodule
"""
FAULTY, WRITE = {7, 8}, 10
WRONG_WORD = 63  # The words count up from 0, and 100 are sent.
BENCH = """module tb;
  reg clk = 0, rst = 1, put = 0, take = 0; reg [7:0] d, word; wire [7:0] q; wire valid;
  integer errors = 0, sent = 0, got = 0, cycle = 0, i, k;
  queue dut(clk, rst, put, d, take, valid, q);
  always #5 clk = ~clk;
  always @(posedge clk) begin
    cycle <= cycle + 1; rst <= cycle < 2; put <= 0;
    if (!rst && cycle %% 8 == 0 && sent < 100) begin put <= 1; d <= sent; sent <= sent + 1; end
  end
  task receive(output [7:0] value);
    begin
      @(negedge clk); while (valid !== 1) @(negedge clk);
      repeat (3) @(negedge clk);
      value = q; take = 1; @(negedge clk) take = 0;
    end
  endtask
  task finish; begin if (errors != 0) $display("FAILED: %%0d errors", errors); $finish; end endtask
  initial begin $dumpfile("w.vcd"); $dumpvars(0, tb); end
%s
endmodule
"""
COMPARE_MEMORY = """for (i = 0; i < 100; i = i + 1) if (mem[i] !== i + 1) begin
    $display("ERROR at address %h: got %h", {i[7:0], 2'b00}, mem[i]); errors = errors + 1; end finish;"""
STYLES = {
    "a memory that a clocked model fills": """reg [7:0] mem [0:4095];
  always @(posedge clk) begin take <= cycle % 8 == 5; if (take && valid) begin mem[got] <= q; got <= got + 1; end end
  initial begin #9000 """
    + COMPARE_MEMORY
    + " end",
    "a memory that a task fills": """reg [7:0] mem [0:4095];
  initial begin for (k = 0; k < 100; k = k + 1) begin receive(word); mem[k] = word; end #50 """
    + COMPARE_MEMORY
    + " end",
    "a digest of each frame": """reg [15:0] sum;
  initial begin for (k = 0; k < 25; k = k + 1) begin
    sum = 0; for (i = 0; i < 4; i = i + 1) begin receive(word); sum = sum + word; end
    @(negedge clk) if (sum !== 16 * k + 10) begin $display("ERROR: frame %0d is bad", k); errors = errors + 1; end
  end finish; end""",
    "only a count": """reg [7:0] want [0:4095]; initial for (k = 0; k < 100; k = k + 1) want[k] = k + 1;
  always @(posedge clk) begin take <= cycle % 8 == 5;
    if (take && valid) begin if (q !== want[got]) errors = errors + 1; got = got + 1; end end
  initial #9000 finish;""",
    "a count that a task keeps": """initial begin for (k = 0; k < 100; k = k + 1) begin
    receive(word); if (word !== k + 1) errors = errors + 1; end finish; end""",
    "a monitor on the other edge": """always @(posedge clk) take <= cycle % 8 == 5;
  always @(negedge clk) if (take && valid) begin
    got = got + 1; if (q !== got) begin $display("ERROR: word %0d is bad", got); errors = errors + 1; end end
  initial #9000 finish;""",
}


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


def words_written(spectrum, found):
    """Those whose write into the queue lies on the data's own path."""
    model = spectrum.probe.run.model
    [site] = (it for it in model.drivers[model.by_name["tb.dut.ram"]] if it.span.line == WRITE)
    mask, bits = found.instants(site, 0), spectrum.samples.read(model.by_name["tb.d"])
    instants = [at for at in range(mask.bit_length()) if mask >> at & 1]
    return {sum((bit >> at & 1) << position for position, bit in enumerate(bits)) for at in instants}


@pytest.mark.parametrize("style", STYLES)
def test_a_wrong_word_is_followed_back_to_its_write_and_set_against_the_right_ones(project, style):
    spectrum, lines = spectrum_and_lines(project, simulate(project, STYLES[style]))
    [failing] = spectrum.failing
    wrong = set(range(60, 64)) if "frame" in style else {WRONG_WORD}
    assert words_written(spectrum, failing) == wrong
    assert len(words_written(spectrum, spectrum.passing) - wrong) > 90
    assert lines[0].place[1] in FAULTY


def test_a_hang_is_traced_to_the_last_thing_that_the_awaited_signal_depends_on(project):
    stuck = DESIGN.replace("  assign valid = head != tail;", "  assign valid = head != tail && !halted;").replace(
        "  reg [7:0] next;",
        "  reg [7:0] next; reg halted = 0; always @(posedge clk) if (put && d == 8'd40) halted <= 1;",
    )
    checks = """initial begin repeat (60) receive(word); finish; end
  initial begin #4400 $display("FAILED: stalled"); $finish; end"""
    spectrum, lines = spectrum_and_lines(project, simulate(project, checks, stuck))
    assert spectrum.is_hang and 4 in [line.place[1] for line in lines[:2]]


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
