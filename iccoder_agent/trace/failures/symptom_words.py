"""What a person says is wrong, in English or Chinese, before any dump is looked at."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from iccoder_agent.errors import IccoderError
from iccoder_agent.wave.names import NAME
from iccoder_agent.wave.times import UNIT_PATTERN

EXAMPLES = "Write it like `q is 3 at 120ns, expected 4`, `done never rises` or `state 卡在 IDLE`."

_NUMBER = r"\d[\d_]*(?:\.\d+)?"
_TIME = rf"{_NUMBER}\s*(?:{UNIT_PATTERN})(?![A-Za-z0-9])"
_TIME_OR_TICKS = rf"{_TIME}|{_NUMBER}(?![A-Za-z0-9'])"
_PLACE = rf"(?: (?:at|in|on)\b(?!\s*{_TIME}))?"  # In `stuck at 0`, no time follows.
# In order of precedence. Each has English words, and Chinese ones.
_WORDS = {
    "stuck": (rf"(?:stuck|hangs?|frozen|freezes|stops){_PLACE}", "卡[死住]?在?|停留?在"),
    "always": (rf"(?:stays?|remains?){_PLACE}|always|constant(?:ly)?", "一直|始终|总是|永远|保持在?|恒"),
    "expected": (
        "expect(?:ed|ing|s)?|should|ought|must|supposed|want(?:ed)?|instead of|rather than",
        "期望|预期|期待|应该|应当|本该|正确|而不是|而非|应",
    ),
    "unknown": ("unknown|undefined", "不定态?|未知|未定义"),
    "floating": ("floating|floats|high[- ]?(?:z|impedance)", "高阻态?|悬空"),
    "wrong": ("wrong|incorrect(?:ly)?|bad|glitch(?:es)?|unexpected(?:ly)?", "不对|不正确|错误?|异常"),
    "not": ("never|not|no longer|fails? to|[a-z]+n['’]t|cannot", "没有?|不|未|无法"),
    "actual": ("got|but|actual(?:ly)?|saw", "实际|却|但"),
    "high": ("ris(?:e|es|ing)|rose|assert(?:s|ed)?|pulses?|fires?|high|true", "置位|上升|拉起|高"),
    "low": ("fall(?:s|ing)?|fell|drops?|de-?assert(?:s|ed)?|low|zero|false", "下降|低|零"),
    "changes": (
        "chang(?:e|es|ing)|toggl(?:e|es|ing)|moves?|updates?|leaves?|advances?|increments?|counts",
        "变化|翻转|跳变|改变|离开|退出|更新|计数|变(?![成为到高低0-9])|动",
    ),
}
_FILLER = re.compile("an?|the|is|was|are|be|been|goes|go|its?|at|to|in|on|of|and|signal|output|value|time|by", re.I)
_TOKEN = re.compile(
    "|".join([
        r"(?P<cycle>cycle\s*\d+|第\s*\d+\s*个?(?:时钟|周期|拍))",
        rf"(?P<after>(?:after|since)\s*(?P<a>{_TIME_OR_TICKS})|from\s*(?P<b>{_TIME})"
        rf"|在?\s*(?P<c>{_TIME})\s*(?:[之以]?后|起|开始))",
        rf"(?P<before>(?:by|before|within)\s*(?P<d>{_TIME})|在?\s*(?P<e>{_TIME})\s*[之以]?[前内])",
        *(rf"(?P<{kind}>(?:{ours})(?![\w$\[]|\.\w)|{chinese})" for kind, (ours, chinese) in _WORDS.items()),
        rf"(?P<at>(?:at time|at|time\s*=?|t\s*=|@|在|时刻)\s*(?P<f>{_TIME_OR_TICKS})|(?P<g>{_TIME}))",
        r"(?P<value>-?\d*'s?[bodh][0-9a-fxz_]+|-?\d[0-9a-z_]*)",
        rf"(?P<name>{NAME}(?:\[\d+:\d+\])?)",
        r"(?P<comma>,)",
    ]),
    re.IGNORECASE | re.ASCII,
)  # fmt: skip
_LEVELS = {"high": "1", "low": "0", "unknown": "x", "floating": "z"}


@dataclass
class Statement:
    """Values and times are as they were typed; empty if they were not."""

    text: str
    signal: str = ""
    at: str = ""
    after: str = ""
    before: str = ""
    actual: str = ""
    expected: str = ""
    denied: str = ""  # What it is said not to be.
    is_still: bool = False  # It does not change.
    from_some_time_on: bool = False
    expected_throughout: bool = False
    is_wrong: bool = False


def read_statements(
    text: str, is_signal: Callable[[str], bool], is_value: Callable[[str, str], bool]
) -> list[Statement]:
    """`is_value` takes a signal and a word, which may name one of its states."""
    parts: list[str] = []
    for part in re.split(r"[;\n。]", unicodedata.normalize("NFKC", text)):
        if parts and not _signal_in(part, is_signal):
            parts[-1] += f",{part}"
        elif part.strip():
            parts.append(part.strip())
    return [_read(part, is_signal, is_value) for part in parts]


def names_in(text: str) -> list[str]:
    return [it[0] for it in _TOKEN.finditer(text) if it.lastgroup == "name" and not _FILLER.fullmatch(it[0])]


def _signal_in(text: str, is_signal: Callable[[str], bool]) -> re.Match[str] | None:
    """A signal may be called `a`, or `low`, but only where no other is named."""
    words = [it for it in _TOKEN.finditer(text) if it[0].isascii() and is_signal(it[0])]
    return min(words, key=lambda it: it.lastgroup != "name" or bool(_FILLER.fullmatch(it[0])), default=None)


def _read(text: str, is_signal: Callable[[str], bool], is_value: Callable[[str, str], bool]) -> Statement:
    if not (subject := _signal_in(text, is_signal)):
        return Statement(text)
    found, is_expected, is_negated = Statement(text, subject[0]), False, False
    for token in _TOKEN.finditer(text):
        kind, word = token.lastgroup or "", token[0]
        if word == found.signal and (kind == "name" or token.start() == subject.start()):
            continue
        if kind == "cycle":
            raise IccoderError(f"Cycles can be counted in several ways; give {word!r} as a time. {EXAMPLES}")
        if kind in ("at", "after", "before"):
            _set(found, kind, next(filter(None, token.group(*"abcdefg"))))
        elif kind in ("expected", "actual"):
            is_expected, is_negated = kind == "expected", is_negated and kind == "expected" and not word.isascii()
        elif kind in ("not", "comma"):
            is_negated = kind == "not"
        elif kind in ("stuck", "always") and is_expected:
            found.expected_throughout = True
        elif kind in ("stuck", "always") or (kind == "changes" and is_negated != is_expected):
            found.is_still, is_negated = True, is_negated and kind != "changes"
            found.from_some_time_on |= kind == "stuck"
        elif kind == "wrong":
            found.is_wrong = True
        elif kind in ("value", *_LEVELS) or (
            kind == "name" and not _FILLER.fullmatch(word) and is_value(found.signal, word)
        ):
            role = ("actual" if is_negated else "expected") if is_expected else "denied" if is_negated else "actual"
            _set(found, role, _LEVELS.get(kind, word))
            found.is_wrong |= is_expected and is_negated
        elif kind == "name" and not _FILLER.fullmatch(word) and is_signal(word):
            raise IccoderError(
                f"The symptom {text!r} names both {found.signal} and {word}; say when by a time, which "
                f"waveform_query can find, and part several symptoms with semicolons. {EXAMPLES}"
            )
    return found


def _set(statement: Statement, role: str, text: str) -> None:
    if getattr(statement, role) not in ("", text):
        raise IccoderError(
            f"In the symptom {statement.text!r}, it is not clear how {getattr(statement, role)} and {text} "
            f"relate. {EXAMPLES}"
        )
    setattr(statement, role, text)
