"""Counts in a log: `0 errors`, `Failed: 2`, `14/16 passed`, `通过率 95%`."""

import functools
import re
from dataclasses import dataclass

from iccoder_agent.sim.log.vocabulary import BAD, BAD_ZH, GOOD, GOOD_ZH, ITEMS, phrases

_COUNT = r"(?:count|counter|cnt|num|number|total|tally)s?"
_COUNT_ZH = r"的?(?:测试|用例|数据)*(?:[总个次计项]?数[量目]?|统计|项)?"
_IS = r"(?: ?(?:[:=|]+|\.{2,}| - ) ?| (?:is|was) )"
_OUT_OF = r" ?(?:/|of|out of) ?"
_ENDS = r"(?![\w']|\.\d| ?(?:!=|==|[+*] ?\d|[munpf]?s»|[:\]]))"
# `Lane 0 error` and `Test 0 failed` count nothing, so a number before a singular must open its clause.
_CLAUSE_START = r"(?:^\W*|(?<=[,;|(\]:.!/] )|(?<=[,;|(])|(?<=with )|(?<=and )|(?<=found )|(?<=passed )|(?<=pass ))"
_PLURAL = r"(?:errors|errs|fails|failures|mismatches|miscompares|violations|differences|discrepancies|timeouts)"
# As in `0 protocol rule violations`. No verb, or `0 has errors` would count none.
_KIND = (
    r"(?!(?:had|have|got|get|saw|see|gave|give|show|report|with|and|but|of|found|hit|[munp]s)»)[a-z]+(?<!ed)(?<![^su]s)"
)
# As in `0 host words wrong`. In `0 reads wrong` the plural may be a verb.
_THINGS_WRONG = (
    rf"(?:{_KIND} )?(?!(?:read|look|seem|goe|come|stay|end|turn|run|count|decode|compare)s )[a-z]{{3,}}s "
    r"(?:are |were )?(?:wrong|bad|incorrect|lost|missing|corrupt(?:ed)?|mismatched)"
    r"(?= ?$| ?[,;.|()]| (?:out of|of|in|and)»)"
)
_NOT_AN_INDEX = "".join(rf"(?<!{word} )" for word in ("test", "case", "step", "vector", "check", "time", "lane"))

_NAME_FIRST = [
    phrases(source)
    for source in (
        rf"«(?:(?:uvm|total|num|n|nr|no|tb|test)_?{BAD}|(?:[a-z]+_)+(?:{_PLURAL}|{BAD}(?=_?{_COUNT}))|{BAD})"
        rf"(?:[_ ]?{_COUNT}|\(s\))?(?:[_ ]{ITEMS}| found| detected| seen| so far| (?:after|for|in) [a-z]+)?"
        rf"{_IS}(?P<n>\d+|[xz]»){_ENDS}",
        rf"(?:^|(?<=[,;|(\d] ))(?:bad|wrong|incorrect|lost|mismatched|corrupted) [a-z]+s(?:{_IS}| )(?P<n>\d+){_ENDS}",
        rf"(?<!第 \d 个){BAD_ZH}{_COUNT_ZH} ?(?:[:=]|为|是|共)? ?(?P<n>\d+)(?![\d.':a-z]| ?号)",
        rf"(?:^|(?<=[,;|(] )|(?<=total )|(?<=with )|(?<=\d ))(?:{_PLURAL}|failed|{BAD} {_COUNT}|(?<=[;\d] )fail)"
        r" (?P<n>\d+)(?= ?$| ?[,;|)]| (?:pass|warn|skip|total))",
    )
]
_NUMBER_FIRST = [
    phrases(source)
    for source in (
        rf"(?<![\w.'=#-]){_NOT_AN_INDEX}(?P<n>\d+)(?:{_OUT_OF}\d+)? (?:(?:total|data|compare|bit|{ITEMS}) )?"
        rf"(?:{_PLURAL}»|{BAD}\(s\))(?! ?[:=] ?\d)",
        rf"(?:^|(?<=[,;] )|(?<=with ))(?P<n>\d+) (?:{_KIND} ){{1,2}}{_PLURAL}»(?! ?[:=] ?\d)",
        rf"(?<![\w.'=#-])(?P<n>\d+)(?:{_OUT_OF}\d+)? {ITEMS} (?:{BAD}|did not match)»(?! ?[:=] ?\d)",
        rf"{_CLAUSE_START}(?P<n>\d+)(?:{_OUT_OF}\d+)? [a-z]{{3,}}s (?:differ(?:ed)?|disagreed?)»",
        rf"{_CLAUSE_START}(?P<n>\d+) [a-z]+(?= and \d+ {_THINGS_WRONG})",
        rf"{_CLAUSE_START}(?P<n>\d+)(?:{_OUT_OF}\d+)? {_THINGS_WRONG}",
        rf"{_CLAUSE_START}(?P<n>\d+) (?:bad|wrong|incorrect|failed|failing|lost|mismatched) [a-z]+s»",
        rf"{_CLAUSE_START}(?P<n>\d+)(?:{_OUT_OF}\d+)? {BAD}(?= ?$| ?[^\w\s:=]| ?=>| (?:out|of|in|and|found|\d))",
        rf"(?<![第\d])(?<!第 )(?P<n>\d+) ?[个处次项条例] ?(?:测试|用例|数据|比对)*{BAD_ZH}",
        rf"(?:^|(?<=[,;:共有])|(?<=[,;:共有] ))(?P<n>\d+) ?{BAD_ZH}",
    )
]
# In `ERROR: 0 is not a valid state` and `FAIL: 0` the zero begins a message.
_MESSAGE = phrases(
    r"(?:error|fail|failed|mismatch|fatal|timeout|错误|失败) ?: ?\d+ "
    r"(?!in»|of»|out of|warn|pass|fatal|skip|total|error|fail|tests?»|[个处次项通警总成])\w"
)
_LONE_LABEL = phrases(r"^\W*(?:fail|error|mismatch|fatal): \d+\W*$")
_PROGRESS = phrases(
    rf"(?:«(?:test|case|vector|step|check)|测试|用例) ?#?\d+{_OUT_OF}\d+|^\W*\[ ?\d+/\d+\]|^pass \d+ of \d+$"
)
_FRACTIONS = [
    phrases(rf"(?<![\w.])(?P<n>\d+){_OUT_OF}(?P<of>\d+) ?(?:{ITEMS} )?(?:{GOOD}»|[个项]?(?:测试|用例)*{GOOD_ZH})"),
    phrases(
        rf"(?:«{GOOD}|«score|得分|{GOOD_ZH}{_COUNT_ZH}率?)(?: {ITEMS})? ?[:=\]]? ?\(?"
        rf"(?P<n>\d+){_OUT_OF}(?P<of>\d+)"
    ),
]
_PASS_RATE = phrases(r"(?:«(?:pass(?:ing)?|success)[ _]rat(?:e|io)|通过率|正确率|成功率) ?[:=]? ?(\d+(?:\.\d+)?) ?%")
_PASSES = phrases(
    rf"«(?:(?:num|n|total|tests?)_)?{GOOD}(?:[_ ]?{_COUNT}|[_ ]{ITEMS})?{_IS}(\d+){_ENDS}",
    rf"«passed (\d+)(?= ?$| ?[,;|]| fail)|{_CLAUSE_START}(\d+) (?:{ITEMS} )?pass(?:ed)?»(?! ?[:=])",
    rf"{GOOD_ZH}{_COUNT_ZH} ?[:=]? ?(\d+)(?![\w.']) ?|(?<![第\d])(?<!第 )(\d+) ?[个项] ?{GOOD_ZH}",
    rf"{GOOD_ZH}(\d+)[个项次]",
)
_TOTAL = phrases(
    rf"(?:«total(?:[ _]{ITEMS})?(?: run)?|«{ITEMS} (?:run|total|executed)|«tests)(?:{_IS}| )(\d+){_ENDS}"
    r"(?! (?:cyc|byte))",
    rf"«(?:ran|executed|checked) (\d+) {ITEMS}»",
    rf"(?<![\w/])(?<!of )(\d+) (?:total|{ITEMS} (?:run|ran|executed))»(?! ?[:=])",
    r"(?:总[数计共]|总(?:测试|用例)+数?|(?:测试|用例)+总数|共) ?[:=]? ?(\d+)"
    r"(?= ?$| ?[,;项]| ?个(?:测试|用例|,)| [通成])",
)
_SKIPPED = phrases(r"«(?:skip\w*|xfail\w*|ignored)\W{0,3}[1-9]|[1-9]\d* (?:skipped|xfailed)|跳过\W{0,3}[1-9]")
_NOTHING_RAN = phrases(rf"(?:«in|«of|«all|«ran) 0 {ITEMS}»")
_COMPARES_COUNTS = phrases(rf"\d{_OUT_OF}\d|%|total|«tests|«r[au]n»|executed|checked|[总共]")


@dataclass(frozen=True)
class Tally:
    rest: str  # The line without its counts.
    failed: bool = False
    clean: bool = False  # Something was counted, and it was all good.


def read_tally(text: str) -> Tally:
    text = _PROGRESS.sub(" test ", text)
    if _LONE_LABEL.match(text):
        return Tally(text)
    passed, total = passed_count(text), total_count(text)
    good = [float(rate) >= 100 for rate in _PASS_RATE.findall(text)]
    if passed is not None and total is not None and not has_skips(text):
        good.append(passed >= total)
    empty = ran_nothing(text)
    for pattern in _FRACTIONS:
        good += (int(match["n"]) >= int(match["of"]) > 0 for match in pattern.finditer(text))
        text = pattern.sub(" ; ", text)
    # Name-first forms go first: `Passed: 16 Failed: 0` is not `16 failed`.
    text = _PASSES.sub(" ; ", _PASS_RATE.sub(" ; ", text))

    def settle(match: re.Match[str]) -> str:
        if _MESSAGE.match(match.string, match.start()):
            return match[0]
        good.append(not (match["n"] or "").strip("0"))
        return " ; "

    for pattern in (*_NAME_FIRST, *_NUMBER_FIRST):
        text = pattern.sub(settle, " ".join(text.split()))
    return Tally(" ".join(text.split()), failed=not all(good), clean=bool(good or passed) and not empty)


def compares_counts(text: str) -> bool:
    """Whether reading the line takes more than knowing which of its numbers are zero."""
    text = _PROGRESS.sub(" test ", text)
    return bool(_COMPARES_COUNTS.search(text)) and read_tally(text).rest != " ".join(text.split())


@functools.lru_cache(maxsize=4096)  # The trials of a fix search print much the same lines.
def failed_count(text: str) -> int | None:
    without_passes = _PASSES.sub(" ; ", text)
    found = (pattern.search(without_passes) for pattern in (*_NAME_FIRST, *_NUMBER_FIRST))
    return next((int(it["n"]) for it in found if it and it["n"].isdecimal() and not _MESSAGE.match(text)), None)


def passed_count(text: str) -> int | None:
    return _number(_PASSES, text)


def total_count(text: str) -> int | None:
    return _number(_TOTAL, text)


def has_skips(text: str) -> bool:
    return bool(_SKIPPED.search(text))


def ran_nothing(text: str) -> bool:
    return bool(_NOTHING_RAN.search(text)) or (passed_count(text) == 0 and not re.match(r"\W*(?:pass|ok): 0\W*$", text))


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    match = pattern.search(text)
    return int(next(filter(None, match.groups()))) if match else None
