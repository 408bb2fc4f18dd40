"""Calls take effect in the order they arrived. Only those that read may overlap."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

Result = TypeVar("Result")


class Ordering:
    def __init__(self) -> None:
        self._writer: asyncio.Task[Any] | None = None
        self._readers: set[asyncio.Task[Any]] = set()

    def schedule(self, work: Callable[[], Coroutine[Any, Any, Result]], *, reads_only: bool) -> asyncio.Task[Result]:
        earlier = [task for task in (self._writer, *(() if reads_only else self._readers)) if task and not task.done()]

        async def in_turn() -> Result:
            if earlier:
                await asyncio.wait(earlier)
                earlier.clear()
            return await work()

        task = asyncio.create_task(in_turn())
        if reads_only:
            self._readers.add(task)
            task.add_done_callback(self._readers.discard)
        else:
            self._writer, self._readers = task, set()
        return task
