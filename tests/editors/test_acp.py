"""`acp`, driven by the protocol's own client."""

import asyncio
import os
from contextlib import asynccontextmanager

import pytest
from acp import PROTOCOL_VERSION, RequestError, schema, spawn_agent_process
from project import AGENT, DEMO
from scripted_backend import ScriptedBackend
from scripted_model import HANG, Refusal, ScriptedModel, calls, says

DONE = says("All done.")
EDIT = calls("file_edit", path="a.v", oldText="one", newText="two")


class Editor:
    """Picks these options in order. None is a request that the editor cancelled."""

    def __init__(self, *choices):
        self.choices, self.updates, self.asked = list(choices), [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append((tool_call, options))
        choice = self.choices.pop(0)
        outcome = {"outcome": "selected", "optionId": choice} if choice else {"outcome": "cancelled"}
        return schema.RequestPermissionResponse.model_validate({"outcome": outcome})

    def got(self, kind):
        return [it for it in self.updates if it.session_update == kind]

    @property
    def text(self):
        return "".join(it.content.text for it in self.got("agent_message_chunk"))

    async def send(self, text, *more):
        prompt = [schema.TextContentBlock(text=text), *more]
        return (await self.agent.prompt(session_id=self.session, prompt=prompt)).stop_reason


@asynccontextmanager
async def editing(project, *options, choices=(), load=None):
    editor = Editor(*choices)
    async with (
        asyncio.timeout(120),
        spawn_agent_process(editor, *AGENT, "acp", *options, env=dict(os.environ)) as (agent, _),
    ):
        await agent.initialize(protocol_version=PROTOCOL_VERSION)
        where = {"cwd": str(project.root), "mcp_servers": []}
        opened = await (agent.load_session(session_id=load, **where) if load else agent.new_session(**where))
        editor.agent, editor.session, editor.modes = agent, load or opened.session_id, opened.modes
        yield editor


@pytest.mark.parametrize(
    ("choice", "left"), [("allow_once", "two"), ("reject_once", "one"), (None, "one"), ("other", "one")]
)
async def test_an_edit_is_asked_about_with_its_diff(project, choice, left):
    path = project.write("a.v", "// 计数器 one\n".encode("gbk"))
    with ScriptedModel(EDIT, DONE) as model:
        async with editing(project, "--mode", "ask", *model.options, choices=[choice]) as editor:
            assert await editor.send("edit it") == "end_turn"
    call, started = editor.asked[0][0], editor.got("tool_call")[0]
    assert (call.content[0].path, call.content[0].old_text, call.content[0].new_text) == (
        str(path),
        "// 计数器 one\n",
        "// 计数器 two\n",
    )
    assert (call.tool_call_id, started.kind, started.locations[0].path) == (started.tool_call_id, "edit", str(path))
    assert editor.got("tool_call_update")[-1].status == ("completed" if left == "two" else "failed")
    assert path.read_bytes().decode("gbk") == f"// 计数器 {left}\n" and editor.text == "All done."


async def test_modes_a_plan_a_question_and_undo(project):
    path = project.write("a.v", "one")
    plan, question = (
        calls("plan_confirm", title="Edit", steps=["edit a.v"]),
        calls("ask_user", question="?", options=["x", "y"]),
    )
    with ScriptedModel(question, plan, EDIT, DONE) as model:
        async with editing(project, *model.options, choices=["1", "agent"]) as editor:
            assert [it.id for it in editor.modes.available_modes] == ["plan", "ask", "agent", "auto"]
            with pytest.raises(RequestError):
                await editor.agent.set_session_mode(session_id=editor.session, mode_id="root")
            await editor.agent.set_session_mode(session_id=editor.session, mode_id="plan")
            await editor.send("go")
            assert path.read_text() == "two"
            await editor.send("/undo")
    assert model.results()[0] == "y" and editor.got("plan")[0].entries[0].content == "edit a.v"
    assert editor.got("current_mode_update")[-1].current_mode_id == "agent" and path.read_text() == "one"


async def test_cancel_and_resume(project):
    with ScriptedModel(says("First answer."), [HANG], DONE) as model:
        async with editing(project, *model.options) as editor:
            await editor.send("first")
            sending = asyncio.create_task(editor.send("second"))
            await asyncio.to_thread(model.hanging.wait, 30)
            await editor.agent.cancel(session_id=editor.session)
            assert await sending == "cancelled"
        async with editing(project, *model.options, load=editor.session) as again:
            listed = await again.agent.list_sessions(cwd=str(project.root))
            await again.send("third")
            with pytest.raises(RequestError, match="no stored task"):
                await again.agent.load_session(session_id="absent", cwd=str(project.root), mcp_servers=[])
    assert [it.content.text for it in again.got("user_message_chunk")] == ["first", "second"]
    assert again.text.startswith("First answer.") and "First answer." in str(model.requests[-1]["messages"])
    assert [(it.session_id, it.title) for it in listed.sessions] == [(editor.session, "first")]


async def test_a_fault_of_the_server_is_an_error_and_a_picture_is_named(project):
    with ScriptedModel(Refusal(401)) as model:
        async with editing(project, *model.options) as editor:
            with pytest.raises(RequestError, match="ICCODER_MODEL_KEY"):
                await editor.send("hi", schema.ImageContentBlock(data="", mime_type="image/png"))
    assert "left out: image" in editor.text


@pytest.mark.icarus
async def test_with_no_model_a_mentioned_testbench_is_traced_to_places(project):
    project.copy(DEMO)
    bench = schema.ResourceContentBlock(name="tb", uri=(project.root / "tb/tb_stopwatch.v").as_uri())
    async with editing(project) as editor:
        await editor.send("debug rtl", bench)
    places = {(it.path, it.line) for update in editor.got("tool_call_update") for it in update.locations}
    assert (str(project.root / "rtl/bcd_digit.v"), 14) in places


async def test_with_a_hosted_backend(project):
    async def script(turn):
        await turn.send("text_delta", text="From afar.")

    async with ScriptedBackend(script) as backend, editing(project, "--backend", backend.url) as editor:
        assert await editor.send("hi") == "end_turn"
    assert editor.text == "From afar."
