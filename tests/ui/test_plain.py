import signal

from running_agent import running_agent
from scripted_backend import ScriptedBackend, conversation_with, one_turn, saying

from iccoder_agent.ui.commands import is_command, run_command
from iccoder_agent.ui.plain import PlainFace


async def test_a_person_at_a_terminal(project):
    async def first(stream):
        assert not (await stream.call("file_write", path="a.v", content="new\n"))["isError"]
        assert "keep it" in (await stream.call("file_delete", path="a.v"))["content"][0]["text"]
        assert (await stream.ask("Which?", "a", "b", "c"))["selected"] == ["a", "c"]

    async def second(stream):
        await stream.call("file_delete", path="a.v")

    project.write("a.v", "old\n")
    async with (
        ScriptedBackend(first, second) as backend,
        running_agent(project, "--mode", "ask", "--backend", backend.url, terminal=True) as agent,
    ):
        await agent.expect("> ")
        agent.type("one\n")
        assert "-old\n+new\n" in await agent.expect("decline: ")
        agent.type("y\n")
        await agent.expect("decline: ")
        agent.type("keep it\n")
        await agent.expect("own answer: ")
        agent.type("1，3\n")
        await agent.expect("> ")
        agent.type("two\n")
        await agent.expect("decline: ")
        agent.process.send_signal(signal.SIGINT)
        assert "decline: " not in await agent.expect("cancelled")
        assert project.files() == {"a.v": b"new\n"}
        agent.type("/undo\n")
        await agent.expect("Restored a.v")
        agent.type("\x04")
        assert await agent.finish() == 0
    assert project.files() == {"a.v": b"old\n"}


async def test_ctrl_d_at_a_plan_does_not_approve_it(project):
    async with (
        ScriptedBackend(lambda stream: stream.propose("Rewrite", steps=["all of it"])) as backend,
        running_agent(project, "run", "go", "--backend", backend.url, terminal=True) as agent,
    ):
        assert "all of it" in await agent.expect("[n]o: ")
        agent.type("\x04")
        assert await agent.finish() == 0
    assert backend.replies[0]["approved"] is False


async def test_a_script_keeps_its_next_message_and_gets_the_last_turns_exit_code(project):
    project.write("a.v", "x")
    scripts = lambda stream: stream.call("file_delete", path="a.v"), saying(("error", {"message": "no credit"}))
    async with ScriptedBackend(*scripts) as backend, running_agent(project, "--backend", backend.url) as agent:
        agent.type("one\r\n\ntwo")
        assert await agent.finish() == 1
    assert [body["message"] for body in backend.dialogs] == ["one", "two"]
    assert project.files() == {"a.v": b"x"} and "no credit" in agent.seen


async def test_text_is_printed_as_sent_but_for_escape_codes(project, capsys):
    pieces = ["word " * 40, "[red]a[3:0]\t:smile:", "\x1b[2J\u202e"]
    await one_turn(project, saying(*(("text_delta", {"text": piece}) for piece in pieces)), PlainFace(None))
    assert capsys.readouterr().out == pieces[0] + pieces[1] + "\\x1b[2J\\u202e\n"


async def test_slash_commands(project):
    assert is_command("/mode ask") and not is_command("/home/me/a.v is broken")
    async with (
        ScriptedBackend(saying(), saying()) as backend,
        conversation_with(project, backend.url, task="t") as talk,
    ):
        await talk.send("first words")
        assert "no mode" in run_command(talk, "/mode wild") and "/help" in run_command(talk, "/wild")
        run_command(talk, "/mode plan")
        run_command(talk, "/new")
        assert talk.state.task_id not in ("t", "") and "t  first words" in run_command(talk, "/resume")
        run_command(talk, "/resume t")
        await talk.send("again")
    assert (backend.dialogs[1]["taskId"], backend.dialogs[1]["mode"]) == ("t", "plan")
