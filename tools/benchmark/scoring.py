"""Runs the product on one bug, through its command line, and scores the answer."""

import json
import re
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from benchmark.designs import Bug, Design, PlainRun

Outcome = Literal["fixed", "passes otherwise", "false fix"]
PLAIN_SECONDS = 120


class NoAnswer(Exception):
    pass


@dataclass
class Score:
    rank: int | None = None
    seconds: float | None = None
    fix: Outcome | None = None
    simulations: int | None = None  # To the first fix.
    problem: str = ""
    confidence: str = ""  # Of the first fix.
    origin: str = ""  # Likewise: the search, or a model.
    is_on_the_line: bool = False  # Likewise, though its log may differ from the correct design's.

    def __str__(self) -> str:
        parts = [f"rank {self.rank or '-'}", self.fix, self.confidence, "by the model" * (self.origin == "model")]
        parts.append(f"{self.simulations} simulations" if self.simulations else "")
        return ", ".join(map(str, filter(None, [*parts, self.seconds and f"{self.seconds:.1f} s", self.problem])))


def score(design: Design, bug: Bug, fix_options: list[str] | None) -> Score:
    """Scores `waveform_trace`, or `debug --fix` if there are options for it. No answer counts as a miss."""
    with design.copy(bug) as root:
        try:
            if fix_options is None:
                run = _call(root, "simulation", rtlPath=design.rtl, tbPath=design.testbench)
                log, dump = _text(run), run["structuredContent"]["vcdPaths"][0]
                start = time.monotonic()
                trace = _call(root, "waveform_trace", verilogPath=design.rtl, simOutput=log, vcdPath=dump)
                if trace["isError"]:
                    raise NoAnswer(_text(trace))
                answer = trace["structuredContent"]
            else:
                start = time.monotonic()
                answer = _agent(root, "debug", design.rtl, design.testbench, "--json", *fix_options)
        except (NoAnswer, LookupError, subprocess.TimeoutExpired) as problem:
            return Score(problem=f"no answer: {problem!r}"[:300])
    ranks = (rank for rank, suspect in enumerate(answer.get("suspects", ()), 1) if _names(suspect, bug))
    result = Score(next(ranks, None), time.monotonic() - start)
    if answer.get("fixes"):
        result.fix, result.simulations = judge_fix(design, bug, answer["fixes"][0]), answer["simulationsToFirstFix"]
        result.confidence, result.is_on_the_line = answer["fixes"][0]["confidence"], _names(answer["fixes"][0], bug)
        result.origin = answer["fixes"][0]["origin"]
    return result


def verdict(design: Design, bug: Bug | None) -> str:
    with design.copy(bug) as root:
        run = _call(root, "simulation", rtlPath=design.rtl, tbPath=design.testbench)
    return str(run.get("structuredContent", {}).get("verdict") or _text(run))


def judge_fix(design: Design, bug: Bug, fix: dict[str, Any]) -> Outcome:
    """By a plain Icarus run, against the correct design's log."""
    with design.copy(bug) as root, design.copy() as correct:
        diff = fix["diff"].encode("utf-8", "surrogateescape")
        applied = subprocess.run(["git", "apply"], cwd=root, input=diff, capture_output=True)
        if applied.returncode or (root / design.testbench).read_bytes() != (correct / design.testbench).read_bytes():
            return "false fix"
        got, wanted = design.run_plainly(root, PLAIN_SECONDS), design.run_plainly(correct, PLAIN_SECONDS)
    if got is None or wanted is None or _wording(got) != _wording(wanted):
        return "false fix"
    return "fixed" if got == wanted and _names(fix, bug) else "passes otherwise"


def summary(scores: list[Score], with_fixes: bool) -> str:
    def share(count: int) -> str:
        return f"{count} ({count / len(scores):.0%})"

    ranks, fixes = [it.rank for it in scores if it.rank], [it.fix for it in scores]
    parts = [f"first {share(ranks.count(1))}", f"first five {share(sum(rank <= 5 for rank in ranks))}"]
    if with_fixes:
        parts += [f"fixed {share(fixes.count('fixed'))}", f"passes otherwise {fixes.count('passes otherwise')}"]
        parts.append(f"false fixes {fixes.count('false fix')}")
        parts.append(f"first fix on the line {share(sum(it.is_on_the_line for it in scores))}")
        sure = [it.is_on_the_line for it in scores if it.confidence == "high"]
        parts.append(f"high confidence {len(sure)}, of which on another line {sure.count(False)}")
    if unanswered := sum(bool(it.problem) for it in scores):
        parts.append(f"no answer {unanswered}")
    if seconds := [it.seconds for it in scores if it.seconds]:
        parts.append(f"median {statistics.median(seconds):.1f} s")
    if simulations := [it.simulations for it in scores if it.simulations]:
        parts.append(f"median {statistics.median(simulations):g} simulations to the first fix")
    return f"{len(scores)} bugs: {', '.join(parts)}"


def _wording(run: PlainRun) -> tuple[int, list[bytes]]:
    """Another passing design may take more cycles and print other digests, but `0 errors` must stay `0 errors`."""
    return run.exit_code, re.sub(
        rb"\b[0-9a-f]{8,}\b(?<!0{8})|\b[0-9a-f]*[1-9][0-9a-f]*\b|\d*[1-9]\d*", b"N", run.log
    ).split()


def _names(place: dict[str, Any], bug: Bug) -> bool:
    return (place["file"], place["line"]) in bug.accepted


def _text(result: dict[str, Any]) -> str:
    return "".join(item["text"] for item in result["content"] if item["type"] == "text")


def _call(root: Path, tool: str, **arguments: str) -> Any:
    return _agent(root, "call", tool, "-", stdin=json.dumps(arguments))


def _agent(root: Path, *words: str, stdin: str = "") -> Any:
    command = [sys.executable, "-m", "iccoder_agent", *words]
    done = subprocess.run(command, cwd=root, input=stdin.encode(), capture_output=True, timeout=1800)
    try:
        return json.loads(done.stdout)
    except ValueError:
        raise NoAnswer(done.stderr.decode(errors="replace")[-250:]) from None
