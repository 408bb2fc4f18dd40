"""Writes that leave the old file or the new one whole, whenever they are interrupted."""

import errno
import os
import posixpath
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from iccoder_agent.workspace.paths import Workspace, explained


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
    scratch = f".iccoder-{os.urandom(6).hex()}.tmp"
    with explained(path, "write"), workspace.folder(parent, create=True) as folder:
        descriptor = os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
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


def _copy_permissions(folder: int, name: str, descriptor: int, mode: int | None) -> None:
    with suppress(FileNotFoundError):
        old = os.stat(name, dir_fd=folder, follow_symlinks=False)
        if stat.S_ISREG(old.st_mode):
            mode = stat.S_IMODE(old.st_mode) if mode is None else mode
            for owner in (old.st_uid, -1):  # Only root may keep another user's ownership; anyone, the group.
                with suppress(OSError):
                    os.fchown(descriptor, owner, old.st_gid)
                    break
    if mode is not None:
        with suppress(PermissionError):  # Mounts of Windows drives have no modes.
            os.fchmod(descriptor, mode)
