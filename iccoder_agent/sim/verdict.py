"""Judges a simulation log: did it pass, and which line says so?

One failing line outweighs any number of passing ones. A log with neither is `unchecked`.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from iccoder_agent.sim.wording import tallies
from iccoder_agent.sim.wording.lines import Evidence, may_be_evidence, normalise, read_line, without_signals
from iccoder_agent.sim.wording.repeats import Repeats
from iccoder_agent.sim.wording.vocabulary import BAD, BAD_ZH
from iccoder_agent.workspace.project import Patterns

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_SIMULATOR_ERROR = re.compile(r"(?:ERROR|FATAL): .{1,300}?:\d+:")
_UNREAD_DATA = re.compile(r"Unable to open|[Ii]nvalid input|not a valid|non-printable")
_SIMULATOR_NOISE = re.compile(r"(?:VCD|FST) (?:info|warning)|\s+Time: \d+\s+Scope: |WARNING: .{1,300}: \$readmem")
_FINISH_NOTICE = re.compile(r":\d+: \$(?:finish|stop) called at ")
_PLACE = re.compile(r"(?:WARNING|INFO): .{1,300}?:\d+: ")
# Early in a log this states a setting; as its last words, it is the watchdog.
_TIME_LIMIT = re.compile(r"\W*(?:time-?out|watchdog) ?: ?\d\d+ ?[a-z]*\W*")
_BLOCK_LINES = 2000
_SUMMARY_LINES = 12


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
    if doubt := _from_summary(log, patterns):
        return doubt
    return Judgement("pass", last_pass) if last_pass else Judgement("unchecked")


def evidence_lines(log: str, patterns: Patterns | None = None) -> Iterator[tuple[str, Evidence]]:
    lines = without_colour(log).split("\n")
    has_own_words = bool(patterns and (patterns.passes or patterns.fails))
    # A project's patterns may tell one number from another, so with them every line is read.
    has_patterns = has_own_words or bool(patterns and patterns.ignores)
    read = partial(classify, patterns=patterns) if has_patterns else Repeats(_built_in).classify
    for start in range(0, len(lines), _BLOCK_LINES):
        block = lines[start : start + _BLOCK_LINES]
        if has_own_words or may_be_evidence("\n".join(block)):
            yield from ((line.strip(), evidence) for line in block if (evidence := read(line)))


def without_colour(log: str) -> str:
    return _COLOUR.sub("", log)


def apart_from_notices(log: str, files: Collection[str]) -> str:
    """After a `$write` with no newline, the notice of `$finish` runs on from the testbench's last words."""
    notice = _FINISH_NOTICE.search(log)
    name = max((path for path in files if notice and log.endswith(path, 0, notice.start())), key=len, default="")
    start = notice.start() - len(name) if notice else 0
    return f"{log[:start]}\n{log[start:]}" if name else log


def classify(line: str, patterns: Patterns | None = None) -> Evidence | None:
    """A project's `fail` patterns add to ours. Its `pass` patterns replace ours, so that its banner is required."""
    if patterns is None:
        return _built_in(line)
    if _is_ignored(line, patterns):
        return None
    if patterns.fails and any(re.search(pattern, line) for pattern in patterns.fails):
        return "fail"
    for pattern in patterns.passes:
        if re.search(pattern, line):
            # The rest of the line still counts: the pattern `PASS` must not make a pass of `PASS=3 FAIL=1`.
            rest = re.sub(pattern, " passed ", line)
            return "fail" if _built_in(line) == _built_in(rest) == "fail" else "pass"
    evidence = _built_in(line)
    return None if evidence == "pass" and patterns.passes else evidence


def _is_ignored(line: str, patterns: Patterns | None) -> bool:
    return bool(patterns and patterns.ignores and any(re.search(pattern, line) for pattern in patterns.ignores))


def _built_in(line: str) -> Evidence | None:
    if ("ERROR: " in line or "FATAL: " in line) and _SIMULATOR_ERROR.search(line):
        return "fail"
    if "$readmem" in line and _UNREAD_DATA.search(line):
        return "fail"
    if _SIMULATOR_NOISE.match(line) or (" called at " in line and _FINISH_NOTICE.search(line)):
        return None
    place = _PLACE.match(line)
    return read_line(line[place.end() :] if place else line)


def _from_summary(log: str, patterns: Patterns | None) -> Judgement | None:
    """What only the closing lines together can show: fewer passes than tests, no test at all, or a watchdog."""
    ending = [line.strip() for line in without_colour(log[-4096:]).split("\n") if not _FINISH_NOTICE.search(line)]
    ending = [line for line in ending if line and not _is_ignored(line, patterns)][-_SUMMARY_LINES:]
    texts = {line: without_signals(normalise(line[-600:])) for line in ending}
    if ending and _TIME_LIMIT.fullmatch(texts[ending[-1]]):
        return Judgement("fail", ending[-1])
    totals = [total for text in texts.values() if (total := tallies.total_count(text)) is not None]
    passes = [(line, count) for line, text in texts.items() if (count := tallies.passed_count(text)) is not None]
    # Several pass counts are a table of parts, and no one of them should equal the total.
    is_one_sum = len(totals) == len(passes) == 1 and not any(map(tallies.has_skips, texts.values()))
    if is_one_sum and passes[0][1] < totals[0]:
        return Judgement("fail", f"{passes[0][0]} (of {totals[0]})")
    empty = next((line for line, text in texts.items() if tallies.ran_nothing(text)), None)
    if empty is None or any(count for _, count in passes):
        return None
    # `Passed: 0` is a failure, unless a count of no failures shows that nothing ran.
    counts_failures = any(re.search(BAD + "|" + BAD_ZH, text) for text in texts.values())
    return Judgement("fail" if passes and not counts_failures else "unchecked", empty)
