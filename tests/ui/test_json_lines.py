import json

from running_agent import running_agent
from scripted_backend import ScriptedBackend, saying


async def test_an_editor_answers_retries_and_cancels(project):
    async def first(stream):
        await stream.send("text_delta", text="波\u2028形")
        await stream.send("context_usage", currentTokens=1, maxTokens=4, percentage=25)
        assert await stream.propose("Add a.v", steps=["write it"])
        assert (await stream.ask("Width?", "8"))["selected"] == ["8"]
        assert "too wide" in (await stream.call("file_write", path="a.v", content="x\n"))["content"][0]["text"]

    async with (
        ScriptedBackend(first, lambda stream: stream.hang()) as backend,
        running_agent(project, "--json", "--mode", "ask", "--task", "t", "--backend", backend.url) as agent,
    ):
        for bad in ("{", "[]", '{"type": "dance"}', '{"type": "answer", "id": 9}', '{"type": "retry", "id": 9}'):
            agent.type(bad + "\n")
            await agent.event("notice", level="warning")
        agent.send(type="message", text="one")
        await agent.event("text", text="波\u2028形")
        await agent.event("usage", percentage=25)
        await agent.event("plan", title="Add a.v")
        agent.send(type="answer", id=(await agent.event("confirm", title="Add a.v"))["id"], approved=True)
        agent.send(type="answer", id=(await agent.event("question", options=["8"]))["id"], selected=["8"])
        prompt = await agent.event("confirm", tool="file_write")
        assert "+x" in prompt["diff"]
        agent.send(type="answer", id=prompt["id"], approved=False, reason="too wide")
        step = await agent.event("step", status="declined", canRetry=True)
        await agent.event("turn_end", status="done", taskId="t")
        assert project.files() == {}

        agent.send(type="retry", id=step["id"])
        agent.send(type="answer", id=(await agent.event("confirm"))["id"], approved=True)
        await agent.event("step", status="ok")
        agent.type('{"type": "message", "text": "two"}\n{"type": "cancel"}\n')
        await agent.event("turn_end", status="cancelled")
        assert await agent.finish() == 0
    assert project.files() == {"a.v": b"x\n"}
    assert all("type" in json.loads(line) for line in agent.seen.splitlines())


async def test_end_of_input_declines_what_is_pending_and_finishes_the_turns(project):
    async def first(stream):
        assert not await stream.propose("Pending")
        assert (await stream.call("file_delete", path="a.v"))["isError"]

    project.write("a.v", "x")
    async with (
        ScriptedBackend(first, saying(("error", {"message": "no"}))) as backend,
        running_agent(project, "--json", "--backend", backend.url) as agent,
    ):
        agent.send(type="message", text="one")
        agent.send(type="message", text="two")
        await agent.event("confirm")
        assert await agent.finish() == 0
    ends = [event["status"] for event in map(json.loads, agent.seen.splitlines()) if event["type"] == "turn_end"]
    assert ends == ["done", "error"] and project.files() == {"a.v": b"x"}
