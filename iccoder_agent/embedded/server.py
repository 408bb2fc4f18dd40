"""Serves the backend's protocol on a loopback port. A secret known only to this process keeps others out.

The wire carries only a result's text, as for any backend. Being in this process, it is also handed the typed result.
"""

import asyncio
import itertools
import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiohttp import web

from iccoder_agent.backend import client
from iccoder_agent.backend.events import ENVIRONMENT_FAULT, RequestId
from iccoder_agent.embedded import assistant
from iccoder_agent.embedded.dialog import Body, Dialog, Respond
from iccoder_agent.errors import EnvironmentFault, IccoderError
from iccoder_agent.handlers.tool import ToolResult
from iccoder_agent.session.steps import internal_error
from iccoder_agent.workspace.settings import GIB
from iccoder_agent.workspace.state import to_json

_HEARTBEAT_SECONDS = 15
_ID_NAMES = {client.RESULT: "id", client.CONFIRM: "confirmId", client.ANSWER: "askId"}


@asynccontextmanager
async def embedded_backend(respond: Respond = assistant.respond) -> AsyncIterator["EmbeddedBackend"]:
    server = EmbeddedBackend(respond)
    application = web.Application(client_max_size=GIB)
    application.router.add_post(client.DIALOG, server.dialog)
    for route in _ID_NAMES:
        application.router.add_post(route, server.reply)
    runner = web.AppRunner(application, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        server.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield server
    finally:
        await runner.cleanup()


class EmbeddedBackend:
    def __init__(self, respond: Respond) -> None:
        self._respond = respond
        self.url = ""
        self.token = secrets.token_urlsafe()
        self._ids = itertools.count(1)
        self._awaited: dict[RequestId, asyncio.Future[dict[str, Any]]] = {}
        self._results: dict[RequestId, ToolResult] = {}

    def take_result(self, call_id: RequestId, result: ToolResult) -> None:
        """Called before the reply is posted."""
        if call_id in self._awaited:
            self._results[call_id] = result

    async def dialog(self, request: web.Request) -> web.StreamResponse:
        body = await self._authorised_body(request)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)

        async def send(event: str, fields: Body) -> None:
            await response.write(b"event: %s\ndata: %s\n\n" % (event.encode(), to_json(fields)))

        async def ask(event: str, id_name: str, fields: Body) -> tuple[Body, ToolResult | None]:
            request_id = next(self._ids)
            answer = self._awaited[request_id] = asyncio.get_running_loop().create_future()
            try:
                await send(event, fields | {id_name: request_id})
                while not (await asyncio.wait([answer], timeout=_HEARTBEAT_SECONDS))[0]:
                    await send("heartbeat", {})
            finally:
                del self._awaited[request_id]
                result = self._results.pop(request_id, None)
            return answer.result(), result

        dialog = Dialog(send, ask, body.get("knowledgeData", ""))
        try:
            await self._respond(dialog, body["message"])
            ending = "complete", {"status": "done", "finish_reason": "stop", "totalTokens": dialog.total_tokens}
        except EnvironmentFault as error:
            ending = "error", {"message": str(error), "code": ENVIRONMENT_FAULT}
        except Exception as error:  # Left to aiohttp, it would be a traceback and a lost stream.
            ending = "error", {"message": str(error) if isinstance(error, IccoderError) else internal_error(error)}
        with suppress(ConnectionError):
            await send(*ending)
        return response

    async def reply(self, request: web.Request) -> web.Response:
        body = await self._authorised_body(request)
        if (answer := self._awaited.get(body[_ID_NAMES[request.path]])) and not answer.done():
            answer.set_result(body)
        return web.json_response({"success": True})

    async def _authorised_body(self, request: web.Request) -> Any:
        offered = request.headers.get("Authorization", "").encode(errors="replace")
        if not secrets.compare_digest(offered, f"Bearer {self.token}".encode()):
            raise web.HTTPUnauthorized
        return json.loads(await request.read())
