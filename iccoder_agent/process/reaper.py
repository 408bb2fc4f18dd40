"""Kills our children's process groups when we die, even by SIGKILL.

A small shell reads "+ id" and "- id" lines from a pipe that only we hold open. The end of that pipe is our death.
"""

import functools
import os
import subprocess
import threading
from contextlib import suppress

_SCRIPT = """
live=' '
while read -r sign id; do
    case $sign$live in
        +*) live="$live$id " ;;
        -*" $id "*) live="${live%% $id *} ${live#* $id }" ;;
    esac
done
for id in $live; do kill -s KILL -- "-$id"; done
"""
_starting = threading.Lock()


def _lifeline() -> int:
    with _starting:
        reaper = _reaper()
        if reaper.poll() is not None:
            _reaper.cache_clear()
            reaper = _reaper()
    assert reaper.stdin
    return reaper.stdin.fileno()


def watch(group: int) -> None:
    os.write(_lifeline(), b"+ %d\n" % group)


def release(group: int) -> None:
    with suppress(OSError):
        os.write(_lifeline(), b"- %d\n" % group)


@functools.cache
def _reaper() -> "subprocess.Popen[bytes]":
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        ["/bin/sh", "-c", _SCRIPT], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, cwd="/", env={},
        start_new_session=True,
    )  # fmt: skip
