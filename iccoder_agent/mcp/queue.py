"""Calls in arrival order, of which a host may cancel any one."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from iccoder_agent.handlers.tool import ToolResult
from iccoder_agent.session.ordering import Ordering


class CallQueue:
    def __init__(self) -> None:
        self._ordering = Ordering()
        self._unfinished: set[asyncio.Task[ToolResult]] = set()

    async def run(self, work: Callable[[], Coroutine[Any, Any, ToolResult]], *, reads_only: bool) -> ToolResult:
        """The work has a task of its own, since the SDK would cancel its clean-up too."""
        task = self._ordering.schedule(work, reads_only=reads_only)
        self._unfinished.add(task)
        task.add_done_callback(self._forget)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            task.cancel()
            raise

    async def settle(self) -> None:
        if self._unfinished:
            await asyncio.wait(self._unfinished)

    def _forget(self, task: asyncio.Task[ToolResult]) -> None:
        self._unfinished.discard(task)
        if not task.cancelled():
            task.exception()  # After a cancellation nobody else collects it.
