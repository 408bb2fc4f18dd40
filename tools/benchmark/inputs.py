"""Generated designs, dumps and workspaces, kept between runs."""

import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmark.designs import Design
from benchmark.timing import run

RTL, TESTBENCH, DUMP = "rtl", "tb/tb.v", "tb.vcd"
STAGES = 24
_TRIAL_CYCLES = 2000

_STAGE = """`timescale 1ns/1ps
module stage{number}(input clk, input [31:0] d, output reg [31:0] q = 0);
    reg [3:0] phase = 0;
    wire odd = ^d[7:0];
    wire [31:0] mixed = {{d[30:0], odd}} ^ 32'd{key};
    always @(posedge clk) begin
        phase <= phase + 1;
        q <= q + mixed + phase;
    end
endmodule
"""
_TOP = """`timescale 1ns/1ps
module pipeline(input clk, output [31:0] result);
    reg [31:0] q0 = 0;
    always @(posedge clk) q0 <= q0 + 1;
{instances}
    assign result = {fault}q{stages};
endmodule
"""
_BENCH = """`timescale 1ns/1ps
module tb;
    reg clk = 0;
    wire [31:0] result;
    reg [31:0] model [0:{stages}];
    reg [31:0] want;
    pipeline dut(.clk(clk), .result(result));
    task advance;
        integer i;
        begin
            for (i = {stages}; i > 0; i = i - 1)
                model[i] = model[i] + ({{model[i-1][30:0], ^model[i-1][7:0]}} ^ (i * 40503)) + model[0][3:0];
            model[0] = model[0] + 1;
        end
    endtask
    integer n;
    initial begin
        $dumpfile("tb.vcd");
        $dumpvars(0, tb);
        for (n = 0; n <= {stages}; n = n + 1) model[n] = 0;
        repeat ({cycles}) begin
            #5 clk = 1;
            advance;
            want = model[{stages}];
            #5 clk = 0;
            if (result !== want) begin
                $display("ERROR at %0d ns: result is %h, expected %h", $time, result, want);
                $finish;
            end
        end
        $display("TEST PASSED");
        $finish;
    end
endmodule
"""


def write_pipeline(root: Path, stages: int, cycles: int, *, fails: bool = False) -> None:
    """A chain of accumulators with a self-checking testbench. With `fails`, the last cycle's result is wrong."""
    numbers = range(1, stages + 1)
    files = {f"{RTL}/stage{number}.v": _STAGE.format(number=number, key=number * 40503) for number in numbers}
    instances = "\n".join(f"    wire [31:0] q{n};\n    stage{n} s{n}(clk, q{n - 1}, q{n});" for n in numbers)
    fault = f"q0 == {cycles} ? ~q{stages} : " if fails else ""
    files[f"{RTL}/pipeline.v"] = _TOP.format(instances=instances, fault=fault, stages=stages)
    files[TESTBENCH] = _BENCH.format(stages=stages, cycles=cycles)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def simulate_bare(root: Path) -> float:
    """Seconds for `iverilog` and `vvp`. The testbench writes `DUMP`, and its output goes to `log.txt`."""
    sources = sorted(str(path.relative_to(root)) for path in (root / RTL).iterdir())
    compiled = run(["iverilog", "-g2012", "-o", "sim.vvp", *sources, TESTBENCH], root)
    ran = run(["vvp", "-n", "sim.vvp"], root)
    (root / "log.txt").write_text(ran.output)
    return compiled.seconds + ran.seconds


@dataclass(frozen=True)
class Inputs:
    cache: Path
    scale: float  # 1 for the sizes that the targets name.

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))

    def rounds(self, most: int) -> int:
        return min(most, self.scaled(most))

    def dump(self, size: int) -> Path:
        """A workspace whose `DUMP` Icarus wrote, of at least about this many bytes."""

        def build(root: Path) -> None:
            write_pipeline(root, STAGES, _TRIAL_CYCLES)
            simulate_bare(root)
            write_pipeline(root, STAGES, 10 + _TRIAL_CYCLES * size // (root / DUMP).stat().st_size)
            simulate_bare(root)

        return self._kept(f"dump-{size}", build)

    def failing(self, stages: int, cycles: int) -> Design:
        root = self._kept(f"failing-{stages}-{cycles}", lambda root: write_pipeline(root, stages, cycles, fails=True))
        return Design(root, RTL, TESTBENCH)

    def crowded(self, files: int) -> Design:
        """A small passing design among this many other modules, fifty to a folder."""

        def build(root: Path) -> None:
            write_pipeline(root, 2, 10)
            (root / "lib").mkdir()
            (root / RTL / "stage2.v").rename(root / "lib/parts.v")  # Only a search of the workspace finds it.
            for number in range(100, 100 + files):
                (folder := root / f"ip/block{number // 50}").mkdir(parents=True, exist_ok=True)
                (folder / f"part{number}.v").write_text(_STAGE.format(number=number, key=number))

        return Design(self._kept(f"crowded-{files}", build), RTL, TESTBENCH)

    def _kept(self, name: str, build: Callable[[Path], None]) -> Path:
        """Made again whenever this file changes, or if making it was interrupted."""
        root = self.cache / f"{name}-{hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]}"
        if not root.exists():
            unfinished = self.cache / f"{root.name}.unfinished"
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir(parents=True)
            build(unfinished)
            unfinished.rename(root)
        shutil.rmtree(root / ".iccoder", ignore_errors=True)
        return root
