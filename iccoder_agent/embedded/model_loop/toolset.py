"""The tools as the model sees them. Two are the protocol's own prompts, and the rest are `tool_call` events."""

from typing import Any

import msgspec

from iccoder_agent.embedded.dialog import Dialog
from iccoder_agent.errors import IccoderError
from iccoder_agent.handlers.catalogue import TOOLS
from iccoder_agent.handlers.tool import ToolResult
from iccoder_agent.model.reply import function_tool
from iccoder_agent.workspace.settings import Mode


class _Plan(msgspec.Struct):
    """Offer a plan. The user approves or declines it."""

    title: str
    steps: list[str]
    summary: str = ""


class _Question(msgspec.Struct):
    """Ask the user something that the workspace cannot tell you, with answers to choose from if there are any."""

    question: str
    options: list[str] = []


_PROMPTS: dict[str, type[_Plan | _Question]] = {"plan_confirm": _Plan, "ask_user": _Question}


def offered(mode: Mode) -> list[dict[str, Any]]:
    tools = [function_tool(tool.name, tool.description, tool.schema()) for tool in TOOLS.values()]
    for name, kind in _PROMPTS.items():
        schema = msgspec.json.schema(kind)["$defs"][kind.__name__]
        if kind is _Question or mode == "plan":
            tools.append(function_tool(name, schema.pop("description"), schema | {"title": name}))
    return tools


async def carry_out(dialog: Dialog, name: str, arguments: dict[str, Any]) -> ToolResult:
    if name not in _PROMPTS:
        return await dialog.call_as_given(name, arguments)
    try:
        prompt = msgspec.convert({key: it for key, it in arguments.items() if it is not None}, _PROMPTS[name])
    except msgspec.ValidationError as error:
        raise IccoderError(f"Bad arguments for {name}: {error}.") from None
    if isinstance(prompt, _Question):
        return ToolResult(await dialog.ask(prompt.question, prompt.options))
    if await dialog.confirm_plan(prompt.title, prompt.steps, prompt.summary):
        return ToolResult("The plan is approved. Carry it out.")
    return ToolResult("The plan was not approved. Change nothing; end your turn, and ask what should be different.")
