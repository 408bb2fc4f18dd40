"""A backend on a real loopback socket that follows a script, and a conversation to talk to it.

A script is an async function that takes a `Stream`. Each dialog request takes the next script.
"""

import asyncio
import itertools
import json
from collections import defaultdict
from contextlib import asynccontextmanager, closing, suppress

from aiohttp import web

from iccoder_agent.backend.client import ANSWER, CONFIRM, DIALOG, RESULT, BackendClient
from iccoder_agent.handlers.person import Nobody
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.session.conversation import Conversation
from iccoder_agent.session.turn import Caller
from iccoder_agent.workspace.settings import Limits
from iccoder_agent.workspace.tasks import open_task

PATIENCE = 60  # Seconds. It only turns a hang into a failure.


def tool_call(call_id, name, **arguments):
    return {"jsonrpc": "2.0", "id": call_id, "method": "tools/call", "params": {"name": name, "arguments": arguments}}


def saying(*events):
    """A script that sends these (name, fields) pairs."""

    async def script(stream):
        for name, fields in events:
            await stream.send(name, **fields)

    return script


def answering(status, text="", **headers):
    """A script that gives a plain HTTP answer instead of a stream."""

    async def script(stream):
        stream.response = web.Response(status=status, text=text, headers=headers)

    return script


class Stream:
    """One turn, from the backend's side. Unless it is ended another way, `complete` follows the script."""

    def __init__(self, backend, request, body):
        self.backend, self.request, self.body = backend, request, body
        self.response = None
        self._ended = False
        self._ids = itertools.count(1)

    async def write(self, data):
        if self.response is None:
            self.response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
            await self.response.prepare(self.request)
        await self.response.write(data)

    async def send(self, event, /, **fields):
        """An empty name sends an unnamed event."""
        await self.write((f"event: {event}\n" * bool(event) + f"data: {json.dumps(fields)}\n\n").encode())

    async def reply(self, route=RESULT):
        return await asyncio.wait_for(self.backend.accepted[route].get(), PATIENCE)

    async def call(self, name, /, **arguments):
        """The MCP result of one tool call."""
        await self.send("tool_call", **tool_call(next(self._ids), name, **arguments))
        return (await self.reply())["result"]

    async def confirm(self, name, /, **arguments):
        await self.send("tool_confirm", confirmId=next(self._ids), toolName=name, toolInput=arguments)
        return (await self.reply(CONFIRM))["approved"]

    async def propose(self, title, **fields):
        await self.send("plan_confirm", confirmId=next(self._ids), title=title, **fields)
        return (await self.reply(CONFIRM))["approved"]

    async def ask(self, question, *options):
        await self.send("ask_user", askId=f"ask-{next(self._ids)}", question=question, options=options)
        return await self.reply(ANSWER)

    async def hang(self):
        """Says nothing more, until the client goes."""
        await asyncio.Event().wait()

    def end_early(self):
        self._ended = True

    def cut(self):
        self._ended = True
        self.request.transport.abort()

    async def finish(self):
        if not self._ended and not isinstance(self.response, web.Response):
            with suppress(ConnectionError):
                await self.send("complete", status="done", finish_reason="stop")
        return self.response or web.Response()


class ScriptedBackend:
    """Use it with `async with`. An assertion that fails in a script is raised on leaving."""

    def __init__(self, *scripts):
        self.dialogs = []  # The body of each dialog request.
        self.requests = []  # Every request of any kind.
        self.replies = []  # The body of each reply, refused ones too.
        self.refusals = []  # For the next replies: an HTTP status, a response, or None to drop the connection.
        self.accepted = defaultdict(asyncio.Queue)
        self._scripts = list(scripts)
        self._failures = []

    async def __aenter__(self):
        application = web.Application(client_max_size=1 << 30)
        application.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(application, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
        if self._failures:
            raise self._failures[0]

    async def _handle(self, request):
        self.requests.append(request)
        try:
            body = json.loads(await request.read())
            if not request.path.endswith(DIALOG):
                return self._take_reply(request, body)
            self.dialogs.append(body)
            assert self._scripts, "There was one dialog request too many."
            stream = Stream(self, request, body)
            with suppress(ConnectionError):
                await self._scripts.pop(0)(stream)
            return await stream.finish()
        except Exception as failure:
            self._failures.append(failure)
            request.transport.abort()
            return web.Response()

    def _take_reply(self, request, body):
        self.replies.append(body)
        if not self.refusals:
            route = next(route for route in (RESULT, CONFIRM, ANSWER) if request.path.endswith(route))
            self.accepted[route].put_nowait(body)
            return web.json_response({"success": True})
        refusal = self.refusals.pop(0)
        if refusal is None:
            request.transport.abort()
        return refusal if isinstance(refusal, web.Response) else web.Response(status=refusal or 500)


class Absent(Nobody):
    """A face with nobody at it."""

    def show(self, state):
        pass


class Answering(Absent):
    """A person who gives these answers in order, and then leaves each prompt open."""

    def __init__(self, *answers):
        self.answers, self.asked, self.stuck = list(answers), [], asyncio.Event()

    async def confirm(self, prompt):
        self.asked.append(prompt)
        if not self.answers:
            self.stuck.set()
            await asyncio.Event().wait()
        return self.answers.pop(0)

    ask = confirm


@asynccontextmanager
async def conversation_with(
    project, url, face=None, *, mode="agent", task=None, token="", tier=None, share_result=None, **limits
):
    workspace = project.workspace(limits=Limits(**limits))
    client = BackendClient(url, token, workspace.limits)
    with closing(Toolbox(workspace, mode, open_task(workspace, task))) as toolbox:
        conversation = Conversation(toolbox, client, Caller("tester", tier), face or Absent(), share_result)
        try:
            async with asyncio.timeout(PATIENCE):
                yield conversation
        finally:
            conversation.cancel()
            await conversation.settle()
            await client.close()


def reaching(embedded):
    """The arguments of `conversation_with` for an embedded backend."""
    return {"url": embedded.url, "token": embedded.token, "share_result": embedded.take_result}


async def one_turn(project, script, face=None, **options):
    """The exit code, the last state and the backend."""
    async with ScriptedBackend(script) as backend, conversation_with(project, backend.url, face, **options) as talk:
        return await talk.send("hello"), talk.state, backend


def notices(state):
    return "\n".join(f"{notice.level}: {notice.text}" for notice in state.notices)
