"""Puts a run's dump where the caller asked for it, without replacing a dump that is somebody else's."""

import itertools
import os
import posixpath
import re
from collections.abc import Callable
from pathlib import Path

from iccoder_agent.errors import IccoderError
from iccoder_agent.wave.names import split_list
from iccoder_agent.wave.scope_filter import copy_scope
from iccoder_agent.workspace import atomic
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
    """The paths written, the whole dump first, and notes for the caller."""
    with dump.open("r+b") as file:
        if (position := file.read(256).find(_VERSION)) >= 0:
            os.pwrite(file.fileno(), _MARK, position)
    paths, notes = [], []
    for name, scope in scopes.items():
        path = _path(workspace, folder, name)
        if _is_foreign(workspace, path):
            aside = _free_path(
                workspace, folder, f"{name}.old", lambda free: not os.path.lexists(workspace.root / free)
            )
            atomic.move_into(workspace, workspace.root / path, aside)
            notes.append(f"{path} was not written by this tool, so it was kept as {aside}.")
        try:
            with dump.open("rb") as source, atomic.replacing(workspace, path, durable=False) as target:
                copy_scope(source, target, scope)
            paths.append(path)
        except IccoderError as error:
            notes.append(f"dumpModules: {error}")
    whole = _free_path(workspace, folder, stem, lambda path: path not in paths and not _is_foreign(workspace, path))
    atomic.move_into(workspace, dump, whole)
    return [whole, *paths], notes


def _path(workspace: Workspace, folder: str, stem: str) -> str:
    return workspace.resolve(posixpath.join(folder, f"{stem}.vcd"), write=True)


def _free_path(workspace: Workspace, folder: str, stem: str, is_free: Callable[[str], bool]) -> str:
    stems = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(filter(is_free, (_path(workspace, folder, candidate) for candidate in stems)))


def _is_foreign(workspace: Workspace, path: str) -> bool:
    if not os.path.isfile(workspace.root / path):
        return os.path.lexists(workspace.root / path)
    with workspace.open(path) as file:
        return _MARK not in file.read(256)
