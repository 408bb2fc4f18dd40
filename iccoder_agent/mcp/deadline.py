"""Brings `fix_search` home within the 60 s that hosts give a call, unless the caller has chosen a budget."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from iccoder_agent.handlers.tool import Context, Tool, ToolResult
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.workspace.paths import Workspace

_ADVICE = (
    "The call was cut short so that the host would not time out. "
    "To let it run longer, give a budget, or run `iccoder-agent debug --fix`."
)


@dataclass(frozen=True)
class Deadline:
    """In seconds. The last two count from the call's arrival, as the host does."""

    budget: float = 40  # The search's default.
    simulation: float = 40  # A testbench that hangs is stopped in time to be traced.
    wrap_up: float = 48  # The search gives what it has, however long the steps before it took.
    give_up: float = 56  # Leaves time to end the children and reply.

    def covers(self, tool: Tool[Any], given: dict[str, Any]) -> bool:
        return has_budget(tool) and not tool.is_set("budget", given.get("budget"))

    async def keep(
        self, call: Callable[[dict[str, Any], Context], Awaitable[ToolResult]], given: dict[str, Any], context: Context
    ) -> ToolResult:
        settings = context.workspace.settings
        limits = replace(settings.limits, timeout=min(settings.limits.timeout, self.simulation))
        workspace, wrap_up = Workspace(context.workspace.root, replace(settings, limits=limits)), Cancel()
        timer = asyncio.get_running_loop().call_later(self.wrap_up, wrap_up.request)
        try:
            async with asyncio.timeout(self.give_up):
                result = await call(
                    given | {"budget": self.budget}, replace(context, workspace=workspace, wrap_up=wrap_up)
                )
        except TimeoutError:
            return ToolResult(f"No answer was ready after {self.give_up:g} s. {_ADVICE}", is_error=True)
        finally:
            timer.cancel()
        timed_out = limits != settings.limits and (result.structured or {}).get("verdict") == "timeout"
        if timed_out or wrap_up.requested:
            return result.noting(_ADVICE, limits, "run `iccoder-agent debug --fix`")
        return result


def has_budget(tool: Tool[Any]) -> bool:
    return "budget" in tool.arguments.__struct_encode_fields__
