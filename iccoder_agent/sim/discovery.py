"""The tests of a workspace: those that `iccoder.toml` names, and testbenches found by their file names."""

import posixpath

from iccoder_agent.design.index import SOURCE_SUFFIXES, Index, SourceFile
from iccoder_agent.design.roles import is_testbench_path, matches_path
from iccoder_agent.design.scan import Unit
from iccoder_agent.errors import IccoderError
from iccoder_agent.sim.cocotb.modules import find_cocotb_tests, is_cocotb_wrapper
from iccoder_agent.sim.verilator.cpp_bench import find_cpp_benches
from iccoder_agent.workspace.project import Project, Test


def find_tests(index: Index, project: Project) -> list[Test]:
    found = (Test(testbench=path) for path in _candidates(index, project) if _is_test(index, path))
    named = {index.workspace.find_file(test.testbench) for test in project.tests}
    others = find_cpp_benches(index) if project.regress.discover else []
    others = [
        it for it in others if it.testbench not in named and not matches_path(project.regress.exclude, it.testbench)
    ]
    found = (test for test in found if not is_cocotb_wrapper(index, test.testbench))
    return [*project.tests, *found, *others, *find_cocotb_tests(index, project)]


def passed_over(index: Index, project: Project) -> list[str]:
    """Files named like testbenches whose top module has ports, so that something outside Verilog must drive it."""
    return [
        path
        for path in _candidates(index, project)
        if not _is_test(index, path)
        if (modules := _modules(index.source(path)))
        if not any(unit.name in index.instantiated for unit in modules)
    ]


def _candidates(index: Index, project: Project) -> list[str]:
    named = {index.workspace.find_file(test.testbench) for test in project.tests}
    paths = (
        index.real_path(path)
        for path in (index.files() if project.regress.discover else ())
        if path.lower().endswith(SOURCE_SUFFIXES) and is_testbench_path(path)
        if not matches_path(project.regress.exclude, path)
    )
    return [path for path in dict.fromkeys(paths) if path not in named]


def _is_test(index: Index, path: str) -> bool:
    """A testbench that is too broken to read is still a test: left out, it would leave the regression green."""
    try:
        source = index.source(path)
    except IccoderError:
        return True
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
