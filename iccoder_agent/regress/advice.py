"""The next step for a test that lacks something."""

import posixpath
import re

from iccoder_agent.design.index import Index, defined_names
from iccoder_agent.regress.model import Job, SeedResult
from iccoder_agent.sim.execute import MISSING_DATA
from iccoder_agent.workspace.protection import PROJECT_FILE

_UNKNOWN_MODULE = re.compile(r"Unknown module type: (\S+)")
_PLUSARG = re.compile(r'\$value\$plusargs\s*\(\s*"(\w+)=%')
_DECLARED_TWICE = re.compile(r"'(\S+)' has already been declared|Module (\S+) was already declared")


def with_advice(index: Index, job: Job, result: SeedResult) -> str:
    reason, folder = result.reason, posixpath.dirname(job.sources.testbench or "")
    if result.verdict == "unchecked":
        return f"{reason}; print PASS or FAIL, set [patterns] in {PROJECT_FILE}, or use --allow-unchecked"
    if result.verdict == "timeout" and (wanted := _plusargs_not_given(job)):
        limit, _, rest = reason.partition("; ")
        return f"{limit}; it reads {', '.join(wanted[:5])}, so give it plusargs in {PROJECT_FILE}, or {rest}"
    if result.verdict == "fail" and (unread := MISSING_DATA.search(reason)):
        beside = f" or in {folder}/" if folder else ""
        return f"{reason} Make {unread[1]} first, in the workspace's root{beside}."
    if result.verdict == "compile_error" and (unknown := _UNKNOWN_MODULE.search(reason)):
        return f"{reason}. {_about_module(index, unknown[1], folder)}"
    if result.verdict == "compile_error" and (twice := _DECLARED_TWICE.search(reason)):
        name = twice[1] or twice[2]
        holders = [path for path, source in job.sources.files.items() if name in defined_names(source.facts)]
        if len(holders) > 1:
            return f"{reason} It is in {' and '.join(holders)}; give the test its own sources in {PROJECT_FILE}."
    return reason


def _plusargs_not_given(job: Job) -> list[str]:
    given = {"seed", "SEED", *(argument.lstrip("+").partition("=")[0] for argument in job.plusargs)}
    read = {name for source in job.sources.files.values() for name in _PLUSARG.findall(source.text)}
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
