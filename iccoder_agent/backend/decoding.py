"""Raw events to typed ones. Unknown events and fields are ignored, and a malformed event becomes a warning.

The backend waits on a request, so one that has an id is never just dropped. What is only shown to a person is read
leniently. What would be acted on is never guessed at: it becomes `Unusable`, which is answered with a refusal.
"""

import json
import math
import re
from contextlib import suppress
from typing import Any

import msgspec

from iccoder_agent.backend import events as ev
from iccoder_agent.backend.sse import RawEvent

_ID_FIELDS = {"tool_call": "id", "tool_confirm": "confirmId", "plan_confirm": "confirmId", "ask_user": "askId"}
_MOST_DEPTH = 100  # Well within the stack, for all that walks an event later.
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_TOKENS = re.compile(
    rf'(?P<open>[{{\[])|(?P<close>[}}\]])|(?P<key>{_STRING})(?:\s*:\s*(?P<value>{_STRING}|-?\d++(?=\s*[,}}])))?|".*',
    re.DOTALL,
)


def decode(raw: RawEvent) -> ev.Event | None:
    kind = ev.NAMED.get(raw.name)
    if kind is None and raw.name not in ("", "message"):
        return None
    try:
        is_only_shown = kind in (ev.PlanConfirm, ev.AskUser, ev.Complete, ev.Error)
        fields = _parse(raw.data.decode(errors="replace" if is_only_shown else "strict"))
        if kind is ev.MemoryCompacted:
            memory = fields.get("compactedData") if isinstance(fields, dict) else None
            return ev.MemoryCompacted(fields if memory is None else memory)
        kind = kind or ev.UNNAMED.get(str(fields.get("type") if isinstance(fields, dict) else None))
        if kind is None:
            return None
        # Not strict, since some servers write counts as 12.0 or "12".
        return msgspec.convert(_fitted(kind, fields), kind, strict=False)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        text = raw.data.decode(errors="replace")
        # The name alone says enough for these, and a turn must end when the backend says so.
        if kind is ev.Error:
            return ev.Error(text) if text else ev.Error()
        if kind is ev.Complete:
            return ev.Complete(0, _salvage(text, "status") or "", _salvage(text, "finish_reason") or "")
        if kind is ev.Heartbeat:
            return ev.Heartbeat()
        if raw.name in _ID_FIELDS and (request_id := _salvage(text, _ID_FIELDS[raw.name])) is not None:
            return ev.Unusable(raw.name, request_id, f"it is malformed ({error})")
        return ev.Caution(f"Ignored a malformed {raw.name or 'unnamed'} event: {error}.")


def _parse(text: str) -> Any:
    """NaN, Infinity and 1e999 stay text, since JSON that we write again cannot hold them as numbers."""
    value = json.loads(text, parse_constant=str, parse_float=lambda it: float(it) if math.isfinite(float(it)) else it)
    level = [value]
    for _ in range(_MOST_DEPTH):
        nested = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)]
        if not (level := [child for children in nested for child in children]):
            return value
    raise ValueError(f"it is nested over {_MOST_DEPTH} deep")


def _salvage(text: str, field: str) -> Any:
    """A string or a whole number at the top level of JSON that cannot be parsed."""
    depth = 0
    for token in _TOKENS.finditer(text):
        depth += bool(token["open"]) - bool(token["close"])
        if depth == 1 and token["key"] == f'"{field}"' and token["value"]:
            with suppress(ValueError):
                return json.loads(token["value"])
    return None


def _fitted(kind: type[ev.Event], fields: Any) -> Any:
    if kind in (ev.ToolCall, ev.ToolConfirm) or not isinstance(fields, dict):
        return fields
    fields = _without_nulls(fields)
    if kind is ev.AskUser:
        return fields | _texts(fields, "question") | {"options": [_text(it) for it in _items(fields, "options")]}
    if kind is ev.PlanConfirm:
        phases = [_phase(phase, number) for number, phase in enumerate(_items(fields, "phases"), 1)]
        steps = [_text(step) for step in _items(fields, "steps")]
        return fields | _texts(fields, "title", "summary") | {"phases": phases, "steps": steps}
    if kind is ev.Complete:
        return fields | _texts(fields, "status", "finish_reason")
    return fields


def _phase(given: Any, number: int) -> dict[str, Any]:
    fields = _named(given)
    steps = [{"name": ""} | _texts(_named(step), "name", "description") for step in _items(fields, "steps")]
    return {"id": str(number), "steps": steps} | _texts(fields, "id", "name", "status", "reason")


def _named(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {"name": value}


def _items(fields: dict[str, Any], name: str) -> list[Any]:
    value = fields.get(name, [])
    return [item for item in value if item is not None] if isinstance(value, list) else [value]


def _texts(fields: dict[str, Any], *names: str) -> dict[str, str]:
    return {name: _text(fields[name]) for name in names if name in fields}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _without_nulls(value: Any) -> Any:
    """Servers write null for an optional field that is absent."""
    if isinstance(value, dict):
        return {name: _without_nulls(item) for name, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
