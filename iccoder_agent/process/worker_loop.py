"""The worker's side of `Worker`."""

import gc
import importlib
import os
import resource
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from iccoder_agent.errors import IccoderError


def serve() -> None:
    connection = Connection(os.dup(0))
    with suppress(ValueError, OSError):
        # The data limit, unlike the address-space limit, leaves out a dump that is only mapped. Python itself
        # needs some room, whatever the user allows a simulation.
        resource.setrlimit(resource.RLIMIT_DATA, (max(int(sys.argv[2]), 1 << 30),) * 2)
    sys.setrecursionlimit(8000)  # Generated RTL nests expressions deeply.
    gc.set_threshold(50_000)  # Loading a dump makes millions of objects and no cycles.
    for module in sys.argv[3:]:
        _run(f"{__name__}:preload", (module,))
    gc.freeze()  # What imports made lives to the end.
    with suppress(EOFError, OSError):
        while True:
            function, arguments, wants_reply = connection.recv()
            outcome = _run(function, arguments)
            if wants_reply:
                connection.send(outcome)


def preload(module: str) -> None:
    if module not in sys.modules:
        gc.disable()  # Imports make many objects and little garbage.
        try:
            importlib.import_module(module)
        finally:
            gc.enable()


def _run(function: str, arguments: tuple[Any, ...]) -> tuple[Exception | None, Any]:
    module, _, name = function.partition(":")
    try:
        return None, getattr(importlib.import_module(module), name)(*arguments)
    except IccoderError as error:
        return error, None
    except MemoryError:
        return IccoderError("The analysis ran out of memory; ask for fewer signals, or raise --max-memory."), None
    except BaseException as error:  # A Rust panic is no Exception.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return RuntimeError(f"{error!r} at {os.path.basename(frame.filename)}:{frame.lineno}"), None
