"""Calls take effect in the order they arrived. Only those that read may overlap."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TypeVar

Result = TypeVar("Result")


class Ordering:
    """A call's turn ends after those ahead of it, so one that is cancelled while it waits lets nobody overtake."""

    def __init__(self) -> None:
        self._writer: asyncio.Future[None] | None = None
        self._readers: set[asyncio.Future[None]] = set()

    def schedule(self, work: Callable[[], Coroutine[Any, Any, Result]], *, reads_only: bool) -> asyncio.Task[Result]:
        earlier = [turn for turn in (self._writer, *(() if reads_only else self._readers)) if turn and not turn.done()]

        async def in_turn() -> Result:
            if earlier:
                await asyncio.wait(earlier)
                earlier.clear()
            return await work()

        task = asyncio.create_task(in_turn())
        turn = _after_all([*earlier, task])
        if reads_only:
            self._readers.add(turn)
            turn.add_done_callback(self._readers.discard)
        else:
            self._writer, self._readers = turn, set()
        return task


def _after_all(futures: Iterable[asyncio.Future[Any]]) -> asyncio.Future[None]:
    """Unlike `gather`, it keeps no results alive and collects no errors."""
    ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    pending = set(futures)

    def strike_off(future: asyncio.Future[Any]) -> None:
        pending.remove(future)
        if not pending:
            ended.set_result(None)

    for future in pending:
        future.add_done_callback(strike_off)
    return ended
