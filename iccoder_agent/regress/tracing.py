"""Runs one member of each group of failures again, with a dump, and traces it."""

import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from iccoder_agent.design.scan import mask
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import Cancelled, IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.worker import Worker
from iccoder_agent.regress.model import Group, Job
from iccoder_agent.regress.running import job_harness, run_options
from iccoder_agent.sim.compiler import CompileOptions, compile_design
from iccoder_agent.sim.execute import MISSING_DATA, execute
from iccoder_agent.sim.runs import run_folder
from iccoder_agent.sim.simulate import failed_compile
from iccoder_agent.trace.result import Debugged, Suspect
from iccoder_agent.workspace.paths import Workspace

_HANG_SECONDS = 1.0  # Of a test that never ends, the start is enough, and more would fill the disk.
_DUMP_SLOWDOWN = 3


def is_traceable(group: Group) -> bool:
    """Without its data a sound design fails too, and its lines would be blamed for nothing."""
    first = group.members[0]
    return first.verdict in ("fail", "timeout") and not MISSING_DATA.search(first.first_error)


def trace_groups(
    workspace: Workspace,
    worker: Worker,
    groups: Sequence[Group],
    jobs: Mapping[str, Job],
    slots: int,
    cancel: Cancel,
    on_start: Callable[[Group], None],
) -> None:
    """Fills in each group's `debugged` or `note`."""

    def trace(number: int, group: Group) -> None:
        try:
            cancel.check()
            on_start(group)
            _trace(workspace, worker, group, jobs[group.members[0].name], folder / str(number), cancel)
        except Cancelled:
            group.note = "Not traced: the run was interrupted."
        except Exception as error:  # The verdicts stand, and must be reported, whatever befalls a trace.
            group.note = f"Not traced: {error if isinstance(error, IccoderError) else repr(error)}"

    with run_folder(workspace) as folder, ThreadPoolExecutor(slots) as pool:
        list(pool.map(trace, range(1, len(groups) + 1), groups))


def share_findings(group: Group, job: Job | None) -> None:
    first, found = group.members[0], group.debugged
    suspects = found.trace.suspects if found and found.trace else []
    if not is_traceable(group) and first.place and job:
        suspects = [Suspect(*first.place, "Icarus's first error", job.sources.line(*first.place).strip())]
    first.dump = found.dump if found else None
    for member in group.members:
        member.suspects = suspects


def _trace(workspace: Workspace, worker: Worker, group: Group, job: Job, folder: Path, cancel: Cancel) -> None:
    test = group.members[0]
    limit = job.timeout or workspace.limits.timeout
    limit = min(limit, _HANG_SECONDS) if test.verdict == "timeout" else limit * _DUMP_SLOWDOWN
    build = CompileOptions(job_harness(job, dump=True), job.parameters)
    compiled = compile_design(job.sources, folder, build, workspace.settings, cancel)
    if compiled.program is None:
        raise IccoderError(failed_compile(compiled).reason)
    options = replace(run_options(job, test.seed, dump=True), timeout=limit)
    outcome = execute(workspace, job.sources, compiled.program, folder, options, cancel)
    (folder / "output.log").write_text(outcome.output, "utf-8", "replace")
    if not outcome.is_error:
        raise IccoderError(f"run again with a dump, its verdict was {outcome.verdict}.")
    if not outcome.dump:
        raise IccoderError("the simulation ended before it wrote a dump.")
    dump = outcome.dump.relative_to(workspace.root).as_posix()
    group.debugged = Debugged(test.verdict, test.first_error, job.sources, dump)
    group.debugged.trace = worker.call(
        "trace.tracer:trace_run", workspace, _as_elaborated(job), dump, outcome.output, cancel=cancel
    )


def _as_elaborated(job: Job) -> Sources:
    """The tracer knows only the text, so the test's parameters are written into a copy of it, line for line."""
    sources, path = job.sources, job.sources.testbench or ""
    for name, value in job.parameters.items():
        text, units = sources.files[path].text, sources.files[path].facts.units
        masked, top = mask(text), next(unit for unit in units if unit.name == sources.tops[0])
        declaration = re.compile(rf"\bparameter\b[^;]*?(?<![\w$]){re.escape(name)}\s*=(?!=)")
        if found := declaration.search(masked, top.start, top.end):
            end, depth = found.end(), 0
            while end < len(masked) and (depth or masked[end] not in ",;)"):
                depth += (masked[end] in "([{") - (masked[end] in ")]}")
                end += 1
            newlines = "\n" * text.count("\n", found.end(), end)
            sources = sources.with_texts({path: f"{text[: found.end()]} {value}{newlines}{text[end:]}"})
    return sources
