"""Which tests run, with which seeds and sources."""

import difflib
import fnmatch
import itertools
import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from iccoder_agent.design.index import Index
from iccoder_agent.errors import IccoderError, UsageError
from iccoder_agent.regress.model import Job, Seed
from iccoder_agent.sim.testplan import find_tests, parameters_of, sources_of
from iccoder_agent.workspace.project import Project, Test
from iccoder_agent.workspace.protection import PROJECT_FILE


@dataclass(frozen=True)
class Selection:
    patterns: Sequence[str] = ()
    seeds: tuple[int, ...] = ()  # In place of each test's own.
    shard: tuple[int, int] = (1, 1)


@dataclass(frozen=True)
class Planned:
    name: str
    testbench: str
    test: Test
    seeds: tuple[Seed, ...]


def plan(index: Index, project: Project, selection: Selection) -> list[Planned]:
    """In the order of their names, which is the same on every machine."""
    tests = _named(find_tests(index, project), selection.seeds)
    if not tests:
        raise IccoderError(
            "No tests were found. Name each testbench's file tb_*, *_tb, tb.* or *_test and give its top module no "
            f"ports, or list it as a [[test]] in {PROJECT_FILE}."
        )
    if selection.patterns:
        wanted = {test.name for pattern in selection.patterns for test in _matching(tests, pattern)}
        tests = [test for test in tests if test.name in wanted]
    part, parts = selection.shard
    turns = itertools.count()
    dealt = (replace(test, seeds=tuple(s for s in test.seeds if next(turns) % parts == part - 1)) for test in tests)
    return [test for test in dealt if test.seeds]


def job_of(index: Index, project: Project, planned: Planned) -> Job:
    test = planned.test
    sources = sources_of(index, project, test)
    for name, paths in sources.ambiguous.items():  # A pass against a guessed file would prove nothing.
        raise IccoderError(
            f"{name} is defined differently in {' and '.join(paths[:4])}, which are equally near. Choose one in "
            f'{PROJECT_FILE}: a [[test]] with testbench = "{planned.testbench}" and sources = ["{paths[0]}"].'
        )
    if not sources.tops:
        raise IccoderError(
            f"{planned.testbench} defines no module; mend it, or list it under [regress] exclude in {PROJECT_FILE}."
        )
    return Job(
        planned.name, sources, planned.seeds, parameters_of(test), tuple(test.plusargs), project.patterns,
        test.duration, test.timeout,
    )  # fmt: skip


def _named(tests: list[Test], seeds: tuple[int, ...]) -> list[Planned]:
    uses = Counter(test.name for test in tests)
    planned = []
    for test in tests:
        testbench = posixpath.normpath(test.testbench.replace("\\", "/"))
        if not (name := test.name):
            uses[testbench] += 1
            name = testbench if uses[testbench] == 1 else f"{testbench}#{uses[testbench]}"
        own = range(1, test.seeds + 1) if isinstance(test.seeds, int) else test.seeds or ()
        planned.append(Planned(name, testbench, test, seeds or tuple(dict.fromkeys(own)) or (None,)))
    return sorted(planned, key=lambda test: test.name)


def _matching(tests: list[Planned], given: str) -> list[Planned]:
    """The narrowest reading that matches anything, so that a test's name selects that test alone."""
    pattern = posixpath.normpath(given.replace("\\", "/"))

    def is_glob_of(test: Planned) -> bool:
        names = (test.name, test.testbench, posixpath.basename(test.testbench))
        return any(fnmatch.fnmatchcase(name, pattern) for name in (*names, posixpath.splitext(names[2])[0]))

    found = (
        [test for test in tests if test.name in (given, pattern)]
        or [test for test in tests if pattern == "." or f"{test.testbench}/".startswith(f"{pattern}/")]
        or [test for test in tests if pattern in test.name or pattern in test.testbench or is_glob_of(test)]
    )
    if not found:
        near = difflib.get_close_matches(pattern, [test.name for test in tests], 1, 0.5)
        advice = f"did you mean {near[0]!r}?" if near else "`regress --list` shows their names."
        raise UsageError(f"No test matches {given!r}; {advice}")
    return found
