"""Puts failures that look alike together."""

import re
from collections.abc import Hashable, Iterable, Mapping

from iccoder_agent.regress.model import Group, TestResult
from iccoder_agent.sim.case import Job

_VALUE = re.compile(
    r"(?P<place>\S+\.\w+:\d+:)|\d*'s?[bodh][0-9a-fxz_?]+|(?:(?<!\w)-)?\b(?:0x[0-9a-f_]+|\d+(?:\.\d+)?(?: ?[munpf]?s)?"
    r"|[0-9a-fxz_]*\d[0-9a-fxz_]*(?!\w| ?=)|[xz]+(?! ?=))\b"
    r"|(?:(?<==)|(?<== )|(?<=expected )|(?<=got ))[a-f]+\b",
    re.IGNORECASE,
)
_LONGEST = 200


def signature(test: TestResult) -> str:
    """The first error without its times and values."""
    if test.verdict == "timeout":
        printed = _general(test.run.log.line) if test.run else ""
        return f"timeout after: {printed}" if printed else "timeout"
    if test.verdict == "fail" and (failed := next((it for it in test.cases if it.verdict == "fail"), None)):
        return _general(failed.message)  # Another seed may fail the same check in another case, or in more of them.
    return _general(test.first_error) if test.verdict == "fail" else test.first_error


def _general(line: str) -> str:
    general = _VALUE.sub(lambda match: match["place"] or "#", line[: 2 * _LONGEST])
    return re.sub(r"([=\[(@]) (?=#)", r"\1", " ".join(general.split()))[:_LONGEST]


def group_failures(tests: Iterable[TestResult], jobs: Mapping[str, Job]) -> list[Group]:
    """The largest first."""
    groups: dict[Hashable, Group] = {}
    for test in tests:
        if test.failed:
            words = signature(test)
            # Two designs may both print TEST FAILED, and the suspects of one say nothing about the other.
            design = _design(jobs[test.name]) if test.verdict in ("fail", "timeout") else None
            groups.setdefault((test.verdict, words, design), Group(words, [])).members.append(test)
    return sorted(groups.values(), key=lambda group: -len(group.members))


def _design(job: Job) -> frozenset[str]:
    sources = job.case.sources
    modules = frozenset(path for path, source in sources.files.items() if source.facts.units)
    return modules - sources.bench_files or modules
