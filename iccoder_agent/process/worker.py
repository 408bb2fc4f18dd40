"""The long-lived process for parsers and waveform readers, which hold the GIL, print to stdout and can crash."""

import signal
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import Any, TypeVar, TypeVarTuple, cast

from iccoder_agent.errors import IccoderError
from iccoder_agent.process import reaper, worker_start
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.workspace.settings import Limits

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, function: str) -> SimpleNamespace:
        return SimpleNamespace(__module__=self._name, __name__=function)


def module_in_worker(name: str) -> Any:
    """Stands in for a module that only the type checker imports, so that its functions can be given to `call`."""
    return _Module(name)


class _Died(Exception):
    pass


class Worker:
    """Calls run one at a time. A crash, time-out or cancel ends the process, and the next call starts another."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._turn = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def call(self, function: Callable[[*Arguments], Result], *arguments: *Arguments, cancel: Cancel) -> Result:
        while not self._turn.acquire(timeout=0.05):
            cancel.check()
        try:
            # The work only reads, so it is safe to repeat after a kill that had nothing to do with it.
            for _ in range(2):
                cancel.check()
                try:
                    return cast(Result, self._exchange(f"{function.__module__}:{function.__name__}", arguments, cancel))
                except _Died:
                    self._stop()
            cancel.check()
        finally:
            self._turn.release()
        raise IccoderError(
            f"The parser crashed on this input, or passed {self._limits.cite('max_memory')}. "
            "Try --wave-reader vcdvcd for a dump, or --frontend pyverilog for sources."
        )

    def warm_up(self, *modules: str) -> None:
        """Starts the process and its imports now, while the caller does something else."""
        self._post("iccoder_agent.process.worker_loop:preload", modules)

    def forget(self, paths: list[str]) -> None:
        """Frees what is cached of these files."""
        if self._running:
            self._post("iccoder_agent.process.caches:forget", tuple(paths))

    def close(self) -> None:
        with self._turn:
            self._stop()

    def _post(self, function: str, arguments: tuple[str, ...]) -> None:
        if self._turn.acquire(blocking=False):
            try:
                with suppress(OSError):
                    connection = self._start()[1]
                    for argument in arguments[:100]:  # Few enough never to fill the socket.
                        connection.send((function, (argument,), False))
            finally:
                self._turn.release()

    def _exchange(self, function: str, arguments: tuple[Any, ...], cancel: Cancel) -> Any:
        process, connection = self._start()
        try:
            with cancel.calling(process.kill):
                connection.send((function, arguments, True))
                # --timeout is meant for simulations; a short one must not cut off the reading of a dump.
                limits = Limits(timeout=max(self._limits.timeout, Limits.timeout))
                if not connection.poll(limits.timeout):
                    self._stop()
                    raise IccoderError(f"The analysis ran past {limits.cite('timeout')}; raise it.")
                error, value = connection.recv()
        except (EOFError, OSError):
            raise _Died from None
        if error:
            raise error
        return value

    def _start(self) -> "tuple[subprocess.Popen[bytes], Connection]":
        if self._running is None:
            process, ours = worker_start.start(self._limits.max_memory)
            self._running = process, Connection(ours.detach())
        return self._running

    def _stop(self) -> None:
        if self._running:
            (process, connection), self._running = self._running, None
            process.send_signal(signal.SIGKILL)
            reaper.release(process.pid)
            connection.close()
            process.wait()
