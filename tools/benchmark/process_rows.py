"""The rows that time a whole process, start-up included."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import iccoder_agent
from benchmark import regression
from benchmark.designs import BenchmarkError, Design
from benchmark.inputs import DUMP, RTL, STAGES, TESTBENCH, Inputs, simulate_bare, write_pipeline
from benchmark.table import Row, Unmeasured
from benchmark.timing import AGENT, call, medians, run
from benchmark.wave_mcp import first_driver_query

_DEMO = Design(Path(iccoder_agent.__file__).parent / "embedded/demo", "rtl", "tb/tb_stopwatch.v")
_SIMULATION_SECONDS = 12  # With a margin over the ten that the target names.


def help_text(inputs: Inputs) -> list[Row]:
    ours, baseline = medians(
        inputs.rounds(11),
        lambda: run([*AGENT, "--help"], inputs.cache).seconds,
        lambda: run([sys.executable, "-c", "import aiohttp"], inputs.cache).seconds,
    )
    return [Row("`--help`", ours, "importing aiohttp", baseline, 1)]


def simulation(inputs: Inputs) -> list[Row]:
    with tempfile.TemporaryDirectory(dir=inputs.cache) as folder:
        root, trial = Path(folder), inputs.scaled(10_000)
        write_pipeline(root, STAGES, trial)
        write_pipeline(root, STAGES, round(trial * _SIMULATION_SECONDS * inputs.scale / simulate_bare(root)) + 1)
        ours, bare = medians(
            inputs.rounds(3), lambda: _simulate(Design(root, RTL, TESTBENCH), "pass")[0], lambda: simulate_bare(root)
        )
        work = f"`simulation` that writes a {(root / DUMP).stat().st_size / 1e6:.0f} MB dump"
    return [Row(work, ours, "bare `iverilog` and `vvp`", bare, 1.15)]


def cold_trace(inputs: Inputs, wave_mcp: Path | None) -> list[Row | Unmeasured]:
    work = "Cold `waveform_trace` on the demo, whole process"
    if not wave_mcp:
        return [Unmeasured(work, "give --wave-mcp")]
    with _DEMO.copy() as root:
        design = Design(root, _DEMO.rtl, _DEMO.testbench)
        _, result = _simulate(design, "fail")
        dump, sources = root / result["vcdPaths"][0], [root / name for name in (*design.rtl_files(), design.testbench)]

        def theirs() -> float:
            with tempfile.TemporaryDirectory() as scratch:
                signal = "tb_stopwatch.dut.seconds"
                return first_driver_query(wave_mcp, dump, sources, "tb_stopwatch", signal, Path(scratch))

        ours, baseline = medians(inputs.rounds(7), lambda: _trace(design, result), theirs)
    return [Row(work, ours, "first driver query of wave-mcp", baseline, 2, as_speed_up=True)]


def long_trace(inputs: Inputs, given: Design | None) -> list[Row]:
    cycles = inputs.scaled(100_000)
    original = given or inputs.failing(STAGES, cycles)
    with original.copy() as root:
        design = Design(root, original.rtl, original.testbench)
        simulated, result = _simulate(design, "fail")
        (ours,) = medians(inputs.rounds(3), lambda: _trace(design, result))
        size = (root / result["vcdPaths"][0]).stat().st_size
    what = f"`{original.rtl}`" if given else f"a generated design after {cycles:,} cycles"
    return [Row(f"`waveform_trace` on {what}, {size / 1e6:.0f} MB dump", ours, "its `simulation`", simulated, 2)]


def verilator(inputs: Inputs) -> list[Row]:
    with tempfile.TemporaryDirectory(dir=inputs.cache) as folder:

        def simulate(stages: int) -> float:
            write_pipeline(root := Path(folder, str(stages)), stages, 100)
            command = [*AGENT, "sim", RTL, TESTBENCH, "--simulator", "verilator"]
            return run(command, root, XDG_CACHE_HOME=f"{folder}/cache").seconds

        first, second, unchanged = simulate(2), simulate(3), simulate(3)
    return [
        Row("`sim` of a second small design on Verilator", second, "the first, with an empty cache", first, 0.33),
        Row("The same design again", unchanged, "when it was built", second, 0.5),
    ]


def regress(inputs: Inputs) -> list[Row]:
    rows = regression.measure(tests=inputs.scaled(200))
    return [Row(f"`regress`: {it.what}", it.measured.wall, it.against, it.baseline.wall, it.target) for it in rows]


def _simulate(design: Design, verdict: str) -> tuple[float, dict[str, Any]]:
    seconds, result = call(design.root, "simulation", rtlPath=design.rtl, tbPath=design.testbench)
    if result["verdict"] != verdict:
        raise BenchmarkError(f"This row needs the verdict {verdict}, and {design.testbench} gave {result['verdict']}.")
    return seconds, result


def _trace(design: Design, run_result: dict[str, Any]) -> float:
    dump, log = run_result["vcdPaths"][0], run_result["output"]
    seconds, trace = call(design.root, "waveform_trace", verilogPath=design.rtl, vcdPath=dump, simOutput=log)
    if not trace["suspects"] or "static cone" in trace["suspects"][0]["reason"]:
        raise BenchmarkError(f"The trace of {design.rtl} did not replay the design, so its time would flatter.")
    return seconds
