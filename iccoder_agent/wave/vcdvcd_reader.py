"""The adapter for vcdvcd.

vcdvcd wants one change a line and knows only 0, 1, x and z, so it is given a copy in that shape.
"""

import re
import signal
import threading
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from iccoder_agent.wave.layout import Layout, label
from iccoder_agent.wave.model import ReaderFailed, Value
from iccoder_agent.wave.tidy import TidyFile, spool
from iccoder_agent.workspace.text import decode_loosely

_PLAIN_LINES = re.compile(rb"(?:(?:#\d+|[01xz][!-~]+|[br][!-~]+ [!-~]+)\n)*+")
_ESCAPE = re.compile(rb"""\\(?:[0-3][0-7]{2}|x[0-9a-fA-F]{2}|[abfnrtv'"\\])""")
_STRING_MARK = "s"


class VcdvcdReader:
    name = "vcdvcd"

    def __init__(self, source: TidyFile) -> None:
        if source.header is None:
            raise ReaderFailed("vcdvcd cannot read FST")
        self._layout = Layout(source)
        self.variables = self._layout.variables
        self._source, self._body_offset = source, source.header.body_offset
        self._plain: Any = None

    def read(self, names: Sequence[str]) -> list[Sequence[tuple[int, Value]]]:
        self._plain = self._plain or spool(self._plain_copy(), "the dump")
        self._plain.seek(0)
        codes = sorted({code for name in names for code in self._layout.codes_of(name)})
        try:
            parsed = _library().VCDVCD(f"/dev/fd/{self._plain.fileno()}", signals=[label(code) for code in codes])
            changes = {code: self._converted(code, parsed.data[code].tv) for code in codes}
        except (ValueError, LookupError) as error:
            raise ReaderFailed(str(error)[:200]) from None
        return [self._layout.joined(name, changes.__getitem__) for name in names]

    def _converted(self, code: str, changes: list[tuple[int, str]]) -> list[tuple[int, Value]]:
        kind, width = self._layout.codes[code]
        # Where time runs backwards the changes are left out, as wellen does.
        reached = accumulate((time for time, _ in changes), max)
        changes = [change for change, latest in zip(changes, reached, strict=True) if change[0] == latest]
        if kind == "bits":
            return [(time, _bits(value.lower(), width)) for time, value in changes]
        return [(time, "" if kind == "event" else _real_or_string(value)) for time, value in changes]

    def _plain_copy(self) -> Iterator[bytes]:
        yield self._layout.plain_header()
        file = self._source.file
        file.seek(self._body_offset)
        in_comment, vector = False, b""
        while chunk := file.read(1 << 18) + file.readline():
            if not in_comment and not vector and _PLAIN_LINES.fullmatch(chunk):
                yield chunk
                continue
            for word in chunk.split():
                if vector:
                    yield b"%s %s\n" % (vector, word)
                    vector = b""
                elif in_comment or word[:1] == b"$":
                    in_comment = word == b"$comment" or (in_comment and word != b"$end")
                elif word[:1] == b"#":
                    yield word.partition(b".")[0] + b"\n"
                elif word[:1] in b"sS":
                    vector = f"r{_STRING_MARK}{word[1:].hex()}".encode()
                elif word[:1] in b"bBrR":
                    vector = word
                elif len(word) > 1:
                    yield b"b%s %s\n" % (word[:1], word[1:])


def _bits(value: str, width: int) -> Value:
    bits = value.rjust(width, "0" if value[0] == "1" else value[0])[-width:]
    return bits if bits.strip("01") else int(bits, 2)


def _real_or_string(value: str) -> Value:
    if not value.startswith(_STRING_MARK):
        return "x" if value.lower() in ("x", "z") else float(value)
    escaped = bytes.fromhex(value[1:])
    return decode_loosely(_ESCAPE.sub(lambda match: match[0].decode("unicode_escape").encode("latin-1"), escaped))


def _library() -> Any:
    # Importing it sets SIGPIPE to kill the process.
    before = signal.getsignal(signal.SIGPIPE)
    import vcdvcd

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGPIPE, before)
    return vcdvcd
