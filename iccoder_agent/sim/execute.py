"""Runs a compiled program under `vvp` and judges what it printed."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from iccoder_agent.design.sources import Sources
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.child import Finished, run_confined
from iccoder_agent.process.confine import Grants, choose_sandbox
from iccoder_agent.process.icarus import find_icarus
from iccoder_agent.sim.diagnostics import Diagnostic, compile_diagnostics, run_diagnostics
from iccoder_agent.sim.mirror import DUMP_NAME, build_mirror, stays_inside
from iccoder_agent.sim.program import FileUse, file_use
from iccoder_agent.sim.staging import real_name, with_real_names
from iccoder_agent.sim.verdict import apart_from_notices, classify, judge
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import Patterns
from iccoder_agent.workspace.settings import Limits
from iccoder_agent.workspace.text import decode_loosely, to_lf

Verdict = Literal["pass", "fail", "unchecked", "compile_error", "timeout"]

DURATION_MARK = "iccoder: duration reached"
MISSING_DATA = re.compile(r"\$readmem[hb]: Unable to open (.+) for reading")
_OUR_NOISE = re.compile(
    rf"^(?:(?:VCD|FST) (?:info|warning): .*(?:\n {{8,}}\S.*)?|\.\./last\.v:\d+: .*)\n|{DURATION_MARK}\n", re.MULTILINE
)


@dataclass(frozen=True)
class RunOptions:
    patterns: Patterns = field(default_factory=Patterns)
    plusargs: Sequence[str] = ()
    dump: bool = True
    timeout: float | None = None
    most_failures: int | None = None  # Stop the run after this many failing lines.
    needs_data: bool = False  # Stop at a data file that cannot be opened: a CPU with no program never finishes.


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    reason: str  # The line that decided, or what else did.
    output: str = ""
    diagnostics: Sequence[Diagnostic] = ()
    dump: Path | None = None
    written: Sequence[Path] = ()
    seconds: float = 0.0
    reached_duration: bool = False

    @property
    def is_error(self) -> bool:
        return self.verdict not in ("pass", "unchecked")


def execute(
    workspace: Workspace, sources: Sources, program: Path, folder: Path, options: RunOptions, cancel: Cancel
) -> Outcome:
    use = file_use(program)
    if choose_sandbox(workspace.settings.sandbox) == "check" and (refusal := _unsafe_use(workspace, use)):
        return Outcome("compile_error", refusal, diagnostics=[Diagnostic("error", "", 0, refusal)])
    icarus = find_icarus()
    mirror = build_mirror(workspace, sources.testbench, use, folder)
    plusargs = ["+" + argument.lstrip("+") for argument in options.plusargs]
    started = time.monotonic()
    try:
        finished = run_confined(
            [icarus.vvp, "-n", "-i", str(program), "-vcd" if options.dump else "-none", *plusargs],
            cwd=mirror.cwd, folder=folder, grants=Grants(icarus.readable, [str(program), *mirror.readable]),
            settings=workspace.settings, cancel=cancel, timeout=options.timeout, watcher=_failure_counter(options),
        )  # fmt: skip
    finally:
        written = mirror.written()
    seconds = time.monotonic() - started
    raw = to_lf(decode_loosely(finished.output))
    output = with_real_names(_OUR_NOISE.sub("", raw))
    if finished.status and f"{program.name}: Program not runnable" in output:
        problems = compile_diagnostics(output.rpartition("\n" + str(program))[0], sources.files)
        return Outcome("compile_error", str(problems[0]) if problems else output, diagnostics=problems)
    dump = mirror.cwd / DUMP_NAME
    return Outcome(
        *_verdict(finished, apart_from_notices(output, sources.files), options, workspace.limits),
        output=output,
        diagnostics=run_diagnostics(output, sources.files),
        dump=dump if dump in written else None,
        written=[path for path in written if path != dump],
        seconds=seconds,
        reached_duration=DURATION_MARK in raw,
    )


def _verdict(finished: Finished, output: str, options: RunOptions, limits: Limits) -> tuple[Verdict, str]:
    judgement = judge(output, options.patterns)
    so_far = f"; by then it had printed: {judgement.line}" if judgement.line else ""
    if finished.stopped_by == "timeout":
        limit = f"its limit of {options.timeout:g} s" if options.timeout else limits.cite("timeout")
        return "timeout", f"stopped at {limit}; add a $finish, give a duration, or look for a zero-delay loop{so_far}"
    if finished.stopped_by in ("max_log", "max_dump"):
        return "fail", f"stopped at {limits.cite(finished.stopped_by)}; add a $finish or give a duration{so_far}"
    if judgement.verdict == "fail":
        return "fail", judgement.line
    if finished.status and ("bad_alloc" in output or "out of memory" in output):
        return "fail", f"the simulation passed {limits.cite('max_memory')}"
    if finished.status or finished.stopped_by:
        return "fail", f"vvp ended abnormally, with status {finished.status}"
    return judgement.verdict, judgement.line or "the log says neither that it passed nor that it failed"


def _failure_counter(options: RunOptions) -> Callable[[bytes], bool] | None:
    if options.most_failures is None:
        return _missing_data_watcher(options.patterns) if options.needs_data else None
    pending, remaining = b"", options.most_failures

    def watch(piece: bytes) -> bool:
        nonlocal pending, remaining
        *lines, pending = (pending[-4096:] + piece).split(b"\n")
        for line in lines:
            remaining -= remaining > 0 and classify(decode_loosely(line), options.patterns) == "fail"
        return remaining <= 0

    return watch


def _missing_data_watcher(patterns: Patterns) -> Callable[[bytes], bool]:
    pending = b""

    def watch(piece: bytes) -> bool:
        nonlocal pending
        whole, _, pending = (pending[-4096:] + piece).rpartition(b"\n")
        lines = decode_loosely(whole).split("\n") if b"Unable to open" in whole else ()
        return any(MISSING_DATA.search(line) and classify(line, patterns) == "fail" for line in lines)

    return watch


def _unsafe_use(workspace: Workspace, use: FileUse) -> str | None:
    if use.computed:
        return (
            f"{use.computed[0]} is given a computed file name, which cannot be checked without a kernel sandbox; "
            "use a literal name, or install bubblewrap."
        )
    outside = next((name for name in (*use.read, *use.written) if not stays_inside(workspace, name)), None)
    return outside and f"{real_name(outside)!r} is outside the workspace; use a relative path inside it."
