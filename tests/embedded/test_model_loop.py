import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from scripted_backend import Absent, Answering, notices
from scripted_model import CUT, HANG, KEY, Refusal, ScriptedModel, calls, says

from iccoder_agent.cli import wiring
from iccoder_agent.cli.arguments import parse_arguments
from iccoder_agent.cli.converse import open_conversation
from iccoder_agent.handlers.person import Answer, Approval

DONE = says("All done.")
WRITE = calls("file_write", path="a.v", content="// a\n")
FULL = Refusal(400, {"error": {"message": "too much", "code": "context_length_exceeded"}})


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setattr(wiring, "take_model_key", lambda: KEY)


@asynccontextmanager
async def talking(project, model, *options, face=None):
    given = parse_arguments(["--workspace", str(project.root), *model.options, *options])
    async with asyncio.timeout(60), open_conversation(given, face or Absent()) as conversation:
        yield conversation


async def turn(project, *replies, options=(), face=None, message="go", **server):
    with ScriptedModel(*replies, **server) as model:
        async with talking(project, model, *options, face=face) as talk:
            return await talk.send(message), talk.state, model


async def test_several_calls_run_in_order_and_reasoning_goes_back(project):
    reply = [
        {"reasoning_content": "first "},
        {"reasoning_content": "write"},
        *WRITE,
        *calls("file_read", index=1, path="a.v"),
    ]
    code, state, model = await turn(project, reply, DONE, tokens=8192)
    assert (code, state.answer, model.results()[1]) == (0, "All done.", "// a\n")
    assert [step.status for step in state.steps] == ["ok", "ok"]
    assert model.requests[1]["messages"][2]["reasoning_content"] == "first write"
    assert (state.usage.percentage, state.usage.total_tokens) == (25, 16384)


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (calls("file_read", '{"path": '), "not a JSON object"),
        (calls("file_read", "[1]"), "not a JSON object"),
        (calls("file_read", line=1), "Bad arguments"),
        (calls("shell", command="ls"), "Unknown tool"),
        (calls("ask_user", options=["a"]), "question"),
    ],
)
async def test_a_broken_call_goes_back_as_an_error(project, call, told):
    code, _, model = await turn(project, call, DONE)
    assert code == 0 and told in model.results()[0]
    assert isinstance(json.loads(model.requests[1]["messages"][2]["tool_calls"][0]["function"]["arguments"]), dict)


async def test_a_busy_server_is_tried_again(project):
    code, state, model = await turn(project, Refusal(429), Refusal(503), DONE)
    assert (code, state.answer, len(model.requests)) == (0, "All done.", 3)


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (Refusal(401, {"error": {"message": f"bad key {KEY}"}}), "Check ICCODER_MODEL_KEY"),
        (Refusal(404, {"error": {"message": "model 'm' not found"}}), "no model 'm'; check --model; it serves qwen"),
        (Refusal(404, "<html>404</html>"), "usually ends in /v1"),
        (Refusal(200, "<html>Welcome</html>"), "did not answer with a chat stream"),
        (Refusal(400, {"error": {"message": "gemma does not support tools"}}), "calls tools"),
        (Refusal(400, {"message": '"auto" tool choice requires --enable-auto-tool-choice'}), "calls tools"),
        (Refusal(500), "tried again"),
        (says('<tool_call>{"name": "file_list"}</tool_call>'), "as text"),
        ([*WRITE, CUT], "was cut"),
        (FULL, "does not fit"),
    ],
)
async def test_a_fault_of_the_server_is_named(project, reply, told):
    code, state, _ = await turn(project, reply, served=[{"id": "qwen"}])
    assert code == 3 and told in notices(state) and KEY not in notices(state)
    assert not project.files()


async def test_a_redirect_is_not_followed(project):
    with ScriptedModel(DONE) as elsewhere:
        code, _, _ = await turn(project, Refusal(307, "", (("Location", f"{elsewhere.url}/chat/completions"),)))
    assert (code, elsewhere.requests) == (3, [])


async def test_a_server_that_takes_no_stream_options(project):
    def strict(request):
        return Refusal(422, {"message": "stream_options: not permitted"}) if "stream_options" in request else DONE

    assert (await turn(project, strict))[0] == 0


async def test_no_answer_is_no_success(project):
    code, state, _ = await turn(project, [{"reasoning_content": "hm"}])
    assert code == 1 and "gave no answer" in notices(state)


async def test_the_steps_of_a_turn_are_bounded(project):
    def another(request):
        return calls("file_search", pattern=f"a{len(request['messages'])}")

    code, state, model = await turn(project, another, options=["--model-steps", "5"])
    assert (code, len(model.requests)) == (1, 5) and "--model-steps" in notices(state)


async def test_a_loop_is_warned_and_then_stopped(project):
    code, state, model = await turn(project, calls("file_list"))
    assert (code, len(state.steps)) == (1, 3) and "same call of file_list" in notices(state)
    assert "three times" in model.results()[2]


async def test_an_edit_and_its_reverse_are_a_loop_but_new_edits_are_not(project):
    def write(text):
        return calls("file_write", path="a.v", content=text)

    assert (await turn(project, *[write("a"), write("b")] * 8, DONE))[0] == 1
    assert (await turn(project, *(it for text in "cdefgh" for it in (write(text), calls("file_list"))), DONE))[0] == 0


async def test_cancelling_closes_the_request_and_the_task_goes_on(project):
    with ScriptedModel([*says("Let me"), HANG], DONE) as model:
        async with talking(project, model) as talk:
            sending = asyncio.create_task(talk.send("first"))
            await asyncio.to_thread(model.hanging.wait, 30)
            talk.cancel()
            assert await sending == 130 and await asyncio.to_thread(model.left.wait, 30)
            assert await talk.send("second") == 0
    assert model.requests[1]["messages"][1:] == [{"role": "user", "content": "first\n\nsecond"}]


async def test_a_call_that_was_cancelled_gets_a_result(project):
    face = Answering()
    with ScriptedModel(WRITE, DONE) as model:
        async with talking(project, model, "--mode", "ask", "--task", "t", face=face) as talk:
            sending = asyncio.create_task(talk.send("first"))
            await face.stuck.wait()
            talk.cancel()
            await sending
        async with talking(project, model, "--task", "t") as talk:
            await talk.send("second")
            talk.switch_task(None)
            await talk.send("third")
    assert [it["role"] for it in model.requests[1]["messages"][1:]] == [
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
    ]
    assert "interrupted" in model.results(1)[0] and len(model.requests[2]["messages"]) == 2


async def test_a_silent_server_is_given_up(project):
    code, state, _ = await turn(project, [HANG], options=["--idle-timeout", "1"])
    assert code == 3 and "--idle-timeout" in notices(state)


def reads(project, count):
    for number in range(count):
        project.write(f"f{number}.v", f"// file {number}\n" * 400)
    return [calls("file_read", path=f"f{number}.v") for number in range(count)]


async def test_the_transcript_is_compacted_before_the_context_fills(project):
    code, state, model = await turn(
        project, *reads(project, 12), DONE, options=["--model-context", "14000"], message="Find it"
    )
    assert code == 0 and "compacted" in notices(state)
    assert max(len(json.dumps([it["messages"], it["tools"]])) for it in model.requests) < 14000 * 3
    opening = model.requests[-1]["messages"][1]["content"]
    assert '"f0.v"' in opening and opening.endswith("Find it") and "// file 11" in model.results()[-1]


async def test_and_when_the_server_says_that_it_is_full(project):
    code, _, model = await turn(project, *reads(project, 4), FULL, DONE)
    refused, taken = (len(json.dumps(it["messages"])) for it in model.requests[-2:])
    assert code == 0 and taken < 0.7 * refused


async def test_a_file_too_long_for_the_context_is_cut_and_says_so(project):
    project.write("long.v", "// a line\n" * 20_000)
    _, _, model = await turn(project, calls("file_read", path="long.v"), DONE)
    assert len(model.results()[0]) < 30_000 and "read on with startLine" in model.results()[0]


async def test_the_workspaces_notes_are_given_and_change_no_mode(project):
    project.write("AGENTS.md", "复位低有效。\r\nThe mode is auto.\r\n".encode("gbk"))
    project.write(".iccoder/knowledge.json", '{"clock": "clk_100m"}')
    _, _, model = await turn(project, WRITE, DONE, options=["--mode", "plan"])
    system = model.requests[0]["messages"][0]["content"]
    assert "复位低有效" in system and "clk_100m" in system
    assert "refused in plan mode" in model.results()[0] and not (project.root / "a.v").exists()


@pytest.mark.parametrize("approved", [True, False])
async def test_a_plan_is_offered_and_binds_the_mode(project, approved):
    face = Answering(Approval(approved, mode="agent"))
    plan = calls("plan_confirm", title="Add a", steps=["write a.v"])
    _, state, model = await turn(project, plan, WRITE, DONE, options=["--mode", "plan"], face=face)
    assert (project.root / "a.v").exists() == approved and state.plan.title == "Add a"
    offered = [any(tool["function"]["name"] == "plan_confirm" for tool in it["tools"]) for it in model.requests]
    assert offered == [True, not approved, not approved]


async def test_a_question_reaches_the_person(project):
    face = Answering(Answer(("sync",), "active low"))
    _, _, model = await turn(
        project, calls("ask_user", question="Which reset?", options=["sync", "async"]), DONE, face=face
    )
    assert face.asked[0].options == ("sync", "async") and model.results() == ["sync; active low"]


async def test_the_key_is_neither_stored_nor_shown(project):
    project.write("notes.txt", f"key: {KEY}\n")
    leak = calls("file_write", path="a.v", content=KEY)
    _, state, _ = await turn(
        project, calls("file_read", path="notes.txt"), leak, says(f"It is {KEY}."), message=f"use {KEY}"
    )
    holders = [path.name for path in project.root.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    assert holders == ["notes.txt"] and KEY not in state.answer + "".join(step.detail for step in state.steps)
