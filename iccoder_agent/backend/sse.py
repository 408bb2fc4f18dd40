"""Server-sent events, with no I/O: bytes in, in pieces of any size, and events out."""

import re
from dataclasses import dataclass

_LINE_END = re.compile(rb"\r\n|\r|\n")


class EventTooLarge(Exception):
    pass


@dataclass(frozen=True)
class RawEvent:
    name: str  # Empty for an unnamed event.
    data: bytes


class SseParser:
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._line = bytearray()
        self._name = ""
        self._data: list[bytes] = []
        self._size = 0
        self._after_cr = False
        self._first_line = True

    def feed(self, piece: bytes) -> list[RawEvent]:
        if not piece:
            return []
        ends_with_cr = piece.endswith(b"\r")
        *whole, rest = _LINE_END.split(piece.removeprefix(b"\n") if self._after_cr else piece)
        self._after_cr = ends_with_cr
        events = []
        for part in whole:
            self._extend(part)
            line, self._line = bytes(self._line), bytearray()
            if event := self._take(line):
                events.append(event)
        self._extend(rest)
        return events

    def finish(self) -> RawEvent | None:
        """The event that the stream ended in the middle of. It may be whole but for its blank line."""
        events = self.feed(b"\r\n\r\n")
        return events[0] if events else None

    def _extend(self, part: bytes) -> None:
        self._line += part
        if self._size + len(self._line) > self._most_bytes:
            raise EventTooLarge

    def _take(self, line: bytes) -> RawEvent | None:
        if self._first_line:
            line, self._first_line = line.removeprefix(b"\xef\xbb\xbf"), False
        if not line:
            event = RawEvent(self._name, b"\n".join(self._data)) if self._data or self._name else None
            self._name, self._data, self._size = "", [], 0
            return event
        field, _, value = line.partition(b":")
        if field == b"event":
            self._name = value.decode(errors="replace").strip()
        elif field == b"data":
            self._data.append(value.removeprefix(b" "))
            self._size += len(value) + 1
        return None
