"""All that the embedded backend can do: speak, and call tools. It never touches the workspace itself."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Reply:
    text: str
    is_error: bool

    def field(self, name: str) -> str:
        """The rest of the line that starts with `name: `."""
        found = re.search(rf"^{name}: (.*)", self.text, re.MULTILINE)
        return found[1] if found else ""


class Stuck(Exception):
    """The request cannot go on. The message is for the person."""


@dataclass(frozen=True)
class Dialog:
    _say: Callable[[str], Awaitable[None]]
    _call: Callable[[str, dict[str, Any]], Awaitable[Reply]]

    async def say(self, text: str) -> None:
        await self._say(text + "\n\n")

    async def quote(self, text: str, language: str = "text") -> None:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        await self.say(f"{fence}{language}\n{text.rstrip()}\n{fence}")

    async def attempt(self, tool: str, **arguments: Any) -> Reply:
        return await self._call(tool, arguments)

    async def call(self, tool: str, **arguments: Any) -> Reply:
        reply = await self._call(tool, arguments)
        if reply.is_error:
            raise Stuck(reply.text)
        return reply
