"""Keeps the token, the model's key and the passwords in URLs out of all that is shown or stored."""

import base64
import dataclasses
import json
import re
from collections.abc import Iterable
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
from yarl import URL

from iccoder_agent.backend import events

Value = TypeVar("Value")

_REPLY_IDS = ("id", "confirm_id", "ask_id")  # They go back to the backend as they came.
_HARMLESS_START = 3  # Characters. Much text ends with this much of a secret by chance.


class Secrets:
    """Each secret in each of its spellings, with what is shown instead."""

    def __init__(self, masks: dict[str, str]) -> None:
        self.masks = masks
        self.pattern = re.compile("|".join(map(re.escape, sorted(masks, key=len, reverse=True))) or "(?!)")

    @classmethod
    def of(cls, token: str, urls: Iterable[URL]) -> "Secrets":
        masks = dict.fromkeys(_spellings(token), "[token]")
        for url in urls:
            if url.password:
                basic = base64.b64encode(f"{url.user or ''}:{url.password}".encode()).decode()
                masks |= dict.fromkeys([*_spellings(url.password), url.raw_password or "", basic], "[password]")
        masks.pop("", None)
        return cls(masks)

    def distinctive(self) -> "Secrets":
        """Without those, such as `test` or `12345678`, that ordinary text and Verilog also hold."""
        return Secrets({secret: mask for secret, mask in self.masks.items() if not _is_ordinary(secret)})

    def hide(self, value: Value) -> Value:
        """In a text, or in every text within JSON, an event or a dataclass."""
        hidden: Value = self._hide(value) if self.masks else value
        return hidden

    def _hide(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.pattern.sub(lambda match: self.masks[match[0]], value)
        if isinstance(value, dict):
            return {self._hide(name): self._hide(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._hide, value))
        if isinstance(value, events.Event):
            kept = _REPLY_IDS if isinstance(value, events.Request) else ()
            fields = msgspec.structs.asdict(value).items()
            return type(value)(**{name: item if name in kept else self._hide(item) for name, item in fields})
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return dataclasses.replace(value, **{name: self._hide(item) for name, item in vars(value).items()})
        return value


class TextMask:
    """Masks a text that comes in pieces, by holding back an end that may be the start of a secret."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._tail = ""
        self._released = 0  # How much of the tail has been let out.

    def feed(self, piece: str) -> str:
        text, parts, end = self._tail + piece, [], 0
        for match in self._secrets.pattern.finditer(text):
            parts += [text[max(end, self._released) : match.start()], self._secrets.masks[match[0]]]
            end = match.end()
        held = min((_unfinished(secret, text, end) for secret in self._secrets.masks), default=len(text))
        parts.append(text[max(end, self._released) : held])
        self._tail, self._released = text[held:], max(0, self._released - held)
        return "".join(parts)

    def release(self, *, whole: bool) -> str:
        """What is held, if it gives nothing away or `whole` is set. Should the secret go on, the rest is masked."""
        if not whole and len(self._tail) > _HARMLESS_START:
            return ""
        text, self._released = self._tail[self._released :], len(self._tail)
        return text


class EventMask:
    """Masks the events of one stream."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets, self._text = secrets, TextMask(secrets)

    def feed(self, event: events.Event) -> list[events.Event]:
        if isinstance(event, events.TextDelta):
            return [events.TextDelta(self._text.feed(event.text))]
        if isinstance(event, events.Heartbeat):
            return [event]
        hidden = self._secrets.hide(event)
        # A call that ran as it came would put the secret on disk, and a masked one would do what nobody asked for.
        why = "it holds ICCODER_TOKEN, ICCODER_MODEL_KEY or a password from a URL, which is never stored"
        if isinstance(event, events.ToolCall) and hidden != event:
            hidden = events.Unusable("tool_call", event.id, why)
        if isinstance(event, events.ToolConfirm) and hidden != event:
            hidden = events.Unusable("tool_confirm", event.confirm_id, why)
        return [*self.release(whole=isinstance(event, events.Complete | events.Error)), hidden]

    def release(self, *, whole: bool) -> list[events.Event]:
        text = self._text.release(whole=whole)
        return [events.TextDelta(text)] if text else []


def _spellings(secret: str) -> list[str]:
    in_json = json.dumps(secret)[1:-1]
    return [secret, quote(secret), quote(secret, safe=""), in_json, in_json.replace("/", r"\/")]


def _is_ordinary(secret: str) -> bool:
    return len(secret) < 6 or (len(secret) < 12 and (secret.isalpha() or secret.isdigit()))


def _unfinished(secret: str, text: str, start: int) -> int:
    """Where the text ends with the beginning of the secret; its length if it does not."""
    at = text.find(secret[0], max(start, len(text) - len(secret) + 1))
    while at >= 0 and not secret.startswith(text[at:]):
        at = text.find(secret[0], at + 1)
    return at if at >= 0 else len(text)
