"""`structuredContent` for a host that shows it to the model instead of the text: the whole answer, within the limit.

It gains the text as a field. If that is too large, the text first loses the lines that other fields repeat. Then the
fields share the room: small ones stay whole, and the large ones get equal parts of what is left.
"""

import json
from collections.abc import Iterator
from typing import Any

from iccoder_agent.handlers.tool import shorten
from iccoder_agent.workspace.settings import Limits

_NEVER_CUT = 120  # Characters. The mark of a cut would be no shorter.
_SEPARATOR = len(", ")


def bounded(fields: dict[str, Any], text: str, limits: Limits, rest: str) -> dict[str, Any]:
    """`rest` says how to get what is left out."""
    whole = fields | {"text": text}
    if _size(whole) <= limits.max_result:
        return whole
    repeated = {line for string in _strings(fields) for line in string.splitlines()}
    whole["text"] = "\n".join(line for line in text.split("\n") if line not in repeated)
    room = limits.max_result
    while True:
        cuts: list[str] = []
        fitted = _shared(whole, room, "", cuts)
        if cuts:
            note = (
                f"Cut to {limits.cite('max_result')}: {'; '.join(cuts[:5])}. For the rest, {rest}, or raise the limit."
            )
            fitted["notes"] = [*fitted.get("notes", ()), note]
        excess = _size(fitted) - limits.max_result
        if excess <= 0 or room <= 0:  # Under a tiny limit the verdict and the note still go out.
            return fitted
        room -= max(excess, limits.max_result // 50)


def _fit(value: Any, room: int, name: str, cuts: list[str]) -> Any:
    if _size(value) <= room:
        return value
    if isinstance(value, str) and len(value) > _NEVER_CUT:
        cuts.append(f"{name} lacks its middle")
        return _shortened(value, room)
    if isinstance(value, list | tuple) and value:
        return _leading(list(value), room, name, cuts)
    if isinstance(value, dict):
        inner: list[str] = []
        if _size(shared := _shared(value, room, f"{name}.", inner)) > room:  # Too many keys, not too large values.
            return dict(list(value.items())[: _count_within(list(value.items()), room, name, cuts)])
        cuts += inner
        return shared
    return value


def _shared(fields: dict[str, Any], room: int, prefix: str, cuts: list[str]) -> dict[str, Any]:
    room -= _size(dict.fromkeys(fields, 0))
    fitted = {}
    for position, key in enumerate(sorted(fields, key=lambda key: _size(fields[key]))):
        fitted[key] = _fit(fields[key], room // (len(fields) - position), prefix + key, cuts)
        room -= _size(fitted[key])
    return {key: fitted[key] for key in fields}


def _leading(items: list[Any], room: int, name: str, cuts: list[str]) -> list[Any]:
    """Lists are best first, so the first items stay, and whole. Only one that is too large by itself is cut."""
    if _size(items[:1]) <= room:
        return items[: _count_within(items, room, name, cuts)]
    inner: list[str] = []
    first = [_fit(items[0], room - len("[]"), f"{name}[0]", inner)]
    if _size(first) > room:
        first, inner = [], []
    if len(first) < len(items):
        cuts.append(f"{name} has the first {len(first)} of {len(items)}")
    cuts += inner
    return first


def _count_within(items: list[Any], room: int, name: str, cuts: list[str]) -> int:
    for count, item in enumerate(items):
        room -= _size(item) + _SEPARATOR
        if room < 0:
            cuts.append(f"{name} has the first {count} of {len(items)}")
            return count
    return len(items)


def _shortened(text: str, room: int) -> str:
    most = room
    while _size(short := shorten(text, most, "see notes")) > room and most > 0:  # Escapes make JSON longer.
        most = min(most - 1, most * room // _size(short))
    return short


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _size(value: Any) -> int:
    """In JSON's longest usual form, with spaces and escapes, since the host chooses the form."""
    return len(json.dumps(value))
