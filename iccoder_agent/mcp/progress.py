"""Carries a tool's progress from its thread to the host."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcp.server.session import ServerSession

from iccoder_agent.handlers.tool import Progress

_TOTAL = 100
_LEAST_STEP = 0.001  # The protocol wants each figure above the last, even when only the words change.


@asynccontextmanager
async def relayed_progress(session: ServerSession) -> AsyncIterator[Progress]:
    """All that was reported is sent before the block ends, and so before the result."""
    loop, reports = asyncio.get_running_loop(), asyncio.Queue[tuple[float, str] | None]()

    def report(fraction: float, words: str) -> None:
        loop.call_soon_threadsafe(reports.put_nowait, (fraction, words))

    async def relay() -> None:
        done = -_LEAST_STEP
        while reported := await reports.get():
            done = max(reported[0] * _TOTAL, done + _LEAST_STEP)
            await session.report_progress(done, max(_TOTAL, done), reported[1])

    relaying = asyncio.create_task(relay())
    try:
        yield report
        reports.put_nowait(None)
        await relaying
    finally:
        relaying.cancel()
