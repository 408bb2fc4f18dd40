"""What runs on a Dask worker. Values travel as our own pickles, so that versions are compared before any is read."""

import functools
import hashlib
import pickle
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from iccoder_agent import __version__
from iccoder_agent.errors import Cancelled, EnvironmentFault, IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.confine import choose_sandbox
from iccoder_agent.regress.fingerprint import simulators_stamp
from iccoder_agent.regress.model import SeedResult
from iccoder_agent.regress.running import JobRunner
from iccoder_agent.sim.case import Job
from iccoder_agent.sim.icarus.install import find_icarus
from iccoder_agent.sim.mirror import FileUse
from iccoder_agent.sim.runs import run_folder
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.settings import Settings

_CANCEL_CHECK_SECONDS = 0.1


@dataclass(frozen=True)
class Order:
    job: Job
    settings: Settings
    simulators: str  # The client's, under which it caches passes.


@dataclass(frozen=True)
class Parcel:
    """The part of the client's workspace that a job may open while it runs."""

    files: Mapping[str, bytes] = field(default_factory=dict)
    folders: tuple[str, ...] = ()


@functools.cache
def release() -> str:
    """The version, and a digest of the source, since installs from different commits share a version."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return f"{__version__} (source {digest.hexdigest()[:10]})"


def unfitness(wanted_release: str, sandbox: str) -> str:
    """Why this machine cannot run jobs, or nothing."""
    if release() != wanted_release:
        return f"It has iccoder-agent {release()} and the client has {wanted_release}; install the same on both."
    try:
        find_icarus()
        choose_sandbox(sandbox)
    except EnvironmentFault as fault:
        return str(fault)
    return ""


def run_order(wanted_release: str, sandbox: str, order: bytes, parcel: bytes | None) -> bytes:
    """Gives the results; or, to an order with no parcel, the `FileUse` of a program that needs one."""
    from distributed import Reschedule, get_worker

    worker = get_worker()
    if problem := unfitness(wanted_release, sandbox):  # It may have joined since the client asked.
        raise EnvironmentFault(f"The worker {worker.address} cannot run tests. {problem}")
    # Dask clears a worker's own folder, even after a kill.
    with tempfile.TemporaryDirectory(prefix="iccoder-", dir=worker.local_directory) as root, _dask_cancel() as cancel:
        try:
            return pickle.dumps(_run(Path(root), pickle.loads(order), parcel, cancel))
        except Cancelled:
            raise Reschedule from None  # In case the scheduler has come to want it again.


def _run(root: Path, order: Order, parcel: bytes | None, cancel: Cancel) -> list[SeedResult] | FileUse:
    workspace = Workspace(root, order.settings)
    if parcel is not None:
        _unpack(pickle.loads(parcel), workspace)
    with run_folder(workspace, keep=False) as folder:
        runner = JobRunner(workspace, order.job, folder, cancel)
        if parcel is None and runner.build and runner.build.file_use != FileUse():
            return runner.build.file_use
        results = [runner.run(seed) for seed in order.job.seeds]
    is_alike = simulators_stamp() == order.simulators
    return results if is_alike else [replace(result, data=None) for result in results]


def _unpack(parcel: Parcel, workspace: Workspace) -> None:
    for path in (*parcel.folders, *parcel.files):
        place = workspace.root / workspace.resolve(path)
        try:
            (place.parent if path in parcel.files else place).mkdir(parents=True, exist_ok=True)
            if path in parcel.files:
                place.write_bytes(parcel.files[path])
        except OSError as error:
            raise IccoderError(
                f"A worker cannot store {path}: {error.strerror}; check its --local-directory."
            ) from None


@contextmanager
def _dask_cancel() -> Iterator[Cancel]:
    """Dask cannot stop a running task. It only marks it, when the client cancels it or goes away."""
    from distributed import get_worker

    worker, cancel, ended = get_worker(), Cancel(), threading.Event()
    task = worker.state.tasks[worker.get_current_task()]

    def watch() -> None:
        while not ended.wait(_CANCEL_CHECK_SECONDS):
            if task.state == "cancelled":
                cancel.request()

    threading.Thread(target=watch, name="regress-cancel", daemon=True).start()
    try:
        yield cancel
    finally:
        ended.set()
