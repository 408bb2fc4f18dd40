"""The next step for a test that lacks something."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from iccoder_agent.design.benches import foreign_names
from iccoder_agent.design.conditions import Condition, conditions_at, unmet
from iccoder_agent.design.foreign import IP_STEP, VHDL_STEP, VHDL_SUFFIXES, primitive_step
from iccoder_agent.design.index import Index, SourceFile, defined_names, distance
from iccoder_agent.design.projects import catalogue
from iccoder_agent.design.projects.reading import read_target
from iccoder_agent.design.projects.scripts import is_script
from iccoder_agent.design.projects.target import Target, find_folder, read_text
from iccoder_agent.design.scan import mask
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.discovery import tests_of_bench
from iccoder_agent.sim.result import RunResult
from iccoder_agent.workspace.project import Project, load_project
from iccoder_agent.workspace.protection import PROJECT_FILE

_PLUSARG = re.compile(r'\$value\$plusargs\s*\(\s*"(\w+)=%')
_LOCAL_TYPE = (
    r"\b(?:class|type|covergroup|package)\s+(?:automatic\s+|static\s+)?{0}\b|"
    r"\btypedef\b[^;]*\b{0}\s*;|[}},]\s*{0}\s*[;=]"
)
_BUILT_IN_SCOPES = frozenset({"std", "process", "mailbox", "semaphore", "local", "super", "this", "unit"})
_MOST_CAUSES = 3


def next_step(index: Index, case: TestCase, result: RunResult) -> str:
    """A sentence, or nothing."""
    if case.obstacle:
        return ""
    if result.log.missing_data:
        return _about_data(index, case, result.log.missing_data[0])
    if result.is_error and (step := _about_build(index, case, result)):
        return step
    if result.verdict == "timeout" and (wanted := _plusargs_not_given(case)):
        return f"It reads {', '.join(wanted[:5])}, so give it plusargs, with --plusarg or in {PROJECT_FILE}."
    return ""


def macros_of(sources: Sources) -> set[str]:
    return set(sources.defines).union(*(source.facts.macros_defined for source in sources.files.values()))


def missing_packages(sources: Sources) -> list[tuple[str, SourceFile]]:
    """Each with a file that uses it. A class or a type can stand before `::` too."""
    known = _BUILT_IN_SCOPES | {unit.name for _, unit in sources.units()}
    wanted = [(name, it) for it in sources.files.values() for name in sorted(it.facts.packages - known)]
    code = "\n".join(mask(source.text) for source in sources.files.values()) if wanted else ""
    found = [(name, source) for name, source in wanted if not re.search(_LOCAL_TYPE.format(re.escape(name)), code)]
    # What is not imported may be a class of a package that is missing, or be declared by a macro.
    imported = [pair for pair in found if re.search(rf"\bimport\b[^;]*\b{re.escape(pair[0])}\s*::", code)]
    macro_words = {word for body in re.findall(r"`\w+\s*\(([^;]*)", code) for word in re.findall(r"\w+", body)}
    return imported or [pair for pair in found if pair[0] not in macro_words]


def about_package(index: Index, name: str, absent: Sequence[str]) -> str:
    if definers := index.definers(name):
        return f"The package {name} is in {definers[0]}; add that file to the sources."
    if name == "uvm_pkg":
        return "The package uvm_pkg is UVM, which is not in the workspace; copy the library in. Icarus cannot run it."
    causes = _causes(index, absent) or "Add its file, or correct its name."
    return f"No file in the workspace defines the package {name}. {causes}"


def _about_build(index: Index, case: TestCase, result: RunResult) -> str:
    first = next((item for item in result.diagnostics if item.severity == "error"), None)
    if first and first.kind == "missing include":
        return _about_a_use(index, case, first.file, first.line) or _causes(index, _absent(index, case))
    if first and (macro := _undefined_macro(case.sources, first.file, first.line)):
        return _about_macro(index, case, macro)
    if first and first.kind == "unknown module":
        step = _about_a_definition(index, case, first.subject) or _about_a_use(index, case, first.file, first.line)
        return step or _about_module(index, case, first.subject)
    if first and first.kind == "declared twice":
        holders = [path for path, source in case.sources.files.items() if first.subject in defined_names(source.facts)]
        if len(holders) > 1:
            return f"It is in {' and '.join(holders)}; give the test its own sources in {PROJECT_FILE}."
    for name, source in missing_packages(case.sources) if first and result.verdict == "compile_error" else ():
        if first and first.file == source.path:
            return about_package(index, name, _absent(index, case))
    return ""


def _undefined_macro(sources: Sources, path: str, line: int) -> str | None:
    """On this line or the one before, since a parser notices the gap at the next word."""
    if path not in sources.files:
        return None
    source = sources.files[path]
    near = "\n".join(mask(source.text).split("\n")[max(line - 2, 0) : line])
    used = [name for name in re.findall(r"`(\w+)", near) if name in source.facts.macros_used]
    return next((name for name in used if name not in sources.defines and not _is_defined(sources, name)), None)


def _is_defined(sources: Sources, macro: str) -> bool:
    return any(not unmet(conditions, macros_of(sources)) for _, conditions in _definitions(sources, f"`{macro}"))


def _definitions(sources: Sources, name: str) -> Iterator[tuple[str, list[Condition]]]:
    """Each file that defines a module or macro, with the `ifdefs round that or round the file's `include."""
    pattern = rf"`define\s+{name[1:]}\b" if name[0] == "`" else rf"\b(?:module|interface)\s+{re.escape(name)}\b"
    for path, source in sources.files.items():
        masked = mask(source.text) if name in defined_names(source.facts) else ""
        for match in re.finditer(pattern, masked):
            yield path, [*_conditions_of_file(sources, path), *conditions_at(masked, match.start())]


def _plusargs_not_given(case: TestCase) -> list[str]:
    given = {"seed", "SEED", *(argument.partition("=")[0] for argument in case.plusargs)}
    read = {name for source in case.sources.files.values() for name in _PLUSARG.findall(source.text)}
    return [f"+{name}=" for name in sorted(read - given)]


def _about_data(index: Index, case: TestCase, name: str) -> str:
    folder, base = posixpath.dirname(case.testbench), re.split(r"[\\/]", name)[-1]
    found = sorted(index.named(base), key=lambda path: distance(case.testbench, path)) if base else []
    if found:
        others = f" (and {len(found) - 1} more of that name)" if len(found) > 1 else ""
        line = f"data = {{ {_quoted(name)} = {_quoted(found[0])} }}"
        return f"The workspace has {found[0]}{others}; if that is the file, {_adding(index, case, line)}"
    beside = f" or in {folder}/" if folder else ""
    return " ".join([f"Make {name} first, in the workspace's root{beside}.", *_absent(index, case)[:_MOST_CAUSES]])


def _about_macro(index: Index, case: TestCase, name: str) -> str:
    if step := _about_a_definition(index, case, f"`{name}"):
        return step
    for path, value in _values_in_scripts(index, case.testbench, name):
        line = f"defines = {{ {name} = {_quoted(value)} }}"
        return f"The macro {name} is never defined, but {path} sets it; to do so too, {_adding(index, case, line)}"
    if others := [path for path in index.definers(f"`{name}") if path not in case.sources.files]:
        other = min(others, key=lambda path: distance(case.testbench, path))
        return f"The macro {name} is defined in {other}, which is not compiled; `include it, or copy the line."
    line = f"defines = {{ {name} = VALUE }}"
    return f"The macro {name} is used, but not defined by then; {_adding(index, case, line)}"


def _values_in_scripts(index: Index, bench: str, name: str) -> Iterator[tuple[str, str]]:
    given = re.compile(
        rf"""(?:-D['",\sr]*|\+define\+(?:\S*\+)?|-define\s+)['"]?{name}(?:=(\\?"[^"\n]*"|\d*'[bodh]\w+|[\w.]+)|(?![\w=]))"""
    )
    scripts = (path for path in index.files() if is_script(path) or path.endswith((".py", ".mk", ".tcl", ".f")))
    for path in sorted(scripts, key=lambda path: distance(bench, path)):
        with suppress(IccoderError):
            if found := given.search(read_text(index, index.real_path(path))):
                yield path, (found[1] or "1").replace('\\"', '"')


def _about_a_definition(index: Index, case: TestCase, name: str) -> str:
    for path, conditions in _definitions(case.sources, name):
        if macros := unmet(conditions, macros_of(case.sources)):
            step = _adding(index, case, _switching_on(macros))
            return f"{path} defines {name} only under `ifdef {' and '.join(macros)}; {step}"
    return ""


def _conditions_of_file(sources: Sources, path: str) -> list[Condition]:
    for (origin, name), found in sources.includes.items() if path not in sources.order else ():
        for include in sources.files[origin].facts.includes if found == path else ():
            if include.name == name:
                return conditions_at(mask(sources.files[origin].text), include.start)
    return []


def _about_a_use(index: Index, case: TestCase, path: str, line: int) -> str:
    """For something missing that a macro would switch off, as `ifndef SIMULATION does a vendor's cell."""
    if path not in case.sources.files:
        return ""
    masked, defined = mask(case.sources.files[path].text), macros_of(case.sources)
    conditions = conditions_at(masked, len("\n".join(masked.split("\n")[: line - 1])))
    if macros := [macro for macro, needed in conditions if not needed and macro not in defined][-1:]:
        step = _adding(index, case, _switching_on(macros))
        return f"It is not needed if {macros[0]} is defined; if that macro is meant for simulation, {step}"
    return ""


def _about_module(index: Index, case: TestCase, name: str) -> str:
    folder = posixpath.dirname(case.testbench)
    if definers := index.definers(name):
        return f"{definers[0]} defines it; give the test that file, or the defines that it needs, in {PROJECT_FILE}."
    if path := index.once(foreign_names).get(name.lower()):
        return f"{name}, in {path}, {VHDL_STEP if path.lower().endswith(VHDL_SUFFIXES) else IP_STEP}"
    if step := primitive_step(name):
        return step
    if causes := _causes(index, sorted(_absent(index, case), key=lambda reason: name not in reason)):
        return f"No file in the workspace defines it. {causes}"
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


def _causes(index: Index, absent: Sequence[str]) -> str:
    empty = [it for it in catalogue.submodules(index) if not (find_folder(index, it) and index.files(it))]
    steps = [f"The submodule {it} is not checked out; run `git submodule update --init --recursive`." for it in empty]
    return " ".join([*absent, *steps][:_MOST_CAUSES])


def _targets(index: Index, case: TestCase) -> list[Target]:
    tests = tests_of_bench(index, Project(), case.testbench)[0]
    tests = [test for test in tests if test.name == case.name] or tests[:1]
    with suppress(IccoderError):
        return [*filter(None, (read_target(index, spelled) for test in tests for spelled in test.sources))]
    return []


def _absent(index: Index, case: TestCase) -> list[str]:
    return [reason for target in _targets(index, case) for reason in target.absent]


def _adding(index: Index, case: TestCase, line: str) -> str:
    """A new table takes the place of the project's target, so it must name that."""
    if case.testbench in index.once(_benches_with_tables):
        return f"add {line} to its [[test]] in {PROJECT_FILE}."
    sources = [f"sources = [{_quoted(target.spelled)}]" for target in _targets(index, case)]
    keys = ", ".join([f"testbench = {_quoted(case.testbench)}", *sources])
    return f"add a [[test]] to {PROJECT_FILE} with {keys} and {line}."


def _benches_with_tables(index: Index) -> set[str | None]:
    return {index.workspace.find_file(test.testbench) for test in load_project(index.workspace).tests}


def _switching_on(macros: Sequence[str]) -> str:
    return f"defines = {{ {', '.join(f'{macro} = true' for macro in macros)} }}"


def _quoted(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)
