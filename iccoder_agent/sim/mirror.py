"""The folder that vvp runs in. It looks like the workspace, but whatever is written stays in the run folder."""

import os
import posixpath
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from iccoder_agent.errors import IccoderError
from iccoder_agent.sim.program import FileUse
from iccoder_agent.sim.staging import real_name
from iccoder_agent.workspace import protection, text
from iccoder_agent.workspace.paths import Signature, Workspace, signature

DUMP_NAME = "dump.vcd"  # vvp's default, so it holds even if the testbench starts the dump before we do.
_DEPTH = ("work", "a", "b")  # Room for names such as ../../data/a.hex.
_LARGEST_KEY = 1 << 16


@dataclass
class Mirror:
    cwd: Path
    readable: list[str] = field(default_factory=list)  # Workspace paths that the links lead to.
    copies: dict[Path, Signature] = field(default_factory=dict)

    def written(self) -> list[Path]:
        """Removes what was only mirrored, and returns what the testbench wrote."""
        found = []
        for parent, _, names in os.walk(self.cwd.parents[len(_DEPTH) - 2], topdown=False):
            for path in (Path(parent, name) for name in names):
                if path.is_symlink() or self.copies.get(path) == signature(path.stat()):
                    path.unlink()
                else:
                    found.append(path)
            with suppress(OSError):
                os.rmdir(parent)
        return sorted(found)


def data_file(workspace: Workspace, testbench: str | None, name: str) -> str | None:
    """Where a name in a testbench leads: from the workspace, then from the testbench's folder."""
    folders = ("", posixpath.dirname(testbench or ""))
    return next(
        filter(None, (workspace.find_file(posixpath.join(folder, real_name(name))) for folder in folders)), None
    )


def build_mirror(workspace: Workspace, testbench: str | None, use: FileUse, folder: Path) -> Mirror:
    mirror = Mirror(folder.joinpath(*_DEPTH))
    mirror.cwd.mkdir(parents=True)
    for name in dict.fromkeys((*use.read, *use.written, *use.strings)):
        if (place := _place(workspace, mirror, name)) is None:
            continue
        with suppress(OSError, IccoderError):  # vvp then reports the file as missing.
            if source := data_file(workspace, testbench, name):
                _copy(workspace, source, place, mirror)
            elif name in use.written:
                place.parent.mkdir(parents=True, exist_ok=True)
            if real_name(name) != name:
                (mirror.cwd / name).symlink_to(os.path.relpath(place, mirror.cwd))
    if use.computed:
        _link_everything(workspace, posixpath.dirname(testbench or ""), mirror)
    return mirror


def stays_inside(workspace: Workspace, name: str) -> bool:
    """Whether a literal name leads only into the mirror."""
    return _place(workspace, Mirror(Path("/", *_DEPTH)), name) is not None


def _place(workspace: Workspace, mirror: Mirror, literal: str) -> Path | None:
    name = real_name(literal)
    if name.startswith("/") and name != literal:
        with suppress(IccoderError):
            name = workspace.resolve(name)
    # The kernel follows `..` step by step, so the deepest it ever climbs is what counts.
    climbs = len(re.findall(r"(?:^|/)\.\.(?=/|$)", posixpath.normpath(name)))
    # An alias is a symlink, so a `..` after one would climb from somewhere else.
    through_alias = any(real_name(part) != part for part in name.lower().split("/"))
    if name.startswith("/") or "\0" in name or climbs >= len(_DEPTH) or through_alias:
        return None
    return Path(os.path.normpath(mirror.cwd / name))


def _copy(workspace: Workspace, source: str, place: Path, mirror: Mirror) -> None:
    if place in mirror.copies or place == mirror.cwd / DUMP_NAME:
        return
    with workspace.open(source) as original:
        start = original.read(1 << 16)
        if protection.looks_like_private_key(start):
            return
        place.parent.mkdir(parents=True, exist_ok=True)
        with place.open("wb") as copy:
            # $readmemh stops at a BOM, and its comments end only at LF. Binary data may look the same, hence the name.
            has_bom = start.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"))
            if (has_bom or (b"\r" in start and b"\n" not in start)) and not source.endswith((".bin", ".raw")):
                start += original.read()
                with suppress(IccoderError):
                    start = text.decode(start, source).encode()
            copy.write(start)
            shutil.copyfileobj(original, copy)
    os.utime(place, ns=(0, 0))  # So that even a write within the same clock tick is noticed.
    mirror.copies[place] = signature(place.stat())


def _link_everything(workspace: Workspace, bench_folder: str, mirror: Mirror) -> None:
    """For names made at run time. Landlock can only allow, so a folder with anything closed is granted by file."""
    files: list[str] = []
    folders: list[str] = []
    mirror.readable = _open_paths(workspace, ".", files.append, folders.append)
    for base in dict.fromkeys((".", bench_folder or ".")):
        for paths, is_folder in ((folders, True), (files, False)):
            for path in paths:
                place = _place(workspace, mirror, posixpath.relpath(path, base))
                if place is None or place == mirror.cwd / DUMP_NAME:
                    continue
                with suppress(OSError):
                    if is_folder:
                        place.mkdir(parents=True, exist_ok=True)
                    else:
                        place.symlink_to(os.path.realpath(workspace.root / path))


def _open_paths(
    workspace: Workspace, folder: str, on_file: Callable[[str], None], on_folder: Callable[[str], None]
) -> list[str]:
    granted: list[str] = []
    whole = folder != "."
    try:
        entries = list(os.scandir(workspace.root / folder))
    except OSError:
        return []  # What cannot be looked through is not granted.
    with suppress(OSError):
        for entry in entries:
            path = posixpath.normpath(f"{folder}/{entry.name}")
            if protection.is_closed_name(entry.name) or entry.name in protection.TOOL_FOLDERS:
                whole = False
            elif entry.is_dir(follow_symlinks=False):
                on_folder(path)
                below = _open_paths(workspace, path, on_file, on_folder)
                whole &= below == [entry.path]
                granted += below
            elif entry.is_file(follow_symlinks=False) and _may_be_key(entry):
                whole = False
            elif entry.is_file(follow_symlinks=False):
                on_file(path)
                granted.append(entry.path)
            elif entry.is_symlink() and workspace.find_file(path):
                on_file(path)
        if whole:
            return [str(workspace.root / folder)]
    return granted


def _may_be_key(entry: os.DirEntry[str]) -> bool:
    try:
        if entry.stat().st_size > _LARGEST_KEY:
            return False
        with open(entry, "rb", buffering=0) as file:
            return protection.looks_like_private_key(file.read(200))
    except OSError:
        return True
