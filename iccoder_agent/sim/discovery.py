"""The tests of a workspace: the tables of `iccoder.toml`, FuseSoC's simulation targets, and testbenches.

A testbench runs as its tables say; failing those, as its targets do; failing those, once, with the settings of the
project file or script that lists it. What is found and does not run is named in a note.
"""

import posixpath
import re
from collections.abc import Iterable, Sequence
from importlib.util import find_spec

import msgspec

from iccoder_agent.design.benches import holds_a_testbench
from iccoder_agent.design.foreign import MYHDL_STEP, MYHDL_TASK, VHDL_STEP, VHDL_SUFFIXES
from iccoder_agent.design.index import SOURCE_SUFFIXES, Index, SourceFile
from iccoder_agent.design.projects import catalogue
from iccoder_agent.design.projects.reading import read_target, split_target
from iccoder_agent.design.roles import is_testbench_path, matches_path
from iccoder_agent.design.scan import Unit, mask
from iccoder_agent.errors import IccoderError
from iccoder_agent.sim.cocotb.modules import find_cocotb_tests, is_cocotb_wrapper
from iccoder_agent.sim.verilator.cpp_bench import CPP_SUFFIXES, find_cpp_benches
from iccoder_agent.workspace.project import Project, Test
from iccoder_agent.workspace.protection import PROJECT_FILE

_MOST_NAMED = 5
_VIVADO_IP = re.compile(r"\.gen/|\.srcs/[^/]+/(?:ip|bd)/")


def find_tests(index: Index, project: Project) -> list[Test]:
    return [*project.tests, *(test for test in _found(index, project) if not _why_spare(index, test))]


def spare_tests(index: Index, project: Project) -> list[Test]:
    """Those that run only when they are named."""
    return [test for test in _found(index, project) if _why_spare(index, test)]


def tests_of_bench(index: Index, project: Project, bench: str) -> tuple[list[Test], tuple[str, ...]]:
    """As the project's own files would run it; and a note for each that names it and cannot be read."""
    if not project.regress.discover or bench.endswith(".py"):  # A cocotb module has a flow of its own.
        return [], ()
    broken = dict(index.once(catalogue.claims).broken)
    tests = []
    if catalogue.is_in_a_core(index, bench):
        broken |= unread_cores(index)
        tests = _targets(index, project, bench)
    notes = tuple(reason for name, reason in broken.items() if catalogue.mentions(index, _file_of(name), bench))
    return tests or [_with_settings(index, project, Test(testbench=bench))], notes


def unread_cores(index: Index) -> dict[str, str]:
    return index.once(catalogue.simulations).broken


def discovery_notes(index: Index, project: Project) -> list[str]:
    if not project.regress.discover:
        return []
    spare: dict[str, list[str]] = {}
    for test in spare_tests(index, project):
        spare.setdefault(_why_spare(index, test), []).append(test.name or test.testbench)
    notes = [reason.format(_some(names)) for reason, names in spare.items()]
    undriven = [*_with_ports(index, project), *index.once(catalogue.simulations).undriven]
    if undriven := _own(index, project, undriven):
        notes.append(
            f"Not run, because the top module has ports: {_some(undriven)}. "
            f"List each as a [[test]], or under [regress] exclude, in {PROJECT_FILE}."
        )
    vhdl = _own(index, project, index.with_suffix(*VHDL_SUFFIXES))
    if benches := [*filter(is_testbench_path, vhdl)] or ([] if index.with_suffix(*SOURCE_SUFFIXES) else vhdl):
        notes.append(f"Not run: {_some(benches)}. Each {VHDL_STEP}")
    broken = {name: reason for name, reason in unread_cores(index).items() if _is_left_behind(index, name)}
    broken |= index.once(catalogue.claims).broken
    return [*notes, *(f"{broken[path]} Tests ran without it." for path in _own(index, project, broken))]


def _found(index: Index, project: Project) -> list[Test]:
    if not project.regress.discover:
        return []
    named, cores = _named(index, project), index.once(catalogue.simulations)
    tests = [test for bench in cores.by_bench if bench not in named for test in _targets(index, project, bench)]
    # A core that cannot be read is a failing test: left out, it would leave the regression green.
    tests += [
        Test(testbench=name)
        for name in cores.broken
        if not _is_excluded(project, name) and not _is_left_behind(index, name)
    ]
    covered = named | {test.testbench for test in tests}
    benches = [test for test in index.once(_benches) if test.testbench not in covered]
    tests += [_with_settings(index, project, test) for test in benches]
    tests += [test for test in find_cocotb_tests(index, project) if test.testbench not in covered]
    return [test for test in tests if not _is_excluded(project, test.testbench)]


def _benches(index: Index) -> list[Test]:
    vendors_tops = index.once(catalogue.claims).tops
    paths = [path for path in index.with_suffix(*SOURCE_SUFFIXES) if path in vendors_tops or _is_test(index, path)]
    paths = [path for path in paths if not is_cocotb_wrapper(index, path)]
    return [*(Test(testbench=path) for path in paths), *find_cpp_benches(index)]


def _is_left_behind(index: Index, core: str) -> bool:
    """Whether FuseSoC itself rejects a core, while another of the project's flows runs each testbench in it."""
    if _file_of(core) != core or not find_spec("fusesoc"):
        return False
    benches = [test.testbench for test in index.once(_benches) if catalogue.mentions(index, core, test.testbench)]
    return bool(benches) and all(catalogue.claimants(index, bench) for bench in benches)


def _targets(index: Index, project: Project, bench: str) -> list[Test]:
    """A testbench's only target keeps the testbench's name."""
    targets = index.once(catalogue.simulations).by_bench.get(bench, [])
    targets = [target for target in targets if not _is_excluded(project, target.spelled)]
    return [
        Test(
            testbench=bench, name=target.spelled if len(targets) > 1 else "", top=target.benches[bench],
            sources=[target.spelled], simulator="auto" if bench.endswith(SOURCE_SUFFIXES) else target.simulator,
        )
        for target in targets
    ]  # fmt: skip


def _with_settings(index: Index, project: Project, test: Test) -> Test:
    claimants = (it for it in catalogue.claimants(index, test.testbench) if not _is_excluded(project, it))
    if test.sources or not (spelled := next(claimants, None)):
        return test
    is_top = test.testbench in index.once(catalogue.claims).tops
    target = read_target(index, spelled) if is_top else None
    top = test.top or (target.benches.get(test.testbench, "") if target else "")
    return msgspec.structs.replace(test, sources=[spelled], top=top)


def _why_spare(index: Index, test: Test) -> str:
    """A note, with a place for the tests' names."""
    path = _file_of(test.testbench)
    owners = [_file_of(spelled) for spelled in test.sources if ".core:" in spelled] or [path]
    if catalogue.dependency_of(index, owners[0]) or _VIVADO_IP.search(path):
        return "Not run, because they belong to dependencies: {}. Name one to run it."
    if not test.sources and path.lower().endswith(CPP_SUFFIXES) and _is_passed_over_by_a_core(index, path):
        return "Not run, because their FuseSoC core runs another C++ bench: {}. Name one to run it."
    text = index.source(path).text if path.lower().endswith(SOURCE_SUFFIXES) and index.units(path) else ""
    if "_myhdl" in text and MYHDL_TASK.search(mask(text)):
        return f"Not run, because MyHDL must drive them ($from_myhdl): {{}}. {MYHDL_STEP}"
    return ""


def _is_passed_over_by_a_core(index: Index, path: str) -> bool:
    return any(catalogue.mentions(index, core, path) for core in index.once(_cores_with_cpp_benches))


def _cores_with_cpp_benches(index: Index) -> set[str]:
    benches = index.once(catalogue.simulations).by_bench
    return {target.path for bench in benches if bench.lower().endswith(CPP_SUFFIXES) for target in benches[bench]}


def _with_ports(index: Index, project: Project) -> list[str]:
    """Files named like testbenches whose top module has ports, so that something outside Verilog must drive it."""
    tests = [*project.tests, *_found(index, project)]
    run, tops = _named(index, project) | {test.testbench for test in tests}, {test.top for test in tests}
    return [
        path
        for path in index.with_suffix(*SOURCE_SUFFIXES)
        if is_testbench_path(path) and path not in run and not _is_test(index, path)
        if (modules := _modules(index.source(path)))
        if not any(unit.name in index.instantiated or unit.name in tops for unit in modules)
    ]


def _is_test(index: Index, path: str) -> bool:
    """A testbench that is too broken to read is still a test: left out, it would leave the regression green."""
    try:
        source = index.source(path)
    except IccoderError:
        return is_testbench_path(path)
    if not is_testbench_path(path):
        return holds_a_testbench(index, source)
    if not source.facts.units:
        is_wrapper = source.facts.only_directives and any(
            is_testbench_path(item.name) and item.name.endswith(SOURCE_SUFFIXES) for item in source.facts.includes
        )
        return (is_wrapper or not source.facts.only_directives) and posixpath.basename(path) not in index.included
    # A module with no ports that another one instantiates is a helper, unless it has a design of its own to test.
    return any(
        unit.name not in index.instantiated or any(map(index.definers, unit.uses))
        for unit in _modules(source)
        if not unit.has_ports
    )


def _modules(source: SourceFile) -> list[Unit]:
    return [unit for unit in source.facts.units if unit.kind in ("module", "program")]


def _named(index: Index, project: Project) -> set[str | None]:
    return {index.workspace.find_file(test.testbench) for test in project.tests}


def _own(index: Index, project: Project, names: Iterable[str]) -> list[str]:
    return [it for it in names if not _is_excluded(project, it) and not catalogue.dependency_of(index, _file_of(it))]


def _is_excluded(project: Project, name: str) -> bool:
    patterns = project.regress.exclude
    return bool(patterns) and (matches_path(patterns, name) or matches_path(patterns, _file_of(name)))


def _file_of(spelled: str) -> str:
    return (split_target(spelled) or (spelled, ""))[0]


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
