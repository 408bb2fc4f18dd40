"""Reads a simulation's log: did it pass, which line says so, and what failed?

One failing line outweighs any number of passing ones. A log with neither is `unchecked`. A line is read by what the
simulator made of it (`notices`), else by the project's patterns, else by its wording (`lines`). Logs run to many
megabytes, so blocks with no telling word are skipped, and a sentence that returns with other numbers is known by a
template (`repeats`).
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Literal

from iccoder_agent.sim.log import notices, tallies
from iccoder_agent.sim.log.lines import Evidence, may_be_evidence, normalise, read_line, without_signals
from iccoder_agent.sim.log.repeats import Repeats
from iccoder_agent.sim.log.vocabulary import BAD, BAD_ZH
from iccoder_agent.workspace.project import Patterns

if TYPE_CHECKING:
    from iccoder_agent.sim.log.failures import Failure

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Early in a log this states a setting; as its last words, it is the watchdog.
_TIME_LIMIT = re.compile(r"\W*(?:time-?out|watchdog) ?: ?\d\d+ ?[a-z]*\W*")
_BLOCK_LINES = 2000
_SUMMARY_LINES = 12
_NEARBY_LINES = 8
_MOST_FAILURES = 40  # Different ones. The first few are what a trace needs.
_MOST_FAILING_LINES = 2000


@dataclass(frozen=True)
class Log:
    verdict: Literal["pass", "fail", "unchecked"] = "unchecked"
    line: str = ""  # The one that decided.
    failures: tuple["Failure", ...] = ()  # The first different ones, in order.
    failure_count: int = 0  # By the testbench's own tally, else by lines.
    missing_data: tuple[str, ...] = ()  # Files that could not be opened.


def read_log(
    log: str, patterns: Patterns | None = None, files: Collection[str] = (), most_failures: int = _MOST_FAILURES
) -> Log:
    """`files` is the sources, by which a simulator's notice is told from the words that it runs on from."""
    log = notices.apart_from_notices(without_colour(log).replace("\r", ""), files)
    lines = log.split("\n")
    failing: list[int] = []
    last_pass = ""
    for number, evidence in evidence_in(lines, patterns):
        if evidence == "pass":
            last_pass = lines[number].strip()
        elif len(failing) < _MOST_FAILING_LINES:
            failing.append(number)
        else:
            break
    ending = _ending(log, patterns)
    if not failing:
        return _from_summary(ending) or (Log("pass", last_pass) if last_pass else Log())
    missing = dict.fromkeys(filter(None, (notices.missing_file(lines[number]) for number in failing)))
    count = next(filter(None, map(tallies.failed_count, reversed(ending.values()))), len(failing))
    return Log(
        "fail", lines[failing[0]].strip(), _failures(lines, failing, files, most_failures), count, tuple(missing)
    )


def count_passes(log: str, patterns: Patterns | None = None) -> int:
    return sum(evidence == "pass" for _, evidence in evidence_in(without_colour(log).split("\n"), patterns))


def ends_with_a_pass(log: str, patterns: Patterns | None = None) -> bool:
    """Rules of stars and the simulator's own lines aside."""
    worded = [line for line in _ending(without_colour(log), patterns) if any(map(str.isalpha, line))]
    return bool(worded) and classify(worded[-1], patterns) == "pass"


def _failures(lines: list[str], failing: list[int], files: Collection[str], most: int) -> tuple["Failure", ...]:
    from iccoder_agent.sim.log.failures import read_failure  # Its patterns are slow to compile, and most logs pass.

    found: dict[str, Failure] = {}
    seen: set[tuple[str, ...]] = set()
    for number in failing:
        if len(found) == most:
            break
        above = [line for line in lines[max(0, number - 4 * _NEARBY_LINES) : number] if line.strip()]
        below = [line for line in lines[number + 1 : number + 1 + 4 * _NEARBY_LINES] if line.strip()]
        if (context := (lines[number], *below[:_NEARBY_LINES])) not in seen:
            seen.add(context)
            it = read_failure(lines[number], above[-_NEARBY_LINES:], below[:_NEARBY_LINES])
            if it.place:
                it.place = notices.source_named(it.place[0], files) or it.place[0], it.place[1]
            found.setdefault(repr((lines[number], it.ticks, it.time, it.expected, it.actual, it.pairs)), it)
    return tuple(found.values())


def evidence_in(lines: list[str], patterns: Patterns | None) -> Iterator[tuple[int, Evidence]]:
    has_own_words = bool(patterns and (patterns.passes or patterns.fails))
    # A project's patterns may tell one number from another, so with them every line is read.
    has_patterns = has_own_words or bool(patterns and patterns.ignores)
    read = partial(classify, patterns=patterns) if has_patterns else Repeats(_built_in).classify
    for start in range(0, len(lines), _BLOCK_LINES):
        block = lines[start : start + _BLOCK_LINES]
        if has_own_words or may_be_evidence("\n".join(block)):
            yield from ((number, evidence) for number, line in enumerate(block, start) if (evidence := read(line)))


def without_colour(log: str) -> str:
    return _COLOUR.sub("", log)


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
    report = notices.read_report(line)
    if (report and report.severity == "error") or notices.is_unread_data(line):
        return "fail"
    if notices.is_chatter(line):
        return None
    return read_line(f"{report.before} {report.message}" if report else line)


def _ending(log: str, patterns: Patterns | None) -> dict[str, str]:
    """The closing lines, each with its normalised text."""
    lines = [line.strip() for line in log[-4096:].split("\n") if not notices.is_chatter(line)]
    lines = [line for line in lines if line and not _is_ignored(line, patterns)][-_SUMMARY_LINES:]
    last_of_each = reversed(dict.fromkeys(reversed(lines)))
    return {line: _closing_text(line[-600:]) for line in last_of_each}


@lru_cache(maxsize=4096)
def _closing_text(line: str) -> str:
    return without_signals(normalise(line))


def _from_summary(texts: dict[str, str]) -> Log | None:
    """What only the closing lines together can show: fewer passes than tests, no test at all, or a watchdog."""
    ending = list(texts)
    if ending and _TIME_LIMIT.fullmatch(texts[ending[-1]]):
        return Log("fail", ending[-1])
    totals = [total for text in texts.values() if (total := tallies.total_count(text)) is not None]
    passes = [(line, count) for line, text in texts.items() if (count := tallies.passed_count(text)) is not None]
    # Several pass counts are a table of parts, and no one of them should equal the total.
    is_one_sum = len(totals) == len(passes) == 1 and not any(map(tallies.has_skips, texts.values()))
    if is_one_sum and passes[0][1] < totals[0]:
        return Log("fail", f"{passes[0][0]} (of {totals[0]})")
    empty = next((line for line, text in texts.items() if tallies.ran_nothing(text)), None)
    if empty is None or any(count for _, count in passes):
        return None
    # `Passed: 0` is a failure, unless a count of no failures shows that nothing ran.
    counts_failures = any(re.search(BAD + "|" + BAD_ZH, text) for text in texts.values())
    return Log("fail" if passes and not counts_failures else "unchecked", empty)
