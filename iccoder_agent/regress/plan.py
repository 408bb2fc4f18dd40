"""Which tests run, with which seeds."""

import fnmatch
import itertools
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from iccoder_agent.design.index import Index
from iccoder_agent.errors import IccoderError
from iccoder_agent.sim.case import Job
from iccoder_agent.sim.discovery import discovery_notes
from iccoder_agent.sim.resolve import NamedTest, all_tests, job_of, no_such_test, tests_on_request
from iccoder_agent.workspace.project import Project
from iccoder_agent.workspace.protection import PROJECT_FILE


@dataclass(frozen=True)
class Selection:
    patterns: Sequence[str] = ()
    seeds: tuple[int, ...] = ()  # In place of each test's own.
    shard: tuple[int, int] = (1, 1)


def plan(index: Index, project: Project, selection: Selection) -> list[NamedTest]:
    tests = all_tests(index, project)
    spare = tests_on_request(index, project) if selection.patterns else []
    if not tests and not spare:
        advice = (
            "A testbench is a module with no ports that drives a design; list any other as a [[test]] in "
            f"{PROJECT_FILE}."
        )
        raise IccoderError(" ".join(["No tests were found.", *(discovery_notes(index, project) or [advice])]))
    if selection.patterns:
        wanted = {test.name: test for pattern in selection.patterns for test in _matching(tests, spare, pattern)}
        tests = [wanted[name] for name in sorted(wanted)]
    tests = [replace(test, seeds=selection.seeds or test.seeds) for test in tests]
    part, parts = selection.shard
    turns = itertools.count()
    dealt = (replace(test, seeds=tuple(s for s in test.seeds if next(turns) % parts == part - 1)) for test in tests)
    return [test for test in dealt if test.seeds]


def unambiguous_job(index: Index, project: Project, planned: NamedTest) -> Job:
    """Nobody reads the notes of a regression that passes, so a guess among sources is an error here."""
    job = job_of(index, project, planned)
    sources = job.case.sources
    for name, paths in sources.ambiguous.items():
        raise IccoderError(
            f"{name} is defined differently in {' and '.join(paths[:4])}, which are equally near. Choose one in "
            f'{PROJECT_FILE}: a [[test]] with testbench = "{planned.testbench}" and sources = ["{paths[0]}"].'
        )
    if not sources.tops:
        raise IccoderError(
            f"{planned.testbench} defines no module; mend it, or list it under [regress] exclude in {PROJECT_FILE}."
        )
    return job


def _matching(tests: list[NamedTest], spare: list[NamedTest], given: str) -> list[NamedTest]:
    """The narrowest reading that matches anything, so that a test's name selects that test alone."""
    pattern = posixpath.normpath(given.replace("\\", "/"))

    def is_glob_of(test: NamedTest) -> bool:
        names = (test.name, test.testbench, posixpath.basename(test.testbench))
        return any(fnmatch.fnmatchcase(name, pattern) for name in (*names, posixpath.splitext(names[2])[0]))

    readings: list[Callable[[NamedTest], bool]] = [
        lambda test: test.name in (given, pattern),
        lambda test: pattern in test.targets,
        lambda test: pattern == "." or f"{test.testbench}/".startswith(f"{pattern}/"),
        lambda test: pattern in test.name or pattern in test.testbench or is_glob_of(test),
    ]
    for reading in readings:
        if found := [*filter(reading, tests)] or [*filter(reading, spare)]:
            return found
    raise no_such_test(given, tests)
