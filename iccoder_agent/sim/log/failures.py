"""What a failing log line says, in any usual wording: names, a time, and expected and actual values."""

import re
import unicodedata
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import takewhile

from iccoder_agent.sim.log.lines import read_line
from iccoder_agent.sim.log.notices import is_chatter, read_report, time_stamp
from iccoder_agent.wave.times import UNIT_PATTERN, unit_size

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
_GAVE_UP = re.compile(
    r"time.?out|timed|watchdog|(?<![a-z])h[au]ng|stuck|g[ai]v\w+ up|dead.?lock|within \d+ \w* ?cycles|超时|卡死|死锁|"
    r"never (?:halt|finish|complet|drain|end|came|arriv|answer|respond|return)",
    re.IGNORECASE,
)
_LONGEST = 20_000


@dataclass
class Failure:
    line: str  # Without the simulator's own prefix.
    place: tuple[str, int] | None = None  # Of the `$error` that printed it.
    ticks: int | None = None  # The simulator's own time stamp, in ticks of the dump.
    stamp: str = ""  # The same, where it is printed as by %t.
    time: tuple[Fraction, Fraction | None] | None = None  # A number, and its unit if the line gives one.
    expected: str | None = None
    actual: str | None = None
    is_unordered: bool = False  # As in `3 != 4`, where either may be the expected one.
    is_observed: bool = False  # The time was read from the simulator, so it holds even past the dump's last change.
    is_from_a_watchdog: bool = False  # By the testbench's code, whatever its words.
    cycle: int | None = None
    subject: str = ""  # The name whose value stands next to the expected one.
    words: list[str] = field(default_factory=list)
    pairs: dict[str, str] = field(default_factory=dict)
    above: list[str] = field(default_factory=list)  # The nearest lines that are not blank.
    below: list[str] = field(default_factory=list)

    @property
    def gave_up(self) -> bool:
        """The testbench stopped waiting, rather than saw a wrong value."""
        return self.is_from_a_watchdog or bool(_GAVE_UP.search(self.line))


def read_failure(line: str, above: list[str], below: list[str]) -> Failure:
    failure = Failure(line.strip()[:_LONGEST], above=above)
    if report := read_report(failure.line):
        failure.place, failure.line = (report.file, report.line), report.message
        failure.stamp = report.time
        failure.ticks = next((ticks for ticks in map(time_stamp, below) if ticks is not None), None)
    failure.below = [line[:_LONGEST] for line in below if not is_chatter(line)]
    text = " ".join([f"@{failure.stamp}" if failure.stamp else "", failure.line, *takewhile(_is_detail, failure.below)])
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    if cycle := _CYCLE.search(text):
        failure.cycle = int(cycle[1] or cycle[2])
    for pattern in _TIMES:
        if found := pattern.search(text):
            failure.time = Fraction(found[1]), unit_size(found[2]) if found[2] else None
            text = f"{text[: found.start()]} {text[found.end() :]}"
            break
    failure.words = re.findall(r"[A-Za-z_][\w$]*(?:\[\d+\])?(?:\.[A-Za-z_][\w$]*(?:\[\d+\])?)*", text, re.ASCII)
    failure.pairs = dict(_PAIR.findall(text)[::-1])
    if expected := _EXPECTED.search(text):
        failure.subject = next((name for name, _ in _PAIR.findall(text[: expected.start()])[::-1]), "")
        failure.expected, text = expected[1], f"{text[: expected.start()]} {text[expected.end() :]}"
        failure.pairs |= dict(_PAIR.findall(text)[::-1])  # In `expected q=1, got q=2`, q is 2.
    if actual := _ACTUAL.search(text):
        failure.actual = actual[1]
    if not expected and (versus := _VERSUS.search(text)):
        failure.actual, failure.expected, failure.is_unordered = versus[1], versus[2], True
    return failure


def _is_detail(line: str) -> bool:
    """Values are often printed on the lines below."""
    text = unicodedata.normalize("NFKC", line).strip()
    gives_value = _EXPECTED.match(text) or _ACTUAL.match(text) or (line[0].isspace() and _PAIR.search(text))
    return bool(gives_value) and not read_line(line)
