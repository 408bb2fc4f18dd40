"""All that the embedded backend can do: speak, and call tools. It never touches the workspace itself."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from iccoder_agent.handlers.tool import ToolResult


class Stuck(Exception):
    """The request cannot go on. The message is for the person."""


@dataclass(frozen=True)
class Dialog:
    _say: Callable[[str], Awaitable[None]]
    _call: Callable[[str, dict[str, Any]], Awaitable[ToolResult]]

    async def say(self, text: str) -> None:
        await self._say(text + "\n\n")

    async def quote(self, text: str, language: str = "text") -> None:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        await self.say(f"{fence}{language}\n{text.rstrip()}\n{fence}")

    async def attempt(self, tool: str, **arguments: Any) -> ToolResult:
        return await self._call(tool, arguments)

    async def call(self, tool: str, **arguments: Any) -> ToolResult:
        reply = await self._call(tool, arguments)
        if reply.is_error:
            raise Stuck(reply.text)
        return reply

    async def list_files(self, extensions: str) -> list[str]:
        files: list[str] = facts(await self.call("file_list", extension=extensions))["files"]
        return files


def facts(result: ToolResult) -> dict[str, Any]:
    """Its structured content. A tool that could not run has none, and its text says why."""
    if result.structured is None:
        raise Stuck(result.text)
    return result.structured
