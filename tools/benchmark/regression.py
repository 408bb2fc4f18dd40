"""Times `regress` against bare `iverilog` and `vvp` under `xargs -P`, on generated designs that reuse one name."""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from iccoder_agent.process.cores import usable_cores

_DESIGN = """module core(input clk, output reg [31:0] sum = 0);
    always @(posedge clk) sum <= sum + {step};
endmodule
"""
_BENCH = """module tb;
    reg clk = 0;
    wire [31:0] sum;
    core dut(clk, sum);
    initial begin
        repeat ({cycles}) begin #1 clk = 1; #1 clk = 0; end
        if (sum === 32'd{cycles} * {step}) $display("PASS"); else $display("FAIL");
        $finish;
    end
endmodule
"""
_BARE = 'cd "$0" && iverilog -g2012 -o sim.vvp core.v tb.v && vvp -n sim.vvp'
_AGENT = (sys.executable, "-m", "iccoder_agent", "regress")
_CALIBRATION_CYCLES = 200_000
_TURNS = 15  # The same vvp run varies by a quarter on a shared machine, which is more than all our overhead.


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float  # Of the command and all its children.

    def __sub__(self, other: "Cost") -> "Cost":
        return Cost(self.wall - other.wall, self.cpu - other.cpu)


@dataclass(frozen=True)
class Row:
    what: str
    measured: Cost
    against: str
    baseline: Cost
    target: float  # The largest ratio that is allowed.

    @property
    def ratio(self) -> float:
        return self.measured.wall / self.baseline.wall

    @property
    def cpu_ratio(self) -> float:
        return self.measured.cpu / self.baseline.cpu


def measure(tests: int = 200, test_seconds: float = 0.1, jobs: int | None = None, scale: int = 10) -> list[Row]:
    """With `scale` 1, the large run is left out."""
    slots = str(jobs or usable_cores())
    with tempfile.TemporaryDirectory(prefix="iccoder-benchmark-") as scratch:
        cycles = _cycles_for(test_seconds, Path(scratch, "calibration"))
        small = _generate(Path(scratch, "small"), tests, cycles)
        turns = [(_bare(small, slots), _regress(small, slots, tests, cached=False)) for _ in range(_TURNS)]
        bare, first = sorted(turns, key=lambda turn: turn[1].wall / turn[0].wall)[_TURNS // 2]
        again = _regress(small, slots, tests, cached=True)
        single = _generate(Path(scratch, "single"), 1, 1)
        _regress(single, slots, 1, cached=False)
        start_up = _regress(single, slots, 1, cached=True)
        rows = [
            Row(f"{tests} tests of {test_seconds:g} s", first, f"iverilog and vvp under xargs -P {slots}", bare, 1.25),
            Row(
                "Unchanged rerun, less start-up",
                again - start_up,
                "the first run, less start-up",
                first - start_up,
                0.1,
            ),
        ]
        if scale > 1:
            large = _generate(Path(scratch, "large"), tests * scale, cycles)
            cost = _regress(large, slots, tests * scale, cached=False)
            rows.append(Row(f"{tests * scale} tests", cost, f"{tests} tests", first, 1.1 * scale))
    return rows


def _generate(root: Path, tests: int, cycles: int) -> Path:
    for number in range(1, tests + 1):
        folder = root / f"d{number:05}"
        folder.mkdir(parents=True)
        (folder / "core.v").write_text(_DESIGN.format(step=number))
        (folder / "tb.v").write_text(_BENCH.format(step=number, cycles=cycles))
    return root


def _cycles_for(seconds: float, root: Path) -> int:
    cost = _bare(_generate(root, 1, _CALIBRATION_CYCLES), "1")
    return max(1, round(_CALIBRATION_CYCLES * seconds / cost.cpu))


def _bare(root: Path, slots: str) -> Cost:
    folders = sorted(path.name for path in root.glob("d*"))
    cost, output = _timed(["xargs", "-n", "1", "-P", slots, "sh", "-c", _BARE], root, "\n".join(folders))
    if output.count("PASS") != len(folders):
        raise RuntimeError("Not every test passed under bare Icarus.")
    return cost


def _regress(root: Path, slots: str, tests: int, *, cached: bool) -> Cost:
    if not cached:
        shutil.rmtree(root / ".iccoder", ignore_errors=True)
    cost, output = _timed([*_AGENT, "--json", "--jobs", slots], root)
    if [(test["verdict"], test["cached"]) for test in json.loads(output)["tests"]] != [("pass", cached)] * tests:
        raise RuntimeError(f"Not every test passed with cached={cached}.")
    return cost


def _timed(command: Sequence[str], cwd: Path, stdin: str = "") -> tuple[Cost, str]:
    def clocks() -> Cost:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return Cost(time.monotonic(), usage.ru_utime + usage.ru_stime)

    environment = {name: value for name, value in os.environ.items() if not name.startswith("ICCODER_")}
    before = clocks()
    done = subprocess.run(command, cwd=cwd, env=environment, input=stdin, capture_output=True, text=True, check=True)
    return clocks() - before, done.stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=200)
    parser.add_argument("--test-seconds", type=float, default=0.1)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--scale", type=int, default=10, help="how many times as many tests the large run has")
    rows = measure(**vars(parser.parse_args()))
    for row in rows:
        print(
            f"{row.what}: {row.measured.wall:.2f} s ({row.measured.cpu:.2f} s CPU); {row.against}: "
            f"{row.baseline.wall:.2f} s ({row.baseline.cpu:.2f} s CPU); "
            f"{row.ratio:.2f}x ({row.cpu_ratio:.2f}x CPU), target {row.target:g}x"
        )
    return int(any(row.ratio > row.target for row in rows))


if __name__ == "__main__":
    sys.exit(main())
