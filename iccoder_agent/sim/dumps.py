"""Puts a run's dump where the caller asked for it, without replacing a dump that is somebody else's."""

import functools
import itertools
import os
import posixpath
import re
from collections.abc import Callable
from pathlib import Path

from iccoder_agent.errors import IccoderError
from iccoder_agent.wave.names import split_list
from iccoder_agent.wave.scope_filter import copy_scope
from iccoder_agent.workspace import atomic, protection
from iccoder_agent.workspace.paths import Workspace

# Our mark has the length of the version string that it replaces, so a dump of any size is marked in place.
_VERSION, _MARK = b"Icarus Verilog", b"Icarus/iccoder"


def parse_dump_modules(text: str) -> dict[str, str]:
    """`name:path,…` as file stem → scope."""
    scopes = {}
    for item in split_list(text):
        name, _, scope = (part.strip() for part in item.partition(":"))
        if not re.fullmatch(r"\w[\w.\[\] -]*", name):
            raise IccoderError(f"dumpModules: {item!r} is not name:path with a plain name, such as core:tb.dut.")
        scopes[name] = scope or name
    return scopes


def publish(
    workspace: Workspace, dump: Path, folder: str, stem: str, scopes: dict[str, str]
) -> tuple[list[str], list[str]]:
    """`folder` is resolved. Returns the paths written, the whole dump first, and notes for the caller."""
    with dump.open("r+b") as file:
        if (position := file.read(256).find(_VERSION)) >= 0:
            os.pwrite(file.fileno(), _MARK, position)
    paths: list[str] = []
    notes: list[str] = []
    for name, scope in scopes.items():
        try:
            path = _path(folder, name)
            make_room = functools.partial(_set_aside, workspace, path, notes)
            with (
                dump.open("rb") as source,
                atomic.replacing(workspace, path, durable=False, last_check=make_room) as target,
            ):
                copy_scope(source, target, scope)
            paths.append(path)
        except IccoderError as error:
            notes.append(f"dumpModules: {error}")
    whole = _free_path(folder, stem, lambda path: path not in paths and not _is_foreign(workspace, path))
    atomic.move_into(workspace, dump, whole)
    return [whole, *paths], notes


def _set_aside(workspace: Workspace, path: str, notes: list[str]) -> None:
    folder, name = posixpath.split(path)
    if _is_foreign(workspace, path):
        aside = _free_path(
            folder, name.removesuffix("vcd") + "old", lambda free: not os.path.lexists(workspace.root / free)
        )
        with workspace.folder(folder) as descriptor:
            os.rename(name, posixpath.basename(aside), src_dir_fd=descriptor, dst_dir_fd=descriptor)
        notes.append(f"{path} was not written by this tool, so it was kept as {aside}.")


def _path(folder: str, stem: str) -> str:
    """Not resolved: a symlink of this name is somebody else's file, and what it leads to is never touched."""
    path = posixpath.normpath(posixpath.join(folder, f"{stem}.vcd"))
    if reason := protection.refusal(path, write=True):
        raise IccoderError(f"{path} is refused: {reason}.")
    return path


def _free_path(folder: str, stem: str, is_free: Callable[[str], bool]) -> str:
    stems = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(filter(is_free, (_path(folder, candidate) for candidate in stems)))


def _is_foreign(workspace: Workspace, path: str) -> bool:
    try:
        with workspace.open(path) as file:
            return _MARK not in file.read(256)
    except IccoderError:
        return os.path.lexists(workspace.root / path)
