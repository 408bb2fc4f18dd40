"""Paths that stay inside the workspace.

`resolve` checks a path and returns it free of symlinks. Every later use opens it one name at a time with
O_NOFOLLOW, so a symlink swapped in after the check fails instead of leading somewhere else.
"""

import errno
import os
import posixpath
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from iccoder_agent.errors import IccoderError, UsageError, describe_os_error
from iccoder_agent.workspace import protection
from iccoder_agent.workspace.settings import Settings, format_size

_FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW

Signature = tuple[int, int, int, int]


def signature(status: os.stat_result) -> Signature:
    """Changes whenever the file does: unlike mtime, ctime cannot be set back."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class MissingFile(IccoderError):
    pass


class Workspace:
    """Apart from `resolve`, methods take paths that `resolve` or `walk` returned."""

    def __init__(self, root: str | os.PathLike[str], settings: Settings | None = None) -> None:
        self.root = Path(os.path.realpath(root))
        self.settings = settings or Settings()
        self.limits = self.settings.limits
        if not self.root.is_dir():
            raise UsageError(f"The workspace {root} is not a folder; check --workspace.")

    def resolve(self, given: str, *, write: bool = False) -> str:
        """The real path relative to the root, with `/`; `.` for the root itself."""
        spelled = os.path.join(self.root, given.replace("\\", "/"))
        try:
            path = self._relative(os.path.realpath(spelled))
        except ValueError:
            raise IccoderError(f"{given!r} holds a character that no file name can; correct the path.") from None
        if path is None or given[1:3] in (":\\", ":/") or given.startswith(("~/", "~\\")):
            raise IccoderError(f"{given} is outside the workspace; use a path inside it, relative to its root.")
        is_project_file = write and path == self._relative(os.path.realpath(self.root / protection.PROJECT_FILE))
        for candidate in (
            protection.PROJECT_FILE if is_project_file else path,
            self._relative(os.path.normpath(spelled)),
        ):
            if reason := protection.refusal(candidate or path, write=write):
                raise IccoderError(f"{given} is refused: {reason}.")
        return path

    def find_file(self, given: str) -> str | None:
        """Like `resolve`, but None unless the path is an ordinary file that tools may read."""
        try:
            path = self.resolve(given)
        except IccoderError:
            return None
        return path if os.path.isfile(self.root / path) else None

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(self.root / path)

    def _relative(self, absolute: str) -> str | None:
        prefix = os.path.join(self.root, "")
        return (absolute[len(prefix) :] or ".") if os.path.join(absolute, "").startswith(prefix) else None

    @contextmanager
    def folder(self, path: str, *, create: bool = False) -> Iterator[int]:
        descriptor = os.open(self.root, _FOLDER_FLAGS)
        try:
            for name in path.split("/"):
                if name in ("", "."):
                    continue
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=descriptor)
                parent, descriptor = descriptor, os.open(name, _FOLDER_FLAGS, dir_fd=descriptor)
                os.close(parent)
            yield descriptor
        finally:
            os.close(descriptor)

    def open(self, path: str) -> BinaryIO:
        parent, name = posixpath.split(path)
        with explained(path, "read"), self.folder(parent) as folder:
            # O_NONBLOCK: opening a FIFO would otherwise wait for a writer.
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        mode = os.fstat(descriptor).st_mode
        if not stat.S_ISREG(mode):
            os.close(descriptor)
            what = "a folder; list it with file_list" if stat.S_ISDIR(mode) else "not an ordinary file"
            raise IccoderError(f"{path} is {what}.")
        return os.fdopen(descriptor, "rb")

    def read_bytes(self, path: str, limit: str = "max_file") -> bytes:
        with self.open(path) as file, explained(path, "read"):
            size = os.fstat(file.fileno()).st_size
            if size > getattr(self.limits, limit):
                raise IccoderError(f"{path} is {format_size(size)}, over {self.limits.cite(limit)}.")
            data = file.read()
        if protection.looks_like_private_key(data):
            raise IccoderError(f"{path} is refused: it holds a private key.")
        return data

    def read_if_present(self, path: str, limit: str = "max_file") -> bytes | None:
        try:
            return self.read_bytes(path, limit)
        except MissingFile:
            return None

    def walk(self, top: str = ".") -> list[str]:
        """Every file under `top`, sorted, apart from protected names and tool folders."""
        found: list[str] = []
        pending = [top]
        while pending:
            path = pending.pop()
            try:
                with explained(path, "list"):
                    self._scan(path, found, pending)
            except IccoderError:
                if path == top:
                    raise
        return sorted(found)

    def _scan(self, path: str, files: list[str], folders: list[str]) -> None:
        prefix = "" if path == "." else path + "/"
        with self.folder(path) as descriptor, os.scandir(descriptor) as entries:
            for entry in entries:
                child = prefix + entry.name
                if protection.is_closed_name(entry.name):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    if entry.name not in protection.TOOL_FOLDERS:
                        folders.append(child)
                elif entry.is_file(follow_symlinks=False) or (entry.is_symlink() and self.find_file(child)):
                    files.append(child)


@contextmanager
def explained(path: str, verb: str) -> Iterator[None]:
    """Turns an OSError into a message with the next step."""
    try:
        yield
    except FileNotFoundError:
        raise MissingFile(f"{path} does not exist; check the path, which is relative to the workspace.") from None
    except OSError as error:
        advice = {
            errno.ENOSPC: "free some disk space and try again",
            errno.EDQUOT: "free some disk quota and try again",
            errno.EACCES: "check its permissions",
            errno.ELOOP: "it is, or passes through, a symlink that cannot be followed safely",
            errno.ENOTDIR: "a part of the path is a file or a symlink, not a folder",
        }.get(error.errno or 0, "nothing was changed")
        raise IccoderError(f"Cannot {verb} {path}: {describe_os_error(error)}; {advice}.") from None
