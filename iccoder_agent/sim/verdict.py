"""Reads a simulation log as an engineer would: did it pass, and which line says so?

One failing line outweighs any number of passing ones. A log with neither is `unchecked`.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from iccoder_agent.workspace.project import Patterns

Evidence = Literal["pass", "fail"]

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_SIMULATOR_ERROR = re.compile(r"(?:ERROR|FATAL): .+:\d+:|.*\$readmem[hb].*(?:Unable to open|[Ii]nvalid input)")
_SIMULATOR_NOISE = re.compile(r"(?:VCD|FST) (?:info|warning)|.+:\d+: \$(?:finish|stop) called|\s+Time: \d+\s+Scope: ")

_BAD_NOUN = (
    r"(?:errors?|errs?|fail(?:s|ed|ures?|ing)?|mismatch(?:es|ed)?|miscompares?|fatals?|violations?|bad|wrong|"
    r"incorrect|diff(?:s|erences?)|discrepanc(?:y|ies)|time-?outs?|problems?|issues?|faults?|ng)"
)
_BAD_ZH = r"(?:错误|失败|不匹配|不一致|不通过|未通过|出错|超时|异常|误码|差异|有误|不符|不正确|錯誤|失敗)"
_GOOD_NOUN = r"(?:pass(?:ed|es|ing)?|success(?:ful|es)?|succeeded|ok|correct|match(?:ed|es)|good)"
_ITEMS = r"(?:tests?|test ?cases?|cases?|checks?|vectors?|samples?|results?|assertions?|comparisons?|outputs?)"
_TALLY = r"(?:count|cnt|num|number|total|tally)s?"


def _pattern(source: str) -> re.Pattern[str]:
    """`«` and `»` are word edges that Chinese characters do not hide."""
    return re.compile(source.replace("«", r"(?<![a-z0-9_])").replace("»", r"(?![a-z0-9_])"))


# Each gives a count of failures as `n`. Name-first forms come first: "Passed: 16 Failed: 0" is not "16 failed".
_FAILURE_COUNTS = [_pattern(source) for source in (
    rf"«(?:(?:uvm|total|num|n|nr|no|tb|test)_)?{_BAD_NOUN}(?:[_ ]?{_TALLY}|\(s\))?(?: {_ITEMS}| samples| found| detected)?"
    r"(?:\s*[:=]+\s*|\s+(?:is|was)\s+)(?P<n>\d+)(?![\w.']|\s*(?:!=|[munpf]?s»|[:\]]))",
    rf"{_BAD_ZH}的?(?:[总个次计]?数[量目]?|用例数?|计数|统计|项)?\s*(?:[:=]|为|是|共)?\s*(?P<n>\d+)(?![\d.':a-z])",
    rf"(?<![\w.'=#-])(?<!test )(?<!case )(?<!step )(?<!vector )(?<!check )(?<!time )(?<![=:] )(?P<n>\d+)"
    rf"(?:\s*(?:/|of|out of)\s*\d+)?\s+(?:(?:total|data|compare|bit|{_ITEMS}|test\(s\))\s+)?(?:{_BAD_NOUN}|did not match)»",
    rf"(?:[:=] )(?P<n>\d+)(?:\s*(?:/|of|out of)\s*\d+)?\s+(?:{_ITEMS}\s+)?{_BAD_NOUN}»(?!\s*[:=])",
    rf"(?P<n>\d+)\s*[个处次项条例]\s*(?:测试|用例|数据|比对)*{_BAD_ZH}|(?<![\d.])(?P<m>0)\s*{_BAD_ZH}",
    rf"(?:^|[,;|(]\s*|total |«with )(?:{_BAD_NOUN}(?: {_TALLY})?)\s+(?P<n>\d+)\s*(?=$|[,;|)])",
)]  # fmt: skip
_LABELLED_MESSAGE = _pattern(
    r"(?:error|fail|failed|mismatch|fatal|错误|失败)\s*:\s*\d+\s+(?!in»|of»|out of|warn|pass|fatal|skip|total|error|fail|[个处次通警总])\w"
)
_PASS_FRACTIONS = [_pattern(source) for source in (
    rf"(?<![\w.])(?P<n>\d+)\s*(?:/|of|out of)\s*(?P<of>\d+)\s*(?:{_ITEMS}\s+)?(?:{_GOOD_NOUN}»|个?通过)",
    rf"(?:«{_GOOD_NOUN}|«score|通过[数率]?)(?: {_ITEMS})?\s*[:=]?\s*\(?(?P<n>\d+)\s*(?:/|of|out of)\s*(?P<of>\d+)",
    rf"(?:«total(?: {_ITEMS})?|总[数计共]|共)\s*[:=]?\s*(?P<of>\d+)\D{{0,12}}?(?:«{_GOOD_NOUN}|(?<![未不])通过数?)\s*[:=]?\s*(?P<n>\d+)",
    rf"(?:«{_GOOD_NOUN}|(?<![未不])通过数?)\s*[:=]\s*(?P<n>\d+)\D{{0,4}}(?:«total|总[数计])\s*[:=]\s*(?P<of>\d+)",
)]  # fmt: skip
_PASS_RATE = _pattern(r"(?:«pass(?:ing)? rate|«success rate|通过率)\s*[:=]?\s*(\d+(?:\.\d+)?)\s*%")
_PASS_COUNT = _pattern(
    rf"(?:«{_GOOD_NOUN}(?:[_ ]?{_TALLY})?|通过数?)\s*[:=]\s*(\d+)(?![\w.'])|(?:^|[,;:] ?)(\d+) (?:{_ITEMS} )?passed"
)
_NO_FAILURE = _pattern(
    rf"«(?:no|zero|without(?: any)?|free of|not any)\s+(?:[a-z]+\s+)?{_BAD_NOUN}»(?:\s+(?:or|and)\s+{_BAD_NOUN}»)?"
    rf"(?!\s+(?:flag|signal|raised|response|interrupt))|«{_BAD_NOUN}(?:-free| free|\s*[:=]\s*none)»|«(?:none|nothing) failed"
    rf"|(?:没有?|无|未|零)(?:发现|检测到|出现|发生|见)?(?:任何)?(?:数据)?{_BAD_ZH}|无误"
)
# Failure words that only name what is being tested, or a signal.
_SUBJECT = _pattern(
    r"«(?:errors?|fault|failure|time-?out|mismatch|fail)[ -](?:inject\w*|handl\w+|recovery|detection|correction|flags?|"
    r"signals?|bits?|codes?|conditions?|cases?|tests?|scenarios?|responses?|status|registers?|interrupts?|counters?|"
    r"paths?|logic|checks?|checking|rate|value|period|limit|threshold|safe|set|is set|enabled|disabled|state|mode)»"
    r"|«(?:inject\w*|forc\w+|expect(?:ing|s| an?)?|test(?:ing)? for|testing|check(?:ing)? for|checking|verify\w*|"
    r"simulating|intentional|deliberate)\s+(?:an? |the )?(?:[a-z-]+ ){0,2}(?:errors?|faults?|time-?outs?|mismatch(?:es)?)»"
    r"|«expected (?:[a-z]+ )?(?:errors?|fail(?:ure)?s?|time-?out)»|«xfail»"
    r"|«(?:[a-z]+ ){0,2}(?:error|time-?out|fail(?:ed|s)?|mismatch)(?: [a-z]+){0,2}\W{0,3}(?:as expected|\(expected\))"
    r"|«(?:time-?out|watchdog)(?: timer)?\s*(?:[:=]|of|is|after reset)\s*\d+\s*(?:[munp]s|cycles|clocks)?\s*$"
    r"|(?:注入|预期的?|模拟|构造)[^\s,:]{0,4}(?:错误|超时|异常)|(?:错误|超时|异常)(?:注入|标志|处理|检测|码|信号|状态|测试|恢复|中断|场景)"
)
_SIGNAL_VALUE = _pattern(
    r"«(?:error|err|fail|fault|timeout|mismatch|pass|ok|match|success|correct|good|bad)\s*=\s*[01xz]+»"
)
_ASSIGNMENT = re.compile(r"\w\s*=\s*\w")
_HARD_FAILURE = _pattern(
    r"«(?:fail(?:s|ed|ure|ures|ing)?|fatal|miscompare[ds]?|ng|nok|ko|unsuccessful(?:ly)?|abort(?:ed|ing)?|"
    r"(?:uvm|tb|test|sim|check|assert)_(?:error|fatal|fail(?:ed)?))»"
    r"|(?:«not|n't|«never|«cannot)\s+(?:all\s+(?:\w+\s+)?|been\s+)?(?:pass(?:ed)?|ok|match(?:ed|ing)?|equal|correct|succe\w+|"
    r"as expected|finish(?:ed)?|complete[d]?|the same)»|«no (?:tests? (?:passed|ran|were run)|match)»"
    r"|失败|失敗|[未不没]能?有?(?:全部)?通[过過]|不成功|未成功|不合格|[✗✘❌]|^\W*(?:\[[^\]]*\]\s*)?(?:(?:error|err)»|错误|錯誤)|\*e,|\[e\]"
)
_SOFT_FAILURE = _pattern(
    r"«(?:errors?|err|mismatch(?:es|ed)?|wrong|incorrect(?:ly)?|unexpected(?:ly)?|violat(?:ion|ions|ed)|time-?out|"
    r"timed? out|deadlock(?:ed)?|hung|stuck|corrupt(?:ed|ion)?|differs?|inconsistent|bug|broken)»|«bad»(?! ?[=:])"
    r"|«watchdog»(?! (?:timer )?(?:start|arm|enabl|set|reset|kick|fed|test|disabl))|«but (?:got|was|is|received|read|found|saw)»"
    r"|«should (?:be|have)».*«(?:got|but|is|was)»"
    r"|错误|錯誤|出错|不匹配|不一致|不正确|不相等|不等于|不符|有误|不对|超时|超時|异常|死锁|卡死"
)
_PASS_TAG = _pattern(r"^\W*(?:\[[^\]]*\]\s*)?(?:pass(?:ed)?»|ok»|通过)|(?:«pass(?:ed)?|«ok|通过)\W*$|[✓✔✅]")
_PASS = _pattern(
    r"«(?:passed|success(?:ful|fully)?|succeeded|(?:tb|test|tests|sim|all)_(?:pass(?:ed)?|ok))»|«pass(?:es)?»(?![ -]?(?:#?\d+\W*$|thr))"
    r"|«ok»|«okay»\W*$|«all (?:[\w-]+ ){0,3}(?:good|correct|match(?:ed|es)?|verified|clear)»|«correct\W*$|«congratulations»"
    rf"|«(?:{_ITEMS}|data) (?:are |is )?(?:match(?:ed|es)?|correct)»|«(?:works?|behaves?) (?:correctly|as expected)»"
    r"|通[过過](?![\u4e00-\u9fff])|(?:测试|验证|仿真|全部|检查|校验|比对|用例|均|都)通[过過]|成功|正确(?!性|值)|(?:全部|完全|结果|数据)(?:一致|匹配)|[✓✔✅]"
)
# Success at something other than a check.
_CHORE = _pattern(
    r"«(?:load|open|initiali[sz]|init|reset|start|compil|creat|config|connect|writ|sent|send)\w*»|加载|初始化|复位|打开|启动|配置|写入|发送"
)
_VERDICT_WORD = _pattern(r"«(?:pass(?:ed)?|tests?|checks?|all)»|通[过過]|测试|全部")
_HEADING = _pattern(
    r"^\W*(?:\[[^\]]*\]\s*)?(?:(?:running|starting|begin|testing)»|(?:test|case|step|scenario)\s*#?\d+\s*[:.-]|开始|测试\s*\d+\s*:)"
)
_VALUE = r"\s*(?:value|result|data|值|结果)?\s*(?:[:=]|is|为)?\s*((?:\d*'[bhd]|0[xb])?[0-9a-fxz_]+|-\d+)»"
_EXPECTED = _pattern(rf"(?:«exp(?:ect(?:ed)?)?|«want(?:ed)?|期望|预期){_VALUE}")
_ACTUAL = _pattern(rf"(?:«got|«actual|«act|«received|«observed|实际){_VALUE}")
# Long logs are mostly monitor lines, which this sets aside quickly.
_WORTH_READING = re.compile(
    r"pass|fail|err|ok|ko|ng|match|succe|fatal|bad|wrong|correct|time.?out|timed|watchdog|diff|exp|want|viol|abort|dead|"
    r"hung|stuck|corrupt|consist|bug|broken|but |should|not|n't|never|good|verified|clear|miscomp|discrep|problem|issue|"
    r"fault|score|congrat|no test|\*e,|\[e\]|[^\x00-\x7f]"
)


@dataclass(frozen=True)
class Judgement:
    verdict: Literal["pass", "fail", "unchecked"]
    line: str = ""  # The one that decided.


def judge(log: str, patterns: Patterns | None = None) -> Judgement:
    last_pass = ""
    for line, evidence in evidence_lines(log, patterns):
        if evidence == "fail":
            return Judgement("fail", line)
        last_pass = line
    return Judgement("pass", last_pass) if last_pass else Judgement("unchecked")


def evidence_lines(log: str, patterns: Patterns | None = None) -> Iterator[tuple[str, Evidence]]:
    for line in without_colour(log).split("\n"):
        if evidence := classify(line, patterns):
            yield line.strip(), evidence


def without_colour(log: str) -> str:
    return _COLOUR.sub("", log)


def classify(line: str, patterns: Patterns | None = None) -> Evidence | None:
    """A project's `fail` patterns add to ours. Its `pass` patterns replace ours, so that its banner is required."""
    if patterns and any(re.search(pattern, line) for pattern in patterns.ignores):
        return None
    if patterns and any(re.search(pattern, line) for pattern in patterns.fails):
        return "fail"
    if line.startswith(("ERROR: ", "FATAL: ")) and _SIMULATOR_ERROR.match(line):
        return "fail"
    if patterns and any(re.search(pattern, line) for pattern in patterns.passes):
        return "pass"
    evidence = _built_in(line if len(line) < 2000 else f"{line[:1000]} {line[-1000:]}")
    return None if evidence == "pass" and patterns and patterns.passes else evidence


def _built_in(line: str) -> Evidence | None:
    if not _WORTH_READING.search(line.lower()) or _SIMULATOR_NOISE.match(line):
        return None
    if _SIMULATOR_ERROR.match(line):
        return "fail"
    line = re.sub(r"^(?:WARNING|INFO): .+?:\d+: ", "", line)
    text = " ".join(unicodedata.normalize("NFKC", line).lower().split())
    text = re.sub(r"\b(?:[a-z] ){3,}[a-z]\b", lambda match: match[0].replace(" ", ""), text)  # P A S S
    if len(_ASSIGNMENT.findall(text)) > 1 and not re.search(r"(?:total|passed|errors|failed)\b", text):
        is_tally = re.search(r"\bpass\s*=\s*\d+\W+fail\s*=|\bfail\s*=\s*\d+\W+pass\s*=", text)
        text = text if is_tally and len(_ASSIGNMENT.findall(text)) == 2 else _SIGNAL_VALUE.sub(" ", text)
    text, counted = _counts(text)
    if counted == "fail":
        return "fail"
    text, negations = _NO_FAILURE.subn(" ", text)
    text = _SUBJECT.sub(" ", text)
    if _HARD_FAILURE.search(text):
        return "fail"
    tagged, heading = _PASS_TAG.search(text), _HEADING.match(text)
    if not tagged and (_values_differ(text) or (_SOFT_FAILURE.search(text) and not (heading and _is_title(text)))):
        return "fail"
    if heading and not tagged and not counted and not re.search("passed|success|成功", text):
        return None
    chore = _CHORE.search(text) and not _VERDICT_WORD.search(text)
    return "pass" if counted or ((negations or _PASS.search(text)) and not chore) else None


def _counts(text: str) -> tuple[str, Evidence | None]:
    """Settles every tally in the line, and returns the line without them."""
    found: list[bool] = []
    is_progress = re.search(r"(?:test|case|vector|step)\s*#?\d+\s*(?:/|of)\s*\d+", text)  # "Test 3/10 passed"
    for pattern in _PASS_FRACTIONS:
        found += (bool(is_progress) or int(match["n"]) >= int(match["of"]) > 0 for match in pattern.finditer(text))
        text = pattern.sub(" ; ", text)
    found += (float(rate) >= 100 for rate in _PASS_RATE.findall(text))
    passes = [int(match[1] or match[2]) for match in _PASS_COUNT.finditer(text)]
    text = _PASS_COUNT.sub(" ; ", text)
    for pattern in _FAILURE_COUNTS:
        # In "ERROR: 0 is not a valid state" the zero counts nothing.
        counts = [match for match in pattern.finditer(text) if not _LABELLED_MESSAGE.match(text, match.start())]
        found += (not int(match["n"] or 0) for match in counts)
        for match in reversed(counts):
            text = f"{text[: match.start()]} ; {text[match.end() :]}"
    if not all(found):
        return text, "fail"
    nothing_ran = (passes and not any(passes)) or re.search(r"(?:in|of) 0 (?:samples|tests|checks|vectors)", text)
    return text, "pass" if (found or passes) and not nothing_ran else None


def _is_title(text: str) -> bool:
    """`Test 3: parity error` names a test; `Test 3: wrong data, got 5` reports on one."""
    return not re.search(
        r"mismatch|wrong|incorrect|unexpected|timed|got|expected|!|: error\W*$|: timeout\W*$|期望|不", text
    )


def _values_differ(text: str) -> bool:
    expected, actual = _EXPECTED.search(text), _ACTUAL.search(text)
    if not (expected and actual):
        return False

    def readings(value: str) -> set[object]:
        digits = re.sub(r"^\d*'[bhd]|^0[xb](?=.)|_", "", value)
        numbers = {int(digits, base) for base, valid in ((2, "01"), (10, "-0123456789"), (16, "0123456789abcdef"))
                   if digits and not digits.strip(valid)}  # fmt: skip
        return {digits, *numbers}

    return not readings(expected[1]) & readings(actual[1])
