import asyncio
import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted_backend import Answering, ScriptedBackend, answering, conversation_with, notices, one_turn, saying
from yarl import URL

from iccoder_agent.backend.address import proxy_for
from iccoder_agent.backend.masking import Secrets, TextMask
from iccoder_agent.errors import UsageError
from iccoder_agent.handlers.person import Approval

TOKEN = "made/up-token+1"


def stored(project):
    return b"".join(path.read_bytes() for path in project.root.rglob("*") if path.is_file()).decode()


@given(st.lists(st.text("ab", max_size=6)))
def test_pieces_are_masked_as_the_whole_would_be(pieces):
    mask = TextMask(Secrets.of("abaab", []))
    assert "".join(map(mask.feed, pieces)) + mask.release(whole=True) == "".join(pieces).replace("abaab", "[token]")


async def test_no_event_shows_or_stores_the_token(project):
    async def script(stream):
        await stream.send("memory_compacted", compactedData={TOKEN: [TOKEN]})
        for letter in f"key {TOKEN}.":
            await stream.send("text_delta", text=letter)
            await stream.send("depth_update", depth=1)
        await stream.send("tool_error", tool_name=TOKEN, error="x" * 190 + TOKEN)
        await stream.send("warning", message=TOKEN)
        await stream.propose(TOKEN, steps=[TOKEN])
        assert not await stream.confirm("file_read", path=TOKEN)
        assert "ICCODER_TOKEN" in (await stream.call("knowledge_save", data=json.dumps(TOKEN)))["content"][0]["text"]
        await stream.send("error", message={"bad": TOKEN})

    async with ScriptedBackend(script) as backend, conversation_with(project, backend.url, token=TOKEN) as talk:
        assert await talk.send(f"use {TOKEN}") == 1
    assert talk.state.answer == "key mad[token]." and "'bad': '[token]'" in notices(talk.state)
    assert "made/up" not in repr(talk.state) + stored(project) and "[token]" in stored(project)


async def test_a_file_that_holds_the_token_is_masked_only_on_the_screen(project):
    async def script(stream):
        assert (await stream.call("file_read", path="a.txt"))["content"][0]["text"] == TOKEN
        await stream.call("file_delete", path="a.txt")

    project.write("a.txt", TOKEN)
    person = Answering(Approval(False))
    _, state, _ = await one_turn(project, script, person, token=TOKEN)
    assert state.steps[0].detail == "[token]" and "-[token]" in person.asked[0].diff


@pytest.mark.parametrize("ending", [b"", b"event: complete\ndata: {}\n\n", b"event: complete\ndata: {}"])
async def test_text_that_only_starts_like_the_token_is_not_lost(project, ending):
    async def script(stream):
        await stream.write(b'event: text_delta\ndata: {"text": "well made"}\n\n' + ending)
        stream.end_early()

    assert (await one_turn(project, script, token=TOKEN))[1].answer == "well made"


async def test_a_token_that_is_a_common_word_is_masked_only_in_errors(project):
    async def script(stream):
        await stream.call("file_write", path="test.v", content="test")
        await stream.send("error", message="bad token test")

    _, state, _ = await one_turn(project, script, token="test")
    assert project.files() == {"test.v": b"test"} and "bad token [token]" in notices(state)


@pytest.mark.parametrize("body", [r"made\/up-token+1", "made%2Fup-token%2B1", " " * 1990 + TOKEN], ids=range(3))
async def test_a_refusal_that_quotes_the_token_escaped_or_cut(project, body):
    _, state, _ = await one_turn(project, answering(401, body), token=TOKEN)
    assert "HTTP 401" in notices(state) and "made" not in notices(state)


async def test_the_password_in_the_backends_url(project):
    script = saying(("warning", {"message": "pa@ss-1 " + base64.b64encode(b"me:pa@ss-1").decode()}))
    async with (
        ScriptedBackend(script) as backend,
        conversation_with(project, backend.url.replace("//", "//me:pa%40ss-1@")) as talk,
    ):
        await talk.send("hello")
    assert notices(talk.state) == "warning: [password] [password]"


async def test_a_proxy_gets_its_password_and_no_token_and_neither_is_shown(project, monkeypatch):
    async def refuse(reader, writer):
        seen.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    seen = []
    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        port = proxy.sockets[0].getsockname()[1]
        monkeypatch.setenv("https_proxy", f"http://me:pw0rd@127.0.0.1:{port}")
        monkeypatch.setenv("no_proxy", "")
        # This spelling of the proxy's own address is not taken for loopback.
        async with conversation_with(project, f"https://127.1:{port}", token=TOKEN) as talk:
            assert await talk.send("hello") == 3
    [request] = seen
    assert base64.b64encode(b"me:pw0rd").decode() in request and TOKEN not in request
    assert "the proxy answered HTTP 407" in notices(talk.state) and "pw0rd" not in notices(talk.state)


@pytest.mark.parametrize("proxy", ["http://me:pw0rd@", "me:pw0rd#@proxy", "me:12/pw0rd@proxy", "socks5://me:pw0rd@a:1"])
def test_a_bad_proxy_is_named_and_not_quoted(monkeypatch, proxy):
    monkeypatch.setenv("https_proxy", proxy)
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(UsageError, match="https_proxy") as refusal:
        proxy_for(URL("https://backend.example"))
    assert "pw0rd" not in str(refusal.value)
