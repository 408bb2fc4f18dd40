"""The rows that are measured in a running daemon."""

import asyncio
import statistics
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from benchmark.daemon import Backend, bare_echo, daemon, peak_memory_in
from benchmark.designs import BenchmarkError
from benchmark.inputs import DUMP, RTL, TESTBENCH, Inputs, simulate_bare
from benchmark.table import Row
from benchmark.timing import Run, run

_LARGE_DUMP = 200_000_000
_SMALL_FILE = f"{RTL}/pipeline.v"
_SIGNALS = "tb.clk,tb.result,tb.dut.s9.odd,tb.dut.s9.phase"
_OTHER_SIGNALS = "tb.dut.s3.mixed,tb.dut.s4.odd,tb.dut.s5.phase,tb.want"
_CONDITION = "tb.dut.s9.odd && tb.dut.s9.phase == 3 && tb.result > 1000"
_PAUSE_BETWEEN_READS = 0.001
_OTHER_ARGUMENTS = {"waveform_summary": {}, "waveform_trace": {"verilogPath": RTL, "simOutput": ""}}
_VCDVCD = """
import sys, time, vcdvcd
wanted = sys.argv[2:]
if wanted:
    wanted = [name for name in vcdvcd.VCDVCD(sys.argv[1], only_sigs=True).signals if name.split("[")[0] in wanted]
    assert len(wanted) == len(sys.argv[2:])
start = time.perf_counter()
dump = vcdvcd.VCDVCD(sys.argv[1], signals=wanted)
assert all(dump[name].tv for name in wanted)
print(time.perf_counter() - start, open("/proc/self/status").read())
"""


async def file_read(inputs: Inputs) -> list[Row]:
    root = inputs.dump(inputs.scaled(_LARGE_DUMP))
    text = (root / _SMALL_FILE).read_text()

    async def read(backend: Backend) -> float:
        await asyncio.sleep(_PAUSE_BETWEEN_READS)  # So that no read waits for the tail of the one before.
        seconds, output = await backend.call("file_read", path=_SMALL_FILE)
        if output != text:
            raise BenchmarkError("file_read gave the wrong text.")
        return seconds

    idle, bare, busy = [], [], []
    async with daemon(root) as ours, bare_echo(root / _SMALL_FILE) as echo:
        for _ in range(inputs.scaled(20)):
            idle += [await read(ours) for _ in range(50)]
            bare += [await read(echo) for _ in range(50)]
    for _ in range(inputs.rounds(5)):
        async with daemon(root) as ours:
            await read(ours)
            loading = asyncio.ensure_future(_summarise(ours))
            while not loading.done():
                busy.append(await read(ours))
            await loading
    median, slow = statistics.median(idle), sorted(busy)[len(busy) * 99 // 100]
    return [
        Row("Small `file_read`, median", median, "bare aiohttp echo", statistics.median(bare), 3),
        Row(f"The same while a dump loads, 99th percentile of {len(busy)}", slow, "its idle median", median, 10),
    ]


async def summary(inputs: Inputs) -> list[Row]:
    root = inputs.dump(inputs.scaled(_LARGE_DUMP))
    filtered = float(run([sys.executable, "-c", _VCDVCD, DUMP, *_SIGNALS.split(",")], root).output.split()[0])
    full_memory = peak_memory_in(run([sys.executable, "-c", _VCDVCD, DUMP], root).output)
    samples = []
    for _ in range(inputs.rounds(5)):
        async with daemon(root) as ours:
            first, memory = await _summarise(ours), ours.peak_memory()
            again = await _summarise(ours, checkpoints="70ns,90us")
            others = await _summarise(ours, _OTHER_SIGNALS)
        samples.append((first.seconds, memory, again.seconds, others.seconds))
    first_time, peak, same_time, other_time = map(statistics.median, zip(*samples, strict=True))
    work = f"First `waveform_summary` of 4 signals in a {(root / DUMP).stat().st_size / 1e6:.0f} MB VCD"
    against = "vcdvcd with its filter"
    return [
        Row(work, first_time, against, filtered, 6, as_speed_up=True),
        Row("Its peak memory, daemon and worker", peak, "full vcdvcd load", full_memory, 0.2, "bytes"),
        Row("Second query: the same signals at other times", same_time, against, filtered, 100, as_speed_up=True),
        Row("Second query: 4 other signals", other_time, against, filtered, 100, as_speed_up=True),
    ]


async def query(inputs: Inputs) -> list[Row]:
    small, large = (inputs.dump(inputs.scaled(size)) for size in (_LARGE_DUMP // 10, _LARGE_DUMP))

    async def ask(ours: Backend) -> Run:
        return await ours.call("waveform_query", vcdPath=DUMP, when=_CONDITION, clock="tb.clk")

    works: list[tuple[Path, Callable[[Backend], Awaitable[Run]]]] = [(large, ask), (large, _summarise), (small, ask)]
    samples: list[list[float]] = [[] for _ in works]
    for _ in range(inputs.rounds(5)):
        for (root, work), times in zip(works, samples, strict=True):
            async with daemon(root) as ours:
                times.append((await work(ours)).seconds)
    asked, summarised, asked_of_small = map(statistics.median, samples)
    return [
        Row("First `waveform_query` over those 4 signals", asked, "their first summary", summarised, 2),
        Row("That query, with ten times the dump", asked, "a tenth", asked_of_small, 11),
    ]


async def scaling(inputs: Inputs) -> list[Row]:
    size, stages, files = inputs.scaled(_LARGE_DUMP // 10), inputs.scaled(30), inputs.scaled(1000)
    designs = [inputs.failing(count, 100) for count in (stages, 10 * stages)]
    for design in designs:
        simulate_bare(design.root)
    crowds = [inputs.crowded(count) for count in (files, 10 * files)]

    async def trace(ours: Backend, root: Path) -> float:
        log = (root / "log.txt").read_text()
        return (await ours.call("waveform_trace", verilogPath=RTL, vcdPath=DUMP, simOutput=log)).seconds

    async def summarise(ours: Backend, _: Path) -> float:
        return (await _summarise(ours)).seconds

    async def search(ours: Backend, _: Path) -> float:
        listed = await ours.call("file_list")
        return listed.seconds + (await ours.call("simulation", rtlPath=RTL, tbPath=TESTBENCH)).seconds

    dumps = [inputs.dump(size), inputs.dump(10 * size)]
    return [
        *await _tenfold(inputs, "the dump", f"{size / 1e6:g} MB", dumps, summarise, "waveform_summary"),
        *await _tenfold(
            inputs, "the design", f"{stages} modules", [design.root for design in designs], trace, "waveform_trace"
        ),
        *await _tenfold(inputs, "the files", f"{files} files", [design.root for design in crowds], search),
    ]


async def _tenfold(
    inputs: Inputs,
    what: str,
    small: str,
    roots: list[Path],
    work: Callable[[Backend, Path], Awaitable[float]],
    warm_up: str = "",
) -> list[Row]:
    times: dict[Path, list[float]] = {root: [] for root in roots}
    peaks = {}
    for root in roots * inputs.rounds(3):
        async with daemon(root) as ours:
            if warm_up:  # Its imports would otherwise hide the growth.
                with suppress(BenchmarkError):
                    await ours.call(warm_up, vcdPath="absent.vcd", **_OTHER_ARGUMENTS[warm_up])
            times[root].append(await work(ours, root))
            peaks[root] = ours.peak_memory()
    before, after = map(statistics.median, times.values())
    return [
        Row(f"Ten times {what}: time", after, small, before, 11),
        Row(f"Ten times {what}: peak memory", peaks[roots[1]], small, peaks[roots[0]], 11, "bytes"),
    ]


async def _summarise(ours: Backend, signals: str = _SIGNALS, checkpoints: str = "50ns,100us") -> Run:
    return await ours.call("waveform_summary", vcdPath=DUMP, signals=signals, checkpoints=checkpoints)
