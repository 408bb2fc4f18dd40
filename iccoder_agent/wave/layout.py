"""Which signals a VCD declares, and which of its codes make up each. Both readers use it, so they agree."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import NamedTuple

from iccoder_agent.wave.model import Kind, Value, Variable
from iccoder_agent.wave.names import plain_name
from iccoder_agent.wave.tidy import TidyFile
from iccoder_agent.wave.vcd_header import Declaration, Header

_RANGE = re.compile(r"(.+?)\s*\[\s*(-?\d+)\s*(?::\s*(-?\d+)\s*)?\]")
_KINDS: dict[str, Kind] = {
    "real": "real", "realtime": "real", "shortreal": "real", "real_parameter": "real", "string": "string",
    "event": "event",
}  # fmt: skip
_SIGNED = ("integer", "int", "shortint", "longint", "byte")
_WIDEST_GAP = 1 << 16
# A comment; a value, a space and its code; a one-bit value joined to its code; or any other word.
_BODY_WORD = re.compile(r"\$comment\s.*?\$end|([bBrRsS]\S*)\s+(\S+)|([^\s#$])(\S+)|\S+", re.DOTALL | re.ASCII)


class _Part(NamedTuple):
    code: str  # Empty for bits that were not dumped.
    width: int


class Layout:
    def __init__(self, source: TidyFile) -> None:
        assert source.header
        declarations = list(source.header.declarations())
        first_values = _first_values(source, source.header, {it.code for it in declarations if it.kind != "event"})
        self.codes: dict[str, tuple[Kind, int]] = {}
        self.variables: dict[str, Variable] = {}
        self._parts: dict[str, list[_Part]] = {}  # Most significant first.
        found: dict[str, dict[int, _Part]] = defaultdict(dict)  # Some tools dump a vector bit by bit.
        self.types: dict[str, str] = {}  # As Verilog declares them.
        ascending = set()
        for declaration in declarations:
            kind, width = _kind_and_width(declaration, first_values.get(declaration.code, ""))
            _, width = self.codes.setdefault(declaration.code, (kind, width))
            name, left, right = _name_and_range(declaration, kind)
            found[name].setdefault(min(left, right), _Part(declaration.code, width))
            if abs(left - right) + 1 == width and name not in self.types:
                self.types[name] = f"{'signed ' if declaration.kind in _SIGNED else ''}[{left}:{right}]"
            if left < right:
                ascending.add(name)
        for name, by_index in found.items():
            parts = _without_gaps(by_index)
            if parts[1:]:
                bounds = min(by_index), min(by_index) + sum(part.width for part in parts) - 1
                self.types[name] = "[{}:{}]".format(*(bounds if name in ascending else bounds[::-1]))
            self._parts[name] = parts if name in ascending else parts[::-1]
            self.variables[name] = Variable(name, sum(part.width for part in parts), self.codes[parts[0].code][0])
        self.has_split_vectors = any(len(by_index) > 1 for by_index in found.values())

    def codes_of(self, name: str) -> list[str]:
        return [part.code for part in self._parts[name] if part.code]

    def plain_header(self) -> bytes:
        """Declares each code once, under its `label`."""
        lines = (
            f"$var {'wire' if kind == 'bits' else kind} {width} {code} {label(code)} $end\n"
            for code, (kind, width) in self.codes.items()
        )
        return "".join([*lines, "$enddefinitions $end\n"]).encode()

    def joined(
        self, name: str, changes_of: Callable[[str], Sequence[tuple[int, Value]]]
    ) -> Sequence[tuple[int, Value]]:
        parts = self._parts[name]
        if len(parts) == 1:
            return changes_of(parts[0].code)
        events = [(*change, slot) for slot, part in enumerate(parts) if part.code for change in changes_of(part.code)]
        current = ["x" * part.width for part in parts]
        settled: dict[int, str] = {}
        events.sort(key=itemgetter(0))
        for position, (time, value, slot) in enumerate(events, 1):
            current[slot] = f"{value:0{parts[slot].width}b}" if isinstance(value, int) else str(value)
            if position == len(events) or events[position][0] != time:
                settled[time] = "".join(current)
        return [(time, bits if bits.strip("01") else int(bits, 2)) for time, bits in settled.items()]


def label(code: str) -> str:
    return "v" + code.encode().hex()


def _first_values(source: TidyFile, header: Header, codes: set[str]) -> dict[str, str]:
    """As written, in lower case. A dump opens with every value, which takes about as much room as declaring them."""
    start = os.pread(source.file.fileno(), (1 << 20) + 2 * header.body_offset, header.body_offset).decode("latin-1")
    found: dict[str, str] = {}
    for word in _BODY_WORD.finditer(start):
        if (code := word[2] or word[4]) in codes and code not in found:
            found[code] = (word[1] or word[3]).lower()
            if len(found) == len(codes):
                break
    return found


def _kind_and_width(declaration: Declaration, first_value: str) -> tuple[Kind, int]:
    """Values tell more than declarations: MyHDL declares strings as reals, and a `parameter` may be anything."""
    if first_value.startswith("s"):
        return "string", 1
    if declaration.kind in _KINDS:
        return _KINDS[declaration.kind], 1
    if first_value.startswith("r"):
        return "real", 1
    width = declaration.width
    if not width and declaration.kind == "parameter":
        width = len(first_value.removeprefix("b"))
    return ("bits", width) if width else ("event", 1)


def _name_and_range(declaration: Declaration, kind: Kind) -> tuple[str, int, int]:
    reference, left, right = declaration.reference, 0, 0
    # An escaped name runs to the next space, brackets and all.
    if ranged := (reference[0] != "\\" or " " in reference or ":" in reference) and _RANGE.fullmatch(reference):
        is_bit = declaration.width == 1 and kind == "bits"  # Otherwise a single index is an array's.
        if ranged[3] is not None or is_bit:
            reference, left, right = ranged[1], int(ranged[2]), int(ranged[3] or ranged[2])
    if " " in reference:
        reference = re.sub(r"\s+\[", "[", reference)
    return plain_name(".".join((*declaration.scope, reference))), left, right


def _without_gaps(by_index: dict[int, _Part]) -> list[_Part]:
    """From the lowest index up. A part that overlaps the one before repeats its bits, and is left out."""
    parts, reached = [], min(by_index)
    for index, part in sorted(by_index.items()):
        if 0 <= index - reached <= _WIDEST_GAP:
            parts += [_Part("", index - reached), part] if index > reached else [part]
            reached = index + part.width
    return parts
