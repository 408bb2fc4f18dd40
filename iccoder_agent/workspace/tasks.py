"""What is kept of a task between turns and between runs."""

import hashlib
import os
import threading
from contextlib import suppress
from typing import Any

import msgspec

from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace import atomic, state
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.protection import STATE_FOLDER

KEPT_TASKS = 500
_SAVING = threading.Lock()  # Calls overlap, and an older state must not land after a newer one.


class Task(msgspec.Struct):
    id: str
    title: str = ""
    compacted: Any = None  # The backend's memory, kept opaque.
    new_messages: list[dict[str, str]] = []
    seen: dict[str, str] = {}  # Path → digest of the file as this task last read or wrote it; "" if absent.
    transcript: list[dict[str, Any]] = []  # With the user's own model, in the messages of its API.
    last_used: dict[str, str] = {}  # With no model: the testbench, the design and the dump of the latest requests.


def open_task(workspace: Workspace, task_id: str | None) -> Task:
    if not task_id:
        return Task(os.urandom(6).hex())
    return state.load(workspace, _record_name(task_id), Task) or Task(task_id)


def save_task(workspace: Workspace, task: Task) -> None:
    with _SAVING:
        is_new = not os.path.lexists(workspace.root / STATE_FOLDER / _record_name(task.id))
        state.save(workspace, _record_name(task.id), task)
    if is_new:
        _prune(workspace)


def _prune(workspace: Workspace) -> None:
    for name in _newest_first(workspace)[KEPT_TASKS:]:
        with suppress(IccoderError):
            atomic.remove(workspace, f"{STATE_FOLDER}/{name}")


def recent_tasks(workspace: Workspace, count: int) -> list[Task]:
    tasks = []
    for name in _newest_first(workspace)[:count]:
        with suppress(IccoderError):  # One damaged record must not hide the others.
            tasks.append(state.load(workspace, name, Task))
    return [task for task in tasks if task]


def _newest_first(workspace: Workspace) -> list[str]:
    saved_at = {}
    for path in (workspace.root / STATE_FOLDER).glob("tasks/*.json"):
        with suppress(OSError):  # Another daemon may just have removed it.
            saved_at[f"tasks/{path.name}"] = path.lstat().st_mtime_ns
    return sorted(saved_at, key=saved_at.__getitem__, reverse=True)


def _record_name(task_id: str) -> str:
    # An id is any text, so it never becomes a file name itself.
    return f"tasks/{hashlib.sha256(task_id.encode('utf-8', 'replace')).hexdigest()[:24]}.json"
