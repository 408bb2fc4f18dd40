"""Runs jobs on this machine's cores."""

import queue
import shutil
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from iccoder_agent.errors import Cancelled
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.cores import usable_cores
from iccoder_agent.regress.model import SeedResult
from iccoder_agent.regress.running import JobRunner
from iccoder_agent.sim.case import Job, Seed
from iccoder_agent.sim.runs import run_folder
from iccoder_agent.workspace.paths import Workspace


class LocalExecutor:
    def __init__(self, workspace: Workspace, slots: int | None = None) -> None:
        self._workspace, self._slots = workspace, slots or usable_cores()

    def run(self, jobs: Sequence[Job], cancel: Cancel) -> Iterator[SeedResult]:
        if not jobs:
            return
        stop = Cancel()
        with run_folder(self._workspace, keep=False) as folder, cancel.calling(stop.request):
            pool = _Pool(self._workspace, jobs, folder, stop)
            slots = min(self._slots, sum(len(job.seeds) for job in jobs))
            threads = [threading.Thread(target=pool.work, name="regress") for _ in range(slots)]
            try:
                for thread in threads:
                    thread.start()
                for _ in threads:
                    while (result := pool.results.get()) is not None:
                        if isinstance(result, Exception):
                            raise result
                        if isinstance(result, Path):  # Here, so that no core waits for the disk.
                            shutil.rmtree(result, ignore_errors=True)
                        else:
                            yield result
            finally:
                stop.request()
                for thread in filter(threading.Thread.is_alive, threads):
                    thread.join()


@dataclass
class _Compiled:
    runner: JobRunner
    folder: Path
    unfinished: int


class _Pool:
    """Seeds of compiled jobs go before new compiles, so that one job's seeds spread over the cores."""

    def __init__(self, workspace: Workspace, jobs: Sequence[Job], folder: Path, stop: Cancel) -> None:
        self.results: queue.SimpleQueue[SeedResult | Path | Exception | None] = queue.SimpleQueue()
        self._workspace, self._folder, self._stop = workspace, folder, stop
        self._jobs = deque(enumerate(jobs))
        self._seeds: deque[tuple[_Compiled, Seed]] = deque()
        self._compiling = 0
        self._changed = threading.Condition()

    def work(self) -> None:
        try:
            while not self._stop.requested and self._step():
                pass
        except Cancelled:
            pass
        except Exception as error:
            self.results.put(error)
        finally:
            self.results.put(None)

    def _step(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._seeds or self._jobs or not self._compiling)
            ready = self._seeds.popleft() if self._seeds else None
            waiting = self._jobs.popleft() if self._jobs and not ready else None
            self._compiling += waiting is not None
        if ready:
            self._run(*ready)
        elif waiting:
            self._compile(*waiting)
        return bool(ready or waiting)

    def _compile(self, number: int, job: Job) -> None:
        seeds = []
        try:
            folder = self._folder / str(number)
            compiled = _Compiled(JobRunner(self._workspace, job, folder, self._stop), folder, len(job.seeds))
            seeds = [(compiled, seed) for seed in job.seeds]
        finally:
            with self._changed:
                self._seeds += seeds
                self._compiling -= 1
                self._changed.notify_all()

    def _run(self, compiled: _Compiled, seed: Seed) -> None:
        self.results.put(compiled.runner.run(seed))
        with self._changed:
            compiled.unfinished -= 1
            is_last = not compiled.unfinished
        if is_last:
            self.results.put(compiled.folder)
