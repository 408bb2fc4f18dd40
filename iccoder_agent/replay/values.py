"""Four-state values, read from a dump and shown as a dump shows them."""

from iccoder_agent.design.logic import Bits, Unknown, digits, partly
from iccoder_agent.wave.model import Value, show_bits

_KNOWN = str.maketrans("01xzuwhl-", "010000100")
_NOT_KNOWN = str.maketrans("01xzuwhl-", "001111001")
_FLOATING = str.maketrans("01xzuwhl-", "000100000")


def from_dump(value: Value) -> Bits:
    if isinstance(value, str):
        return partly(*(int(value.translate(table), 2) for table in (_KNOWN, _NOT_KNOWN, _FLOATING)))
    return value


def show(value: Bits, width: int) -> str:
    text = show_bits(digits(value, width) if type(value) is Unknown else int(value), width)
    return text if len(text) <= 44 else f"{text[:30]}…{text[-10:]}"
