"""A value as a testbench printed it, as bits."""

import re

from iccoder_agent.design.logic import Bits, all_x
from iccoder_agent.replay.values import from_dump

_BASES = {"b": 2, "o": 8, "d": 10, "h": 16, "x": 16}


def parse_value(text: str, width: int, base: int, must_fit: bool = False) -> Bits | None:
    """`base` applies unless the text names its own."""
    text = text.strip().lower().replace("_", "")
    if prefixed := re.fullmatch(r"(-?)(?:\d*'s?([bodh])|0(x)(?=[0-9a-fxz]+$)(?<!^0x(?=x)))(.+)", text):
        text, base = prefixed[1] + prefixed[4], _BASES[prefixed[2] or prefixed[3]]
    elif re.fullmatch("0b[01xz]+", text) and base != 16:
        text, base = text[2:], 2
    try:
        if not re.search("[xz]", text):
            value = int(text, base)
            return value & ((1 << width) - 1) if not must_fit or -(1 << width - 1) <= value < 1 << width else None
        if base == 10:
            return all_x(width) if len(text) == 1 else None
        size = base.bit_length() - 1
        bits = "".join(digit * size if digit in "xz" else f"{int(digit, base):0{size}b}" for digit in text)
        return from_dump(bits.rjust(width, bits[0] if bits[0] in "xz" else "0")[-width:])
    except ValueError:
        return None
