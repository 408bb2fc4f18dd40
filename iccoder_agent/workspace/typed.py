"""The messages that a person has typed, kept between runs so that they can be recalled."""

import msgspec

from iccoder_agent.workspace import state
from iccoder_agent.workspace.paths import Workspace

_RECORD = "typed.json"
_KEPT, _LONGEST = 200, 10_000


class _Typed(msgspec.Struct):
    messages: list[str] = []


def typed_before(workspace: Workspace) -> list[str]:
    return (state.load(workspace, _RECORD, _Typed) or _Typed()).messages


def keep_typed(workspace: Workspace, message: str) -> None:
    if len(message) <= _LONGEST:
        with state.locked(workspace):  # Another terminal may be adding its own.
            earlier = [it for it in typed_before(workspace) if it != message]
            state.save(workspace, _RECORD, _Typed([*earlier, message][-_KEPT:]), durable=False)
