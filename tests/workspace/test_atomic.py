import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from iccoder_agent.workspace import atomic

PROGRAM = [sys.executable, Path(__file__).with_name("interrupted_writes.py")]
each_write = pytest.mark.parametrize("write", ["file", "knowledge", "task", "undo"])


def outcomes(command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@each_write
def test_sigkill_at_any_point_leaves_the_old_or_the_new_file(tmp_path, write):
    left = outcomes([*PROGRAM, "kill", write, tmp_path])
    assert left["old"] > 3 and left["new"] > 1


@each_write
def test_a_disk_that_fills_at_any_point_leaves_the_old_file(tmp_path, write):
    mount = 'mount -t tmpfs -o size=256k none "$0" && exec "$@"'
    small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
    left = outcomes([*small_disk, *PROGRAM, "full", write, tmp_path])
    assert left["old"] >= 3 and left["new"] == 1


def test_a_write_in_progress_is_not_swept_away_by_another(project):
    workspace = project.workspace()
    with atomic.replacing(workspace, "a.v") as file:
        file.write(b"a")
        atomic.write_bytes(workspace, "b.v", b"b")
        assert workspace.walk() == ["b.v"]
    assert project.files() == {"a.v": b"a", "b.v": b"b"}


def test_permissions_and_attributes_are_kept(project):
    path = project.write("run.sh", "old")
    path.chmod(0o750)
    os.setxattr(path, "user.origin", b"lab")
    atomic.write_bytes(project.workspace(), "run.sh", b"new")
    assert (path.stat().st_mode & 0o777, os.getxattr(path, "user.origin")) == (0o750, b"lab")
