"""Run folders under `.iccoder/runs/`. Old ones are removed; one in use, by any daemon, never is."""

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from iccoder_agent.errors import IccoderError
from iccoder_agent.process.leftovers import UNMEASURABLE, folder_size, remove
from iccoder_agent.workspace import state
from iccoder_agent.workspace.paths import Workspace, explained
from iccoder_agent.workspace.protection import RUNS_FOLDER
from iccoder_agent.workspace.settings import GIB

KEPT_RUNS = 20
KEPT_BYTES = 2 * GIB


@contextmanager
def run_folder(workspace: Workspace, *, keep: bool = True) -> Iterator[Path]:
    with ExitStack() as cleanup:
        try:
            path = _claim(workspace, cleanup, prune=keep)
        except IccoderError:
            if keep:
                raise
            path = Path(tempfile.mkdtemp(prefix="iccoder-")).resolve()  # A read-only workspace can still be checked.
        if not keep:
            cleanup.callback(remove, path)
        with explained(f"{RUNS_FOLDER}/{path.name}", "write"):
            yield path


def _claim(workspace: Workspace, cleanup: ExitStack, *, prune: bool) -> Path:
    now = time.time()
    name = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}.{int(now % 1 * 1000):03}-{os.urandom(2).hex()}"
    with state.locked(workspace), explained(RUNS_FOLDER, "write"):
        fcntl.flock(cleanup.enter_context(workspace.folder(f"{RUNS_FOLDER}/{name}", create=True)), fcntl.LOCK_EX)
        if prune:
            _prune(workspace.root / RUNS_FOLDER)
    return workspace.root / RUNS_FOLDER / name


def _prune(runs: Path) -> None:
    used = 0
    for age, run in enumerate(sorted(runs.iterdir(), reverse=True)):
        with suppress(OSError):
            descriptor = os.open(run, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                size = folder_size(run)
                used += size if size < UNMEASURABLE else 0
                if size == UNMEASURABLE or age >= KEPT_RUNS or (used > KEPT_BYTES and age > 1):
                    remove(run)
            finally:
                os.close(descriptor)
