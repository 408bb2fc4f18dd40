"""Runs one program: confined, limited in time, memory and output, and never left behind."""

import os
import selectors
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from iccoder_agent.process import group
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.confine import Grants
from iccoder_agent.process.launch import launched
from iccoder_agent.process.leftovers import folder_size
from iccoder_agent.workspace.settings import Settings

Stop = Literal["timeout", "max_log", "max_dump", "watcher"]

MOST_TASKS = 512
_GRACE_SECONDS = 1.0
_DISK_CHECK_SECONDS = 1.0
_TASK_CHECK_SECONDS = 0.1


@dataclass(frozen=True)
class Finished:
    status: int  # Killed by a signal: its negative, or under bubblewrap 128 more than it.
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
    """`folder` is the one place that the child may write. `watcher` sees the output, and may set a deadline.

    If the child ran arbitrary code, pass the folder to `leftovers.make_safe` before reading or writing in it.
    """
    cancel.check()
    limits = settings.limits
    scratch = os.path.relpath(folder, cwd)  # Relative, because iverilog pastes this path into a shell command.
    variables = {"PATH": "/usr/bin:/bin", "TMP": scratch, "TMPDIR": scratch, "LC_ALL": "C", **(environment or {})}
    grants = Grants(grants.programs, grants.read, [str(folder)])
    output = bytearray()
    stopped_by: Stop | None = None
    at_deadline: Stop = "timeout"
    tasks_before, is_crowded = group.tasks_on_machine(), False

    with (
        launched(command, cwd, grants, settings, variables) as (process, id_),
        cancel.calling(lambda: _kill(id_)),
        selectors.DefaultSelector() as selector,
    ):
        assert process.stdout
        selector.register(process.stdout, selectors.EVENT_READ)
        now = time.monotonic()
        deadline = now + (timeout or limits.timeout)
        next_task_check, next_disk_check = now + _TASK_CHECK_SECONDS, now + _DISK_CHECK_SECONDS
        pause = 0.0001
        while True:
            reason: Stop | None = None
            if not selector.get_map():  # The output has ended, so the exit is normally microseconds away.
                if _has_exited(process.pid):
                    break
                time.sleep(pause)
                pause = min(2 * pause, 0.05)
            elif selector.select(max(0.0, min(deadline, next_task_check) - time.monotonic())):
                piece = os.read(process.stdout.fileno(), 1 << 18)
                output += piece[: max(0, limits.max_log - len(output))]
                if not piece:
                    selector.unregister(process.stdout)
                elif len(output) >= limits.max_log:
                    reason = "max_log"
                elif (
                    watcher and not stopped_by and at_deadline == "timeout" and (seconds := watcher(piece)) is not None
                ):
                    deadline, at_deadline = min(deadline, time.monotonic() + seconds), "watcher"
            now = time.monotonic()
            if now >= next_task_check:
                next_task_check = now + _TASK_CHECK_SECONDS
                # The machine's count is cheap to read, and the group's is not.
                is_crowded |= (
                    group.tasks_on_machine() > tasks_before + MOST_TASKS // 2 and group.tasks_in(id_) > MOST_TASKS
                )
                # What a finished program left running would hold its output open until the deadline.
                if is_crowded or (not stopped_by and _has_exited(process.pid)):
                    _kill(id_)
            if now >= next_disk_check:  # `ulimit -f` bounds each file, and this their sum.
                reason = "max_dump" if folder_size(folder) > 2 * limits.max_dump + limits.max_log else reason
                next_disk_check = time.monotonic() + _DISK_CHECK_SECONDS
            if stopped_by and now >= deadline:
                break
            if not stopped_by and (reason or now >= deadline):
                stopped_by = reason or at_deadline
                group.send(id_, signal.SIGTERM)  # vvp then flushes its log and dump.
                deadline = now + _GRACE_SECONDS
    cancel.check()
    if is_crowded:
        output += f"\nERROR: stopped for running more than {MOST_TASKS} processes and threads at once.\n".encode()
        return Finished(-signal.SIGKILL, bytes(output), stopped_by)
    if process.returncode in (-signal.SIGXFSZ, 128 + signal.SIGXFSZ):
        stopped_by = "max_dump"
    return Finished(process.returncode, bytes(output), stopped_by)


def _kill(id_: int) -> None:
    group.send(id_, signal.SIGKILL)


def _has_exited(pid: int) -> bool:
    """Without reaping it."""
    return bool(os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT | os.WNOHANG))
