import socket

import pytest
from aiohttp import web
from scripted_backend import ScriptedBackend, answering, conversation_with, notices, one_turn, saying, tool_call
from yarl import URL

from iccoder_agent.backend import client
from iccoder_agent.backend.address import parse_backend_url, proxy_for
from iccoder_agent.errors import UsageError


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(client, "_REPLY_PAUSES", (0.001,) * 4)
    monkeypatch.setattr(client, "_CONNECT_PAUSES", (0.001,))


@pytest.mark.parametrize(
    ("status", "headers", "advice"),
    [
        (400, {}, "check --backend"),
        (401, {}, "ICCODER_TOKEN"),
        (429, {}, "try again later"),
        (503, {}, "try again later"),
        (302, {"Location": "/moved?key=s3cret"}, "/moved"),
        (307, {"Location": "/moved"}, "/moved"),
    ],
)
async def test_a_refused_dialog_is_explained_and_never_sent_again(project, status, headers, advice):
    code, state, backend = await one_turn(project, answering(status, "no s3cret", **headers), token="s3cret")
    assert (code, len(backend.requests)) == (3, 1)
    assert backend.requests[0].headers["Authorization"] == "Bearer s3cret"
    assert advice in notices(state) and f"HTTP {status}" in notices(state) and "s3cret" not in notices(state)


async def test_a_web_page_is_not_taken_for_a_stream(project):
    async def script(stream):
        stream.response = web.Response(text="<h1>Sign in</h1>", content_type="text/html")

    code, state, _ = await one_turn(project, script)
    assert code == 3 and "instead of an event stream" in notices(state)


async def test_an_unreachable_backend(project):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        async with conversation_with(project, f"http://me:pw0rd@127.0.0.1:{unlistening.getsockname()[1]}") as talk:
            assert await talk.send("hello") == 3
    assert "Cannot reach" in notices(talk.state) and "pw0rd" not in notices(talk.state)


async def test_a_connection_dropped_before_the_answer_is_not_tried_again(project):
    async def script(stream):
        stream.cut()

    code, state, backend = await one_turn(project, script)
    assert (code, len(backend.dialogs)) == (3, 1) and "may have taken the message" in notices(state)


async def test_a_path_and_a_query_in_the_url_are_kept(project):
    async with (
        ScriptedBackend(saying()) as backend,
        conversation_with(project, backend.url + "/v2/?team=a#top") as talk,
    ):
        assert await talk.send("hello") == 0
    assert backend.requests[0].path_qs == "/v2/api/dialog/stream?team=a"


async def test_a_reply_is_retried_and_its_tool_runs_once(project):
    async def script(stream):
        stream.backend.refusals = [503, 429, None]
        assert "Created" in (await stream.call("file_write", path="a.v", content="x"))["content"][0]["text"]

    code, _, backend = await one_turn(project, script)
    assert code == 0 and backend.replies == [backend.replies[0]] * 4


@pytest.mark.parametrize(("refusals", "tries"), [([500] * 9, 5), ([401], 1), ([307], 1)])
async def test_a_reply_that_cannot_be_delivered_ends_the_turn(project, refusals, tries):
    async def script(stream):
        stream.backend.refusals = list(refusals)
        await stream.call("file_list")

    code, state, backend = await one_turn(project, script)
    assert (code, len(backend.replies)) == (3, tries) and "could not be delivered" in notices(state)


@pytest.mark.parametrize(("status", "body"), [(404, {}), (200, {"success": False}), (401, {})])
async def test_a_reply_refused_in_a_turn_that_completes_is_a_warning(project, status, body):
    async def script(stream):
        stream.backend.refusals = [web.json_response(body, status=status)]
        await stream.send("tool_call", **tool_call(1, "file_list"))

    code, state, backend = await one_turn(project, script)
    assert (code, len(backend.replies)) == (0, 1)
    assert notices(state).startswith("warning") and f"HTTP {status}" in notices(state)


async def test_a_large_event_passes_and_an_oversized_one_names_the_limit(project):
    script = saying(("text_delta", {"text": "x" * 2_000_000}))
    code, state, _ = await one_turn(project, script)
    assert (code, len(state.answer)) == (0, 2_000_000)
    code, state, _ = await one_turn(project, script, max_event=1_000_000)
    assert code == 1 and "--max-event" in notices(state)


@pytest.mark.parametrize("text", ["backend.example", "ftp://a", "http://", "http://a:99999", "http://[", ""])
def test_a_bad_url_is_wrong_usage(text):
    with pytest.raises(UsageError, match="--backend"):
        parse_backend_url(text)


@pytest.mark.parametrize(
    ("host", "proxied"),
    [
        ("a.example", True),
        ("127.a.example", True),
        ("in.example", False),
        ("localhost", False),
        ("127.0.0.2", False),
        ("[::1]", False),
    ],
)
def test_which_hosts_go_through_the_proxy(monkeypatch, host, proxied):
    monkeypatch.setenv("http_proxy", "proxy.example:3128")
    monkeypatch.setenv("no_proxy", "in.example")
    assert proxy_for(URL(f"http://{host}")) == (URL("http://proxy.example:3128") if proxied else None)
