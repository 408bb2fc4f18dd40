import asyncio
from dataclasses import replace

import pytest
from scripted_backend import Answering, ScriptedBackend, conversation_with, notices, one_turn, tool_call

from iccoder_agent.backend.client import ANSWER, CONFIRM, RESULT
from iccoder_agent.handlers.catalogue import TOOLS
from iccoder_agent.handlers.person import Answer, Approval

WRITE = {"path": "a.v", "content": "new\n"}


async def test_a_result_has_only_the_fields_of_the_spec(project):
    project.write("a.v", "x")
    _, _, backend = await one_turn(project, lambda stream: stream.call("file_list"))
    result = {"content": [{"type": "text", "text": "a.v"}], "isError": False}
    assert backend.replies == [{"jsonrpc": "2.0", "id": 1, "result": result}]


@pytest.mark.parametrize(
    ("call", "code"),
    [({"method": "tools/list"}, -32601), ({"params": {"name": "rm"}}, -32602), ({"params": 4}, -32602), ({}, -32603)],
)
async def test_protocol_errors(project, monkeypatch, call, code):
    monkeypatch.setitem(TOOLS, "file_list", replace(TOOLS["file_list"], run=lambda *_: 1 / 0))

    async def script(stream):
        await stream.send("tool_call", **tool_call(7, "file_list") | call)
        await stream.reply()

    exit_code, state, backend = await one_turn(project, script)
    [reply] = backend.replies
    assert (exit_code, reply["id"], reply["error"]["code"], "result" in reply) == (0, 7, code, False)
    assert state.steps[0].status == "fail"


async def test_a_bad_argument_is_a_result_that_a_model_can_correct(project):
    _, _, backend = await one_turn(project, lambda stream: stream.call("file_write", path="a.v"))
    result = backend.replies[0]["result"]
    assert result["isError"] and "content" in result["content"][0]["text"]


async def test_calls_sent_at_once_take_effect_in_order(project):
    async def script(stream):
        for number in range(0, 20, 2):
            await stream.send("tool_call", **tool_call(number, "file_write", path="a.v", content=str(number)))
            await stream.send("tool_call", **tool_call(number + 1, "file_read", path="a.v"))

    _, _, backend = await one_turn(project, script)
    read = {reply["id"]: reply["result"]["content"][0]["text"] for reply in backend.replies if reply["id"] % 2}
    assert read == {number + 1: str(number) for number in range(0, 20, 2)}


async def test_only_the_same_id_and_content_in_the_same_turn_is_a_repeat(project):
    project.write("b.v", "other")
    texts = []

    async def script(stream):
        for path in ("a.v", "a.v", "b.v"):
            project.write("a.v", f"version {len(texts)}")
            await stream.send("tool_call", **tool_call(1, "file_read", path=path))
            texts.append((await stream.reply())["result"]["content"][0]["text"])

    async with ScriptedBackend(script, script) as backend, conversation_with(project, backend.url) as talk:
        assert [await talk.send("one"), await talk.send("two")] == [0, 0]
    assert texts == ["version 0", "version 0", "other", "version 3", "version 3", "other"]


@pytest.mark.parametrize("approved", [True, False])
async def test_the_person_is_asked_once_about_a_confirmed_call(project, approved):
    async def script(stream):
        assert await stream.confirm("file_write", **WRITE) is approved
        assert (await stream.call("file_write", **WRITE))["isError"] is not approved

    person = Answering(Approval(approved))
    await one_turn(project, script, person, mode="ask")
    assert len(person.asked) == 1 and "+new" in person.asked[0].diff
    assert project.files() == ({"a.v": b"new\n"} if approved else {})


async def test_an_approval_ends_with_its_turn(project):
    scripts = lambda stream: stream.confirm("file_write", **WRITE), lambda stream: stream.call("file_write", **WRITE)
    person = Answering(Approval(True), Approval(False))
    async with (
        ScriptedBackend(*scripts) as backend,
        conversation_with(project, backend.url, person, mode="ask") as talk,
    ):
        await talk.send("one")
        await talk.send("two")
    assert len(person.asked) == 2 and project.files() == {}


async def test_an_edit_made_while_the_prompt_is_open_is_kept(project):
    class Editing(Answering):
        async def confirm(self, prompt):
            project.write("a.v", "mine")
            return Approval(True)

    project.write("a.v", "old")
    _, _, backend = await one_turn(project, lambda stream: stream.call("file_write", **WRITE), Editing(), mode="ask")
    assert backend.replies[0]["result"]["isError"] and project.files() == {"a.v": b"mine"}


async def test_a_question_and_its_answer(project):
    person = Answering(Answer(("8",), "signed"))
    _, _, backend = await one_turn(project, lambda stream: stream.ask("Width?", "8", "16"), person, task="t")
    assert backend.replies == [{"askId": "ask-1", "taskId": "t", "selected": ["8"], "customInput": "signed"}]


async def test_an_approved_plan_moves_plan_mode_to_ask_mode(project):
    async def script(stream):
        assert (await stream.call("file_write", **WRITE))["isError"]
        assert await stream.propose("Add a.v")
        assert not (await stream.call("file_write", **WRITE))["isError"]

    person = Answering(Approval(True), Approval(True))
    await one_turn(project, script, person, mode="plan")
    assert [prompt.tool for prompt in person.asked] == ["", "file_write"]


async def test_a_plan_still_being_read_when_the_turn_ends_is_not_approved(project):
    person = Answering()

    async def script(stream):
        await stream.send("plan_confirm", confirmId=1, title="Rewrite")
        await person.stuck.wait()

    _, _, backend = await one_turn(project, script, person, task="t")
    assert backend.replies == [{"confirmId": 1, "taskId": "t", "approved": False}]


async def test_the_stream_is_read_while_a_call_waits_and_cancel_changes_nothing(project):
    class Reading(Answering):
        def show(self, state):
            if state.answer:
                read.set()

    person, read = Reading(), asyncio.Event()

    async def script(stream):
        await stream.send("tool_call", **tool_call(1, "file_write", **WRITE))
        await stream.send("tool_call", **tool_call(2, "file_write", **WRITE))
        await person.stuck.wait()
        await stream.send("text_delta", text="meanwhile")
        await stream.hang()

    async with ScriptedBackend(script) as backend, conversation_with(project, backend.url, person, mode="ask") as talk:
        turn = asyncio.create_task(talk.send("hello"))
        await read.wait()
        assert talk.state.phase == "awaiting_confirmation"
        talk.cancel()
        assert await turn == 130
    assert [step.status for step in talk.state.steps] == ["fail", "fail"] and project.files() == {}


async def test_a_retry_passes_the_gate_and_posts_nothing(project):
    person = Answering(Approval(False), Approval(True))
    async with (
        ScriptedBackend(lambda stream: stream.call("file_write", **WRITE)) as backend,
        conversation_with(project, backend.url, person, mode="ask") as talk,
    ):
        await talk.send("hello")
        talk.retry("1")
        talk.cancel()
        await talk.settle()
        assert talk.state.steps[0].can_retry
        talk.retry("1")
        await talk.settle()
    assert (talk.state.steps[0].status, len(backend.replies), project.files()) == ("ok", 1, {"a.v": b"new\n"})


@pytest.mark.parametrize(
    "flaw",
    [b'"\xff"', b'"a\tb"', b"oops", b"[" * 500 + b"]" * 500, b"[" * 50_000 + b"]" * 50_000, b"9" * 5000],
    ids=range(6),
)
async def test_a_call_that_cannot_be_read_is_refused_and_not_run(project, flaw):
    async def script(stream):
        params = b'{"id": 9, "name": "file_write", "arguments": {"path": "a.v", "content": %s}}' % flaw
        await stream.write(b'event: tool_call\ndata: {"method": "tools/call", "params": %s, "id": 1}\n\n' % params)
        await stream.reply(RESULT)

    code, state, backend = await one_turn(project, script)
    [reply] = backend.replies
    assert (code, reply["id"], reply["result"]["isError"], project.files()) == (0, 1, True, {})
    assert "malformed" in reply["result"]["content"][0]["text"] and "tool_call" in notices(state)


@pytest.mark.parametrize(
    ("name", "data", "route", "expected"),
    [
        (b"tool_confirm", b'{"confirmId": 5, "toolName": null}', CONFIRM, {"confirmId": 5, "approved": False}),
        (b"plan_confirm", b'{"confirmId": 0, "title": "cut', CONFIRM, {"confirmId": 0, "approved": False}),
        (b"plan_confirm", b'{"confirmId": 7, "steps": [1, {}]}', CONFIRM, {"confirmId": 7, "approved": True}),
        (b"ask_user", b'{"askId": "a", "options": [,]}', ANSWER, {"askId": "a"}),
        (b"ask_user", b'{"askId": "a", "question": "\\ud800"}', ANSWER, {"askId": "a"}),
    ],
)
async def test_a_flawed_prompt_gets_its_reply(project, name, data, route, expected):
    async def script(stream):
        await stream.write(b"event: %s\ndata: %s\n\n" % (name, data))
        assert expected.items() <= (await stream.reply(route)).items()

    assert (await one_turn(project, script, mode="auto"))[0] == 0


async def test_a_fault_of_ours_in_a_prompt_declines_it(project):
    code, state, backend = await one_turn(project, lambda stream: stream.propose("Plan"), Answering("no approval"))
    assert (code, backend.replies[0]["approved"]) == (0, False) and "Internal error" in notices(state)
