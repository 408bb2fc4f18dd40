"""The backend's knowledge graph, stored byte for byte."""

import json
from contextlib import suppress
from typing import NoReturn

from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace import atomic, state, text
from iccoder_agent.workspace.editor import PendingChange
from iccoder_agent.workspace.history import KNOWLEDGE_FILE
from iccoder_agent.workspace.paths import Workspace


def load(workspace: Workspace) -> str | None:
    data = workspace.read_if_present(KNOWLEDGE_FILE)
    if data is None:
        return None
    if b"\0" not in data:
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
    return text.decode(data, KNOWLEDGE_FILE)  # An editor has saved it in another encoding.


def plan_save(workspace: Workspace, data: str) -> PendingChange:
    try:
        encoded = data.encode()
        if len(encoded) > workspace.limits.max_file:
            raise IccoderError(f"The knowledge is over {workspace.limits.cite('max_file')}; the old file is kept.")
        json.loads(data, parse_int=str, parse_constant=_reject_constant)
    except (ValueError, RecursionError) as error:
        raise IccoderError(f"data is not valid JSON ({error}); correct it. The old file is kept.") from None
    return PendingChange(KNOWLEDGE_FILE, workspace.read_if_present(KNOWLEDGE_FILE), encoded)


def keep_previous(workspace: Workspace, change: PendingChange) -> None:
    if change.old is not None and change.old != change.new:
        state.prepare(workspace)
        atomic.write_bytes(workspace, KNOWLEDGE_FILE + ".bak", change.old)


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}")
