"""Simulates a small design with Icarus, then replays or traces its dump in this process."""

import subprocess

from project import Project

from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.recording import Recording
from iccoder_agent.replay.set_up import replay
from iccoder_agent.trace.dumped_design import load_design, sources_for_dump
from iccoder_agent.trace.tracer import trace_dump
from iccoder_agent.wave.dump import open_dump

DUMPER = 'module dumper; initial begin $dumpfile("w.vcd"); $dumpvars(0, tb); end endmodule\n'
PORTS = "module dut(input clk, clk2, rst, input [7:0] a, b, output {kind} [7:0] y);\n"
DRIVE = "always @(posedge clk) begin a <= $random; b <= $random; rst <= $time < 20 || $time == 205; end"
BENCH = """`timescale 1ns/1ns
module tb;
  reg clk = 0, clk2 = 0, rst = 1;
  reg [7:0] a = 0, b = 0;
  wire [7:0] y;
  dut u(clk, clk2, rst, a, b, y);
  always #5 clk = ~clk;
  always #7 clk2 = ~clk2;
  initial begin $dumpfile("w.vcd"); $dumpvars({depth}, tb); #{length} $finish; end
  {drive}
  {check}
endmodule
"""


def simulate(project, body, *, others="", kind="reg", drive=DRIVE, check="", depth=0, length=600):
    """`body` starts on line 2 of dut.sv. Gives what was printed."""
    project.write("dut.sv", f"{PORTS.format(kind=kind)}{body}\nendmodule\n{others}\n")
    project.write("tb.sv", BENCH.format(drive=drive, check=check, depth=depth, length=length))
    subprocess.run(["iverilog", "-g2012", "-o", "sim.vvp", "tb.sv", "dut.sv"], cwd=project.root, check=True)
    return subprocess.check_output(["vvp", "-n", "sim.vvp"], cwd=project.root, text=True)


def checking(expected):
    return (
        f"wire [7:0] want = {expected};\n"
        "always @(negedge clk) if ($time > 40 && y !== want)\n"
        '$display("ERROR at %0t: y=%h expected %h", $time, y, want);'
    )


def replayed(project, time=595):
    workspace = project.workspace()
    dump = open_dump(workspace, "w.vcd")
    sources = sources_for_dump(workspace, "dut.sv", dump)
    design = load_design(workspace, sources, dump)
    recording = Recording(design.model, dump, design.names)
    output = next(signal for signal in design.model.signals if signal.leaf == "y" and signal.direction == "output")
    return replay(recording, sources, [Mismatch(output.name, 8, time, 0)]), recording, output


def traced(project, log, depth=2, **settings):
    return trace_dump(project.workspace(**settings), "dut.sv", "w.vcd", log, depth)


def traced_bug(design, bug):
    """One trace of a labelled bug, from the log and the dump of a plain Icarus run."""
    with design.copy(bug) as root:
        (root.parent / "dumper.v").write_text(DUMPER)
        files = [*design.rtl_files(), design.testbench, "../dumper.v"]
        subprocess.run(["iverilog", "-g2012", "-Irtl", "-o", "../sim.vvp", *files], cwd=root, check=True)
        log = subprocess.run(["vvp", "-n", "../sim.vvp"], cwd=root, capture_output=True, text=True).stdout
        return trace_dump(Project(root).workspace(), "rtl", "w.vcd", log, 2)
