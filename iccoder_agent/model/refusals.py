"""Why a server refused a request. Servers agree on few codes, so their words count too; those are always quoted."""

import re
from typing import Any

from iccoder_agent.errors import EnvironmentFault
from iccoder_agent.model.settings import ModelSettings
from iccoder_agent.workspace.settings import MODEL_KEY

NO_TOOL_CALLING = (
    "Choose a model that calls tools, and switch that on in the server "
    "(vLLM: --enable-auto-tool-choice --tool-call-parser; llama.cpp: --jinja)"
)
_FULL = re.compile(
    r"context[ _](?:length|size|window)|maximum (?:context|model length)|max_model_len|too many tokens"
    r"|(?:prompt|input|messages?) (?:is |are )?too long|range of input length|token limit"
    r"|超[过出].{0,8}(?:长度|上下文)",
    re.IGNORECASE,
)
_NO_TOOLS = re.compile(r"tool[ _-]?(?:choice|call|use)|\btools\b|function[ _]call", re.IGNORECASE)
_UNABLE = re.compile(r"support|requires?|enable|unknown|unrecognized|not permitted", re.IGNORECASE)
_NO_SUCH_MODEL = re.compile(
    r"model.*(?:not[ _](?:found|exist)|unknown)|(?:unknown|invalid|no such) model", re.IGNORECASE
)
_MOST_QUOTED, _MOST_NAMED = 300, 10


class ContextFull(EnvironmentFault):
    pass


def explain_refusal(model: ModelSettings, status: int | None, body: Any, served: list[str]) -> EnvironmentFault:
    """There is no status for an error within the stream."""
    words = (
        str(body.get("message") or body) if isinstance(body, dict) else re.sub(r"(?s)<head.*</head>|<.*?>", "", body)
    )
    said = " ".join(words.split())[:_MOST_QUOTED]
    how = f"answered HTTP {status}" if status else "reported an error"

    def fault(advice: str, kind: type[EnvironmentFault] = EnvironmentFault) -> EnvironmentFault:
        return kind(f"The model's server at {model.server} {how}{f' ({said})' if said else ''}. {advice}.")

    if status in (401, 403):
        return fault(f"Check {MODEL_KEY}" if model.key else f"Set {MODEL_KEY} to its key")
    if status == 413 or (status != 429 and _FULL.search(str(body))):
        return fault("The request does not fit; give the model a larger context, or start a new task", ContextFull)
    if _NO_TOOLS.search(words) and _UNABLE.search(words):
        return fault(NO_TOOL_CALLING)
    if _NO_SUCH_MODEL.search(str(body)):
        offer = f"; it serves {', '.join(served[:_MOST_NAMED])}" if served else ""
        return fault(f"It has no model {model.name!r}; check --model{offer}")
    if status and (status in (404, 405) or status < 400):
        return fault("Check --model, and --model-url, which usually ends in /v1; redirects are not followed")
    if status and (status == 429 or status >= 500):
        return fault("It was tried again without success; wait, then send a message to go on")
    return fault("Check the server's log")
