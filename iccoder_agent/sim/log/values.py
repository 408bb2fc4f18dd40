"""Lines that set an expected value beside an actual one, and leave the reader to compare them."""

import re
from contextlib import suppress

from iccoder_agent.sim.log.vocabulary import phrases

_NUMBER = r"((?:\d*'s?[bhd]|0[xb])?[0-9a-fxz_]++|-\d++)(?![a-z0-9_]|\.\d| ?[=:] ?\w|[(\[]\d)"
_VALUE = rf" ?(?:value|result|data|output|值|结果|输出|[a-z_]\w*(?= ?=))? ?(?:[:=]|is|为|是)? ?(?!a ){_NUMBER}"
_EXPECTED = phrases(rf"(?:«(?:exp(?:ect(?:ed)?)?|want(?:ed)?|golden|should be)(?![a-z_])|期望|预期|应为){_VALUE}")
_ACTUAL = phrases(rf"(?:«(?:got|actual|act|received|observed|obtained|found)(?![a-z_])|实际|实为|得到){_VALUE}")
_BEFORE_EXPECTED = phrases(rf"[=:] ?{_NUMBER}(?= ?\((?:expected|should be|期望|预期))")  # sum = 7 (expected 8)


def compares_values(text: str) -> bool:
    return bool(_EXPECTED.search(text) and (_ACTUAL.search(text) or _BEFORE_EXPECTED.search(text)))


def values_differ(text: str) -> bool:
    """Only if they differ in every base that each could be in."""
    expected, actual = _sides(text)
    pairs = zip(expected, actual, strict=True) if len(expected) == len(actual) else ()
    return any(one != other and not _readings(one) & _readings(other) for one, other in pairs)


def values_are_identical(text: str) -> bool:
    expected, actual = _sides(text)
    return bool(expected) and expected == actual


def _sides(text: str) -> tuple[list[str], list[str]]:
    return _EXPECTED.findall(text), _ACTUAL.findall(text) or _BEFORE_EXPECTED.findall(text)


def _readings(value: str) -> set[int | str]:
    digits = re.sub(r"^\d*'s?[bhd]|^0x(?=.)|^0b(?=[01]{2})|_", "", value)
    readings: set[int | str] = {digits}
    for base in (2, 10, 16):
        with suppress(ValueError):
            readings.add(int(digits, base))
    return readings
