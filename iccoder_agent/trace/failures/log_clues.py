"""What a failing log line says, in any usual wording: names, a time, and expected and actual values."""

import re
import unicodedata
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import takewhile

from iccoder_agent.design.logic import Bits, all_x
from iccoder_agent.replay.values import from_dump
from iccoder_agent.sim.verdict import classify, without_colour
from iccoder_agent.wave.times import UNIT_PATTERN, unit_size
from iccoder_agent.workspace.project import Patterns

_MOST_LINES = 40
_NEARBY = 8
_NUMBER = r"(\d{1,30}(?:\.\d{1,12})?)"
_UNIT = rf"\s*({UNIT_PATTERN})(?![a-z])"
_TIMES = [
    re.compile(source, re.IGNORECASE)
    for source in (
        rf"(?:(?<![a-z_])(?:time|t|sim_?time|now)|@|时间|时刻)\s*[=:@]?\s*{_NUMBER}(?:{_UNIT})?",
        rf"(?<![\w.']){_NUMBER}{_UNIT}",
        rf"(?:(?<![a-z_])at|在)\s*{_NUMBER}(?![\w'])()",
        rf"\[\s*{_NUMBER}\s*\]()(?<=\])(?:\s|:|$)(?<!\w\[\d\]\s)(?<!\w\[\d\d\]\s)",
        rf"^[\s#]*{_NUMBER}()\s*[:|\s]\s*(?=\D)(?!checks|errors|tests|mismatch|fail|bad)",
    )
]
_LITERAL = r"(-?\d*'s?[bodh][0-9a-fxz_]+|0[xb][0-9a-fxz_]+|-?[0-9a-fxz_]+)(?![a-z0-9_])"
_QUALIFIER = r"(?:[ _]?(?:value|val|result|data|output|out)|的?(?:值|结果|输出|数据))?"
_LINK = r"(?:[\s_]+[a-z_][\w.]*\s*[=:])?\s*(?:[=:]|is|was|be|为|是)?\s*"
_EXPECTED = re.compile(
    rf"(?:(?<![a-z])(?:exp(?:ect(?:ed|ing)?)?|want(?:ed|s)?|ref(?:erence)?|gold(?:en)?|should be|required|correct|"
    rf"model|instead of)|期望|预期|期待|应为|应该是|正确|参考){_QUALIFIER}{_LINK}{_LITERAL}",
    re.IGNORECASE,
)
_ACTUAL = re.compile(
    rf"(?:(?<![a-z])(?:got|get|act(?:ual)?|obs(?:erved)?|received|recv|read|found|saw|seen|dut|rtl|have|"
    rf"but(?: is| was)?)|实际|得到|读到|读出|实测|收到){_QUALIFIER}{_LINK}{_LITERAL}",
    re.IGNORECASE,
)
# In `FAIL: a=4`, the `a` is a name and not a hexadecimal value.
_PAIR = re.compile(rf"([a-z_][\w.$]*)\s*(?:==?|:| is | was |为)\s*{_LITERAL}(?!\s*=[^=])", re.IGNORECASE | re.ASCII)
_VERSUS = re.compile(rf"(?<![\w']){_LITERAL}\s*(?:!==?|<>|vs\.?|versus|,? ?not|不等于)\s*{_LITERAL}", re.I | re.ASCII)
_CYCLE = re.compile(
    r"(?<![a-z])(?:cycle|cyc|周期)\s*[=:#]?\s*(\d{1,9})|第\s*(\d{1,9})\s*个?(?:时钟|周期|拍)", re.IGNORECASE
)
_ICARUS_STAMP = re.compile(r"\s+Time: (\d+)\s+Scope:")
_ICARUS_PREFIX = re.compile(r"(?:ERROR|FATAL|WARNING): (?:\./)*(.+?):(\d+): ?")
_GAVE_UP = re.compile(r"time.?out|timed|watchdog|hang|hung|stuck|超时|卡死", re.IGNORECASE)
_BASES = {"b": 2, "o": 8, "d": 10, "h": 16, "x": 16}


@dataclass
class Clue:
    line: str  # Without Icarus's own prefix.
    place: tuple[str, int] | None = None  # Of the `$error` that printed it.
    ticks: int | None = None  # Icarus's own time stamp, in ticks of the dump.
    time: tuple[Fraction, Fraction | None] | None = None  # A number, and its unit if the line gives one.
    expected: str | None = None
    actual: str | None = None
    is_unordered: bool = False  # As in `3 != 4`, where either may be the expected one.
    cycle: int | None = None
    subject: str = ""  # The name whose value stands next to the expected one.
    words: list[str] = field(default_factory=list)
    pairs: dict[str, str] = field(default_factory=dict)
    above: list[str] = field(default_factory=list)  # The nearest lines that are not blank.
    below: list[str] = field(default_factory=list)

    @property
    def gave_up(self) -> bool:
        """The testbench stopped waiting, rather than saw a wrong value."""
        return bool(_GAVE_UP.search(self.line))


def read_clues(log: str, patterns: Patterns | None = None) -> list[Clue]:
    """One for each failing line, in order."""
    lines = [line for line in without_colour(log).replace("\r", "").split("\n") if line.strip()]
    clues: dict[str, Clue] = {}
    for index, line in enumerate(lines):
        # The `simulation` tool's own summary repeats a line of the log.
        if (
            len(clues) < _MOST_LINES
            and not line.startswith(("Verdict:", "Decided by:"))
            and classify(line, patterns) == "fail"
        ):
            clue = _read(line, lines[index + 1 : index + 1 + _NEARBY])
            clue.above = lines[max(0, index - _NEARBY) : index]
            clues.setdefault(repr((line, clue.ticks, clue.time, clue.expected, clue.actual, clue.pairs)), clue)
    return list(clues.values())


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


def _read(line: str, following: list[str]) -> Clue:
    clue = Clue(line.strip()[:2000])
    if prefix := _ICARUS_PREFIX.match(clue.line):
        clue.place, clue.line = (prefix[1], int(prefix[2])), clue.line[prefix.end() :]
        if stamp := next(filter(None, map(_ICARUS_STAMP.match, following)), None):
            clue.ticks = int(stamp[1])
    clue.below = [line[:2000] for line in following if not _ICARUS_STAMP.match(line)]
    text = " ".join([clue.line, *takewhile(_is_detail, clue.below)])
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    if cycle := _CYCLE.search(text):
        clue.cycle = int(cycle[1] or cycle[2])
    for pattern in _TIMES:
        if found := pattern.search(text):
            clue.time = Fraction(found[1]), unit_size(found[2]) if found[2] else None
            text = f"{text[: found.start()]} {text[found.end() :]}"
            break
    clue.words = re.findall(r"[A-Za-z_][\w$]*(?:\[\d+\])?(?:\.[A-Za-z_][\w$]*(?:\[\d+\])?)*", text, re.ASCII)
    clue.pairs = dict(_PAIR.findall(text)[::-1])
    if expected := _EXPECTED.search(text):
        clue.subject = next((name for name, _ in _PAIR.findall(text[: expected.start()])[::-1]), "")
        clue.expected, text = expected[1], f"{text[: expected.start()]} {text[expected.end() :]}"
        clue.pairs |= dict(_PAIR.findall(text)[::-1])  # In `expected q=1, got q=2`, q is 2.
    if actual := _ACTUAL.search(text):
        clue.actual = actual[1]
    if not expected and (versus := _VERSUS.search(text)):
        clue.actual, clue.expected, clue.is_unordered = versus[1], versus[2], True
    return clue


def _is_detail(line: str) -> bool:
    """Values are often printed on the lines below."""
    text = unicodedata.normalize("NFKC", line).strip()
    gives_value = _EXPECTED.match(text) or _ACTUAL.match(text) or (line[0].isspace() and _PAIR.search(text))
    return bool(gives_value) and not classify(line)
