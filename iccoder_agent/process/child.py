"""Runs one program: confined, limited in time, memory and output, and never left behind."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from iccoder_agent.errors import EnvironmentFault, describe_os_error
from iccoder_agent.process import reaper
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.confine import Grants, bubblewrap_prefix, choose_sandbox, under_landlock
from iccoder_agent.workspace.settings import Settings

Stop = Literal["timeout", "max_log", "max_dump", "watcher"]

_GRACE_SECONDS = 1.0
_DISK_CHECK_SECONDS = 1.0
# The shell announces the group, sets limits and becomes the program, so no Python runs between fork and exec.
# bwrap must outlive our SIGTERM, or the output that vvp flushes is lost; vvp installs its own handler.
_LAUNCHER = (
    'echo "+ $$" >&0; ulimit -c 0; ulimit -v "$1" 2>&-; ulimit -f "$2" 2>&-; '
    '[ "$3" = bubblewrap ] && trap "" TERM; shift 3; exec "$@" </dev/null'
)


@dataclass(frozen=True)
class Finished:
    status: int  # Negative: killed by that signal.
    output: bytes
    stopped_by: Stop | None


def run_confined(
    command: Sequence[str],
    *,
    cwd: Path,
    folder: Path,
    grants: Grants,
    settings: Settings,
    cancel: Cancel,
    timeout: float | None = None,
    watcher: Callable[[bytes], float | None] | None = None,
    environment: Mapping[str, str] | None = None,
) -> Finished:
    """`folder` is the one place that the child may write. `watcher` sees the output, and may set a deadline."""
    cancel.check()
    limits = settings.limits
    process = _spawn(
        command, cwd, folder, Grants(grants.programs, grants.read, [str(folder)]), settings, environment or {}
    )
    assert process.stdout
    output = bytearray()
    stopped_by: Stop | None = None
    at_deadline: Stop = "timeout"
    deadline = time.monotonic() + (timeout or limits.timeout)
    next_disk_check = time.monotonic() + _DISK_CHECK_SECONDS

    def send(number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)

    try:
        with cancel.calling(lambda: send(signal.SIGKILL)), selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ)
            while True:
                reason: Stop | None = None
                if selector.select(max(0.0, min(deadline, next_disk_check) - time.monotonic())):
                    if not (piece := os.read(process.stdout.fileno(), 1 << 18)):
                        break
                    output += piece[: max(0, limits.max_log - len(output))]
                    if len(output) >= limits.max_log:
                        reason = "max_log"
                    elif (
                        watcher
                        and not stopped_by
                        and at_deadline == "timeout"
                        and (seconds := watcher(piece)) is not None
                    ):
                        deadline, at_deadline = min(deadline, time.monotonic() + seconds), "watcher"
                now = time.monotonic()
                if now >= next_disk_check:  # `ulimit -f` bounds each file, and this their sum.
                    next_disk_check = now + _DISK_CHECK_SECONDS
                    reason = "max_dump" if folder_size(folder) > 2 * limits.max_dump + limits.max_log else reason
                if stopped_by and now >= deadline:
                    break
                if not stopped_by and (reason or now >= deadline):
                    stopped_by = reason or at_deadline
                    send(signal.SIGTERM)  # vvp then flushes its log and dump.
                    deadline = now + _GRACE_SECONDS
            if not stopped_by and not _await_exit(process.pid, deadline):
                stopped_by = at_deadline
    finally:
        send(signal.SIGKILL)  # Before the wait, while the group's id cannot yet belong to another process.
        reaper.release(process.pid)
        process.stdout.close()
        process.wait()
    cancel.check()
    if process.returncode in (-signal.SIGXFSZ, 128 + signal.SIGXFSZ):
        stopped_by = "max_dump"
    return Finished(process.returncode, bytes(output), stopped_by)


def folder_size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total


def _await_exit(pid: int, deadline: float) -> bool:
    """Waits without reaping. The output has ended, so the exit is normally microseconds away."""
    pause = 0.0001
    while not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
        if time.monotonic() >= deadline:
            return False
        time.sleep(pause)
        pause = min(2 * pause, 0.05)
    return True


def _spawn(
    command: Sequence[str], cwd: Path, folder: Path, grants: Grants, settings: Settings, environment: Mapping[str, str]
) -> "subprocess.Popen[bytes]":
    sandbox = choose_sandbox(settings.sandbox)
    if sandbox == "bubblewrap":
        command = [*bubblewrap_prefix(grants, str(cwd), command[0]), *command]
    limits = [str(settings.limits.max_memory // 1024), str(max(1, settings.limits.max_dump // 512))]
    lifeline = reaper.lifeline()
    # Relative, because iverilog pastes this path into a shell command.
    scratch = os.path.relpath(folder, cwd)

    def start() -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            ["/bin/sh", "-c", _LAUNCHER, "sh", *limits, sandbox, *command],
            stdin=lifeline, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=cwd, start_new_session=True,
            env={"PATH": "/usr/bin:/bin", "TMP": scratch, "TMPDIR": scratch, "LC_ALL": "C", **environment},
        )  # fmt: skip

    try:
        return under_landlock(grants, start) if sandbox == "landlock" else start()
    except OSError as error:
        raise EnvironmentFault(f"Cannot start the simulator: {describe_os_error(error)}; run `doctor`.") from None
