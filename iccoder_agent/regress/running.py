"""Runs one job: a compile, then each seed in a folder of its own."""

import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from iccoder_agent.errors import Cancelled, IccoderError, describe_os_error
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.regress.data_files import data_digests
from iccoder_agent.regress.model import Job, Seed, SeedResult
from iccoder_agent.sim.compiler import CompileOptions, compile_design
from iccoder_agent.sim.execute import Outcome, RunOptions, execute
from iccoder_agent.sim.mirror import stays_inside
from iccoder_agent.sim.program import file_use
from iccoder_agent.sim.simulate import failed_compile, harness
from iccoder_agent.workspace.paths import Workspace

_TAIL_LINES, _TAIL_CHARACTERS = 40, 8000
# Called once with a seed, $urandom goes on from it when called with none. The factor sets near seeds apart.
_SEEDING = """
integer seed, skipped, drawn;
initial if ($value$plusargs("seed=%d", seed)) begin
    seed = (seed + 1) * 32'h9e3779b1; skipped = seed[15:0]; drawn = $urandom(seed);
    {}
end"""
_SKIP_DRAWS = "repeat (skipped) drawn = $random;"  # With no argument it has one sequence, and no way to be seeded.
_BARE_RANDOM = re.compile(r"\$random\b(?!\s*\(\s*[^\s)])")


def job_harness(job: Job, *, dump: bool) -> str:
    body = harness(job.sources, job.duration, dump=dump)
    if job.seeds == (None,):
        return body
    draws = any(_BARE_RANDOM.search(source.text) for source in job.sources.files.values())
    return body + _SEEDING.format(_SKIP_DRAWS * draws)


def run_options(job: Job, seed: Seed, *, dump: bool) -> RunOptions:
    # Ours come first, since $value$plusargs takes the first match.
    seeding = () if seed is None else (f"seed={seed}", f"SEED={seed}")
    return RunOptions(job.patterns, (*seeding, *job.plusargs), dump, job.timeout, needs_data=True)


class Build:
    """A job, compiled in `folder`. Its seeds may run at the same time."""

    def __init__(self, workspace: Workspace, job: Job, folder: Path, cancel: Cancel) -> None:
        self._workspace, self._job, self._folder, self._cancel = workspace, job, folder, cancel
        started = time.monotonic()
        self._program = self._compile()
        self._share = (time.monotonic() - started) / len(job.seeds)

    def run(self, seed: Seed) -> SeedResult:
        started = time.monotonic()
        try:
            result = self._program if isinstance(self._program, SeedResult) else self._execute(self._program, seed)
        except Cancelled:
            raise
        except Exception as error:  # Whatever befalls one test, the others go on.
            result = self._unrunnable(error)
        return replace(result, seed=seed, seconds=self._share + time.monotonic() - started)

    def _compile(self) -> Path | SeedResult:
        job = self._job
        try:
            options = CompileOptions(job_harness(job, dump=False), job.parameters)
            compiled = compile_design(job.sources, self._folder, options, self._workspace.settings, self._cancel)
            for item in compiled.diagnostics:
                # Icarus only warns, and the test would pass without testing what it says it does.
                if (unknown := re.search(r"parameter `?(\S+?)`? not found", item.message)) and not item.file:
                    raise IccoderError(f"{job.sources.tops[0]} has no parameter {unknown[1]}; correct iccoder.toml.")
            return compiled.program or self._result(failed_compile(compiled))
        except Cancelled:
            raise
        except Exception as error:
            return self._unrunnable(error)

    def _execute(self, program: Path, seed: Seed) -> SeedResult:
        workspace, job, use = self._workspace, self._job, file_use(program)
        names = (*use.read, *use.written)
        is_known = not use.computed and all(stays_inside(workspace, name) for name in names)
        before = data_digests(workspace, job.sources.testbench, names) if is_known else None
        with self._seed_folder(seed) as folder:
            options = run_options(job, seed, dump=False)
            outcome = execute(workspace, job.sources, program, folder, options, self._cancel)
        is_steady = before is not None and before == data_digests(workspace, job.sources.testbench, names)
        return replace(self._result(outcome), data=before if is_steady else None)

    @contextmanager
    def _seed_folder(self, seed: Seed) -> Iterator[Path]:
        folder = self._folder / f"seed-{seed}"
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _result(self, outcome: Outcome) -> SeedResult:
        log = outcome.output or "\n".join(map(str, outcome.diagnostics[:_TAIL_LINES]))
        tail = "\n".join(log[-_TAIL_CHARACTERS:].rstrip("\n").split("\n")[-_TAIL_LINES:])
        places = ((item.file, item.line) for item in outcome.diagnostics if item.severity == "error" and item.file)
        return SeedResult(self._job.name, None, outcome.verdict, outcome.reason, 0, tail, next(places, None))

    def _unrunnable(self, error: Exception) -> SeedResult:
        if isinstance(error, IccoderError):
            reason = str(error)
        elif isinstance(error, OSError):
            reason = f"Cannot use the run folder: {describe_os_error(error)}."
        else:
            reason = f"internal error, please report it: {error!r}"
        return SeedResult(self._job.name, None, "error", reason)
