"""Runs one job so that whatever befalls it is a result, and the others go on."""

import shutil
import time
from dataclasses import replace
from pathlib import Path

from iccoder_agent.errors import Cancelled, IccoderError, describe_os_error
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.regress.model import SeedResult
from iccoder_agent.sim.case import Job, Seed
from iccoder_agent.sim.result import RunResult
from iccoder_agent.sim.run import Build
from iccoder_agent.workspace.paths import Workspace

_TAIL_LINES, _TAIL_CHARACTERS = 40, 8000


class JobRunner:
    """Builds the job in `folder`. Its seeds may then run at the same time."""

    def __init__(self, workspace: Workspace, job: Job, folder: Path, cancel: Cancel) -> None:
        self._name, self._folder = job.case.name, folder
        self.build: Build | None = None
        self._problem = ""
        started = time.monotonic()
        try:
            self.build = Build(workspace, job.case, folder, cancel)
        except Cancelled:
            raise
        except Exception as error:
            self._problem = _explained(error)
        self._share = (time.monotonic() - started) / len(job.seeds)

    def run(self, seed: Seed) -> SeedResult:
        started, folder = time.monotonic(), self._folder / f"seed-{seed}"
        result = SeedResult(self._name, seed, "error", self._problem)
        try:
            if self.build:
                folder.mkdir(parents=True)
                run = _brief(self.build.run(seed, folder, with_data=True))
                result = replace(result, verdict=run.verdict, reason=run.reason, data=run.data, run=run)
        except Cancelled:
            raise
        except Exception as error:
            result = replace(result, reason=_explained(error))
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        return replace(result, seconds=self._share + time.monotonic() - started)


def _brief(run: RunResult) -> RunResult:
    """Thousands are kept at once."""
    log = run.output or "\n".join(map(str, run.diagnostics[:_TAIL_LINES]))
    tail = "\n".join(log[-_TAIL_CHARACTERS:].rstrip("\n").split("\n")[-_TAIL_LINES:])
    errors = [item for item in run.diagnostics if item.severity == "error"][:_TAIL_LINES]
    return replace(run, output=tail, log=replace(run.log, failures=()), diagnostics=errors, written=())


def _explained(error: Exception) -> str:
    if isinstance(error, IccoderError):
        return str(error)
    if isinstance(error, OSError):
        return f"Cannot use the run folder: {describe_os_error(error)}."
    return f"internal error, please report it: {error!r}"
