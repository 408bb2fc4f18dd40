"""Measures each speed target beside its baseline, and prints a Markdown table. See docs/performance.md.

Exits with 1 if a target is missed, and with 2 if a row could not be measured.
"""

import argparse
import asyncio
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmark import daemon_rows, process_rows, source_rows
from benchmark.designs import BenchmarkError, Design
from benchmark.inputs import Inputs
from benchmark.table import HEADING, Row, Unmeasured

_ROWS: dict[str, Callable[[Inputs, argparse.Namespace], Sequence[Row | Unmeasured]]] = {
    "read": lambda inputs, _: asyncio.run(daemon_rows.file_read(inputs)),
    "simulation": lambda inputs, _: process_rows.simulation(inputs),
    "summary": lambda inputs, _: asyncio.run(daemon_rows.summary(inputs)),
    "query": lambda inputs, _: asyncio.run(daemon_rows.query(inputs)),
    "lint": lambda inputs, options: asyncio.run(source_rows.lint(inputs, options.picorv32)),
    "edit": lambda _, options: source_rows.edit(options.picorv32),
    "cold-trace": lambda inputs, options: process_rows.cold_trace(inputs, options.wave_mcp),
    "long-trace": lambda inputs, options: process_rows.long_trace(inputs, options.long_run),
    "help": lambda inputs, _: process_rows.help_text(inputs),
    "scaling": lambda inputs, _: asyncio.run(daemon_rows.scaling(inputs)),
    "verilator": lambda inputs, _: process_rows.verilator(inputs),
    "regress": lambda inputs, _: process_rows.regress(inputs),
}
_ON_REQUEST = ("verilator", "regress")


def _parse(words: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(_ROWS)} (default: all but the last two)")
    parser.add_argument("--wave-mcp", metavar="PROGRAM", help="wave-mcp, installed in an environment of its own")
    parser.add_argument(
        "--long-run", nargs=3, metavar=("WORKSPACE", "RTL", "TB"), help="a failing design for long-trace"
    )
    parser.add_argument("--picorv32", type=Path, metavar="FILE", help="picorv32.v, for lint and edit")
    parser.add_argument("--scale", type=float, default=1, help="shrinks the inputs; the targets are meant for 1")
    default_cache = Path(tempfile.gettempdir(), f"iccoder-performance-{os.getuid()}")
    parser.add_argument("--cache", type=Path, default=default_cache, help="where generated inputs are kept")
    options = parser.parse_args(words)
    if unknown := [name for name in options.rows if name not in _ROWS]:
        parser.error(f"there is no row {unknown[0]!r}; the rows are {', '.join(_ROWS)}")
    if not options.scale > 0:
        parser.error("--scale must be above 0")
    if options.wave_mcp:
        if not (program := shutil.which(options.wave_mcp)):
            parser.error(f"{options.wave_mcp} is not a program; give the path of bin/wave-mcp")
        options.wave_mcp = Path(program).absolute()
    if options.long_run:
        workspace, *names = options.long_run
        if any(Path(name).is_absolute() or not Path(workspace, name).exists() for name in names):
            parser.error(f"--long-run needs RTL and TB to exist in {workspace}, and to be relative to it")
        options.long_run = Design(Path(workspace), *names)
    return options


def main(words: Sequence[str] | None = None) -> int:
    options = _parse(words)
    options.cache.mkdir(parents=True, exist_ok=True)
    inputs, code = Inputs(options.cache.resolve(), options.scale), 0
    print(HEADING, flush=True)
    for name in options.rows or [name for name in _ROWS if name not in _ON_REQUEST]:
        try:
            rows = _ROWS[name](inputs, options)
        except (BenchmarkError, OSError) as error:  # The other rows are still worth their minutes.
            print(f"{name}: {str(error) or type(error).__name__}", file=sys.stderr)
            rows, code = [Unmeasured(name, "it failed")], 2
        print(*rows, sep="\n", flush=True)
        code = max(code, *(int(row.is_missed) for row in rows))
    return code


if __name__ == "__main__":
    sys.exit(main())
