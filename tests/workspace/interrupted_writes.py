"""Run as `interrupted_writes.py kill|full WRITE FOLDER`: interrupts one kind of write at every point that it has.

A program of its own, because it forks, and because `full` needs a small file system mounted on FOLDER.
Prints how often the old and the new content were left.
"""

import itertools
import json
import os
import shutil
import signal
import sys
from collections import Counter
from pathlib import Path

from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace import history, knowledge, tasks
from iccoder_agent.workspace.editor import Editor
from iccoder_agent.workspace.paths import Workspace

OLD, NEW = (json.dumps(letter * 10_000) for letter in "on")
PAGE = 4096


def write_file(workspace, content):
    editor = Editor(workspace, {})
    editor.commit(editor.plan_write("a.v", content))


def read_file(workspace):
    return (workspace.root / "a.v").read_text()


def write_knowledge(workspace, content):
    change = knowledge.plan_save(workspace, content)
    knowledge.keep_previous(workspace, change)
    Editor(workspace, {}).commit(change)


def write_task(workspace, content):
    tasks.save_task(workspace, tasks.Task("t", content))


def read_task(workspace):
    return tasks.open_task(workspace, "t").title


def undo(workspace, _):
    history.undo(workspace)


# How the file is set up, the write that is interrupted, and how it is read.
WRITES = {
    "file": (write_file, write_file, read_file),
    "knowledge": (write_knowledge, write_knowledge, knowledge.load),
    "task": (write_task, write_task, read_task),
    "undo": (write_file, undo, read_file),
}


def killed(workspace, write, step):
    """SIGKILL just before the call of that number among those that change the disk. Returns whether it got through."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status == 0
    calls = itertools.count()

    def watch(_frame, event, function):
        changing = ("write", "flush", "fchmod", "fsync", "replace", "unlink", "flock")
        is_text_method = isinstance(getattr(function, "__self__", None), str)
        if event == "c_call" and function.__name__ in changing and not is_text_method and next(calls) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(watch)
    write(workspace, NEW)
    os._exit(0)


def on_a_full_disk(workspace, write, step):
    """With that many pages free. Returns whether it got through."""
    filler = workspace.root / "filler"
    filler.write_bytes(bytes(max(0, shutil.disk_usage(workspace.root).free - step * PAGE)))
    try:
        write(workspace, NEW)
    except IccoderError as error:
        assert "free some disk space" in str(error), error
        assert not list(workspace.root.rglob("*.tmp"))
        return False
    finally:
        filler.unlink()
    return True


def main(how, kind, folder):
    set_up, write, read = WRITES[kind]
    outcomes = Counter()
    for step in itertools.count():
        (folder / "w").mkdir()
        workspace = Workspace(folder / "w")
        set_up(workspace, NEW)
        set_up(workspace, OLD)
        finished = {"kill": killed, "full": on_a_full_disk}[how](workspace, write, step)
        left = {OLD: "old", NEW: "new"}[read(workspace)]
        outcomes[left] += 1
        assert workspace.walk() in ([], ["a.v"])
        if kind in ("file", "knowledge"):  # The history is whole too: undo takes back the latest real change.
            history.undo(workspace)
            assert read(workspace) == (OLD if left == "new" else NEW)
        for content in ("1", "2"):
            set_up(workspace, content)
        assert not list(workspace.root.rglob("*.tmp"))
        shutil.rmtree(workspace.root)
        if finished:
            break
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
