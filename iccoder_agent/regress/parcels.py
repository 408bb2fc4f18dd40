"""Packs the data files that a program may open, for a worker that cannot see the workspace."""

import os
import posixpath
from collections.abc import Iterable

from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.regress.remote import Parcel
from iccoder_agent.sim.data_files import spellings
from iccoder_agent.sim.mirror import FileUse
from iccoder_agent.sim.staging import real_name
from iccoder_agent.workspace import protection
from iccoder_agent.workspace.paths import Workspace, explained
from iccoder_agent.workspace.settings import MIB, format_size

LARGEST_PARCEL = 256 * MIB  # It passes through the scheduler's memory.


def named_files(workspace: Workspace, sources: Sources, use: FileUse) -> frozenset[str]:
    """As the testbench spells them, so that a symlink arrives as a file of its own name."""
    found = set()
    for name in (*use.named, *use.strings):
        if spelled := next(spellings(workspace, sources, name), None):
            path = posixpath.normpath(spelled)
            if path.startswith(("/", "../")):
                raise IccoderError(
                    f"{real_name(name)} depends on where the workspace lies; name it from the workspace's root."
                )
            found.add(path)
    return frozenset(found)


def pack_files(workspace: Workspace, paths: Iterable[str], what: str = "Its data files take") -> Parcel:
    files, size = {}, 0
    for path in sorted(paths):
        with workspace.open(workspace.resolve(path)) as file, explained(path, "read"):
            data = file.read(LARGEST_PARCEL - size + 1)
        size += len(data)
        if size > LARGEST_PARCEL:
            raise IccoderError(
                f"{what} over {format_size(LARGEST_PARCEL)}, too much to send; run it without --cluster."
            )
        if not protection.looks_like_private_key(data):
            files[path] = data
    return Parcel(files)


def pack_everything(workspace: Workspace) -> Parcel:
    """For names made at run time: all that a local run could open, and the folders that it could write into."""
    readable = (path for path in workspace.walk() if os.access(workspace.root / path, os.R_OK))
    files = pack_files(
        workspace, readable, "It computes a file name, so it needs the whole workspace, which takes"
    ).files
    folders = []
    for parent, names, _ in os.walk(workspace.root):
        names[:] = (name for name in names if _is_open_folder(parent, name))
        folders += [os.path.relpath(os.path.join(parent, name), workspace.root) for name in names]
    return Parcel(files, tuple(folders))


def _is_open_folder(parent: str, name: str) -> bool:
    is_closed = protection.is_closed_name(name) or name in protection.TOOL_FOLDERS
    return not is_closed and not os.path.islink(os.path.join(parent, name))
