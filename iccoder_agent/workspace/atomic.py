"""Writes that leave the old file or the new one whole, whenever they are interrupted."""

import errno
import fcntl
import os
import posixpath
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from iccoder_agent.workspace.paths import Workspace, explained
from iccoder_agent.workspace.protection import SCRATCH_NAME


@contextmanager
def replacing(
    workspace: Workspace,
    path: str,
    *,
    mode: int | None = None,
    durable: bool = True,
    last_check: Callable[[], None] | None = None,
) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` when the block ends. `last_check` may raise to call that off."""
    parent, name = posixpath.split(path)
    with explained(path, "write"), workspace.folder(parent, create=True) as folder:
        _remove_abandoned(folder)
        scratch, descriptor = _new_scratch(folder)
        try:
            with os.fdopen(descriptor, "wb") as file:
                _copy_permissions(folder, name, descriptor, mode)
                yield file
                file.flush()
                if durable:
                    os.fsync(descriptor)
                if last_check:
                    last_check()
                os.replace(scratch, name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            with suppress(OSError):
                os.unlink(scratch, dir_fd=folder)
            raise
        if durable:
            with suppress(OSError):  # Not every file system can sync a folder.
                os.fsync(folder)


def write_bytes(workspace: Workspace, path: str, data: bytes, *, durable: bool = True) -> None:
    with replacing(workspace, path, durable=durable) as file:
        file.write(data)


def move_into(workspace: Workspace, source: Path, path: str) -> None:
    parent, name = posixpath.split(path)
    with explained(path, "write"), workspace.folder(parent, create=True) as folder:
        try:
            return os.replace(source, name, dst_dir_fd=folder)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
    with source.open("rb") as original, replacing(workspace, path, durable=False) as copy:
        shutil.copyfileobj(original, copy)
    return source.unlink()


def remove(workspace: Workspace, path: str) -> None:
    parent, name = posixpath.split(path)
    with explained(path, "delete"), workspace.folder(parent) as folder:
        os.unlink(name, dir_fd=folder)


def _new_scratch(folder: int) -> tuple[str, int]:
    """It stays locked while it is open, which tells it from one whose writer was killed."""
    while True:
        name = f".iccoder-{os.urandom(6).hex()}.tmp"
        descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
        with suppress(OSError):  # Where locks do not work, nothing is removed either.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        if os.fstat(descriptor).st_nlink:
            return name, descriptor
        os.close(descriptor)  # Another writer removed it before we had the lock.


def _remove_abandoned(folder: int) -> None:
    for name in filter(SCRATCH_NAME.fullmatch, os.listdir(folder)):
        with suppress(OSError), _opened(folder, name) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            os.unlink(name, dir_fd=folder)


@contextmanager
def _opened(folder: int, name: str) -> Iterator[int]:
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _copy_attributes(folder: int, name: str, descriptor: int) -> None:
    """Access control lists are among them."""
    if hasattr(os, "listxattr"):
        with suppress(OSError), _opened(folder, name) as old:
            for attribute in os.listxattr(old):
                with suppress(OSError):
                    os.setxattr(descriptor, attribute, os.getxattr(old, attribute))


def _copy_permissions(folder: int, name: str, descriptor: int, mode: int | None) -> None:
    with suppress(FileNotFoundError):
        old = os.stat(name, dir_fd=folder, follow_symlinks=False)
        if stat.S_ISREG(old.st_mode):
            mode = stat.S_IMODE(old.st_mode) if mode is None else mode
            for owner in (old.st_uid, -1):  # Only root may keep another user's ownership; anyone, the group.
                with suppress(OSError):
                    os.fchown(descriptor, owner, old.st_gid)
                    break
            _copy_attributes(folder, name, descriptor)
    if mode is not None:
        with suppress(PermissionError):  # Mounts of Windows drives have no modes.
            os.fchmod(descriptor, mode)
