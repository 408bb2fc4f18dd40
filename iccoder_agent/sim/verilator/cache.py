"""Verilator's compiled runtime and finished programs, kept in the user's cache folder.

Nothing that a test can write is ever trusted by a later one. The cache is outside the workspace, which arrives with a
clone. No run may write to it. An entry is what a compiler made of the inputs that its name is a digest of, and is put
there before any of the user's code has run.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from iccoder_agent.process.leftovers import folder_size
from iccoder_agent.workspace.protection import STATE_FOLDER
from iccoder_agent.workspace.settings import GIB

_KEPT_BYTES = 2 * GIB
_ALWAYS_KEPT = 32  # Any of the newest may be in use.


class Cache:
    def __init__(self, spare: Path) -> None:
        """`spare` serves where the user's cache folder cannot be written."""
        home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
        # Under a protected name, for the workspace that is the home folder itself.
        self._folder = home.resolve() / "iccoder-agent" / STATE_FOLDER / "verilator"
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(self._folder, os.W_OK):
            self._folder = spare
            spare.mkdir(parents=True, exist_ok=True)

    def find(self, key: str) -> Path | None:
        try:
            os.utime(self._folder / key)
        except OSError:
            return None
        return self._folder / key

    def entry(self, key: str, make: Callable[[Path], None]) -> Path:
        """`make` fills an empty folder, unless another thread or process has by the time that its turn comes."""
        if found := self.find(key):
            return found
        with (self._folder / f"{key}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            scratch = Path(tempfile.mkdtemp(prefix="making-", dir=self._folder))
            try:
                if not self.find(key):
                    make(scratch)
                    with suppress(OSError):  # Another, which did not see this lock, has won.
                        scratch.rename(self._folder / key)
                    self._prune()
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
                (self._folder / f"{key}.lock").unlink(missing_ok=True)
        return self._folder / key

    def _prune(self) -> None:
        used = 0
        with suppress(OSError):
            entries = sorted(filter(Path.is_dir, self._folder.iterdir()), key=os.path.getmtime, reverse=True)
            for age, entry in enumerate(entries):
                used += folder_size(entry)
                if used > _KEPT_BYTES and age >= _ALWAYS_KEPT:
                    shutil.rmtree(entry, ignore_errors=True)
