import asyncio

import pytest
from scripted_backend import Absent, Answering, ScriptedBackend, answering, conversation_with, notices, one_turn, saying

from iccoder_agent.handlers.person import Approval

COMPACTS = saying(("text_delta", {"text": "before"}), ("memory_compacted", {"compactedData": {"k": [None]}}))


async def test_the_request(project):
    project.write(".iccoder/knowledge.json", '{"波": 1}')
    _, _, backend = await one_turn(project, saying(), mode="ask", task="t", tier="max")
    expected = {"taskId": "t", "message": "hello", "userId": "tester", "mode": "ask", "serviceTier": "max"}
    assert backend.dialogs == [expected | {"knowledgeData": '{"波": 1}'}]


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b'event: error\ndata: {"message": "no credit"}\n\n', 1),
        (b'data: {"type": "error", "message": "no credit"}\n\n', 1),
        (b'data: {"type": "done"}\n\n', 0),
        (b"event: text_delta\ndata: {\n\nevent: complete\ndata: {}", 0),
        (b'event: text_delta\ndata: {"text": "hal', 3),
        (b"", 3),
    ],
)
async def test_how_a_stream_ends_decides_the_exit_code(project, data, code):
    async def script(stream):
        await stream.write(data)
        stream.end_early()

    exit_code, state, _ = await one_turn(project, script)
    assert (exit_code, state.phase) == (code, "error" if code else "done")
    assert ("no credit" in notices(state)) == (code == 1)


async def test_a_cut_stream_replays_nothing_and_the_task_goes_on(project):
    async def script(stream):
        await stream.call("file_write", path="a.v", content="x")
        stream.cut()

    async with ScriptedBackend(script, saying()) as backend, conversation_with(project, backend.url, task="t") as talk:
        assert await talk.send("one") == 3
        assert "--task t" in notices(talk.state)
        assert await talk.send("two") == 0
    assert [(body["taskId"], body["message"]) for body in backend.dialogs] == [("t", "one"), ("t", "two")]


async def test_calls_that_ran_on_the_backend_are_only_shown(project):
    call = {"type": "tool_call", "id": "1", "name": "file_write", "args": {"path": "a.v", "content": "x"}}
    _, state, backend = await one_turn(project, saying(("", call)), mode="auto")
    assert (len(state.steps), backend.replies, project.files()) == (1, [], {})


async def test_silence_ends_the_turn(project):
    code, state, _ = await one_turn(project, lambda stream: stream.hang(), idle_timeout=0.05)
    assert code == 3 and "--idle-timeout" in notices(state)


async def test_waiting_for_the_person_is_not_silence(project):
    class Slow(Answering):
        async def confirm(self, prompt):
            await asyncio.sleep(1.5)  # The passing of time is what is under test.
            return Approval(True)

    code, _, _ = await one_turn(project, lambda stream: stream.propose("Plan"), Slow(), idle_timeout=1)
    assert code == 0


async def test_memory_is_kept_for_its_own_task_across_runs(project):
    await one_turn(project, COMPACTS, task="t")
    await one_turn(project, saying(("text_delta", {"text": "af"}), ("text_delta", {"text": "ter"})), task="t")
    [resumed] = (await one_turn(project, saying(), task="t"))[2].dialogs
    [other] = (await one_turn(project, saying(), task="../other"))[2].dialogs
    assert resumed["compactedData"] == {"k": [None]}
    assert resumed["newMessages"] == [{"type": "USER", "content": "hello"}, {"type": "AI", "content": "after"}]
    assert set(other) == {"taskId", "message", "userId", "mode"}


@pytest.mark.parametrize(("second", "code"), [(saying(), 0), (answering(400), 3)])
async def test_rejected_memory_is_left_out_once(project, second, code):
    async with (
        ScriptedBackend(COMPACTS, answering(400), second) as backend,
        conversation_with(project, backend.url) as talk,
    ):
        await talk.send("one")
        assert await talk.send("two") == code
    assert ["compactedData" in body for body in backend.dialogs] == [False, True, False]
    assert "rejected this task's stored memory" in notices(talk.state)


async def test_an_edit_made_outside_is_announced_and_our_own_is_not(project):
    class Watching(Absent):
        def show(self, state):
            if state.notices:
                noticed.set()

    async def edit_until_noticed(name):  # The watcher gives no sign of being ready.
        while name not in notices(talk.state):
            noticed.clear()
            project.write(name, "x")
            waiting = asyncio.create_task(noticed.wait())
            await asyncio.wait([waiting], timeout=0.5)
            waiting.cancel()

    noticed, stop = asyncio.Event(), asyncio.Event()
    async with (
        ScriptedBackend(lambda stream: stream.call("file_write", path="ours.v", content="x")) as backend,
        conversation_with(project, backend.url, Watching()) as talk,
    ):
        watching = asyncio.create_task(talk.watch_edits(stop))
        await edit_until_noticed("first.v")
        await talk.send("hello")
        await edit_until_noticed("second.v")
        stop.set()
        await watching
    assert "ours.v" not in notices(talk.state) and "ours.v" in project.files()


@pytest.mark.parametrize(
    ("status", "reason", "code", "said"),
    [
        ("done", "STOP", 0, ""),
        (None, None, 0, ""),
        ("done", "length", 0, "warning: The backend ended the turn with status 'done' and finish_reason 'length'"),
        ("paused", None, 0, "warning: The backend ended the turn with status 'paused'"),
        ("FAILED", 7, 1, "error: The backend ended the turn with status 'FAILED' and finish_reason '7'"),
        (None, "error", 1, "error: The backend ended the turn with finish_reason 'error'"),
    ],
)
async def test_what_complete_says_reaches_the_person(project, status, reason, code, said):
    exit_code, state, _ = await one_turn(project, saying(("complete", {"status": status, "finish_reason": reason})))
    assert (exit_code, notices(state).partition(".")[0]) == (code, said)
