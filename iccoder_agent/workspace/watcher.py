"""Tells of files saved in the workspace. Nothing relies on it for correctness: caches check the files too."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress

from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace import protection
from iccoder_agent.workspace.paths import Signature, Workspace, signature

_SCRATCH_SUFFIXES = ("~", ".swp", ".swx", ".tmp", ".vcd", ".fst")
_ODD_NAME = "Unable to decode path"  # watchfiles stops at a name that is not UTF-8, and has no error type for it.
_RESTART_PAUSE = 0.25  # Such a file may be a log that is written all the time.

_Events = asyncio.Queue[set[str] | Exception | None]  # None is the end.


async def saved_files(
    workspace: Workspace, stop: asyncio.Event, on_ready: Callable[[], None] = lambda: None
) -> AsyncIterator[list[str]]:
    """Batches of relative paths, until `stop` is set.

    Events miss the files inside a folder that is moved, and all that happens while the watch starts again. Those are
    found by comparing the workspace with how it last looked.
    """
    events: _Events = asyncio.Queue()
    listening = asyncio.create_task(_listen(workspace, stop, events))
    try:
        known = await asyncio.to_thread(_look, workspace)
        on_ready()
        while (paths := await events.get()) is not None:
            if isinstance(paths, Exception):
                raise paths
            if saved := await asyncio.to_thread(_catch_up, workspace, known, paths):
                yield saved
    finally:
        listening.cancel()
        await asyncio.wait([listening])


async def _listen(workspace: Workspace, stop: asyncio.Event, events: _Events) -> None:
    from watchfiles import awatch

    def relative(absolute: str) -> str:
        return os.path.relpath(absolute, workspace.root)

    def matters(_: object, absolute: str) -> bool:
        return _matters(relative(absolute))

    while not stop.is_set():
        try:
            async for changes in awatch(
                workspace.root, watch_filter=matters, stop_event=stop, ignore_permission_denied=True
            ):
                events.put_nowait({relative(absolute) for _, absolute in changes})
        except Exception as raised:
            error = raised.exceptions[0] if isinstance(raised, ExceptionGroup) else raised
            if _ODD_NAME not in str(error):
                events.put_nowait(error)
                return
            await asyncio.sleep(_RESTART_PAUSE)
            events.put_nowait({"."})  # It is taken only at our next await, when the new watch is in place.
    events.put_nowait(None)


def _catch_up(workspace: Workspace, known: dict[str, Signature], paths: set[str]) -> list[str]:
    """The files that events on `paths` stand for. Brings `known` up to date."""
    folders = {path for path in paths if workspace.is_folder(path)}
    present = _signatures(workspace, paths - folders)
    gone = paths - folders - present.keys()
    saved = paths - folders
    if folders or not gone <= known.keys():  # What has gone and was no file of ours may have been a folder.
        now = _look(workspace)
        saved |= {path for path in known.keys() | now.keys() if known.get(path) != now.get(path)}
        known.clear()
        known.update(now)
    else:
        known.update(present)
        for path in gone:
            del known[path]
    return sorted(saved)


def _look(workspace: Workspace) -> dict[str, Signature]:
    try:
        return _signatures(workspace, filter(_matters, workspace.walk()))
    except IccoderError:  # The workspace itself has gone.
        return {}


def _signatures(workspace: Workspace, paths: Iterable[str]) -> dict[str, Signature]:
    found = {}
    for path in paths:
        with suppress(OSError):
            found[path] = signature(os.lstat(f"{workspace.root}/{path}"))
    return found


def _matters(path: str) -> bool:
    ignored = any(protection.is_closed_name(name) or name in protection.TOOL_FOLDERS for name in path.split("/"))
    return not ignored and not path.endswith(_SCRATCH_SUFFIXES)
