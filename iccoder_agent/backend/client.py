"""HTTP to the backend: the dialog stream, and the replies."""

import asyncio
import json
import random
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

import aiohttp
from yarl import URL

from iccoder_agent.backend import events
from iccoder_agent.backend.address import parse_backend_url, proxy_for
from iccoder_agent.backend.decoding import decode
from iccoder_agent.backend.sse import EventTooLarge, SseParser
from iccoder_agent.errors import EnvironmentFault, IccoderError, UsageError
from iccoder_agent.workspace.settings import Limits
from iccoder_agent.workspace.state import to_json

DIALOG, RESULT, CONFIRM, ANSWER = "/api/dialog/stream", "/api/tool/result", "/api/tool/confirm", "/api/task/answer"

_REPLY_PAUSES = (0.05, 0.2, 0.5, 1, 2, 4, 8)
_CONNECT_PAUSES = (0.2, 0.6)
_LONGEST_PAUSE = 30
_TRANSPORT_ERRORS = (aiohttp.ClientError, TimeoutError, OSError)
_NEVER_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    aiohttp.InvalidURL,
)


class DialogRejected(EnvironmentFault):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class BackendClient:
    def __init__(self, url: str, token: str, limits: Limits) -> None:
        base = parse_backend_url(url)
        if not (token.isascii() and token.isprintable()):
            raise UsageError("ICCODER_TOKEN holds a line break or a character that HTTP cannot carry; set it again.")
        self.name = str(base.with_user(None).with_query(None).with_fragment(None)).rstrip("/")
        self._base = base.with_user(None) if token else base
        self._token, self._limits, self._proxy = token, limits, proxy_for(base)
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._replies = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=60, sock_connect=10), headers=headers)
        # A kept-alive connection may have gone stale, and a dialog request can never be sent twice.
        self._dialogs = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(force_close=True),
            timeout=aiohttp.ClientTimeout(sock_connect=10),
            headers=headers,
        )

    async def close(self) -> None:
        await self._replies.close()
        await self._dialogs.close()

    async def stream(self, request: dict[str, Any]) -> AsyncGenerator[events.Event, None]:
        """Ends when the stream does, cleanly or not. Any bytes at all are reported, at least as a heartbeat."""
        parser = SseParser(self._limits.max_event)
        async with await self._open_dialog(to_json(request)) as response:
            await self._require_stream(response)
            try:
                with suppress(*_TRANSPORT_ERRORS):
                    async for piece in response.content.iter_any():
                        for event in [*filter(None, map(decode, parser.feed(piece)))] or [events.Heartbeat()]:
                            yield event
                unfinished = parser.finish()
            except EventTooLarge:
                raise IccoderError(
                    f"The backend sent an event over {self._limits.cite('max_event')}; raise it to go on."
                ) from None
            if unfinished and isinstance(last := decode(unfinished), events.Complete | events.Error):
                yield last

    async def reply(self, route: str, body: dict[str, Any]) -> str | None:
        """Returns a warning if the backend would not take the reply, and raises if it cannot be delivered."""
        data = to_json(body)
        for pause in (*_REPLY_PAUSES, None):
            asked_for = ""
            try:
                async with await self._post(self._replies, route, data, "application/json") as response:
                    content = await response.read()
                    problem, asked_for = f"HTTP {response.status}", response.headers.get("Retry-After", "")
                    if 300 <= response.status < 400 or response.status in (401, 403, 413):
                        break
                    if response.status != 429 and response.status < 500:
                        return self._complaint(route, response.status, content)
            except _TRANSPORT_ERRORS as error:
                problem = self._hide_token(str(error) or type(error).__name__)
            if pause is not None:
                wanted = min(int(asked_for), _LONGEST_PAUSE) if asked_for.isdecimal() else 0
                await asyncio.sleep(max(wanted, pause * random.uniform(0.75, 1.25)))
        raise EnvironmentFault(f"A reply could not be delivered to {self.name}{route} ({problem}).")

    async def _post(
        self, session: aiohttp.ClientSession, route: str, data: bytes, accept: str
    ) -> aiohttp.ClientResponse:
        url: URL = self._base.with_path(self._base.path.rstrip("/") + route).with_query(self._base.query)
        # A redirect would turn the POST into a GET, or send it twice.
        return await session.post(url, data=data, headers={"Accept": accept}, proxy=self._proxy, allow_redirects=False)

    async def _open_dialog(self, data: bytes) -> aiohttp.ClientResponse:
        pauses = list(_CONNECT_PAUSES)
        while True:
            try:
                return await self._post(self._dialogs, DIALOG, data, "text/event-stream")
            except _TRANSPORT_ERRORS as error:
                # Only a connection that never opened shows that the request was not accepted.
                problem = self._hide_token(str(getattr(error, "os_error", error)) or type(error).__name__)
                if not isinstance(error, _NEVER_SENT):
                    raise EnvironmentFault(
                        f"The connection to {self.name} was lost before it answered ({problem}). "
                        "It may have taken the message, so nothing was sent again."
                    ) from None
                if not pauses or not isinstance(error, aiohttp.ClientConnectorError):
                    raise EnvironmentFault(
                        f"Cannot reach the backend at {self.name} ({problem}); check --backend and the network."
                    ) from None
            await asyncio.sleep(pauses.pop(0))

    async def _require_stream(self, response: aiohttp.ClientResponse) -> None:
        if response.status == 200 and response.content_type not in ("application/json", "text/html"):
            return
        body = b""
        with suppress(*_TRANSPORT_ERRORS):
            body = await response.content.read(2000)
        advice = "check --backend"
        if response.status in (401, 403):
            advice = "check ICCODER_TOKEN"
        elif response.status == 429 or response.status >= 500:
            advice = "try again later"
        elif 300 <= response.status < 400:
            advice = (
                f"redirects are not followed, so give --backend the new address ({response.headers.get('Location')})"
            )
        said = self._hide_token(" ".join(body.decode(errors="replace").split()))[:200]
        message = f"{self.name} answered HTTP {response.status} instead of an event stream; {advice}. {said}"
        raise DialogRejected(self._hide_token(message.strip()), response.status)

    def _complaint(self, route: str, status: int, content: bytes) -> str | None:
        refused = status >= 400
        if not refused and b"false" in content:
            with suppress(ValueError, AttributeError):
                refused = json.loads(content).get("success") is False
        said = self._hide_token(content.decode(errors="replace"))[:200]
        return f"The backend did not accept a reply on {route} (HTTP {status}): {said}" if refused else None

    def _hide_token(self, text: str) -> str:
        return text.replace(self._token, "[token]") if self._token else text
