"""The real program on a real pseudo-terminal."""

import asyncio
import os
import pty
import re
import signal
import termios
from contextlib import asynccontextmanager, suppress

import pytest
from project import AGENT
from running_agent import RunningAgent
from scripted_backend import PATIENCE, ScriptedBackend

ENTER_SCREEN, LEAVE_SCREEN = "\x1b[?1049h", "\x1b[?1049l"
COLOUR = re.compile(r"\x1b\[(?:\d+;)*(?:[349][0-8]|10[0-7])[;m]")


@asynccontextmanager
async def on_a_terminal(project, *words, **env):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (24, 80))
    env = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"} | env
    process = await asyncio.create_subprocess_exec(
        *AGENT, *words, cwd=project.root, env=env, stdin=theirs, stdout=theirs, stderr=theirs
    )
    loop, output = asyncio.get_running_loop(), asyncio.StreamReader(limit=1 << 24)
    loop.add_reader(ours, lambda: output.feed_data(os.read(ours, 1 << 16)))
    try:
        async with asyncio.timeout(PATIENCE):
            yield RunningAgent(process, output, lambda data: os.write(ours, data))
        assert termios.tcgetattr(theirs)[3] & termios.ECHO
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        loop.remove_reader(ours)
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize("by_signal", [False, True])
async def test_leaving_declines_restores_the_terminal_and_says_how_to_resume(project, by_signal):
    async def script(stream):
        await stream.call("file_delete", path="a.v")

    project.write("a.v", "wire a;\n")
    no_colour = {"NO_COLOR": "1"} if by_signal else {}
    async with (
        ScriptedBackend(script) as backend,
        on_a_terminal(project, "--backend", backend.url.replace("//", "//me:pw0rd@"), **no_colour) as agent,
    ):
        await agent.expect(ENTER_SCREEN)
        await agent.expect("agent mode")
        agent.type("go\ry")
        await agent.expect("decline, and say why")
        if by_signal:
            agent.process.send_signal(signal.SIGTERM)
        else:
            agent.type("\x11")
        await agent.expect(LEAVE_SCREEN)
        await agent.expect(f"iccoder-agent --task {backend.dialogs[0]['taskId']} --backend http://me:PASSWORD@")
        assert await agent.finish() == (130 if by_signal else 0)
    assert bool(COLOUR.search(agent.seen)) != bool(no_colour)
    assert "The user declined" in backend.replies[0]["result"]["content"][0]["text"]
    assert project.files() == {"a.v": b"wire a;\n"}


@pytest.mark.parametrize(("words", "env"), [(["--plain"], {}), ([], {"TERM": "dumb"})])
async def test_plain_lines_when_asked_for_or_on_a_dumb_terminal(project, words, env):
    async with on_a_terminal(project, *words, **env) as agent:
        assert ENTER_SCREEN not in await agent.expect("Ctrl-D leaves")
        agent.type("/quit\n")
        assert await agent.finish() == 0
