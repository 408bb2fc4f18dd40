"""The declarations of a VCD file. Both readers rely on this check: on a broken header one hangs and one panics."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import BinaryIO

from iccoder_agent.errors import IccoderError
from iccoder_agent.wave.times import parse_time
from iccoder_agent.workspace.text import decode_loosely

_END = re.compile(rb"\$enddefinitions\s+\$end")
_FIRST_COMMAND = re.compile(rb"\$(?:date|version|timescale|comment|scope|var|attrbegin)\s")
_COMMAND = re.compile(r"\$((var)|\w+)\s(.*?)(?(2)(?<!\S))\$end(?!\S)", re.DOTALL)  # A name may end in $end.
_PIECE = 1 << 16


@dataclass(frozen=True)
class Declaration:
    scope: tuple[str, ...]
    kind: str
    width: int
    code: str
    reference: str  # The name, with its bit range if it has one.


@dataclass(frozen=True)
class Header:
    text: str
    body_offset: int
    is_clean: bool  # UTF-8, with nothing before the first command.

    @property
    def tick(self) -> Fraction | None:
        match = re.search(r"\$timescale\s(.*?)\$end", self.text, re.DOTALL)
        try:
            number, unit = parse_time(match[1]) if match else (Fraction(0), None)
        except IccoderError:
            return None
        return number * unit if number and unit else None

    def declarations(self) -> Iterator[Declaration]:
        scope: list[str] = []
        for command, _, content in _COMMAND.findall(self.text):
            words = content.split()
            if command == "scope":
                scope.append("".join(words[1:]))
            elif command == "upscope":
                del scope[-1:]
            elif command == "var" and len(words) >= 4 and words[1].isdecimal():
                yield Declaration(tuple(filter(None, scope)), words[0], int(words[1]), words[2], " ".join(words[3:]))


def read_header(file: BinaryIO, name: str) -> Header:
    file.seek(0)
    data = bytearray(file.read(_PIECE))
    first = _FIRST_COMMAND.search(data)
    if not first:
        what = "is not a VCD or FST dump" if data.strip() else "is empty"
        raise IccoderError(f"{name} {what}; run the simulation again, or name the dump that it wrote.")
    searched = 0
    while not (end := _END.search(data, searched)):
        searched = max(0, len(data) - 256)
        if not (piece := file.read(_PIECE)) or (b"$" not in piece and len(piece) == _PIECE):
            raise IccoderError(f"{name} is cut short: it has no $enddefinitions. Run the simulation again.")
        data += piece
    raw = bytes(data[first.start() : end.end()])
    content = decode_loosely(raw)
    return Header(content, end.end(), not data[: first.start()].strip() and content.encode() == raw)
