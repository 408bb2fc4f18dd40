"""The rows that are measured on PicoRV32, a public core of 3,000 lines in one file."""

import json
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmark.daemon import daemon
from benchmark.designs import BenchmarkError
from benchmark.inputs import Inputs
from benchmark.table import Row, Unmeasured
from benchmark.timing import AGENT, run

_NAME = "picorv32.v"
_ABSENT = "give --picorv32"
_CHARACTERS_IN_1000_TOKENS = 2000  # JSON and Verilog take about three a token, so this errs against us.


async def lint(inputs: Inputs, source: Path | None) -> list[Row | Unmeasured]:
    if not source:
        return [Unmeasured("`lint`", _ABSENT)]
    samples = []
    with _workspace(source) as root:
        async with daemon(root) as ours:
            await ours.call("lint", rtlPath=_NAME)
            for _ in range(inputs.rounds(9)):
                theirs = run(["verilator", "--lint-only", "-Wall", "-Wno-fatal", _NAME], root)
                called = await ours.call("lint", rtlPath=_NAME)
                samples.append((theirs.seconds, called.seconds, run([*AGENT, "check", _NAME], root).seconds))
    verilator, warm, cold = map(statistics.median, zip(*samples, strict=True))
    against = "`verilator --lint-only -Wall`"
    return [
        Row("`lint` of PicoRV32 in a running daemon", warm, against, verilator, 3),
        Row("`check` of PicoRV32, whole process", cold, against, verilator, 3),
    ]


def edit(source: Path | None) -> list[Row | Unmeasured]:
    if not source:
        return [Unmeasured("Changing one character", _ABSENT)]
    spent = 0
    with _workspace(source) as root:

        def call(tool: str, **arguments: object) -> dict[str, object]:
            nonlocal spent
            request = json.dumps(arguments)
            reply = run([*AGENT, "call", tool, request], root).output
            spent += len(tool) + len(request) + len(reply)
            found: dict[str, object] = json.loads(reply)["structuredContent"]
            return found

        matches = call("file_search", pattern=r"alu_ltu\s*=")["matches"]
        if not (isinstance(matches, list) and matches):
            raise BenchmarkError(f"{source} is not picorv32.v.")
        call("file_read", path=_NAME, startLine=matches[0]["line"] - 3, lineCount=7)
        call("file_edit", path=_NAME, oldText="alu_ltu = reg_op1 <", newText="alu_ltu = reg_op1 >")
    work = "Search, read and edit to change one character of PicoRV32"
    return [Row(work, spent, "1,000 tokens", _CHARACTERS_IN_1000_TOKENS, 1, "characters")]


@contextmanager
def _workspace(source: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(source, Path(folder, _NAME))
        yield Path(folder)
