"""From what a caller names to test cases. `sim`, `debug`, `regress`, the fix search and the tools all come here."""

import difflib
import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.design.literals import literal, require_name, typed_literal
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError, UsageError
from iccoder_agent.sim.case import Job, Seed, TestCase
from iccoder_agent.sim.discovery import find_tests
from iccoder_agent.sim.driver import Driver
from iccoder_agent.sim.verilator.cpp_bench import CPP_SUFFIXES, describe_cpp_bench
from iccoder_agent.workspace.project import Project, Scalar, Test


@dataclass(frozen=True)
class NamedTest:
    """A test of the workspace, before its sources are gathered."""

    name: str
    testbench: str
    test: Test
    seeds: tuple[Seed, ...]


@dataclass(frozen=True)
class Request:
    """What a command line or a tool call says. It overrides the test's own settings."""

    rtl: str = ""
    testbench: str = ""
    test: str = ""
    parameters: Mapping[str, Scalar] = field(default_factory=dict)
    defines: Mapping[str, Scalar] = field(default_factory=dict)
    plusargs: Sequence[str] = ()
    seed: Seed = None
    top: str = ""
    duration: str = ""
    simulator: str = "auto"


def all_tests(index: Index, project: Project) -> list[NamedTest]:
    """In the order of their names, which is the same on every machine."""
    return sorted(_named(find_tests(index, project)), key=lambda test: test.name)


def resolve(index: Index, project: Project, request: Request) -> list[Job]:
    """One job, or one for each table that the testbench has."""
    return [job_of(index, project, test, request) for test in _requested(index, project, request)]


def job_of(index: Index, project: Project, named: NamedTest, request: Request | None = None) -> Job:
    request = request or Request()
    defines = {require_name(name, "macro"): value for name, value in request.defines.items()}
    test = msgspec.structs.replace(named.test, defines={**named.test.defines, **defines})
    test = msgspec.structs.replace(test, top=request.top or test.top)
    choices = request.simulator, index.workspace.settings.simulator, test.simulator, project.design.simulator
    test = msgspec.structs.replace(test, simulator=next((choice for choice in choices if choice != "auto"), "auto"))
    test, sources, driver = _with_sources(index, project, test, request.rtl)
    parameters = {name: literal(value) for name, value in test.parameters.items()}
    parameters |= {name: typed_literal(value) for name, value in request.parameters.items()}
    own_prefix = f"{sources.tops[0]}." if sources.tops else ""
    parameters = {require_name(name.removeprefix(own_prefix), "parameter"): value for name, value in parameters.items()}
    seeds = named.seeds if request.seed is None else (request.seed,)
    plusargs = _plusargs(request.plusargs, test.plusargs)
    hidden = [it for it in plusargs if it.startswith(("seed=", "SEED="))] if seeds != (None,) else []
    case = TestCase(
        named.name, replace(sources, parameters={**sources.parameters, **parameters}), seeds[0], plusargs,
        project.patterns, request.duration.strip() or test.duration, test.timeout, test.expect_fail,
        (*sources.notes, *(f"+{it} was not used: the test's seed takes its place." for it in hidden)),
        test.simulator, driver,
    )  # fmt: skip
    return Job(case, seeds)


def no_such_test(given: str, tests: Sequence[NamedTest]) -> UsageError:
    near = difflib.get_close_matches(given, [test.name for test in tests], 1, 0.5)
    advice = f"did you mean {near[0]!r}?" if near else "`regress --list` shows their names."
    return UsageError(f"No test matches {given!r}; {advice}")


def _with_sources(index: Index, project: Project, test: Test, rtl: str) -> tuple[Test, Sources, Driver | None]:
    if test.testbench.lower().endswith(".py"):
        from iccoder_agent.sim.cocotb.case import cocotb_case  # Most commands never need it.

        return cocotb_case(index, project, test, rtl)
    test, driver = _with_driver(index, test, rtl)
    bench = None if driver else test.testbench
    sources = gather(index, rtl, bench, [project.design, test], test.top, project.roles)
    if driver:
        sources = replace(
            sources, data_folders=tuple(dict.fromkeys((posixpath.dirname(driver.path), *sources.data_folders)))
        )
    return test, sources, driver


def _with_driver(index: Index, test: Test, rtl: str) -> tuple[Test, Driver | None]:
    """For a testbench that is not Verilog, fills in what the test leaves unsaid, such as its top."""
    if test.testbench.lower().endswith(CPP_SUFFIXES):
        return describe_cpp_bench(index, test)
    return test, None


def _requested(index: Index, project: Project, request: Request) -> list[NamedTest]:
    find = index.workspace.find_file
    bench = find(request.testbench) if request.testbench else None
    if request.test:
        tests = all_tests(index, project)
        found = [test for test in tests if test.name in (request.test, _normal(request.test))]
        if not found:
            raise no_such_test(request.test, tests)
        if request.testbench and bench != find(found[0].test.testbench):
            raise UsageError(f"The test {request.test} runs {found[0].testbench}, not {request.testbench}; give one.")
        return found
    if not request.testbench:
        raise UsageError("Name a testbench (tbPath), or a test (test, --test) as `regress --list` shows it.")
    tables = [named for named in _named(project.tests) if bench and find(named.test.testbench) == bench]
    tables = [named for named in tables if named.test.top == request.top] or tables if request.top else tables
    return tables or _named([Test(testbench=bench or request.testbench)])


def _named(tests: Sequence[Test]) -> list[NamedTest]:
    uses = Counter(test.name for test in tests)
    named = []
    for test in tests:
        testbench = _normal(test.testbench)
        if not (name := test.name):
            uses[testbench] += 1
            name = testbench if uses[testbench] == 1 else f"{testbench}#{uses[testbench]}"
        seeds = range(1, test.seeds + 1) if isinstance(test.seeds, int) else test.seeds or ()
        named.append(NamedTest(name, testbench, test, tuple(dict.fromkeys(seeds)) or (None,)))
    return named


def _plusargs(given: Sequence[str], own: Sequence[str]) -> tuple[str, ...]:
    given, own = [it.lstrip("+") for it in given], [it.lstrip("+") for it in own]
    if any("\0" in argument for argument in (*given, *own)):
        raise IccoderError("A plusarg holds a NUL character, which no command line can; remove it.")
    overridden = {argument.partition("=")[0] for argument in given}
    return *given, *(argument for argument in own if argument.partition("=")[0] not in overridden)


def _normal(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))
