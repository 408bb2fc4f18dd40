"""What one line of a log says: that something passed, that something failed, or neither."""

import functools
import re
import textwrap
import unicodedata
from typing import Literal

from iccoder_agent.sim.log import vocabulary as words
from iccoder_agent.sim.log.tallies import compares_counts, read_tally
from iccoder_agent.sim.log.values import compares_values, values_are_identical, values_differ

Evidence = Literal["pass", "fail"]

_LONGEST = 600  # Longer lines are read in pieces, which bounds the work of every pattern.
_SIMPLIFIED = str.maketrans(
    "測試過敗錯誤時確驗證異數個總無沒發現預實際結對。、【】", "测试过败错误时确验证异数个总无没发现预实际结对.,[]"
)
_SPACED_LETTERS = re.compile(r"\b(?:[A-Za-z] ){3,}[A-Za-z]\b")
_DIGITS_AS_SPACES = bytes.maketrans(b"0123456789", b" " * 10)
_LONE_LETTERS = {letter.encode() for letter in "SILRsilr"}  # Of P A S S, F A I L and E R R O R.
_BAD_AS_A_WORD = re.compile(r"bad(?<![0-9a-f]bad)(?![0-9a-f])")
_WIDE_VALUE = re.compile(r"[0-9A-Fa-fXxZz_]{24,}")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_RULE = re.compile(r"([^\w\s])\1{3,}")
NUMBER_OVER_ONE = re.compile(
    r"(?<![0-9A-Za-z_])(?!(?:0x)?0++(?![0-9A-Fa-fxz_])|1(?![0-9A-Fa-fxz_']))"
    r"(?:\d*+'[bhd])?[A-Fa-fxz]*+\d[0-9A-Fa-fxz_]*+(?![G-Zg-lo-tv-y])|(?<=[A-Za-z_])\d\d++"
)


def may_be_evidence(text: str) -> bool:
    """A quick look at the distinct words of many lines together."""
    distinct = set(text.encode("utf-8", "replace").translate(_DIGITS_AS_SPACES).split())
    joined = b" ".join(distinct).decode().lower()
    if "bad" in joined and not _BAD_AS_A_WORD.search(text.lower()):
        joined = joined.replace("bad", "")  # Hexadecimal numbers spell it all the time.
    return bool(words.TELLING.search(joined) or (distinct & _LONE_LETTERS and _SPACED_LETTERS.search(text)))


def read_line(line: str) -> Evidence | None:
    if len(line) > _LONGEST:
        return _read_long(line) if may_be_evidence(line) else None
    # A long log repeats a few sentences with other numbers, so each sentence is read once.
    evidence, numbers = _read_sentence(NUMBER_OVER_ONE.sub("2", line))
    if numbers == "counts":
        return _read(line)
    if numbers == "values" and values_differ(" ".join(line.lower().split()) if line.isascii() else normalise(line)):
        return "fail"
    return evidence


def _read_long(line: str) -> Evidence | None:
    """Wide values make most long lines. They are compared whole, and the words are read without them."""
    words_alone = " ".join(_WIDE_VALUE.sub("2", line).split())
    found = {read_line(piece) for piece in textwrap.wrap(words_alone, _LONGEST, break_on_hyphens=False)}
    text = normalise(line)
    if "fail" in found or (values_differ(text) and not words.PASS_TAG.search(normalise(words_alone[:_LONGEST]))):
        return "fail"
    return "pass" if "pass" in found else None


def holds_for_other_numbers(line: str) -> bool:
    """Whether `read_line` says the same with other numbers over one, so long as equal ones stay equal."""
    if len(line) > _LONGEST:
        return False
    _, numbers = _read_sentence(NUMBER_OVER_ONE.sub("2", line))
    if numbers == "values":  # In `expected 0x1f got 0X1F` the values agree, yet a template would not tie them.
        found = set(NUMBER_OVER_ONE.findall(line))
        spelled_alike = len(found) == len(set(map(normalise, found))) and not _THOUSANDS.search(line)
        return spelled_alike and values_are_identical(normalise(line))
    return numbers != "counts"


def normalise(line: str) -> str:
    if not line.isascii():
        line = unicodedata.normalize("NFKC", line).translate(_SIMPLIFIED)
    line = _SPACED_LETTERS.sub(lambda match: match[0].replace(" ", ""), line)  # P A S S
    line = _THOUSANDS.sub("", line)
    return " ".join(_RULE.sub(r"\1\1\1", line).lower().split())


@functools.lru_cache(maxsize=8192)
def _read_sentence(sentence: str) -> tuple[Evidence | None, Literal["counts", "values", ""]]:
    """The evidence, and which numbers could still change it."""
    text = normalise(sentence)
    if not words.TELLING.search(text):
        return None, ""
    if compares_counts(text):
        return None, "counts"
    return _read(sentence, compare=False), "values" if _is_comparison(text) else ""


def _is_comparison(text: str) -> bool:
    return compares_values(text) and not words.PASS_TAG.search(text)


def _read(line: str, compare: bool = True) -> Evidence | None:
    if words.COLUMN_NAMES.fullmatch(line):
        return None
    whole = normalise(line)
    text = without_signals(whole)
    tagged = bool(words.PASS_TAG.search(text))
    shouted = bool(words.SHOUTED.match(line))
    # A subject may hold a number (`injected 2 errors`), and a count may look like one (`failed tests: 2`).
    tally = read_tally(words.SUBJECT.sub(_unless_counted, text) if not shouted else text)
    text, denials = words.NO_FAILURE.subn(" ; ", tally.rest)
    if tally.failed or words.FAIL_TAG.search(text):
        return "fail"
    text = _without_title(text)
    if not tagged and (words.COMPLAINT.search(text) or (compare and values_differ(whole))):
        return "fail"
    if tally.clean and not _is_monitor(whole):
        return "pass"
    if words.INTENT.search(text) and not words.PASS_TAG.match(text):
        return None
    if words.CHORE.search(text) and not words.ABOUT_CHECKS.search(text):
        return None
    denied = denials and not words.ANNOUNCEMENT.fullmatch(whole)
    return "pass" if denied or words.PASS_TAG.search(text) or words.PRAISE.search(text) else None


def _unless_counted(subject: re.Match[str]) -> str:
    is_count = re.search(r"(?:tests|cases|checks|bits|counters?)$", subject[0]) and re.match(
        r" ?[:=] ?\d", subject.string[subject.end() :]
    )
    return subject[0] if is_count else " it "


def without_signals(text: str) -> str:
    text = words.NAMES.sub(" it ", text)
    is_listing = len(words.ASSIGNMENT.findall(text)) > 1 and not words.TALLY_ROW.search(text)
    return words.FLAG_VALUE.sub(" it ", text) if is_listing or _is_monitor(text) else text


def _is_monitor(text: str) -> bool:
    return bool(words.TIMED.match(text)) and len(words.ASSIGNMENT.findall(text)) > 2


def _without_title(text: str) -> str:
    """`Testing the timeout` and `Test 3: parity error` name a test; what follows them reports on it."""
    if announced := words.ANNOUNCEMENT.match(text):
        is_report = re.search(r"(?:timed out|passed|mismatch (?:at|on)|error at|!|成功|通过)", announced[0])
        text = text if is_report else text[announced.end() :]
    return words.STIMULUS.sub(" it ", text) if announced or words.NUMBERED_TITLE.match(text) else text
