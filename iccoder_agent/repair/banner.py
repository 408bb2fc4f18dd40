"""The line by which a testbench says that it passed, where its wording is its own, as in `RENDER MATCH`.

Without it, a run with the right edit would only be `unchecked`. The testbench shows it: it is the other arm of the `if`
that printed the last failure.
"""

import re
from dataclasses import replace

import msgspec

from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.log.lines import read_line
from iccoder_agent.sim.result import RunResult

_PRINT = r'\$(?:display|info|error|fatal)\s*\([^";]*"((?:\\.|[^"\\\n])*)"[^;]*;'
_TWO_ARMS = re.compile(rf"{_PRINT}(?:\s*\$\w+[^;]*;)*\s*(?:end\s*)?else\s*(?:begin\s*)?{_PRINT}")
_SHORTEST = 4


def with_own_banner(case: TestCase, failing: RunResult) -> tuple[TestCase, str]:
    """And the banner, if one was needed."""
    if case.patterns.passes or not failing.log.failures:
        return case, ""
    last = "\n".join(failing.output.rstrip().split("\n")[-3:])
    for path in sorted(case.sources.bench_files):
        for arms in _TWO_ARMS.findall(case.sources.files[path].text):
            for printed, other in (arms, arms[::-1]):
                complaint, banner = _longest_words(printed), _longest_words(other)
                is_verdict = len(complaint) >= _SHORTEST and complaint in last and _evidence(printed) == "fail"
                if is_verdict and len(banner) >= _SHORTEST and banner not in failing.output and not _evidence(other):
                    patterns = msgspec.structs.replace(case.patterns, passes=[re.escape(banner)])
                    return replace(case, patterns=patterns), banner
    return case, ""


def _longest_words(form: str) -> str:
    return max((part.strip() for part in re.split(r"%[\d.-]*\w|\\.", form)), key=len)


def _evidence(form: str) -> str | None:
    return read_line(re.sub(r"%[\d.-]*\w", "7", form))
