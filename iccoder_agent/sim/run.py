"""The one way to run a test: build it, run it in a mirror of the workspace, and judge what it printed."""

import threading
import time
from dataclasses import replace
from pathlib import Path

from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.child import Finished, run_confined
from iccoder_agent.process.confine import Grants, choose_sandbox
from iccoder_agent.process.leftovers import remove
from iccoder_agent.sim.case import Seed, TestCase
from iccoder_agent.sim.data_files import data_digests, data_file
from iccoder_agent.sim.diagnostic import Diagnostic
from iccoder_agent.sim.fence import DURATION_REACHED, Separator
from iccoder_agent.sim.log.notices import run_diagnostics
from iccoder_agent.sim.log.reader import Log, read_log
from iccoder_agent.sim.log.watcher import Watcher
from iccoder_agent.sim.mirror import DUMP_NAME, FileUse, build_mirror, stays_inside
from iccoder_agent.sim.result import RunResult, Verdict
from iccoder_agent.sim.selection import Builder, Built
from iccoder_agent.sim.simulator import BuildFailure, BuildOptions, Program
from iccoder_agent.sim.staging import real_name, with_real_names
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.settings import Limits
from iccoder_agent.workspace.text import decode_loosely, to_lf


def run_case(workspace: Workspace, case: TestCase, folder: Path, cancel: Cancel, *, dump: bool) -> RunResult:
    """With the whole log left in the folder, as `output.log`."""
    result = Build(workspace, case, folder, cancel, BuildOptions(dump)).run(case.seed, folder)
    remove(log := folder / "output.log")  # The run may have taken the name.
    log.write_text(result.output, "utf-8", "replace")
    return result


class Build:
    """A test case, built in `folder`. Its seeds may run at the same time, each in a folder of its own."""

    def __init__(
        self, workspace: Workspace, case: TestCase, folder: Path, cancel: Cancel, options: BuildOptions | None = None
    ) -> None:
        if not case.sources.tops:
            raise IccoderError("The testbench defines no module; name the file that holds its top module.")
        self._workspace, self._case, self._cancel = workspace, case, cancel
        self._builder = Builder(workspace, case, folder, options or BuildOptions(), cancel)
        self._built, self._rebuilding = self._builder.build(), threading.Lock()
        is_unconfined = choose_sandbox(workspace.settings.sandbox) == "check"
        if is_unconfined and (refusal := _unsafe_use(workspace, case.sources, self.file_use)):
            self._built = replace(self._built, program=BuildFailure([Diagnostic("error", "", 0, refusal)]))

    @property
    def file_use(self) -> FileUse:
        program = self._built.program
        return program.file_use | self._built.linkage.file_use if isinstance(program, Program) else FileUse()

    @property
    def errors(self) -> list[Diagnostic]:
        """Why it was not built."""
        failure = self._built.program
        return [it for it in failure.diagnostics if it.severity == "error"] if isinstance(failure, BuildFailure) else []

    def run(self, seed: Seed, folder: Path, *, until_failure: bool = False, with_data: bool = False) -> RunResult:
        """`with_data` fills in `RunResult.data`, which costs two more reads of each data file."""
        built = self._built
        if isinstance(built.program, BuildFailure):
            return _not_built(built, built.program)
        before = self._data() if with_data else None
        result = self._execute(built, built.program, seed, folder, until_failure)
        if isinstance(result, BuildFailure):
            with self._rebuilding:
                if self._built is built:
                    self._built = self._builder.after_failure(replace(built, program=result))
            return self.run(seed, folder, until_failure=until_failure, with_data=with_data)
        return replace(result, data=before) if before is not None and before == self._data() else result

    def _execute(
        self, built: Built, program: Program, seed: Seed, folder: Path, until_failure: bool
    ) -> RunResult | BuildFailure:
        workspace, case, simulator = self._workspace, self._case, built.simulator
        seeding = [] if seed is None else [f"seed={seed}", f"SEED={seed}", simulator.seed_plusarg(seed)]
        plusargs = [*seeding, *case.plusargs]  # $value$plusargs takes the first match.
        mirror = build_mirror(workspace, case.sources, self.file_use, plusargs, folder, self._cancel)
        watcher, started = Watcher(case.patterns, until_failure and not case.driver), time.monotonic()
        grants = Grants([*program.installation, *built.linkage.installation], [str(program.path), *mirror.readable])
        environment = {
            **program.environment,
            **built.linkage.environment,
            **(case.driver.environment(seed, folder) if case.driver else {}),
        }
        try:
            finished = run_confined(
                [*program.command, *(f"+{argument}" for argument in plusargs)], cwd=mirror.cwd, folder=folder,
                grants=grants, settings=workspace.settings, cancel=self._cancel, timeout=case.timeout,
                watcher=watcher.see, environment=environment,
            )  # fmt: skip
            seconds = time.monotonic() - started
        finally:
            written = mirror.written()
        separator, dump = Separator(), mirror.cwd / DUMP_NAME
        output = with_real_names(to_lf(decode_loosely(separator.feed(finished.output) + separator.rest())))
        if finished.status and (refusal := simulator.refusal(program, output, case)):
            return refusal
        log, notes = read_log(output, case.patterns, case.sources.files), [*built.notes, *program.notes, *mirror.notes]
        if log.verdict == "fail" and not log.missing_data:  # A C++ bench may swallow the simulator's own warning.
            absent = (name for name in self.file_use.loaded if not data_file(workspace, case.sources, name))
            notes += (f"The sources load {real_name(name)}, which is not in the workspace." for name in absent)
        if DURATION_REACHED.encode() in separator.ours:
            notes.append(f"The run ended at its duration, {case.duration}.")
        result = RunResult(
            *_verdict(finished, log, output, case, workspace.limits), simulator.name, output, log,
            diagnostics=[*program.warnings, *run_diagnostics(output, case.sources.files)], notes=notes,
            dump=dump if dump in written else None, written=[path for path in written if path != dump], seconds=seconds,
        )  # fmt: skip
        return (
            case.driver.judge(result, None if finished.stopped_by else finished.status, folder)
            if case.driver
            else result
        )

    def _data(self) -> dict[str, str] | None:
        use, sources = self.file_use, self._case.sources
        if use.computed or not all(stays_inside(self._workspace, sources, name) for name in use.named):
            return None
        return data_digests(self._workspace, sources, use.named)


def _not_built(built: Built, failure: BuildFailure) -> RunResult:
    first = next((str(item) for item in failure.diagnostics if item.severity == "error"), "it was not built")
    verdict: Verdict = "timeout" if failure.timed_out else "compile_error"
    return RunResult(verdict, first, built.simulator.name, diagnostics=failure.diagnostics, notes=built.notes)


def _verdict(finished: Finished, log: Log, output: str, case: TestCase, limits: Limits) -> tuple[Verdict, str]:
    so_far = f"; by then it had printed: {log.line}" if log.line else ""
    if log.missing_data:
        return "fail", log.line
    if finished.stopped_by == "timeout":
        limit = f"its limit of {case.timeout:g} s" if case.timeout else limits.cite("timeout")
        return "timeout", f"stopped at {limit}; add a $finish, give a duration, or look for a zero-delay loop{so_far}"
    if finished.stopped_by in ("max_log", "max_dump"):
        return "fail", f"stopped at {limits.cite(finished.stopped_by)}; add a $finish or give a duration{so_far}"
    if log.verdict == "fail":
        return "fail", log.line
    if finished.status and ("bad_alloc" in output or "out of memory" in output):
        return "fail", f"the simulation passed {limits.cite('max_memory')}"
    if finished.status or finished.stopped_by:
        return "fail", f"the simulation ended with status {finished.status}"
    if log.verdict == "unchecked" and case.patterns.passes:
        return "fail", f"the pass banner never came: no line matches {' or '.join(case.patterns.passes)}"
    return log.verdict, log.line or "the log says neither that it passed nor that it failed"


def _unsafe_use(workspace: Workspace, sources: Sources, use: FileUse) -> str | None:
    if use.computed:
        return (
            f"{use.computed[0]} is given a computed file name, which cannot be checked without a kernel sandbox; "
            "use a literal name, or install bubblewrap."
        )
    outside = next((name for name in use.named if not stays_inside(workspace, sources, name)), None)
    return outside and f"{real_name(outside)!r} is outside the workspace; use a relative path inside it."
