"""Starts the worker's process. It imports little, so that a command can do this before its own imports."""

import os
import socket
import subprocess
import sys
from collections.abc import Sequence

from iccoder_agent.process import reaper

# With -P, a Python file in the current folder cannot shadow a library.
_BOOT = "import sys; sys.path.append(sys.argv[1]); from iccoder_agent.process.worker_loop import serve; serve()"
_PACKAGE_PARENT = os.path.abspath(os.path.join(__file__, "../../.."))

Started = tuple["subprocess.Popen[bytes]", socket.socket]

_ahead: dict[int, Started] = {}  # By memory limit.


def start_ahead(max_memory: int, modules: Sequence[str]) -> None:
    """The next `start` gets this process, which meanwhile imports the modules. If none comes, it ends with us."""
    _ahead[max_memory] = start(max_memory, modules)


def start(max_memory: int, modules: Sequence[str] = ()) -> Started:
    if started := _ahead.pop(max_memory, None):
        return started
    ours, theirs = socket.socketpair()
    environment = {name: value for name, value in os.environ.items() if name != "ICCODER_TOKEN"}
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOT, _PACKAGE_PARENT, str(max_memory), *modules],
            stdin=theirs.fileno(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd="/",
            env={**environment, "RUST_BACKTRACE": "0", "PYTHONHASHSEED": "0"}, start_new_session=True,
        )  # fmt: skip
    reaper.watch(process.pid)
    return process, ours
