"""The line by which a testbench says that it passed, where its wording is its own, as in `RENDER MATCH`.

Without it, a run with the right edit would only be `unchecked`. The testbench shows it: it is the other arm of the `if`
that prints its failure or, where each failure ends the run, the one ending that is no failure.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import msgspec

from iccoder_agent.design.scan import mask
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.log.lines import read_line
from iccoder_agent.sim.result import RunResult

_PRINT = r'\$(?:display|info|error|fatal)\s*\([^";]*"((?:\\.|[^"\\\n])*)"[^;]*;'
_TWO_ARMS = re.compile(rf"{_PRINT}(?:\s*\$\w+[^;]*;)*\s*(?:end\s*)?else\s*(?:begin\s*)?{_PRINT}")
_FINISH = re.compile(r"\s*(?:end\s+)?\$finish\b")
_ANY_END = re.compile(r"\$(?:finish|stop)\b")
_SHORTEST = 4


def with_own_banner(case: TestCase, failing: RunResult) -> tuple[TestCase, str]:
    """And the banner, if one was needed."""
    if case.patterns.passes or not failing.log.failures:
        return case, ""
    last = "\n".join(failing.output.rstrip().split("\n")[-3:])
    for path in sorted(case.sources.bench_files):
        text = case.sources.files[path].text
        for form in (*_other_arms(text, last), *_last_words(text, last, failing)):
            banner = _longest_words(form)
            if len(banner) >= _SHORTEST and banner not in failing.output and not _evidence(form):
                patterns = msgspec.structs.replace(case.patterns, passes=[re.escape(banner)])
                return replace(case, patterns=patterns), banner
    return case, ""


def _other_arms(text: str, last: str) -> Iterator[str]:
    """A watchdog may have ended the run before the `if` that ends the test."""
    for arms in _TWO_ARMS.finditer(text):
        for complaint, other in (arms.groups(), arms.groups()[::-1]):
            if _evidence(complaint) == "fail" and (_is_in(complaint, last) or _FINISH.match(text, arms.end())):
                yield other


def _last_words(text: str, last: str, failing: RunResult) -> Iterator[str]:
    """A watchdog alone does not show that a failed check would end the run too."""
    endings = [found[1] for found in re.finditer(_PRINT, text) if _FINISH.match(text, found.end())]
    if len(endings) != len(_ANY_END.findall(mask(text))):  # The pass may be at a silent one, and ours a watchdog's.
        return
    complaints = [form for form in endings if _evidence(form) == "fail"]
    stops_at_checks = len(complaints) > 1 or not any(it.gave_up for it in failing.log.failures)
    if stops_at_checks and len(endings) == len(complaints) + 1 and any(_is_in(form, last) for form in complaints):
        yield from (form for form in endings if form not in complaints)


def _is_in(form: str, output: str) -> bool:
    return len(words := _longest_words(form)) >= _SHORTEST and words in output


def _longest_words(form: str) -> str:
    return max((part.strip() for part in re.split(r"%[\d.-]*\w|\\.", form)), key=len)


def _evidence(form: str) -> str | None:
    return read_line(re.sub(r"%[\d.-]*\w", "7", form))
