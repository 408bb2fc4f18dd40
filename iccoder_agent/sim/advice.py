"""The next step for a test that lacks something."""

import posixpath
import re

from iccoder_agent.design.index import Index, defined_names
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.result import RunResult
from iccoder_agent.workspace.protection import PROJECT_FILE

_PLUSARG = re.compile(r'\$value\$plusargs\s*\(\s*"(\w+)=%')


def next_step(index: Index, case: TestCase, result: RunResult) -> str:
    """A sentence, or nothing."""
    folder = posixpath.dirname(case.testbench)
    if result.verdict == "timeout" and (wanted := _plusargs_not_given(case)):
        return f"It reads {', '.join(wanted[:5])}, so give it plusargs, with --plusarg or in {PROJECT_FILE}."
    if result.log.missing_data:
        beside = f" or in {folder}/" if folder else ""
        return f"Make {result.log.missing_data[0]} first, in the workspace's root{beside}."
    first = next((item for item in result.diagnostics if item.severity == "error"), None)
    if first and first.kind == "unknown module":
        return _about_module(index, first.subject, folder)
    if first and first.kind == "declared twice":
        holders = [path for path, source in case.sources.files.items() if first.subject in defined_names(source.facts)]
        if len(holders) > 1:
            return f"It is in {' and '.join(holders)}; give the test its own sources in {PROJECT_FILE}."
    return ""


def _plusargs_not_given(case: TestCase) -> list[str]:
    given = {"seed", "SEED", *(argument.partition("=")[0] for argument in case.plusargs)}
    read = {name for source in case.sources.files.values() for name in _PLUSARG.findall(source.text)}
    return [f"+{name}=" for name in sorted(read - given)]


def _about_module(index: Index, name: str, folder: str) -> str:
    if definers := index.definers(name):
        return f"{definers[0]} defines it; give the test that file, or the defines that it needs, in {PROJECT_FILE}."
    unused = (
        f" ({source.path} has {unit.name})"
        for source in index.readable_sources(folder or ".")
        for unit in source.facts.units
        if unit.has_ports and unit.name not in index.instantiated
    )
    similar = (
        f" ({source.path} has {unit.name})"
        for source in index.readable_sources(posixpath.dirname(folder) or ".")
        for unit in source.facts.units
        if unit.has_ports and name.lower() in unit.name.lower()
    )
    return (
        f"No file in the workspace defines it{next(similar, '') or next(unused, '')}; add one, "
        f"or list the testbench under [regress] exclude in {PROJECT_FILE}."
    )
