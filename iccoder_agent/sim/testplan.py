"""The tests of a workspace: those that `iccoder.toml` names, and testbenches found by their file names."""

import fnmatch
import json

from iccoder_agent.design.index import Index
from iccoder_agent.design.roles import is_testbench_path
from iccoder_agent.design.sources import Sources, gather
from iccoder_agent.workspace.project import Project, Test


def find_tests(index: Index, project: Project) -> list[Test]:
    named = {index.workspace.find_file(test.testbench) for test in project.tests}
    found = [
        Test(testbench=source.path)
        for source in (index.readable_sources() if project.regress.discover else ())
        if is_testbench_path(source.path) and source.path not in named
        if any(unit.kind in ("module", "program") and not unit.has_ports for unit in source.facts.units)
        if not any(fnmatch.fnmatchcase(source.path, pattern) for pattern in project.regress.exclude)
    ]
    return [*project.tests, *found]


def sources_of(index: Index, project: Project, test: Test) -> Sources:
    return gather(index, "", test.testbench, [project.design, test], test.top)


def parameters_of(test: Test) -> dict[str, str]:
    """As Verilog literals. Text that is not a number, such as 8'hff, becomes a string."""

    def literal(value: str | float) -> str:
        if isinstance(value, str):
            return value if "'" in value[:4] else json.dumps(value, ensure_ascii=False)
        return str(int(value) if isinstance(value, bool) else value)

    return {name: literal(value) for name, value in test.parameters.items()}
