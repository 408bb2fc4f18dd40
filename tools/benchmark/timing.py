"""Whole processes, timed from their start to their end."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmark.designs import BenchmarkError

AGENT = (sys.executable, "-m", "iccoder_agent")
# The user's settings must not change what is measured, and an installed program has its bytecode.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith("ICCODER_") and name != "PYTHONDONTWRITEBYTECODE"
}


class Run(NamedTuple):
    seconds: float
    output: str


def run(command: Sequence[str], folder: Path, exit_codes: Sequence[int] = (0,), **variables: str) -> Run:
    start, environment = time.perf_counter(), ENVIRONMENT | variables
    done = subprocess.run(
        command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    seconds = time.perf_counter() - start
    if done.returncode not in exit_codes:
        said = (done.stderr or done.stdout)[-500:]
        raise BenchmarkError(f"`{' '.join(command)[:200]}` ended with {done.returncode} in {folder}: {said}")
    return Run(seconds, done.stdout)


def call(folder: Path, tool: str, /, **arguments: str) -> tuple[float, dict[str, Any]]:
    """One tool call in a process of its own. Gives the seconds and the structured result."""
    seconds, output = run([*AGENT, "call", tool, json.dumps(arguments)], folder, (0, 1))
    if not (found := json.loads(output).get("structuredContent")):
        raise BenchmarkError(f"{tool} failed in {folder}: {output[:500]}")
    return seconds, found


def medians(rounds: int, *works: Callable[[], float]) -> list[float]:
    """The works take turns, so that a drift in the machine's speed touches them alike."""
    return [statistics.median(each) for each in zip(*([work() for work in works] for _ in range(rounds)), strict=True)]
