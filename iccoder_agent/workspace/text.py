"""Text files as people save them: read as plain LF text, and written back in their own form."""

import codecs
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from iccoder_agent.errors import IccoderError

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_CONTROL_BYTES = bytes(set(range(32)) - set(b"\t\n\v\f\r\x1a\x1b"))
_LINE = re.compile(r"[^\r\n]*(?:\r*\n|\r)|[^\r\n]+")
_BYTE_LINE = re.compile(_LINE.pattern.encode())
_LINE_END = re.compile(r"\r*\n|\r")


@dataclass(frozen=True)
class _Form:
    bom: bytes
    encoding: str | None  # None: no one encoding fits, so each line is read by itself.


def decode(data: bytes, name: str) -> str:
    """The text with LF line ends and no BOM."""
    form = _detect(data, name)
    body = data[len(form.bom) :]
    return to_lf(body.decode(form.encoding) if form.encoding else decode_loosely(body))


def decode_loosely(data: bytes) -> str:
    """For logs, and files pasted together from several encodings. Never fails."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return "".join(_decode_line(line)[0] for line in _BYTE_LINE.findall(data))


def wide_encoding(start: bytes) -> str:
    """The form of UTF-16 or UTF-32 of a file that starts like this; empty for any other file."""
    _, declared = _bom(start)
    return declared if declared not in ("", "utf-8") else _unmarked_utf16(start.removeprefix(codecs.BOM_UTF8))


def as_utf8(pieces: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """For a file too large to hold. What cannot be read, such as a cut last character, becomes U+FFFD."""
    return (piece.encode() for piece in codecs.iterdecode(pieces, encoding, "replace"))


def to_lf(text: str) -> str:
    return _LINE_END.sub("\n", text) if "\r" in text else text


def encode_like(text: str, old: bytes | None, name: str) -> bytes:
    """`text` in the form of `old`. A line that did not change keeps its exact bytes."""
    if not old:
        return _encode(text, "utf-8", name)
    form = _detect(old, name)
    lines = _lines(old[len(form.bom) :], form.encoding)
    kept: dict[str, deque[tuple[str, bytes]]] = defaultdict(deque)
    for line, _, raw in lines:
        kept[to_lf(line)].append((line, raw))
    endings = Counter(line[len(line.rstrip("\r\n")) :] for line, _, _ in lines if line[-1] in "\r\n")
    newline = endings.most_common(1)[0][0] if endings else "\n"
    encodings = Counter(encoding for line, encoding, _ in lines if not line.isascii())
    encoding = form.encoding or encodings.most_common(1)[0][0]
    pieces, after_lone_cr = [form.bom], False
    for line in _LINE.findall(to_lf(text.removeprefix("\ufeff"))):
        if line == "\n" and after_lone_cr:  # Any other ending would join that CR, and the line would vanish.
            spelled, raw = "\r", "\r".encode(encoding)
        elif kept.get(line):
            spelled, raw = kept[line].popleft()
        else:
            spelled = line.replace("\n", newline)
            raw = _encode(spelled, encoding, name)
        pieces.append(raw)
        after_lone_cr = spelled.endswith("\r")
    return b"".join(pieces)


def _encode(text: str, encoding: str, name: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        if "\ud800" <= character <= "\udfff":
            raise IccoderError(f"The text for {name} holds {character!a}, half of a character; correct it.") from None
        raise IccoderError(
            f"{name} is saved as {encoding}, which cannot hold {character!a} (U+{ord(character):04X}). Nothing was "
            "written; replace that character, or ask the user to convert the file to UTF-8."
        ) from None


def _lines(body: bytes, encoding: str | None) -> list[tuple[str, str, bytes]]:
    if encoding:
        return [(line, encoding, line.encode(encoding)) for line in _LINE.findall(body.decode(encoding))]
    return [(*_decode_line(raw), raw) for raw in _BYTE_LINE.findall(body)]


def _decode_line(raw: bytes) -> tuple[str, str]:
    for encoding in ("utf-8", "gb18030"):
        if _decodes(raw, encoding):
            return raw.decode(encoding), encoding
    # A comment cut in the middle of a character is common in GBK files.
    if len(re.findall(rb"[\xa1-\xfe]{2}", raw)) > 1:
        return raw.decode("gb18030", "replace"), "gb18030"
    return raw.decode("latin-1"), "latin-1"


def _bom(data: bytes) -> tuple[bytes, str]:
    return next(((bom, encoding) for bom, encoding in _BOMS if data.startswith(bom)), (b"", ""))


def _detect(data: bytes, name: str) -> _Form:
    bom, _ = _bom(data)
    body = data[len(bom) :]
    if wide := wide_encoding(data):
        if _decodes(body, wide) and "\0" not in body.decode(wide):
            return _Form(bom, wide)
    elif b"\0" not in body and len(body) - len(body.translate(None, _CONTROL_BYTES)) <= 2 + len(body) // 20:
        if _decodes(body, "utf-8"):
            return _Form(bom, "utf-8")
        return _Form(bom, "gb18030" if _decodes(body, "gb18030") and not _has_utf8_chinese(body) else None)
    raise IccoderError(f"{name} is binary, not text in UTF-8, UTF-16 or GB18030; for a dump, use waveform_summary.")


def _has_utf8_chinese(body: bytes) -> bool:
    lines = (line for line in body.splitlines() if not line.isascii() and _decodes(line, "utf-8"))
    return any(re.search("[\u4e00-\u9fff]{2}", line.decode()) for line in lines)


def _unmarked_utf16(body: bytes) -> str:
    even, odd = body[0:4096:2].count(0), body[1:4096:2].count(0)
    if max(even, odd) * 4 < min(len(body), 4096) or min(even, odd) * 4 >= max(even, odd):
        return ""
    return "utf-16-le" if odd > even else "utf-16-be"


def _decodes(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True
