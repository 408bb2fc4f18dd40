"""From what a caller names to test cases. `sim`, `debug`, `regress`, the fix search and the tools all come here."""

import difflib
import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from iccoder_agent.design.gather import gather, split_paths
from iccoder_agent.design.index import Index, nearest
from iccoder_agent.design.literals import literal, require_name, typed_literal
from iccoder_agent.design.projects.reading import read_target, split_target
from iccoder_agent.design.projects.scripts import python_runners
from iccoder_agent.design.projects.target import Target
from iccoder_agent.design.scan import mask
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError, UsageError
from iccoder_agent.sim.case import Job, Seed, TestCase
from iccoder_agent.sim.discovery import find_tests, spare_tests, tests_of_bench, unread_cores
from iccoder_agent.sim.driver import Driver
from iccoder_agent.sim.refusals import obstacle
from iccoder_agent.sim.verilator.cpp_bench import CPP_SUFFIXES, describe_cpp_bench
from iccoder_agent.workspace.project import Project, Scalar, Test

_FREE_RUNNING = re.compile(r"\b(?:always|forever|while)\b[^;@]{0,80}(?:#|\bbegin\b(?:[^;@]*;){1,8}\s*#)")


@dataclass(frozen=True)
class NamedTest:
    """A test of the workspace, before its sources are gathered."""

    name: str
    testbench: str
    test: Test
    seeds: tuple[Seed, ...]
    notes: tuple[str, ...] = ()

    @property
    def targets(self) -> list[str]:
        """Its project files and their targets, each of which selects it too."""
        found = ((spelled, split_target(spelled)) for spelled in self.test.sources)
        return [name for spelled, parts in found if parts for name in (spelled, parts[0])]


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


def tests_on_request(index: Index, project: Project) -> list[NamedTest]:
    """Those that run only when they are named."""
    return sorted(_named(spare_tests(index, project)), key=lambda test: test.name)


def resolve(index: Index, project: Project, request: Request) -> list[Job]:
    """One job, or one for each table that the testbench has."""
    return [job_of(index, project, test, request) for test in _requested(index, project, request)]


def job_of(index: Index, project: Project, named: NamedTest, request: Request | None = None) -> Job:
    request = request or Request()
    defines = {require_name(name, "macro"): value for name, value in request.defines.items()}
    test = msgspec.structs.replace(named.test, defines={**named.test.defines, **defines})
    test = msgspec.structs.replace(test, top=request.top or test.top)
    if split_target(test.testbench):
        raise IccoderError(_why_no_test(index, test.testbench))
    rtl = ",".join(_with_own_target(index, spelled, test) for spelled in split_paths(index, request.rtl))
    spelled = (*project.design.sources, *test.sources, *split_paths(index, rtl))
    choices = request.simulator, index.workspace.settings.simulator, test.simulator, project.design.simulator
    test = msgspec.structs.replace(test, simulator=next((choice for choice in choices if choice != "auto"), "auto"))
    test, sources, driver = _with_sources(index, project, test, rtl)
    targets = [*filter(None, (read_target(index, it) for it in spelled))][::-1]
    limit, limit_notes = ("", []) if driver or request.duration or test.duration else _run_time(targets, sources)
    tools = (target.simulator for target in targets)
    parameters = {name: literal(value) for name, value in test.parameters.items()}
    parameters |= {name: typed_literal(value) for name, value in request.parameters.items()}
    own_prefix = f"{sources.tops[0]}." if sources.tops else ""
    parameters = {require_name(name.removeprefix(own_prefix), "parameter"): value for name, value in parameters.items()}
    seeds = named.seeds if request.seed is None else (request.seed,)
    plusargs = _plusargs(request.plusargs, test.plusargs)
    for target in targets:
        plusargs = _plusargs(plusargs, target.plusargs)
    hidden = [it for it in plusargs if it.startswith(("seed=", "SEED="))] if seeds != (None,) else []
    seed_notes = [f"+{it} was not used: the test's seed takes its place." for it in hidden]
    case = TestCase(
        named.name, replace(sources, parameters={**sources.parameters, **parameters}), seeds[0], plusargs,
        project.patterns, request.duration.strip() or test.duration or limit, test.timeout, test.expect_fail,
        (*named.notes, *sources.notes, *limit_notes, *seed_notes),
        next((choice for choice in (test.simulator, *tools) if choice != "auto"), "auto"), driver,
        obstacle=obstacle(index, sources, targets),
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
    if test.testbench.lower().endswith(CPP_SUFFIXES):
        test, bench = describe_cpp_bench(index, test)
        sources = gather(index, rtl, None, [project.design, test], test.top, project.roles)
        folders = posixpath.dirname(bench.path), *sources.data_folders
        return test, replace(sources, data_folders=tuple(dict.fromkeys(folders))), bench
    sources = gather(index, rtl, test.testbench, [project.design, test], test.top, project.roles)
    if any("$readmem" in source.text or "$fopen" in source.text for source in sources.files.values()):
        scripts = index.once(python_runners).get(posixpath.basename(sources.testbench or ""), [])
        for script in nearest(scripts, [sources.testbench or ""]):
            if (folder := posixpath.dirname(script)) not in sources.data_folders:
                note = f"Data files are also sought in {folder}/, since {script} runs the testbench."
                sources = replace(sources, data_folders=(*sources.data_folders, folder), notes=(*sources.notes, note))
    return test, sources, None


def _with_own_target(index: Index, spelled: str, test: Test) -> str:
    """A project file that is named without a target stands for the test's own."""
    path = index.workspace.find_file(spelled)
    return next((it for it in test.sources if (parts := split_target(it)) and parts[0] == path), spelled)


def _run_time(targets: Sequence[Target], sources: Sources) -> tuple[str, list[str]]:
    """Vivado and Quartus stop a run after a set time. That could hide a later failure, so only one with no end is."""
    if target := next((it for it in targets if it.duration), None):
        code = "\n".join(mask(source.text) for source in sources.files.values())
        if _FREE_RUNNING.search(code) and not re.search(r"\$(?:finish|stop)\b", code):
            return target.duration, [f"It has no $finish, so it runs for {target.duration}, as in {target.path}."]
    return "", []


def _why_no_test(index: Index, spelled: str) -> str:
    if reason := unread_cores(index).get(spelled):
        return reason
    read_target(index, spelled)
    return f"{spelled} has no testbench of its own to run; give it as the design, and name a testbench after it."


def _requested(index: Index, project: Project, request: Request) -> list[NamedTest]:
    find = index.workspace.find_file
    bench = find(request.testbench) if request.testbench else None
    if request.test:
        tests, names = all_tests(index, project), {request.test, _normal(request.test)}
        found = (
            [test for test in tests if test.name in names]
            or [test for test in tests if test.targets and names & {test.testbench, *test.targets}]
            or [test for test in tests_on_request(index, project) if test.name in names]
        )
        if not found:
            raise no_such_test(request.test, tests)
        if request.testbench and bench != find(found[0].test.testbench):
            raise UsageError(f"The test {request.test} runs {found[0].testbench}, not {request.testbench}; give one.")
        return found
    if not request.testbench:
        raise UsageError("Name a testbench (tbPath), or a test (test, --test) as `regress --list` shows it.")
    if split_target(spelled := _normal(request.testbench)):
        tests = [*all_tests(index, project), *tests_on_request(index, project)]
        found = [test for test in tests if spelled in test.targets]
        return found or _named([Test(testbench=spelled)])
    tables = [named for named in _named(project.tests) if bench and find(named.test.testbench) == bench]
    tables = tables or (_by_project_files(index, project, bench, request) if bench else [])
    tables = [named for named in tables if named.test.top == request.top] or tables if request.top else tables
    return tables or _named([Test(testbench=bench or request.testbench)])


def _by_project_files(index: Index, project: Project, bench: str, request: Request) -> list[NamedTest]:
    """If the caller names a project file, no other has a say."""
    tests, notes = tests_of_bench(index, project, bench)
    found = [replace(named, notes=notes) for named in _named(tests)]
    chosen = [*filter(None, map(split_target, split_paths(index, request.rtl)))]
    names = {":".join(filter(None, (index.workspace.resolve(path), name))) for path, name in chosen}
    return [named for named in found if not names or names & {*named.targets}]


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
