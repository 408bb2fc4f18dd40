"""Turns a dump as it was saved (gzip, BOM, UTF-16, GBK, a cut end) into one that the libraries read correctly."""

import gzip
import os
import re
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

from iccoder_agent.errors import IccoderError
from iccoder_agent.wave.vcd_header import Header, read_header
from iccoder_agent.workspace.paths import explained
from iccoder_agent.workspace.settings import MIB, Limits
from iccoder_agent.workspace.text import as_utf8, wide_encoding

_FST_STARTS = (b"\0\0\0\0\0\0\0\x01\x49", b"\xfe\0\0\0")


@dataclass(frozen=True)
class TidyFile:
    file: BinaryIO
    header: Header | None  # None for FST.
    end_time: int | None
    was_cut: bool = False

    @property
    def path(self) -> str:
        """Names the open file, so that a library cannot be led to another."""
        return f"/dev/fd/{self.file.fileno()}"


def tidy(file: BinaryIO, name: str, limits: Limits) -> TidyFile:
    start = os.pread(file.fileno(), 4096, 0)
    if start.startswith(_FST_STARTS):
        return TidyFile(file, None, None)
    if start.startswith(b"\x1f\x8b"):
        with file:
            return tidy(spool(_unzipped(file, name, limits), name), name, limits)
    if encoding := wide_encoding(start):
        with file:
            return tidy(spool(as_utf8(pieces(file, 0), encoding), name), name, limits)
    if b"\r" in start[:-1] and b"\n" not in start:
        with file:
            return tidy(spool((piece.replace(b"\r", b"\n") for piece in pieces(file, 0)), name), name, limits)
    header = read_header(file, name)
    size = os.fstat(file.fileno()).st_size
    whole = _whole_length(file, header, size)
    if header.is_clean and whole == size and os.pread(file.fileno(), 1, size - 1) == b"\n":
        return TidyFile(file, header, _last_time(file, header.body_offset, size))

    def cleaned() -> Iterator[bytes]:
        yield header.text.encode()
        yield from pieces(file, header.body_offset, whole)
        yield b"\n"

    with file:
        copy = spool(cleaned(), name)
        return TidyFile(copy, read_header(copy, name), _last_time(file, header.body_offset, whole), whole < size)


def spool(content: Iterable[bytes], name: str) -> BinaryIO:
    with explained(f"a temporary copy of {name}", "write"):
        copy = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the dump that reads it
        copy.writelines(content)
        copy.seek(0)
    return copy


def pieces(file: BinaryIO, start: int, end: int | None = None) -> Iterator[bytes]:
    while piece := os.pread(file.fileno(), MIB if end is None else min(MIB, end - start), start):
        start += len(piece)
        yield piece


def _unzipped(file: BinaryIO, name: str, limits: Limits) -> Iterator[bytes]:
    total = 0
    with gzip.GzipFile(fileobj=file) as stream:
        try:
            while piece := stream.read1(MIB):
                total += len(piece)
                if total > limits.max_dump:
                    raise IccoderError(f"{name} unpacks to more than {limits.cite('max_dump')}.")
                yield piece
        except EOFError:  # A cut archive holds a cut dump, which is still worth reading.
            return
        except (gzip.BadGzipFile, zlib.error) as error:
            raise IccoderError(f"{name} is a damaged gzip file ({error}); make it again.") from None


def _whole_length(file: BinaryIO, header: Header, size: int) -> int:
    """The length without a last line that may be incomplete."""
    start = max(header.body_offset, size - MIB)
    tail = os.pread(file.fileno(), size - start, start)
    line_start = tail.rfind(b"\n") + 1
    words = tail[line_start:].decode("latin-1").split()
    if not words or words[-1] == "$end":
        return size
    if words[0][0] == "#":
        previous = _last_time(file, header.body_offset, start + line_start)
        complete = len(words) == 1 and words[0][1:].isdecimal() and int(words[0][1:]) >= previous
    else:
        code = (words[1] if len(words) == 2 else None) if words[0][0] in "bBrRsS" else words[0][1:]
        codes = {declaration.code for declaration in header.declarations()}
        complete = code in codes and sum(other.startswith(code or "") for other in codes) == 1
    return size if complete else start + line_start


def _last_time(file: BinaryIO, body_offset: int, end: int) -> int:
    length = 1 << 14
    while True:
        start = max(body_offset, end - length)
        found = re.findall(rb"\n[ \t]*#(\d+)", os.pread(file.fileno(), end - start, start))
        if found or start == body_offset or length > 64 * MIB:
            return int(found[-1]) if found else 0
        length *= 16
