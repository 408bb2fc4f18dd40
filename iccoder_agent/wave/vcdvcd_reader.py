"""The adapter for vcdvcd.

vcdvcd wants one change a line and knows only 0, 1, x and z, so it is given a copy in that shape, in which each
variable is named by its code. Names and widths follow wellen's rules, so that the two readers agree.
"""

import re
import signal
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from iccoder_agent.wave.model import Kind, ReaderFailed, Value, Variable
from iccoder_agent.wave.names import plain_name
from iccoder_agent.wave.tidy import TidyFile, spool
from iccoder_agent.wave.vcd_header import Declaration

_RANGE = re.compile(r"(.+?)\s*\[\s*(-?\d+)\s*(?::\s*(-?\d+)\s*)?\]")
_PLAIN_LINES = re.compile(rb"(?:(?:#\d+|[01xz][!-~]+|[br][!-~]+ [!-~]+)\n)*+")
_KINDS: dict[str, Kind] = {
    "real": "real", "realtime": "real", "shortreal": "real", "real_parameter": "real", "string": "string",
    "event": "event",
}  # fmt: skip


class VcdvcdReader:
    name = "vcdvcd"

    def __init__(self, source: TidyFile) -> None:
        if source.header is None:
            raise ReaderFailed("vcdvcd cannot read FST")
        self.variables: dict[str, Variable] = {}
        self._parts: dict[str, dict[int, Declaration]] = defaultdict(dict)  # Some tools dump a vector bit by bit.
        self._source, self._body_offset = source, source.header.body_offset
        self._plain: Any = None
        declarations = list(source.header.declarations())
        self._codes = {declaration.code: declaration.width for declaration in declarations}
        for declaration in declarations:
            self._declare(declaration)

    def read(self, names: Sequence[str]) -> list[Sequence[tuple[int, Value]]]:
        self._plain = self._plain or spool(self._plain_copy(), "the dump")
        self._plain.seek(0)
        codes = sorted({part.code for name in names for part in self._parts[name].values()})
        try:
            parsed = _library().VCDVCD(f"/dev/fd/{self._plain.fileno()}", signals=[_label(code) for code in codes])
            return [self._joined(self.variables[name], parsed.data) for name in names]
        except (ValueError, LookupError) as error:
            raise ReaderFailed(str(error)[:200]) from None

    def _declare(self, declaration: Declaration) -> None:
        reference, lowest = declaration.reference, 0
        ranged = _RANGE.fullmatch(reference)
        if ranged and (ranged[3] is not None or declaration.width == 1):  # Otherwise it is an array's index.
            reference, lowest = ranged[1], min(int(ranged[2]), int(ranged[3] or ranged[2]))
        name = plain_name(".".join((*declaration.scope, re.sub(r"\s+\[", "[", reference))))
        parts = self._parts[name]
        parts.setdefault(lowest, declaration)
        kind = _KINDS.get(declaration.kind, "bits" if declaration.width else "event")
        self.variables[name] = Variable(name, sum(part.width for part in parts.values()) if kind == "bits" else 1, kind)

    def _joined(self, variable: Variable, data: Any) -> list[tuple[int, Value]]:
        parts = [part for _, part in sorted(self._parts[variable.name].items(), reverse=True)]
        if variable.kind != "bits":
            convert: Any = {"real": float, "string": _unquote, "event": lambda _: ""}[variable.kind]
            return [(time, convert(value)) for time, value in data[parts[0].code].tv]
        current = ["x" * part.width for part in parts]
        events = [(time, slot, value) for slot, part in enumerate(parts) for time, value in data[part.code].tv]
        joined: list[tuple[int, Value]] = []
        for time, slot, value in sorted(events, key=lambda event: event[0]):
            width, value = parts[slot].width, value.lower()
            current[slot] = value.rjust(width, "0" if value[0] == "1" else value[0])[-width:]
            bits = "".join(current)
            joined.append((time, bits if bits.strip("01") else int(bits, 2)))
        return joined

    def _plain_copy(self) -> Iterator[bytes]:
        for code, width in self._codes.items():
            yield f"$var wire {width} {code} {_label(code)} $end\n".encode()
        yield b"$enddefinitions $end\n"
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
                    vector = b"r-" + word[1:].hex().encode()
                elif word[:1] in b"bBrR":
                    vector = word
                elif len(word) > 1:
                    yield b"b%s %s\n" % (word[:1], word[1:])


def _label(code: str) -> str:
    return "v" + code.encode().hex()


def _unquote(value: str) -> str:
    return bytes.fromhex(value[1:]).decode(errors="replace")


def _library() -> Any:
    # Importing it sets SIGPIPE to kill the process.
    before = signal.getsignal(signal.SIGPIPE)
    import vcdvcd

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGPIPE, before)
    return vcdvcd
