"""Runs jobs on a Dask cluster that shares no file system with us."""

import logging
import math
import os
import pickle
import queue
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

from iccoder_agent.errors import EnvironmentFault, IccoderError, UsageError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.regress import parcels, remote
from iccoder_agent.regress.fingerprint import simulators_stamp
from iccoder_agent.regress.model import SeedResult
from iccoder_agent.sim.case import Job
from iccoder_agent.sim.mirror import FileUse
from iccoder_agent.workspace.paths import Workspace

_POLL_SECONDS = 0.2
_FETCH_SECONDS = 5
_CONNECT_SECONDS = 10.0
_BATCHES_PER_THREAD = 4
_INSTALL = "install iccoder-agent there, with its `cluster` extra, from the same commit as here"


class ClusterExecutor:
    def __init__(self, address: str, workspace: Workspace, *, patience: float = 60.0) -> None:
        """`patience` is how many seconds the cluster may be without a worker, at the start or later."""
        if not address.strip():
            raise UsageError("--cluster needs a scheduler's address, such as tcp://scheduler:8786.")
        if not find_spec("distributed"):
            raise EnvironmentFault(
                "--cluster needs Dask distributed; in a clone of iccoder-agent, run `pip install '.[cluster]'`."
            )
        self._address, self._workspace, self._patience = address, workspace, patience

    def run(self, jobs: Sequence[Job], cancel: Cancel) -> Iterator[SeedResult]:
        if not jobs:
            return
        with _dask_silenced(), self._connect() as client:  # When the client closes, Dask cancels what is left.
            threads = self._await_workers(client, cancel)
            self._vet(client)
            yield from _Run(client, self._workspace, self._patience).results(_batches(jobs, threads), cancel)

    def _connect(self) -> Any:
        import distributed

        connect: Any = distributed.Client  # Its constructor has no annotations.
        try:
            return connect(self._address, timeout=min(_CONNECT_SECONDS, self._patience), set_as_default=False)
        except (ValueError, TypeError) as error:
            raise UsageError(
                f"--cluster {self._address!r} cannot be used ({error}); write it like tcp://scheduler:8786."
            ) from None
        except Exception as error:
            raise EnvironmentFault(
                f"Cannot reach a Dask scheduler at {self._address} ({error}); check the address, "
                "or start one with `dask scheduler`."
            ) from None

    def _await_workers(self, client: Any, cancel: Cancel) -> int:
        deadline = time.monotonic() + self._patience
        while not (threads := _threads(client)):
            cancel.check()
            if time.monotonic() > deadline:
                raise EnvironmentFault(
                    f"The scheduler at {self._address} has had no worker for {self._patience:g} s; "
                    f"start one with `dask worker {self._address}`."
                )
            time.sleep(_POLL_SECONDS)
        return threads

    def _vet(self, client: Any) -> None:
        sandbox, limit = self._workspace.settings.sandbox, {"callback_timeout": self._patience}
        try:
            client.run_on_scheduler(remote.release, **limit)  # It unpickles each task's function.
            answers = client.run(remote.unfitness, remote.release(), sandbox, on_error="return", **limit)
        except OSError:  # Time-outs too.
            raise EnvironmentFault(
                f"The scheduler at {self._address}, or one of its workers, does not answer; see their logs."
            ) from None
        except Exception as error:
            raise EnvironmentFault(f"The scheduler cannot load our tasks ({error}); {_INSTALL}.") from None
        for address, answer in sorted(answers.items()):
            if answer and not isinstance(answer, OSError):  # One that has just died is the scheduler's concern.
                problem = answer if isinstance(answer, str) else f"It says: {answer}; {_INSTALL}."
                raise EnvironmentFault(f"The worker {address} cannot run tests. {problem}")


@dataclass(frozen=True)
class _Batch:
    job: Job
    priority: int


class _Run:
    """A batch is pending under one future at a time, so it is reported once however often Dask has to run it."""

    def __init__(self, client: Any, workspace: Workspace, patience: float) -> None:
        self._client, self._workspace, self._patience = client, workspace, patience
        self._pending: dict[Any, _Batch] = {}
        self._finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._parcels: dict[frozenset[str] | None, Any] = {}
        self._simulators = simulators_stamp()

    def results(self, batches: Sequence[_Batch], cancel: Cancel) -> Iterator[SeedResult]:
        for batch in batches:
            cancel.check()
            yield from self._start(batch, None)
        last_alive = time.monotonic()
        while self._pending:
            cancel.check()
            try:
                yield from self._collect(self._finished.get(timeout=_POLL_SECONDS))
                last_alive = time.monotonic()
            except (queue.Empty, TimeoutError):
                if _threads(self._client):
                    last_alive = time.monotonic()
                elif time.monotonic() - last_alive > self._patience:
                    break
        for batch in self._pending.values():
            yield from _errors(batch, f"The cluster has had no worker for {self._patience:g} s; start some, and rerun.")

    def _start(self, batch: _Batch, use: FileUse | None) -> list[SeedResult]:
        """Gives results only if the batch cannot be started."""
        settings = self._workspace.settings
        order = pickle.dumps(remote.Order(batch.job, settings, self._simulators))
        try:
            parcel = use and self._parcel(batch.job, use)
            future = self._submit(
                remote.run_order, remote.release(), settings.sandbox, order, parcel, priority=batch.priority
            )
        except Exception as error:
            return _errors(batch, _explain(error))
        self._pending[future] = batch
        future.add_done_callback(self._finished.put)
        return []

    def _collect(self, future: Any) -> list[SeedResult]:
        try:
            reply = pickle.loads(future.result(timeout=_FETCH_SECONDS))
        except Exception as error:
            if isinstance(error, TimeoutError) and future.status != "error":
                # Its worker died with the result. Dask runs it again.
                future.add_done_callback(self._finished.put)
                raise
            reply = _errors(self._pending[future], _explain(error))
        batch = self._pending.pop(future)
        future.release()
        return self._start(batch, reply) if isinstance(reply, FileUse) else list(reply)

    def _parcel(self, job: Job, use: FileUse) -> Any:
        named = parcels.named_files(self._workspace, job.case.sources, use)
        key = None if use.computed else named
        if key not in self._parcels:
            parcel = (
                parcels.pack_files(self._workspace, named)
                if key is not None
                else parcels.pack_everything(self._workspace)
            )
            # A task, not `scatter`: it is sent once, and can be made again if its worker is lost.
            self._parcels[key] = self._submit(bytes, pickle.dumps(parcel), priority=1)
        return self._parcels[key]

    def _submit(self, function: Any, *arguments: Any, priority: int) -> Any:
        key = f"iccoder-{function.__name__}-{os.urandom(16).hex()}"
        return self._client.submit(function, *arguments, key=key, priority=priority)


def _batches(jobs: Sequence[Job], threads: int) -> list[_Batch]:
    """Each batch compiles once. A job's seeds are split only as far as it takes to keep the cluster busy."""
    size = math.ceil(sum(len(job.seeds) for job in jobs) / (threads * _BATCHES_PER_THREAD)) or 1
    return [
        _Batch(replace(job, seeds=job.seeds[start : start + size]), -number)
        for number, job in enumerate(jobs)
        for start in range(0, len(job.seeds), size)
    ]


def _threads(client: Any) -> int:
    try:
        return sum(client.nthreads(callback_timeout=_FETCH_SECONDS).values())
    except Exception:  # The scheduler is gone, for now at least.
        return 0


def _errors(batch: _Batch, reason: str) -> list[SeedResult]:
    return [SeedResult(batch.job.case.name, seed, "error", reason) for seed in batch.job.seeds]


def _explain(error: Exception) -> str:
    from distributed import KilledWorker

    if isinstance(error, IccoderError):
        return str(error)
    if isinstance(error, KilledWorker):
        return "Each worker that tried this test died; see their logs, or run it without --cluster."
    detail = str(error).strip().partition("\n")[0] or type(error).__name__
    return f"The cluster could not run this test ({detail}); see the scheduler's log, and rerun."


@contextmanager
def _dask_silenced() -> Iterator[None]:
    """Dask logs tracebacks for faults that we report in words."""
    import distributed  # Its import sets the level.

    logger = logging.getLogger(distributed.__name__)
    children = [logger, logger.getChild("client")]
    levels = [child.level for child in children]
    try:
        for child in children:
            child.setLevel(logging.CRITICAL + 1)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            yield
    finally:
        for child, level in zip(children, levels, strict=True):
            child.setLevel(level)
