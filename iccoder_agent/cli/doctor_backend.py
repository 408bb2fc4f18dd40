"""The backend's line in `doctor`."""

import asyncio

from iccoder_agent.backend.address import token_from_environment
from iccoder_agent.backend.client import BackendClient
from iccoder_agent.workspace.settings import Limits


def check_backend(url: str | None, limits: Limits) -> tuple[str, str]:
    """A status and what was found. A problem is an `IccoderError`."""
    if not url:
        return "ok", "embedded; --backend URL gives a hosted one"
    return asyncio.run(_probe(url, token_from_environment(), limits))


async def _probe(url: str, token: str, limits: Limits) -> tuple[str, str]:
    backend = BackendClient(url, token, limits)
    try:
        doubt = await backend.probe()
    finally:
        await backend.close()
    if doubt:
        return "warning", doubt
    return "ok", f"{backend.route} answers; {'a token is set' if token else 'no ICCODER_TOKEN'}"
