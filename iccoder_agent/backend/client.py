"""HTTP to the backend: the dialog stream, and the replies."""

import asyncio
import json
import random
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

import aiohttp

from iccoder_agent.backend import events
from iccoder_agent.backend.address import parse_backend_url, proxy_for
from iccoder_agent.backend.decoding import decode
from iccoder_agent.backend.masking import EventMask, Secrets, TextMask
from iccoder_agent.backend.sse import EventTooLarge, SseParser
from iccoder_agent.errors import EnvironmentFault, IccoderError, UsageError
from iccoder_agent.workspace.settings import Limits
from iccoder_agent.workspace.state import to_json

DIALOG, RESULT, CONFIRM, ANSWER = "/api/dialog/stream", "/api/tool/result", "/api/tool/confirm", "/api/task/answer"

_REPLY_PAUSES = (0.05, 0.2, 0.5, 1, 2, 4, 8)
_CONNECT_PAUSES = (0.2, 0.6)
_LONGEST_PAUSE = 30
_PROBE_SECONDS = 5
_TRANSPORT_ERRORS = (aiohttp.ClientError, TimeoutError, OSError, UnicodeError)  # The last is for a bad host name.
_NEVER_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    aiohttp.InvalidURL,
    UnicodeError,
)


class DialogRejected(EnvironmentFault):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class BackendClient:
    def __init__(self, url: str, token: str, limits: Limits, other_secrets: Secrets | None = None) -> None:
        base = parse_backend_url(url)
        if not (token.isascii() and token.isprintable()):
            raise UsageError("ICCODER_TOKEN holds a line break or a character that HTTP cannot carry; set it again.")
        self.name = str(base.with_user(None).with_query(None).with_fragment(None)).rstrip("/")
        self._base = base.with_user(None) if token else base
        self._limits, self._proxy = limits, proxy_for(base)
        self.route = f"{self.name} through the proxy {self._proxy.origin()}" if self._proxy else self.name
        own = Secrets.of(token, filter(None, [base, self._proxy]))
        self.secrets = Secrets(own.masks | other_secrets.masks) if other_secrets else own
        self.distinctive_secrets = self.secrets.distinctive()
        # Given with each request: aiohttp sends a session's own headers to the proxy too, outside the tunnel.
        self._login = {"Authorization": f"Bearer {token}"} if token else {}
        self._replies = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=60, sock_connect=10))
        # A kept-alive connection may have gone stale, and a dialog request can never be sent twice.
        self._dialogs = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(force_close=True), timeout=aiohttp.ClientTimeout(sock_connect=10)
        )

    async def close(self) -> None:
        await self._replies.close()
        await self._dialogs.close()

    async def stream(self, request: dict[str, Any]) -> AsyncGenerator[events.Event, None]:
        """Ends when the stream does, cleanly or not. Any bytes at all are reported, at least as a heartbeat."""
        parser, mask = SseParser(self._limits.max_event), EventMask(self.distinctive_secrets)
        async with await self._open_dialog(to_json(request)) as response:
            await self._require_stream(response)
            try:
                with suppress(*_TRANSPORT_ERRORS):
                    async for piece in response.content.iter_any():
                        for event in [*filter(None, map(decode, parser.feed(piece)))] or [events.Heartbeat()]:
                            for masked in mask.feed(event):
                                yield masked
                unfinished = parser.finish()
            except EventTooLarge:
                raise IccoderError(
                    f"The backend sent an event over {self._limits.cite('max_event')}; raise it to go on."
                ) from None
            if unfinished and isinstance(last := decode(unfinished), events.Complete | events.Error):
                rest = mask.feed(last)
            else:
                rest = mask.release(whole=True)
            for masked in rest:
                yield masked

    async def probe(self) -> str | None:
        """Goes the way of a turn, with a GET, which starts none. Raises if a turn would fail; returns any doubt."""
        try:
            timeout = aiohttp.ClientTimeout(sock_connect=10, sock_read=_PROBE_SECONDS)
            async with await self._send(self._dialogs, DIALOG, None, "text/event-stream", timeout) as response:
                status = response.status
        except _NEVER_SENT as error:
            raise self._unreachable(error) from None
        except _TRANSPORT_ERRORS as error:
            return f"{self.route} took the connection but gave no answer ({self._describe(error)}); check --backend."
        said = self.secrets.hide(f"{self.route} answered HTTP {status}; {_advice(response)}.")
        if 300 <= status < 400 or status in (401, 407, 502, 503, 504):
            raise EnvironmentFault(said)
        # The route takes only POST, so most other refusals say nothing about a turn.
        return said if status in (403, 429) else None

    async def reply(self, route: str, body: dict[str, Any]) -> str | None:
        """Returns a warning if the backend would not take the reply, and raises if it cannot be delivered."""
        data = to_json(body)
        for pause in (*_REPLY_PAUSES, None):
            asked_for = ""
            try:
                async with await self._send(self._replies, route, data, "application/json") as response:
                    content = await response.read()
                    problem, asked_for = f"HTTP {response.status}", response.headers.get("Retry-After", "")
                    if 300 <= response.status < 400 or response.status in (401, 403, 413):
                        break
                    if response.status != 429 and response.status < 500:
                        return self._complaint(route, response.status, content)
            except _TRANSPORT_ERRORS as error:
                problem = self._describe(error)
            if pause is not None:
                wanted = min(int(asked_for), _LONGEST_PAUSE) if asked_for.isdecimal() else 0
                await asyncio.sleep(max(wanted, pause * random.uniform(0.75, 1.25)))
        raise EnvironmentFault(f"A reply could not be delivered to {self.name}{route} ({problem}).")

    async def _send(
        self,
        session: aiohttp.ClientSession,
        route: str,
        data: bytes | None,
        accept: str,
        timeout: aiohttp.ClientTimeout | None = None,
    ) -> aiohttp.ClientResponse:
        return await session.request(
            "GET" if data is None else "POST",
            self._base.with_path(self._base.path.rstrip("/") + route).with_query(self._base.query),
            data=data,
            headers={"Accept": accept, "Content-Type": "application/json", **self._login},
            proxy=self._proxy,
            timeout=timeout or session.timeout,
            allow_redirects=False,  # A redirect would turn the POST into a GET, or send it twice.
        )

    async def _open_dialog(self, data: bytes) -> aiohttp.ClientResponse:
        pauses = list(_CONNECT_PAUSES)
        while True:
            try:
                return await self._send(self._dialogs, DIALOG, data, "text/event-stream")
            except _TRANSPORT_ERRORS as error:
                # Only a connection that never opened shows that the request was not accepted.
                if not isinstance(error, _NEVER_SENT):
                    raise EnvironmentFault(
                        f"The connection to {self.name} was lost before it answered ({self._describe(error)}). "
                        "It may have taken the message, so nothing was sent again."
                    ) from None
                if not pauses or not isinstance(error, aiohttp.ClientConnectorError):
                    raise self._unreachable(error) from None
            await asyncio.sleep(pauses.pop(0))

    async def _require_stream(self, response: aiohttp.ClientResponse) -> None:
        if response.status == 200 and response.content_type not in ("application/json", "text/html"):
            return
        body = b""
        with suppress(*_TRANSPORT_ERRORS):
            body = await response.content.read(2000)
        message = f"{self.name} answered HTTP {response.status} instead of an event stream; {_advice(response)}."
        raise DialogRejected(f"{self.secrets.hide(message)} {self._excerpt(body)}".strip(), response.status)

    def _complaint(self, route: str, status: int, content: bytes) -> str | None:
        refused = status >= 400
        if not refused and b"false" in content:
            with suppress(ValueError, AttributeError):
                refused = json.loads(content).get("success") is False
        said = self._excerpt(content) if refused else ""
        return f"The backend did not accept a reply on {route} (HTTP {status}): {said}" if refused else None

    def _excerpt(self, body: bytes) -> str:
        mask = TextMask(self.secrets)  # The body may have been cut in the middle of one.
        return " ".join((mask.feed(body.decode(errors="replace")) + mask.release(whole=False)).split())[:200]

    def _unreachable(self, error: Exception) -> EnvironmentFault:
        advice = "check --backend and the network"
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            advice = "check --backend, or name the authority that signed its certificate in SSL_CERT_FILE"
        elif isinstance(error, aiohttp.ClientHttpProxyError | aiohttp.ClientProxyConnectionError):
            advice = f"check {self._base.scheme}_proxy and no_proxy"
        return EnvironmentFault(f"Cannot reach the backend at {self.route} ({self._describe(error)}); {advice}.")

    def _describe(self, error: Exception) -> str:
        if isinstance(error, aiohttp.ClientHttpProxyError):  # Its own text quotes the proxy's URL.
            return f"the proxy answered HTTP {error.status}"
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            error = error.certificate_error
        elif isinstance(error, aiohttp.ClientConnectorError):
            error = error.os_error
        return self.secrets.hide(str(error) or type(error).__name__)


def _advice(response: aiohttp.ClientResponse) -> str:
    if response.status in (401, 403):
        return "check ICCODER_TOKEN"
    if response.status == 407:
        return "check the login in http_proxy"
    if response.status == 429 or response.status >= 500:
        return "try again later"
    if 300 <= response.status < 400:
        return f"redirects are not followed, so give --backend the new address ({response.headers.get('Location')})"
    return "check --backend"
