"""Cancellation that reaches blocking code in other threads."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from iccoder_agent.errors import Cancelled

Result = TypeVar("Result")
_POLL_SECONDS = 0.1


class Cancel:
    def __init__(self) -> None:
        self.requested = False
        self._callbacks: list[Callable[[], None]] = []
        self._lock = threading.RLock()

    def request(self) -> None:
        with self._lock:
            self.requested = True
            for callback in list(self._callbacks):
                callback()

    def check(self) -> None:
        if self.requested:
            raise Cancelled

    def child(self) -> "Cancel":
        """One that is requested with this one, and can also be requested alone."""
        child = Cancel()
        with self._lock:
            self._callbacks.append(child.request)
            child.requested = self.requested
        return child

    @contextmanager
    def when(self, is_due: Callable[[], bool]) -> Iterator[None]:
        """It is requested if that comes true within the block."""
        ended = threading.Event()

        def watch() -> None:
            while not self.requested and not ended.wait(_POLL_SECONDS):
                if is_due():
                    self.request()

        (watcher := threading.Thread(target=watch)).start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()

    @contextmanager
    def calling(self, callback: Callable[[], None]) -> Iterator[None]:
        """Within the block a request runs `callback`; after the block it never does."""
        with self._lock:
            self._callbacks.append(callback)
            if self.requested:
                callback()
        try:
            yield
        finally:
            with self._lock:
                self._callbacks.remove(callback)


async def in_thread(work: Callable[[], Result], cancel: Cancel) -> Result:
    """Runs `work` off the event loop. If the caller is cancelled, so is the work, and its end is awaited."""
    running = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        cancel.request()
        running.add_done_callback(lambda done: done.exception())  # Nobody wants its error now.
        await asyncio.wait([running])
        raise
