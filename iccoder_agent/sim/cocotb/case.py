"""From a cocotb module to its design and its driver. What the user gave wins over the project's flow."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace

import msgspec

from iccoder_agent.design.foreign import MYHDL_STEP
from iccoder_agent.design.gather import gather, split_paths
from iccoder_agent.design.index import SOURCE_SUFFIXES, Index, SourceFile, defined_names
from iccoder_agent.design.literals import require_name
from iccoder_agent.design.roles import matches_path, with_roles
from iccoder_agent.design.scan import mask, scan
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import EnvironmentFault, IccoderError
from iccoder_agent.process.confine import require_strong_sandbox
from iccoder_agent.sim.cocotb.driver import CocotbDriver
from iccoder_agent.sim.cocotb.flows import find_recipe
from iccoder_agent.sim.cocotb.guess import guess_top
from iccoder_agent.sim.cocotb.install import Cocotb, find_cocotb
from iccoder_agent.sim.cocotb.modules import names_used
from iccoder_agent.sim.cocotb.recipe import Recipe
from iccoder_agent.workspace.project import Design, Project, Roles, Test
from iccoder_agent.workspace.text import decode

_DEFAULT_TIMESCALE = (-9, -12)  # As in cocotb's makefiles.
_FILE_NAME = re.compile(r"""["']([\w./-]*\.(?!s?vh?["'])[A-Za-z]\w{0,7})["']""")


def cocotb_case(index: Index, project: Project, test: Test, rtl: str) -> tuple[Test, Sources, CocotbDriver]:
    workspace, simulator = index.workspace, test.simulator
    path = workspace.resolve(test.testbench)
    text, folder = decode(workspace.read_bytes(path), path), posixpath.dirname(path)
    if re.search(r"^\s*(?:from|import)\s+myhdl\b", text, re.MULTILINE) and "cocotb" not in text:
        raise IccoderError(f"{path} is not a cocotb module. {MYHDL_STEP}")
    try:
        require_strong_sandbox(workspace.settings.sandbox, path)
    except EnvironmentFault as fault:
        raise IccoderError(str(fault)) from None  # This one test is refused; the machine can still run others.
    cocotb = find_cocotb(workspace, folder)
    given = _given_sources(index, [*split_paths(index, rtl), *test.sources])
    recipe = _recipe(index, cocotb, path, simulator, has_design=bool(given and test.top))
    if recipe.vhdl and not given:
        raise IccoderError(
            f"{recipe.origin} names VHDL ({', '.join(recipe.vhdl[:3])}), which neither Icarus nor Verilator reads; "
            "run it with the project's own simulator, or list it under [regress] exclude in iccoder.toml."
        )
    index = _IndexWithGenerated(index, recipe.generated) if recipe.generated else index
    top = test.top or (recipe.top if recipe.name_of(path) else "")
    if not top:
        listed = [index.source(it) for it in recipe.listing.files]
        top = guess_top(path, names_used(text), given or [*listed, *index.readable_sources()], recipe.top)
        recipe.notes.append(f"The top, {top}, is a guess from the names that the test uses; --top names another.")
    if recipe.origin and not recipe.name_of(path):
        recipe = _borrowed(recipe, path, top)
    test = msgspec.structs.replace(test, top=top, plusargs=_plusargs(test.plusargs, recipe.plusargs))
    if simulator == "auto" and recipe.simulator == "verilator":
        test = msgspec.structs.replace(test, simulator="verilator")
    sources = _sources(index, project, test, rtl, recipe, given, cocotb)
    module, import_folder = _import_name(index, recipe, path, text)
    driver = CocotbDriver(
        path, module, top, cocotb, sources.data_folders[0], (import_folder, *recipe.import_folders),
        recipe.environment, tuple(recipe.cases), recipe.seed, project.patterns,
        tuple(dict.fromkeys([posixpath.basename(path), *_FILE_NAME.findall(text)])),
    )  # fmt: skip
    return test, sources, driver


class _IndexWithGenerated(Index):
    def __init__(self, plain: Index, generated: Mapping[str, str]) -> None:
        super().__init__(plain.workspace)
        self._plain = plain
        self._generated = {path: SourceFile(path, text, scan(text)) for path, text in generated.items()}

    def source(self, path: str) -> SourceFile:
        return self._generated.get(path) or self._plain.source(path)


def _given_sources(index: Index, spellings: list[str]) -> list[SourceFile]:
    found: list[SourceFile] = []
    for spelled in spellings:
        path = index.workspace.resolve(spelled)
        if index.workspace.is_folder(path):
            found += index.readable_sources(path)
        elif path.lower().endswith(SOURCE_SUFFIXES):
            found.append(index.source(path))
        else:
            found += gather(index, spelled).files.values()
    return found


def _recipe(index: Index, cocotb: Cocotb, path: str, simulator: str, *, has_design: bool) -> Recipe:
    blank = Recipe(folder=posixpath.dirname(path))
    try:
        return find_recipe(index, cocotb, path, "" if simulator == "auto" else simulator) or blank
    except EnvironmentFault:
        raise
    except IccoderError as error:
        if has_design:
            return replace(blank, notes=[f"{error} Its settings were not used."])
        raise IccoderError(f"{error} Mend that, or give both the sources and the top yourself.") from None


def _borrowed(recipe: Recipe, path: str, top: str) -> Recipe:
    """A Makefile that runs another module says how to build this one's design only if the top is the same."""
    if top != recipe.top:
        notes = [*recipe.notes, f"{recipe.origin} was not used: it runs another module, on {recipe.top}."]
        return Recipe(folder=posixpath.dirname(path), import_folders=recipe.import_folders, notes=notes)
    note = f"{recipe.origin} does not run this module; that its settings apply is a guess, from the top being the same."
    environment = {name: value for name, value in recipe.environment.items() if name != "COCOTB_TEST_FILTER"}
    return replace(recipe, cases=[], environment=environment, notes=[*recipe.notes, note])


def _plusargs(own: list[str], from_flow: list[str]) -> list[str]:
    names = {item.lstrip("+").partition("=")[0] for item in own}
    return [*own, *(item for item in from_flow if item.partition("=")[0] not in names)]


def _sources(
    index: Index, project: Project, test: Test, rtl: str, recipe: Recipe, given: list[SourceFile], cocotb: Cocotb
) -> Sources:
    listing, paths = recipe.listing, {source.path for source in given}
    taken = {name for source in given for name in defined_names(source.facts) if name[0] != "`"}
    replaced = [it for it in listing.files if it not in paths and taken & defined_names(index.source(it).facts)]
    files = [path for path in listing.files if path not in replaced]
    defines = {**({"COCOTB_SIM": "1"} if cocotb.is_legacy else {}), **listing.defines}
    own = Design([*listing.libraries, *listing.folders], listing.include_folders, dict(defines))
    named = ",".join(filter(None, [*files, rtl]))
    sources = gather(index, named, None, [project.design, own, test], test.top, project.roles)
    unused = [*listing.unused, *recipe.vhdl, *(f"{path} (the sources given take its place)" for path in replaced)]
    defined = {unit.name for _, unit in sources.units()}
    unused += [f"the top {name} (not defined)" for name in listing.tops if name not in defined]
    tops = [test.top, *(name for name in listing.tops if name in defined and name != recipe.top)]
    parameters = _parameters(sources, recipe, unused)
    notes = [*cocotb.notes, *recipe.notes, *sources.notes]
    if unused:
        notes.append(f"These settings of {recipe.origin} were not used: {', '.join(dict.fromkeys(unused))}.")
    if project.patterns.passes:
        notes.append("[patterns] pass was not used: cocotb's results file says whether a test passed.")
    sources = replace(
        sources, tops=tuple(dict.fromkeys(tops)), parameters=parameters | dict(sources.parameters), notes=tuple(notes),
        given_timescale=sources.given_timescale or listing.timescale or _DEFAULT_TIMESCALE,
        data_folders=tuple(dict.fromkeys((recipe.folder, posixpath.dirname(test.testbench), *sources.data_folders))),
        native={**{path: index.source(path).text for path in listing.native}, **sources.native},
    )  # fmt: skip
    return _with_roles(sources, project.roles, recipe)


def _parameters(sources: Sources, recipe: Recipe, unused: list[str]) -> dict[str, str]:
    """A flow often sets some that its top lacks, of which Icarus only warns."""
    top, found = sources.tops[0], {}
    text = next(mask(source.text[unit.start : unit.end]) for source, unit in sources.units() if unit.name == top)
    for spelled, value in recipe.listing.parameters.items():
        scope, _, name = spelled.rpartition(".")
        is_declared = "`include" in text or re.search(rf"(?<![\w$.]){re.escape(name)}(?![\w$])", text)
        if (scope or recipe.top) == top and is_declared:
            found[require_name(name, "parameter")] = value
        else:
            unused.append(f"the parameter {spelled} (not of {top})")
    return found


def _with_roles(sources: Sources, roles: Roles, recipe: Recipe) -> Sources:
    """A top with no ports only holds the design for cocotb. Neither it nor a generated file is blamed or edited."""
    source, top = next((source, unit) for source, unit in sources.units() if unit.name == sources.tops[0])
    holds_design = top.uses & {unit.name for _, unit in sources.units()}
    if holds_design and (not top.has_ports or source.path in recipe.generated):
        sources = replace(with_roles(replace(sources, testbench=source.path), [source.path], roles), testbench=None)
    files = {path for path in sources.files if path in recipe.generated or matches_path(roles.testbench, path)}
    modules = {it.name for file, it in sources.units() if it.name in roles.testbench or file.path in files}
    modules -= set() if holds_design else {top.name}
    return replace(sources, bench_modules=sources.bench_modules | modules, bench_files=sources.bench_files | files)


def _import_name(index: Index, recipe: Recipe, path: str, text: str) -> tuple[str, str]:
    """The module's name, and the folder from which it has that name."""
    name = recipe.name_of(path)
    if name is None:
        folder, name = posixpath.split(path.removesuffix(".py"))
        in_package = re.search(r"^\s*from\s+\.", text, re.MULTILINE)
        while in_package and folder and index.workspace.find_file(f"{folder}/__init__.py"):
            folder, package = posixpath.split(folder)
            name = f"{package}.{name}"
    return name, path[: -len(name) - len(".py")].rstrip("/")
