"""Requests to the model's server. This module alone imports the SDK, which takes half a second."""

import json
import ssl
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, Self

import openai

from iccoder_agent.backend.address import proxy_for
from iccoder_agent.backend.masking import Secrets
from iccoder_agent.errors import EnvironmentFault
from iccoder_agent.model.refusals import explain_refusal
from iccoder_agent.model.reply import Message, Reply
from iccoder_agent.model.settings import ModelSettings

OnPiece = Callable[[str], Awaitable[None]]  # The text is empty for a piece of a call or of reasoning.

_RETRIES = 3
_CONNECT_SECONDS = 10


class Chat:
    """It waits for a reply as long as its caller does; cancelling the caller closes the connection."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings, proxy = settings, proxy_for(settings.url)
        self.secrets = Secrets.of(settings.key, filter(None, [settings.url, proxy]))
        self._asks_for_usage = True
        self._client = openai.AsyncOpenAI(
            base_url=str(settings.url.with_query(None)),
            default_query=dict(settings.url.query),
            api_key=settings.key or "none",  # Left empty, the SDK would send this server OPENAI_API_KEY.
            default_headers={"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit},  # type: ignore[dict-item]
            max_retries=_RETRIES,
            timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
            # A redirect would take the sources to a server that the user never named.
            http_client=openai.DefaultAsyncHttpxClient(
                proxy=str(proxy) if proxy else None,
                trust_env=False,
                verify=ssl.create_default_context(),
                follow_redirects=False,
            ),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.close()

    async def reply(
        self, messages: Sequence[Message], tools: Sequence[dict[str, Any]], on_piece: OnPiece | None = None
    ) -> Reply:
        request: dict[str, Any] = {"model": self.settings.name, "messages": messages, "tools": tools}
        # A file name that is not UTF-8 leaves surrogates in a result, which the SDK cannot send.
        request = json.loads(json.dumps(request, ensure_ascii=False).encode(errors="replace"))
        request |= {"stream_options": {"include_usage": True}} if self._asks_for_usage else {}
        reply, pieces = Reply(), 0
        try:
            async with await self._client.chat.completions.create(stream=True, **request) as stream:
                async for chunk in stream:
                    text, pieces = reply.take(chunk.to_dict(warnings=False)), pieces + 1
                    if on_piece:
                        await on_piece(text)
        except openai.APIConnectionError as error:
            if not pieces:
                raise self._unreachable(error) from None
        except openai.APIError as error:
            if self._asks_for_usage and "stream_options" in str(error.body):
                self._asks_for_usage = False
                return await self.reply(messages, tools, on_piece)
            raise await self._refused(error) from None
        except (ValueError, TypeError, AttributeError, LookupError):
            raise self._not_a_chat_stream() from None
        if not pieces:
            raise self._not_a_chat_stream()
        if not reply.finish_reason:
            raise EnvironmentFault(
                f"The stream from {self.settings.server} was cut before the model's reply ended, so none of that "
                "reply's calls ran. Check the server's log, and send a message to go on."
            )
        return reply

    async def served(self) -> dict[str, int | None]:
        """The server's models, each with its context in tokens if that is given. Empty if it keeps no list."""
        with suppress(openai.APIError, ValueError, TypeError, AttributeError):
            page = await self._client.with_options(max_retries=0, timeout=_CONNECT_SECONDS).models.list()
            return {model.id: getattr(model, "max_model_len", None) for model in page.data}
        return {}

    async def _refused(self, error: openai.APIError) -> EnvironmentFault:
        status = error.status_code if isinstance(error, openai.APIStatusError) else None
        said = self.secrets.hide(error.body if isinstance(error.body, str | dict) else error.message)
        served = list(await self.served()) if status in (400, 404) and "model" in str(said).lower() else []
        return explain_refusal(self.settings, status, said, served)

    def _unreachable(self, error: BaseException) -> EnvironmentFault:
        while deeper := error.__cause__ or error.__context__:
            error = deeper
        advice = "check --model-url, and that the server is running"
        if isinstance(error, ssl.SSLCertVerificationError):
            advice = "check --model-url, or name the authority that signed its certificate in SSL_CERT_FILE"
        why = self.secrets.hide(str(error) or type(error).__name__)
        return EnvironmentFault(f"Cannot reach the model's server at {self.settings.server} ({why}); {advice}.")

    def _not_a_chat_stream(self) -> EnvironmentFault:
        return EnvironmentFault(
            f"{self.settings.server} did not answer with a chat stream; check --model-url, which usually ends in /v1."
        )
