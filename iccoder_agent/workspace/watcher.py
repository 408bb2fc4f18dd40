"""Tells of files saved in the workspace. Nothing relies on it for correctness: caches check the files too."""

import asyncio
import os
from collections.abc import AsyncIterator

from iccoder_agent.workspace import protection
from iccoder_agent.workspace.paths import Workspace

_SCRATCH_SUFFIXES = ("~", ".swp", ".swx", ".tmp", ".vcd", ".fst")


async def saved_files(workspace: Workspace, stop: asyncio.Event) -> AsyncIterator[list[str]]:
    """Batches of relative paths, until `stop` is set."""
    from watchfiles import awatch

    def relative(absolute: str) -> str:
        return os.path.relpath(absolute, workspace.root)

    def matters(_: object, absolute: str) -> bool:
        names = relative(absolute).split(os.sep)
        ignored = any(protection.is_closed_name(name) or name in protection.TOOL_FOLDERS for name in names)
        return not ignored and not absolute.endswith(_SCRATCH_SUFFIXES) and not os.path.isdir(absolute)

    async for changes in awatch(workspace.root, watch_filter=matters, stop_event=stop, ignore_permission_denied=True):
        yield sorted({relative(absolute) for _, absolute in changes})
