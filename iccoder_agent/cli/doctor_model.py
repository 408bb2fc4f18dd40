"""The model's line in `doctor`: one small request, which holds nothing of the workspace."""

import asyncio

from iccoder_agent.errors import EnvironmentFault
from iccoder_agent.model.refusals import NO_TOOL_CALLING
from iccoder_agent.model.reply import function_tool
from iccoder_agent.model.settings import ModelSettings, settings_file
from iccoder_agent.workspace.settings import Limits

_TRIAL = [{"role": "user", "content": "Call the tool ping, and say nothing."}]
_PING = function_tool("ping", "Tests the connection.", {"type": "object", "properties": {}})


def check_model(model: ModelSettings | None, limits: Limits) -> tuple[str, str]:
    """A status and what was found. A problem is an `IccoderError`."""
    if not model:
        return "ok", f"none; give --model and --model-url, or save them in {settings_file()}"
    try:
        return asyncio.run(asyncio.wait_for(_try(model), limits.idle_timeout))
    except TimeoutError:
        raise EnvironmentFault(f"{model.server} gave no whole answer within {limits.cite('idle_timeout')}.") from None


async def _try(model: ModelSettings) -> tuple[str, str]:
    from iccoder_agent.model.chat import Chat

    async with Chat(model) as chat:
        reply = await chat.reply(_TRIAL, [_PING])
        context = (await chat.served()).get(model.name)
    where = f"{model.name} at {model.server}{', with a valid certificate,' * (model.url.scheme == 'https')}"
    if not reply.calls:
        return "warning", f"{where} answers, but did not call a tool when asked to. {NO_TOOL_CALLING}."
    if context and context != model.context:
        return "warning", f"{where} calls tools. Its context is {context} tokens; give that as --model-context."
    return "ok", f"{where} calls tools"
