import json
from contextlib import closing

import pytest

from iccoder_agent.handlers.catalogue import TOOLS
from iccoder_agent.handlers.person import Nobody
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.workspace.tasks import Task, recent_tasks


@pytest.mark.parametrize(("title", "is_named"), [("a conversation", False), ("", True)])
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("file_read", {"path": "a.v"}),
        ("file_read", {"path": "absent.v"}),
        ("file_write", {"path": "b.v", "content": "x"}),
        ("file_delete", {"path": "a.v"}),
    ],
)
async def test_what_a_task_saw_is_stored_by_the_time_of_the_result(project, tool, arguments, title, is_named):
    project.write("a.v", "original")
    with closing(Toolbox(project.workspace(), "auto", Task("t", title), task_is_named=is_named)) as toolbox:
        await toolbox.call(TOOLS[tool], arguments, Nobody())
        project.write(arguments["path"], "mine")
        done = project.run("call", "file_write", "-", "--task", "t", stdin=json.dumps(arguments | {"content": "y"}))
    assert "changed on disk" in done.stdout and project.files()[arguments["path"]] == b"mine"


def test_a_task_that_nobody_can_resume_is_not_stored(project):
    project.call("file_write", path="a.v", content="x")
    assert recent_tasks(project.workspace(), 5) == []


async def test_reading_goes_on_when_the_task_cannot_be_stored(project):
    project.write("a.v", "text")
    project.write(".iccoder/tasks", "not a folder")
    with closing(Toolbox(project.workspace(), "auto", Task("t", "title"))) as toolbox:
        assert (await toolbox.call(TOOLS["file_read"], {"path": "a.v"}, Nobody())).text == "text"
