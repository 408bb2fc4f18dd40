"""A child's process group. A strong sandbox lets nothing leave it, so it is all that the child has started."""

import os
import time
from contextlib import suppress
from pathlib import Path

_PATIENCE_SECONDS = 10.0  # A killed process can stay stuck on a file server.


def send(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def await_end(group: int) -> None:
    """A killed process still finishes its system call, which may change the folder that we are about to read."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while send(group, 0) and tasks_in(group) and time.monotonic() < deadline:
        time.sleep(0.001)


def tasks_in(group: int) -> int:
    """Its running processes and threads. This reads all of /proc, so it is slow."""
    total = 0
    for status in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            fields = (status / "stat").read_bytes().rpartition(b")")[2].split()
            if int(fields[2]) == group:
                threads = int(fields[17])
                total += max(0, threads - 1) if fields[0] in (b"Z", b"X") else threads
    return total


def tasks_on_machine() -> int:
    """0 where that is not known."""
    with suppress(OSError), open("/proc/loadavg", "rb", buffering=0) as file:
        return int(file.read(200).split()[3].partition(b"/")[2])
    return 0
