import os
from contextlib import suppress

import pytest

from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace.editor import Editor
from iccoder_agent.workspace.paths import MissingFile


@pytest.mark.parametrize("existed", [True, False])
def test_an_edit_made_since_the_task_looked_is_never_overwritten(project, existed):
    editor = Editor(project.workspace(), {})
    if existed:
        os.utime(project.write("a.v", "before"), ns=(0, 0))
    with suppress(MissingFile):
        editor.read("a.v")
    os.utime(project.write("a.v", "person"), ns=(0, 0))
    for plan in (lambda: editor.plan_write("a.v", "tool"), lambda: editor.plan_delete("a.v")):
        with pytest.raises(IccoderError, match="changed on disk"):
            plan()
    assert editor.read("a.v") == "person"
    editor.commit(editor.plan_write("a.v", "tool"))
    assert project.files() == {"a.v": b"tool"}


def test_an_edit_made_while_the_person_is_asked_is_never_overwritten(project):
    project.write("a.v", "before")
    editor = Editor(project.workspace(), {})
    changes = editor.plan_write("a.v", "tool"), editor.plan_delete("a.v")
    project.write("a.v", "person")
    for change in changes:
        with pytest.raises(IccoderError, match="edited just now"):
            editor.commit(change)
    assert project.files() == {"a.v": b"person"}


def test_a_task_may_write_again_what_it_deleted(project):
    project.write("a.v", "before")
    editor = Editor(project.workspace(), {})
    editor.commit(editor.plan_delete("a.v"))
    editor.commit(editor.plan_write("a.v", "again"))
    assert project.files() == {"a.v": b"again"}
