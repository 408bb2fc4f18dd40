import json
import subprocess
import sys

import pytest

from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace import history, journal, state, tasks
from iccoder_agent.workspace.editor import Editor


def write(project, name, content, group=None):
    editor = Editor(project.workspace(), {})
    editor.commit(editor.plan_write(name, content), group)


def test_undo_walks_back_through_writes_and_deletes(project):
    original = "// 计数\r\n".encode("gbk")
    path = project.write("a.v", original)
    path.chmod(0o640)
    write(project, "a.v", "two\n")
    write(project, "b.v", "new\n")
    project.call("file_delete", path="a.v")
    for expected in ({"a.v": b"two\r\n", "b.v": b"new\n"}, {"a.v": b"two\r\n"}, {"a.v": original}):
        history.undo(project.workspace())
        assert project.files() == expected
    assert path.stat().st_mode & 0o777 == 0o640
    with pytest.raises(IccoderError, match="Nothing to undo"):
        history.undo(project.workspace())


def test_undo_spares_a_newer_edit(project):
    write(project, "a.v", "tool")
    project.write("a.v", "person")
    done = project.run("undo")
    assert done.returncode == 1 and "has changed since" in done.stderr
    assert project.files() == {"a.v": b"person"}


def test_a_group_is_undone_whole_even_if_it_changes_a_file_twice(project):
    write(project, "a.v", "before")
    for name, content in (("a.v", "1"), ("b.v", "2"), ("a.v", "3")):
        write(project, name, content, "fix")
    history.undo(project.workspace())
    assert project.files() == {"a.v": b"before"}


@pytest.mark.parametrize("group", [None, "fix"])
@pytest.mark.parametrize("original", [None, "mine"])
def test_undo_of_a_change_already_reverted_leaves_the_older_one(project, original, group):
    write(project, "older.v", "keep")
    if original:
        project.write("a.v", original)
    for content in ("1", "2") if group else ("1",):
        write(project, "a.v", content, group)
    project.write("a.v", original) if original else (project.root / "a.v").unlink()
    done = project.run("undo")
    assert done.returncode == 1 and "a.v is already as it was" in done.stderr and "older.v" in project.files()
    assert project.run("undo").returncode == 0 and "older.v" not in project.files()


def test_the_rest_of_a_partly_reverted_group_is_undone(project):
    for name, group in (("older.v", None), ("a.v", "fix"), ("b.v", "fix")):
        write(project, name, "x", group)
    (project.root / "b.v").unlink()
    assert [(it.path, it.action) for it in history.undo(project.workspace())] == [("b.v", "left"), ("a.v", "removed")]
    assert project.files() == {"older.v": b"x"}


def test_undo_keeps_what_it_overwrites_or_removes_and_says_where(project):
    for content in ("first", "second"):
        write(project, "rtl/a.v", content)
    (project.root / "rtl/a.v").chmod(0o600)
    copies = [project.root / project.run("undo").stdout.split()[-1].removesuffix(".") for _ in range(2)]
    assert project.files() == {} and [copy.read_text() for copy in copies] == ["second", "first"]
    assert copies[0].stat().st_mode & 0o777 == 0o600


def test_the_copies_that_undo_keeps_are_bounded(project, monkeypatch):
    monkeypatch.setattr(history, "KEPT_CHANGES", 2)
    for digit in "0123":
        write(project, "a.v", digit)
        history.undo(project.workspace())
    assert {copy.read_text() for copy in (project.root / ".iccoder/history").glob("undone-*")} == {"2", "3"}


def test_a_record_that_came_with_a_repository_cannot_reach_outside(project, tmp_path):
    (canary := tmp_path / "canary").write_bytes(b"x")
    state.save(project.workspace(), "history/1.json", history.Change("../canary", None, history.digest(b"x")))
    with pytest.raises(IccoderError, match="outside"):
        history.undo(project.workspace())
    assert canary.exists()


@pytest.mark.parametrize(("bound", "value"), [("KEPT_CHANGES", 3), ("KEPT_BYTES", 350)])
def test_history_is_bounded(project, monkeypatch, bound, value):
    monkeypatch.setattr(history, bound, value)
    for digit in "0123456":
        write(project, "a.v", digit * 100)
    assert len(list((project.root / ".iccoder/history").iterdir())) == 6
    for _ in range(3):
        history.undo(project.workspace())
    assert project.files() == {"a.v": b"3" * 100}


DAEMON = """
import sys
from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace import journal
from iccoder_agent.workspace.editor import Editor
from iccoder_agent.workspace.paths import Workspace

editor, done = Editor(Workspace(sys.argv[1]), {}), 0
print(flush=True), input()
while done < 20:
    try:
        editor.commit(editor.plan_write("n.txt", str(int(editor.read("n.txt")) + 1)))
    except IccoderError:
        continue
    journal.append(editor.workspace, journal.Entry("t", "file_write", "", "", "ok"))
    done += 1
"""


def test_two_daemons_lose_no_update_and_no_record(project):
    project.write("n.txt", "0")
    command = [sys.executable, "-c", DAEMON, project.root]
    daemons = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(2)]
    for daemon in daemons:
        daemon.stdout.readline()
    for daemon in daemons:
        daemon.stdin.write(b"\n")
        daemon.stdin.flush()
    for daemon in daemons:
        daemon.communicate(timeout=60)
    assert len(journal.read(project.workspace())) == 40
    for expected in range(40, 0, -1):
        assert project.files() == {"n.txt": b"%d" % expected}
        history.undo(project.workspace())


def test_the_log_lists_changes_and_survives_a_cut_line(project):
    project.write(".iccoder/log.jsonl", '{"task": "cut')
    project.call("file_write", path="a.v", content="a")
    project.call("file_read", path="absent.v")
    entries = [(entry["tool"], entry["outcome"], entry["changed"]) for entry in project.json("log")["entries"]]
    assert entries == [("file_write", "ok", ["a.v"]), ("file_read", "failed", [])]


def test_the_log_is_bounded(project, monkeypatch):
    monkeypatch.setattr(journal, "ROTATE_AT", 500)
    for number in range(50):
        journal.append(project.workspace(), journal.Entry(str(number), "", "", "", ""))
    kept = [int(entry.task) for entry in journal.read(project.workspace())]
    assert 3 < len(kept) < 12 and kept == list(range(50 - len(kept), 50))


def test_tasks_are_bounded(project, monkeypatch):
    monkeypatch.setattr(tasks, "KEPT_TASKS", 2)
    for name in ("../a", "b", "c"):
        tasks.save_task(project.workspace(), tasks.Task(name))
    assert len(tasks.recent_tasks(project.workspace(), 10)) == 2


@pytest.mark.parametrize(("content", "advice"), [('{"version": 2, "id": "a"}', "upgrade"), ("{", "damaged")])
def test_a_newer_or_damaged_record_is_named_and_left_alone(project, content, advice):
    tasks.save_task(project.workspace(), tasks.Task("a"))
    (record,) = (project.root / ".iccoder/tasks").iterdir()
    assert json.loads(record.read_text())["version"] == 1
    record.write_text(content)
    with pytest.raises(IccoderError, match=advice):
        tasks.open_task(project.workspace(), "a")
    assert tasks.recent_tasks(project.workspace(), 5) == [] and record.read_text() == content


def test_git_sees_only_the_knowledge_file(project):
    subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    for data in ("[1]", "[2]"):
        project.call("knowledge_save", data=data)
    project.call("syntax_check", code="module a; endmodule")
    tasks.save_task(project.workspace(), tasks.Task("a"))
    status = subprocess.check_output(["git", "status", "--porcelain", "-uall"], cwd=project.root, text=True)
    assert status == "?? .iccoder/knowledge.json\n"
