"""Measuring, reading and removing a folder that hostile code could write.

It may hold links to anywhere, FIFOs that block their reader, folders that shut out their owner, and trees too deep for
a path or for recursion. So nothing here recurses or follows a link.
"""

import os
import stat
from contextlib import suppress
from pathlib import Path

UNMEASURABLE = 1 << 80  # Over any limit.
_DEEPEST, _LONGEST_PATH = 100, 3000  # What other code can still walk by recursion, and open by path.


def folder_size(folder: Path) -> int:
    """UNMEASURABLE if a part is shut or out of reach, since anything could hide there."""
    total, pending = 0, [str(folder)]
    while pending:
        try:
            with suppress(FileNotFoundError, NotADirectoryError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    with suppress(FileNotFoundError):
                        if entry.is_dir(follow_symlinks=False):
                            pending.append(entry.path)
                        else:
                            total += entry.stat(follow_symlinks=False).st_size
        except OSError:
            return UNMEASURABLE
    return total


def make_safe(folder: Path) -> None:
    """Leaves only ordinary files and folders, within reach and open to their owner. Nothing may still run in it."""
    pending = [(str(folder), 0)]
    while pending:
        parent, depth = pending.pop()
        for entry in list(os.scandir(parent)):
            is_folder = entry.is_dir(follow_symlinks=False)
            is_too_far = depth >= _DEEPEST or len(os.fsencode(entry.path)) > _LONGEST_PATH
            if is_too_far or not (is_folder or entry.is_file(follow_symlinks=False)):
                remove(entry.path)
                continue
            mode, needed = entry.stat(follow_symlinks=False).st_mode, 0o700 if is_folder else 0o600
            if mode & needed != needed:
                os.chmod(entry, mode & 0o755 | needed)
            if is_folder:
                pending.append((entry.path, depth + 1))


def remove(path: str | Path) -> None:
    """Whatever it is, and as much of it as can be removed."""
    top, folders = str(path), []
    pending = [top]
    while pending:
        each = pending.pop()
        with suppress(OSError):
            mode = os.lstat(each).st_mode
            if not stat.S_ISDIR(mode):
                os.unlink(each)
                continue
            if mode & 0o700 != 0o700:
                os.chmod(each, 0o700)
            if len(os.fsencode(each)) > len(os.fsencode(top)) + 200:  # Moved up, so that no path grows too long.
                os.rename(each, each := f"{top}/{os.urandom(8).hex()}")
            folders.append(each)
            pending += [f"{each}/{name}" for name in os.listdir(each)]
    for each in reversed(folders):
        with suppress(OSError):
            os.rmdir(each)
