"""Times as people type them. Values are exact fractions of a second."""

import re
from fractions import Fraction

from iccoder_agent.errors import IccoderError

UNITS = {name: Fraction(1, 1000**power) for power, name in enumerate(("s", "ms", "us", "ns", "ps", "fs"))}
_ALIASES = {"µs": "us", "μs": "us", "秒": "s", "毫秒": "ms", "微秒": "us", "纳秒": "ns", "皮秒": "ps", "sec": "s"}
UNIT_PATTERN = "|".join(sorted([*UNITS, *_ALIASES], key=len, reverse=True))
_TIME = re.compile(
    rf"[#@]?\s*((?:\d[\d_]{{0,40}}(?:\.\d{{0,40}})?|\.\d{{1,40}})(?:e[+-]?\d{{1,2}})?)\s*({UNIT_PATTERN})?"
)


def unit_size(name: str) -> Fraction:
    return UNITS[_ALIASES.get(name.lower(), name.lower())]


def parse_time(text: str) -> tuple[Fraction, Fraction | None]:
    """The number, and the size of its unit if it has one."""
    match = _TIME.fullmatch(text.strip().lower())
    if not match:
        raise IccoderError(f"{text!r} is not a time; write a number with fs, ps, ns, us, ms or s, such as 1.5us.")
    return Fraction(match[1].replace("_", "")), unit_size(match[2]) if match[2] else None


def to_ticks(text: str, tick: Fraction | None) -> int:
    """A bare number counts ticks of the dump."""
    number, unit = parse_time(text)
    if unit is None:
        return int(number)
    if tick is None:
        raise IccoderError(f"The dump has no timescale, so {text!r} cannot be placed; give a bare number.")
    return int(number * unit / tick)


def format_time(ticks: int, tick: Fraction | None) -> str:
    """Exact, in the largest unit that needs at most three decimals, and in ns where that reads well."""
    if tick is None or ticks == 0:
        return str(ticks)
    seconds = ticks * tick
    usable = [name for name, size in UNITS.items() if seconds >= size and (seconds * 1000 / size).denominator == 1]
    name = "ns" if "ns" in usable and seconds < UNITS["ms"] and tick <= UNITS["ns"] * 100 else [*usable, "fs"][0]
    whole, thousandths = divmod(int(seconds * 1000 / UNITS[name]), 1000)
    return f"{whole}.{thousandths:03}".rstrip("0").rstrip(".") + name
