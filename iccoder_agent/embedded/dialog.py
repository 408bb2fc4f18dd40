"""All that the embedded backend can do in a turn: send the protocol's events, and wait for their replies."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from iccoder_agent.errors import IccoderError
from iccoder_agent.handlers.tool import ToolResult

Body = dict[str, Any]


class Stuck(IccoderError):
    """The request cannot go on. The message is for the person."""


@dataclass
class Dialog:
    _send: Callable[[str, Body], Awaitable[None]]
    # Takes an event, the name of its id, and its other fields. A call that reached its tool also has a typed result.
    _request: Callable[[str, str, Body], Awaitable[tuple[Body, ToolResult | None]]]
    knowledge: str = ""
    total_tokens: int = 0

    async def send(self, event: str, **fields: Any) -> None:
        await self._send(event, fields)

    async def say(self, text: str) -> None:
        await self.send("text_delta", text=text + "\n\n")

    async def quote(self, text: str, language: str = "text") -> None:
        await self.say(fenced(text, language))

    async def report_usage(self, tokens: int, context: int) -> None:
        self.total_tokens += tokens
        await self.send("context_usage", currentTokens=tokens, maxTokens=context, percentage=100 * tokens / context)

    async def call_as_given(self, tool: str, arguments: Body) -> ToolResult:
        call = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        reply, result = await self._request("tool_call", "id", call)
        refusal = reply["error"]["message"] if "error" in reply else reply["result"]["content"][0]["text"]
        return result or ToolResult(refusal, True)

    async def attempt(self, tool: str, **arguments: Any) -> ToolResult:
        return await self.call_as_given(tool, arguments)

    async def call(self, tool: str, **arguments: Any) -> ToolResult:
        reply = await self.call_as_given(tool, arguments)
        if reply.is_error:
            raise Stuck(reply.text)
        return reply

    async def confirm_plan(self, title: str, steps: list[str], summary: str) -> bool:
        reply, _ = await self._request(
            "plan_confirm", "confirmId", {"title": title, "steps": steps, "summary": summary}
        )
        return bool(reply["approved"])

    async def ask(self, question: str, options: list[str]) -> str:
        reply, _ = await self._request("ask_user", "askId", {"question": question, "options": options})
        return "; ".join(filter(None, [*reply.get("selected", ()), reply.get("customInput")]))

    async def list_files(self, extensions: str) -> list[str]:
        files: list[str] = facts(await self.call("file_list", extension=extensions))["files"]
        return files


Respond = Callable[[Dialog, str], Awaitable[None]]  # Holds one turn. It raises `IccoderError` if the work fails.


def fenced(text: str, language: str = "text") -> str:
    """As a block of Markdown that nothing in the text can end."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def facts(result: ToolResult) -> dict[str, Any]:
    """Its structured content. A tool that could not run has none, and its text says why."""
    if result.structured is None:
        raise Stuck(result.text)
    return result.structured
