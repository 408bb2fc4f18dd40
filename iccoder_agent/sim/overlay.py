"""Lays the workspace out in a mirror, for a program whose file names cannot be known before it runs.

Folders are real, so that files can be made in them. Files are symlinks, which the sandbox lets be read and not written.
Landlock can only allow, so a folder that holds anything closed is granted file by file.
"""

import os
import posixpath
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from iccoder_agent.errors import IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.workspace import protection
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.settings import MIB

_LARGEST_KEY = 1 << 16
_MOST_COPIED = 256 * MIB


@dataclass
class _Folder:
    folders: dict[str, "_Folder"] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # Name → its real path in the workspace.


class Overlay:
    def __init__(
        self, workspace: Workspace, cancel: Cancel, *, with_files: bool, copied_suffixes: Collection[str]
    ) -> None:
        self._workspace, self._cancel, self._with_files = workspace, cancel, with_files
        self._suffixes, self._room = tuple(copied_suffixes), _MOST_COPIED
        self._root = _Folder()
        self.copies: list[str] = []
        self.readable = self._survey("", self._root)

    def lay(self, base: str, cwd: Path, depth: int, reserved: str) -> None:
        """Shows the folder `base` at `cwd`, and up to `depth` of its parents above. What is there already stays."""
        chain = [self._root]
        for name in filter(None, base.split("/")):
            chain.append(chain[-1].folders.get(name, _Folder()))
        for folder, place in zip(reversed(chain[-depth - 1 :]), (cwd, *cwd.parents), strict=False):
            self._lay(folder, str(place), reserved if place == cwd else "")

    def _lay(self, folder: _Folder, place: str, reserved: str = "") -> None:
        self._cancel.check()
        for name, path in folder.files.items():
            with suppress(OSError, IccoderError):
                if name != reserved:
                    self._lay_file(path, f"{place}/{name}")
        for name, below in folder.folders.items():
            with suppress(OSError):
                if not os.path.islink(f"{place}/{name}"):
                    os.makedirs(f"{place}/{name}", exist_ok=True)
                    self._lay(below, f"{place}/{name}")

    def _lay_file(self, path: str, place: str) -> None:
        real = f"{self._workspace.root}/{path}"
        if not place.endswith(self._suffixes) or (size := os.path.getsize(real)) > self._room:
            os.symlink(real, place)
            return
        with self._workspace.open(path) as original, open(place, "xb") as copy:
            shutil.copyfileobj(original, copy)
        self._room -= size
        self.copies.append(place)

    def _survey(self, path: str, folder: _Folder) -> list[str]:
        """Fills in `folder`, and gives the paths to grant."""
        self._cancel.check()
        granted: list[str] = []
        is_whole = bool(path)
        try:
            entries = list(os.scandir(self._workspace.root / path))
        except OSError:
            return []  # What cannot be looked through is not granted.
        for entry in entries:
            child = posixpath.join(path, entry.name)
            if protection.is_closed_name(entry.name) or entry.name in protection.TOOL_FOLDERS or _is_venv(entry):
                is_whole = False
            elif entry.is_dir(follow_symlinks=False):
                below = self._survey(child, folder.folders.setdefault(entry.name, _Folder()))
                is_whole &= below == [entry.path]
                granted += below
            elif not self._with_files:
                is_whole = False
            elif entry.is_symlink():
                if (target := self._workspace.find_file(child)) and not _may_be_key(entry):
                    folder.files[entry.name] = target
            elif entry.is_file() and not _may_be_key(entry):
                folder.files[entry.name] = child
                granted.append(entry.path)
            else:
                is_whole = False
        return [str(self._workspace.root / path)] if is_whole else granted


def _is_venv(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False) and os.path.exists(f"{entry.path}/pyvenv.cfg")


def _may_be_key(entry: os.DirEntry[str]) -> bool:
    try:
        if entry.stat().st_size > _LARGEST_KEY:
            return False
        with open(entry, "rb", buffering=0) as file:
            return protection.looks_like_private_key(file.read(200))
    except OSError:
        return True
