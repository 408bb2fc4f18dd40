"""Serves the backend's protocol on a loopback port. A secret known only to this process keeps others out."""

import asyncio
import itertools
import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiohttp import web

from iccoder_agent.backend import client
from iccoder_agent.embedded.assistant import respond
from iccoder_agent.embedded.dialog import Dialog, Reply
from iccoder_agent.session.steps import internal_error
from iccoder_agent.workspace.settings import GIB
from iccoder_agent.workspace.state import to_json

_HEARTBEAT_SECONDS = 15


@asynccontextmanager
async def embedded_backend() -> AsyncIterator[tuple[str, str]]:
    """Its URL and its token."""
    server = _Server()
    application = web.Application(client_max_size=GIB)
    application.router.add_post(client.DIALOG, server.dialog)
    application.router.add_post(client.RESULT, server.result)
    runner = web.AppRunner(application, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}", server.token
    finally:
        await runner.cleanup()


class _Server:
    def __init__(self) -> None:
        self.token = secrets.token_urlsafe()
        self._ids = itertools.count(1)
        self._awaited: dict[int, asyncio.Future[dict[str, Any]]] = {}

    async def dialog(self, request: web.Request) -> web.StreamResponse:
        body = await self._authorised_body(request)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)

        async def send(event: str, **data: Any) -> None:
            await response.write(b"event: %s\ndata: %s\n\n" % (event.encode(), to_json(data)))

        async def call(tool: str, arguments: dict[str, Any]) -> Reply:
            call_id = next(self._ids)
            answer = self._awaited[call_id] = asyncio.get_running_loop().create_future()
            try:
                await send(
                    "tool_call",
                    jsonrpc="2.0",
                    id=call_id,
                    method="tools/call",
                    params={"name": tool, "arguments": arguments},
                )
                while not (await asyncio.wait([answer], timeout=_HEARTBEAT_SECONDS))[0]:
                    await send("heartbeat")
            finally:
                del self._awaited[call_id]
            result = answer.result().get("result")
            return (
                Reply(result["content"][0]["text"], result["isError"])
                if result
                else Reply(answer.result()["error"]["message"], True)
            )

        try:
            problem = await respond(Dialog(lambda text: send("text_delta", text=text), call), body["message"])
        except Exception as error:  # Left to aiohttp, it would be a traceback and a lost stream.
            problem = internal_error(error)
        with suppress(ConnectionError):
            if problem:
                await send("error", message=problem)
            else:
                await send("complete", status="done", finish_reason="stop")
        return response

    async def result(self, request: web.Request) -> web.Response:
        body = await self._authorised_body(request)
        if (answer := self._awaited.get(body["id"])) and not answer.done():
            answer.set_result(body)
        return web.json_response({"success": True})

    async def _authorised_body(self, request: web.Request) -> Any:
        offered = request.headers.get("Authorization", "").encode(errors="replace")
        if not secrets.compare_digest(offered, f"Bearer {self.token}".encode()):
            raise web.HTTPUnauthorized
        return json.loads(await request.read())
