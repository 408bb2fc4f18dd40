"""Lines of standard input for asyncio, whether it is a terminal, a pipe or a file."""

import asyncio
import os
import select
import termios
import threading
from collections import deque
from contextlib import suppress

from iccoder_agent.workspace.text import decode_loosely


class InputLines:
    def __init__(self) -> None:
        self.is_terminal = os.isatty(0)
        self._lines: deque[str] = deque()
        self._ended = False
        self._arrived = asyncio.Event()
        self._started = False

    async def next(self) -> str | None:
        """None at the end of input."""
        if not self._started:
            self._started = True
            threading.Thread(target=self._pump, args=(asyncio.get_running_loop(),), daemon=True).start()
        while not self._lines and not self._ended:
            self._arrived.clear()
            await self._arrived.wait()
        return self._lines.popleft() if self._lines else None

    def put_back(self, line: str) -> None:
        self._lines.appendleft(line)

    def drop_typed_ahead(self) -> None:
        if self.is_terminal:
            self._lines.clear()
            with suppress(termios.error):
                termios.tcflush(0, termios.TCIFLUSH)

    def _pump(self, loop: asyncio.AbstractEventLoop) -> None:
        pending = bytearray()
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(OSError):
                while piece := _read_some():
                    pending += piece
                    if b"\n" in piece:
                        *lines, pending = pending.split(b"\n")
                        loop.call_soon_threadsafe(self._add, lines, False)
            loop.call_soon_threadsafe(self._add, [pending] if pending else [], True)

    def _add(self, lines: list[bytearray], ended: bool) -> None:
        self._lines += (decode_loosely(bytes(line)).removeprefix("\ufeff").removesuffix("\r") for line in lines)
        self._ended = ended
        self._arrived.set()


def _read_some() -> bytes:
    while True:
        try:
            return os.read(0, 1 << 16)
        except BlockingIOError:  # The program that started us left its end non-blocking.
            select.select([0], [], [])
