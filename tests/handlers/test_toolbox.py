import json
from contextlib import closing
from dataclasses import replace

import msgspec
import pytest

from iccoder_agent.errors import IccoderError
from iccoder_agent.handlers.catalogue import TOOLS
from iccoder_agent.handlers.person import Nobody
from iccoder_agent.handlers.tool import Arguments, shorten
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.workspace.settings import Limits, Settings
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


@pytest.mark.parametrize("name", TOOLS)
def test_every_tool_names_an_argument_that_it_does_not_know(project, name):
    result = project.call(name, flavour="mint").as_mcp(structured=True)
    assert "'flavour'" in result["content"][-1]["text"] and "'flavour'" in result["structuredContent"]["notes"][0]


def test_the_note_gives_the_nearest_name_and_outlasts_a_cut(project):
    for number in range(200):
        project.write(f"file{number}.v", "")
    result = project.call("file_list", Settings(limits=Limits(max_result=600)), Extensions="sv")
    assert "'Extensions' (did you mean extension?)" in result.text and len(result.text.encode()) <= 600


def test_a_note_is_no_part_of_a_files_text(project):
    project.write("a.v", "wire a;\n")
    content, note = project.call("file_read", path="a.v", encoding="gbk").as_mcp(structured=False)["content"]
    assert content["text"] == "wire a;\n" and "'encoding'" in note["text"]
    assert len(project.call("file_read", path="a.v").as_mcp(structured=False)["content"]) == 1


class Assorted(Arguments):
    size: int
    depth: int = 2
    seed: int | None = None
    strict: bool = True
    words: list[str] = msgspec.field(default_factory=list)
    values: dict[str, int] = msgspec.field(default_factory=dict)
    gap: str = "-"


@pytest.mark.parametrize("blank", ["", " "])
def test_a_blank_optional_argument_takes_its_default_unless_it_is_text(blank):
    tool = replace(TOOLS["file_list"], arguments=Assorted)
    blanks = dict.fromkeys(Assorted.__struct_fields__, blank)
    assert tool.parse(blanks | {"size": 1}) == Assorted(1, gap=blank)
    assert tool.parse({"size": 1, "words": ["a"], "values": {"W": 0}}) == Assorted(1, words=["a"], values={"W": 0})
    with pytest.raises(IccoderError, match="size"):
        tool.parse(blanks)


def test_a_second_cut_still_says_where_the_rest_is():
    once = shorten("".join(f"line {number}\n" for number in range(1000)), 2000, "see the log")
    twice = shorten(once, 500, "ask for less")
    assert f"{1000 - twice.count('line ')} lines left out: see the log" in twice
