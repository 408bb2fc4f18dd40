"""What is kept of a task between turns and between runs."""

import hashlib
import os
from typing import Any

import msgspec

from iccoder_agent.workspace import state
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.protection import STATE_FOLDER


class Task(msgspec.Struct):
    id: str
    title: str = ""
    compacted: Any = None  # The backend's memory, kept opaque.
    new_messages: list[dict[str, str]] = []
    seen: dict[str, str] = {}  # Path → digest of the file as this task last read or wrote it.


def open_task(workspace: Workspace, task_id: str | None) -> Task:
    if not task_id:
        return Task(os.urandom(6).hex())
    return state.load(workspace, _record_name(task_id), Task) or Task(task_id)


def save_task(workspace: Workspace, task: Task) -> None:
    state.save(workspace, _record_name(task.id), task)


def recent_tasks(workspace: Workspace, count: int) -> list[Task]:
    paths = sorted((workspace.root / STATE_FOLDER).glob("tasks/*.json"), key=os.path.getmtime, reverse=True)
    return [task for path in paths[:count] if (task := state.load(workspace, f"tasks/{path.name}", Task))]


def _record_name(task_id: str) -> str:
    # An id is any text, so it never becomes a file name itself.
    return f"tasks/{hashlib.sha256(task_id.encode('utf-8', 'replace')).hexdigest()[:24]}.json"
