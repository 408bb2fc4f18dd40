"""Which test case made a dump. A dump does not say, and a trace with other parameters would be of another design."""

import hashlib
import os
from contextlib import suppress
from dataclasses import replace

import msgspec

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.sim.case import Seed, TestCase
from iccoder_agent.sim.resolve import Request, resolve
from iccoder_agent.sim.result import RunResult
from iccoder_agent.workspace import state
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import load_project

_FILE = "dumps.json"
_MOST_DUMPS = 100


class Origin(msgspec.Struct):
    request: Request
    name: str  # Of the test, where the request stands for several.
    simulator: str
    stamp: tuple[int, int] = (0, 0)
    seed: Seed = None
    seconds: float = 0
    outcome: str = ""  # See `outcome_of`.
    words: tuple[str, ...] = ()  # Of memories, that it holds.


class _Stored(msgspec.Struct):
    dumps: dict[str, Origin] = {}


def record_origin(workspace: Workspace, dumps: list[str], request: Request, case: TestCase, run: RunResult) -> None:
    details = case.seed, run.seconds, outcome_of(run), case.dumped_words
    with suppress(IccoderError, OSError), state.locked(workspace):
        kept = [(path, origin) for path, origin in _load(workspace).items() if path not in dumps]
        kept += [(path, Origin(request, case.name, run.simulator, _stamp(workspace, path), *details)) for path in dumps]
        state.save(workspace, _FILE, _Stored(dict(kept[-_MOST_DUMPS:])), durable=False)


def outcome_of(run: RunResult) -> str:
    """The verdict and a digest of the log, by which another run can be known to have gone the same way.

    What follows the last failure is left out, since what else is printed at the instant of `$finish` is a race.
    """
    last = run.log.failures[-1].line if run.log.failures else ""
    told = "".join(run.output.rpartition(last)[:2]) if last and last in run.output else run.output
    return f"{run.verdict} {hashlib.sha256(told.encode('utf-8', 'replace')).hexdigest()[:16]}"


def origin_of(workspace: Workspace, dump: str) -> Origin | None:
    origin = _load(workspace).get(dump)
    return origin if origin and origin.stamp == _stamp(workspace, dump) else None


def case_for_dump(index: Index, rtl: str, origin: Origin) -> TestCase | None:
    """The one that made it, as its files now stand."""
    with suppress(IccoderError):  # The test may have been renamed since.
        for job in resolve(
            index, load_project(index.workspace), replace(origin.request, rtl=origin.request.rtl or rtl)
        ):
            if job.case.name == origin.name and _uses_any(index, job.case.sources, rtl):
                return replace(job.case, seed=origin.seed).as_run_by(origin.simulator)
    return None


def _uses_any(index: Index, sources: Sources, rtl: str) -> bool:
    """The caller may mean another copy of the design than the one that was simulated."""
    return not rtl or bool(gather(index, rtl).files.keys() & sources.files.keys())


def changed_since(workspace: Workspace, sources: Sources, dump: str) -> list[str]:
    made = os.path.getmtime(workspace.root / dump)
    on_disk = filter(workspace.find_file, sources.files)  # A Makefile may have generated some.
    return [path for path in on_disk if os.path.getmtime(workspace.root / path) > made]


def _load(workspace: Workspace) -> dict[str, Origin]:
    with suppress(IccoderError):
        return (state.load(workspace, _FILE, _Stored) or _Stored()).dumps
    return {}


def _stamp(workspace: Workspace, path: str) -> tuple[int, int]:
    status = os.stat(workspace.root / path)
    return status.st_size, status.st_mtime_ns
