"""Generated testbenches must print through us what they print through plain Icarus, and every command must agree."""

import asyncio
import random
import subprocess
from contextlib import closing

import pytest
from regressing import regress

from iccoder_agent.handlers.debugging import DEBUG
from iccoder_agent.handlers.person import Nobody
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.workspace.tasks import Task

pytestmark = pytest.mark.icarus

# Some look like a simulator's messages, or like ours.
OPENINGS = ["", " ", " " * 9, "\\t", "\\n", "VCD info: ", "VCD warning: x\\n          ", "../last.v:3: ", "数据 "]
FORMATS = ["%d", "%0d", "%b", "%h", "%o", "%5d", "%c", "%t", "%0t", "%m %h", "%s"]
TIMESCALES = ["1ns/1ps", "1ns/1ns", "10ns/100ps", "1us/1ns"]
FILE_NAMES = ["data/{}", "./data/{}", "tb/../data/{}", "data//{}"]
STARTS = [b"", b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf", b"\r", b"\x00"]


def generate(project, draw):
    """Writes a project, and gives the verdict that its testbench means."""
    width, passes, scale = draw.choice([1, 7, 8, 33, 320, 900]), draw.random() < 0.5, draw.choice(TIMESCALES)
    options = [f"+timescale+{scale}", f"+parameter+tb.W={width}", f"+define+STEP={draw.randint(1, 9)}", "+incdir+inc"]
    options += draw.choice([["-y lib", "+libext+.vlib"], ["-v lib/leaf.vlib"]])
    files = ["rtl/dut.v", "rtl/late.vh", "tb/tb.v"]
    draw.shuffle(files)
    project.write("all.f", "\n".join([*options, *files, ""]))
    project.write("iccoder.toml", '[[test]]\ntestbench = "tb/tb.v"\nsources = ["all.f"]\nplusargs = ["n=5"]\n')
    project.write("inc/w.vh", "localparam ONE = 1;\n")
    project.write("rtl/late.vh", "`define LATE 3\n")
    project.write("lib/leaf.vlib", "module leaf(input a, output y); assign #0.4 y = a; endmodule\n")
    project.write(
        "rtl/dut.v",
        f"""{draw.choice(["", "`resetall", "`timescale 1ns/10ps"])}
module dut #(parameter W = 1) (input [W-1:0] a, output [W-1:0] y, output z);
`include "w.vh"
  assign y = a ^ {"0" if passes else "ONE"};
  leaf u(a[0], z);
`ifdef LATE
  initial #1 $display("late %0d", `LATE);
`endif
endmodule
""",
    )
    project.write("data/raw.pcm", draw.choice(STARTS) + draw.randbytes(8))
    project.write("data/m0.hex", draw.choice(["\n", "\r\n", " "]).join(f"{draw.getrandbits(8):02x}" for _ in range(4)))
    project.write("out0.txt", "old\n")
    raw, words = draw.choice(FILE_NAMES).format("raw.pcm"), draw.choice(FILE_NAMES).format("m0.hex")
    steps = [
        *(
            f'{draw.choice(["$display", "$write", "$strobe"])}("{draw.choice(OPENINGS)}{form}", '
            f"{'$realtime' if 't' in form else 'letter' if form in ('%c', '%s') else 'a'});"
            for form in draw.choices(FORMATS, k=6)
        ),
        f'f = $fopen("{raw}", "rb"); n = $fread(m, f); $fclose(f); $display("%0d %h %h %h", n, m[0], m[1], m[3]);',
        draw.choice([f'$readmemh("{words}", m);', '$sformat(name, "data/m%0d.hex", 0); $readmemh(name, m);']),
        '$sformat(name, "out%0d.txt", 0); f = $fopen(name, "w"); $display("%0d", f != 0); $fclose(f);',
        '$display("%h", m[2]);',
        'if ($value$plusargs("n=%d", n)) $display(n, `STEP, $random);',
        '#0.3 $display("%b", z);',
        "#(`STEP) a = {30{$random}};",
    ]
    draw.shuffle(steps)
    check = draw.choice(
        [
            '$display("%t %s", $time, y === a ? "PASS" : "FAIL");',
            '$display("expected %b, got %b", a, y); $display("PASS");',
            'if (y !== a) $error("y"); else $display("测试通过");',
        ]
    )
    lines = [f"#1 {check}", *steps] if draw.random() < 0.5 else [*steps, f'#1 $display(""); {check}']
    project.write(
        "tb/tb.v",
        f"""module tb;
  parameter W = 4;
  reg [W-1:0] a = 0; wire [W-1:0] y; wire z; reg [7:0] m [0:3], letter = "q"; reg [255:0] name; integer f, n;
  dut #(W) u(a, y, z);
  initial begin
    {(chr(10) + "    ").join(lines)}
    #1 {draw.choice(["$finish", ""])};
  end
endmodule
""",
    )
    return "pass" if passes else "fail"


def plain_log(project):
    subprocess.run(["iverilog", "-g2012", "-o", "plain.vvp", "-c", "all.f"], cwd=project.root, check=True)
    return subprocess.run(["vvp", "-n", "plain.vvp", "+n=5"], cwd=project.root, capture_output=True).stdout.decode()


@pytest.mark.parametrize("seed", range(16))
def test_the_log_is_plain_icaruss_and_the_commands_agree(project, seed):
    verdict = generate(project, random.Random(seed))
    paths = {"rtlPath": "all.f", "tbPath": "tb/tb.v"}
    listed, named = (project.call("simulation", **given).structured for given in (paths, {"test": "tb/tb.v"}))
    [regressed] = regress(project).tests
    with closing(Toolbox(project.workspace(), "auto", Task("test"))) as toolbox:
        debugged = asyncio.run(toolbox.call(DEBUG, paths, Nobody())).structured
    assert (project.root / "out0.txt").read_text() == "old\n"
    assert listed["output"] == named["output"] == plain_log(project)
    assert listed["output"].rstrip("\n").endswith(regressed.log_tail)
    assert [listed["verdict"], debugged["verdict"], regressed.verdict] == [verdict] * 3
