"""Makes the shortlist in a worker of its own. It needs nothing of the trace, so it can run beside it."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.worker import Worker
from iccoder_agent.repair import worker_calls
from iccoder_agent.repair.budget import Budget
from iccoder_agent.repair.closed_loop.entry import Shortlist
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.result import RunResult
from iccoder_agent.workspace.paths import Workspace

_SHARE = 0.25  # Of the time left.


class Listing:
    def __init__(self, workspace: Workspace, case: TestCase, baseline: RunResult, budget: Budget) -> None:
        self._workspace, self._case, self._baseline, self._budget = workspace, case, baseline, budget
        self._pool, self._cancel = ThreadPoolExecutor(1, "shortlist"), Cancel()
        self._made: Future[Shortlist] | None = None

    def start(self) -> Future[Shortlist]:
        """Only the first call does."""
        self._made = self._made or self._pool.submit(self._make)
        return self._made

    def result(self, cancel: Cancel) -> Shortlist:
        with cancel.calling(self._cancel.request):
            return self.start().result()

    def close(self) -> None:
        self._cancel.request()
        self._pool.shutdown()

    def _make(self) -> Shortlist:
        workspace, baseline = self._workspace, self._baseline
        assert baseline.dump
        dump = baseline.dump.relative_to(workspace.root).as_posix()
        given = workspace, self._case.sources, dump, baseline.log.failures, _SHARE * self._budget.seconds_left
        with closing(Worker(workspace.limits)) as worker:
            return worker.call(worker_calls.shortlist.shortlist, *given, cancel=self._cancel)
