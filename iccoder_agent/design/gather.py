"""From the little that the user named to a whole design: its files, its tops and its settings."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from iccoder_agent.design.closure import Closure, is_settings
from iccoder_agent.design.filelist import LIST_SUFFIXES, NATIVE_SUFFIXES, Listing, read_list
from iccoder_agent.design.foreign import VHDL_SUFFIXES, require_not_foreign
from iccoder_agent.design.index import HEADER_SUFFIXES, SOURCE_SUFFIXES, Index, SourceFile
from iccoder_agent.design.literals import require_name
from iccoder_agent.design.projects.reading import read_target
from iccoder_agent.design.roles import with_roles
from iccoder_agent.design.scan import Unit, mask, scan
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace.project import Design, Roles, Test, define_values
from iccoder_agent.workspace.protection import PROJECT_FILE

_MOST_NAMED = 8
_DATA_FILE = re.compile(r'\$(?:readmem|fopen)|\.(?:hex|mem|mif|dat|txt|bin|rom|init)"')


def gather(
    index: Index,
    rtl: str,
    testbench: str | None = None,
    designs: Sequence[Design] = (),
    top: str = "",
    roles: Roles | None = None,
) -> Sources:
    """`rtl` is files, folders or lists, with commas. A folder offers its files; only those needed are taken.

    Of `designs`, a later one overrides an earlier, and a `Test` overrides the lists too.
    """
    configured = _configured(index, designs)
    listing = replace(configured, files=[], folders=[], libraries=[])
    for spelled in split_paths(index, rtl):
        _add_path(index, spelled, listing, is_named=True)
    design_files, listing.files = listing.files, []
    for spelled in split_paths(index, testbench or ""):
        if index.workspace.is_folder(path := index.workspace.resolve(spelled)):
            listing.files += [source.path for source in index.readable_sources(path)]
        else:
            _add_path(index, spelled, listing)
    bench, listing.files = listing.files, design_files
    if testbench is not None and not bench:
        raise IccoderError(f"No testbench in {testbench!r}; name the .v or .sv file that holds it.")
    listing.folders += [*configured.folders, *configured.files]
    listing.libraries += configured.libraries
    tests = [design for design in designs if isinstance(design, Test)]
    for test in tests:
        _set_defines(listing, test)
        listing.data_files |= _data_files(index, test)
    near = tests[0].testbench if tests else ""
    sources = _Assembly(index, listing, bench).run(top, _configured(index, tests).files, configured.files, near)
    if len(bench) > len(split_paths(index, testbench or "")):
        _require_one_testbench(sources, testbench or "")
    return with_roles(sources, bench, roles or Roles())


def from_text(index: Index, path: str, content: str, designs: Sequence[Design] = ()) -> Sources:
    """Code that is in no file. Its packages and includes are looked up; its submodules are not."""
    configured = _configured(index, designs)
    assembly = _Assembly(index, replace(configured, files=[path], folders=[*configured.folders, *configured.files]), [])
    assembly.closure.find_modules = False
    assembly.closure.files[path] = SourceFile(path, content, scan(content))
    return assembly.run("", [], [])


def split_paths(index: Index, spelled: str) -> list[str]:
    if "," in spelled and index.workspace.find_file(spelled):
        return [spelled]
    return [part.strip() for part in re.split("[,，]", spelled) if part.strip()]


def _configured(index: Index, designs: Sequence[Design]) -> Listing:
    """What iccoder.toml gives. Its sources serve many testbenches, so each is taken only if it is needed."""
    listing = Listing()
    try:
        for design in designs:
            for folder in map(index.workspace.resolve, design.includes):
                if not index.workspace.is_folder(folder):
                    raise IccoderError(f"{folder}, in includes, is not a folder; correct the path.")
                listing.include_folders.append(folder)
            for spelled in design.sources:
                _add_path(index, spelled, listing)
            _set_defines(listing, design)
        for path in listing.files:
            index.source(path)
    except IccoderError as error:
        raise IccoderError(f"{PROJECT_FILE}: {error}") from None
    return replace(listing, lists=[], read_earlier=listing.lists)


def _set_defines(listing: Listing, design: Design) -> None:
    kept = {name: value for name, value in listing.defines.items() if name not in design.defines}
    listing.defines = kept | define_values(design.defines)
    if design.defines:
        listing.file_defines = {
            path: {name: value for name, value in own.items() if name not in design.defines}
            for path, own in listing.file_defines.items()
        }


def _data_files(index: Index, test: Test) -> dict[str, str]:
    found = {}
    for name, spelled in test.data.items():
        if not (path := index.workspace.find_file(spelled)):
            raise IccoderError(f"{PROJECT_FILE}: {spelled}, in data, is not a file in the workspace; correct the path.")
        found[posixpath.normpath(re.sub(r"\\+", "/", name))] = path
    return found


def _add_path(index: Index, spelled: str, listing: Listing, *, is_named: bool = False) -> None:
    """What the caller named goes before what a project file lists for the testbench."""
    if target := read_target(index, spelled):
        listing.extend(target.listing)
        listing.folders += target.listing.listed if is_named else []
        listing.notes += [f"Sources and settings come from {target.path}.", *target.absent[:_MOST_NAMED]]
        return
    path = index.workspace.resolve(spelled)
    if index.workspace.is_folder(path):
        if not index.readable_sources(path):
            for other in index.files(path):
                if other.lower().endswith(VHDL_SUFFIXES):
                    require_not_foreign(other)
            raise IccoderError(f"The folder {path} holds no .v or .sv file; name the design's folder or files.")
        listing.folders.append(path)
        listing.include_folders.append(path)
    elif path.lower().endswith(NATIVE_SUFFIXES):
        listing.native.append(path)
    elif _is_list(index, path):
        read_list(index.workspace, path, listing)
    else:
        listing.files.append(path)


def _is_list(index: Index, path: str) -> bool:
    if path.lower().endswith(SOURCE_SUFFIXES + HEADER_SUFFIXES + LIST_SUFFIXES):
        return path.lower().endswith(LIST_SUFFIXES)
    require_not_foreign(path)
    source = index.source(path)
    return not source.facts.units and not re.search("[;`]", mask(source.text))


def _require_one_testbench(sources: Sources, spelled: str) -> None:
    """Run together, the first to reach $finish would hide the failures of the others."""
    defined = {unit.name for _, unit in sources.units()}
    benches = sorted(
        {source.path for source, unit in sources.units() if unit.name in sources.tops and unit.uses & defined}
    )
    if len(benches) > 1:
        raise IccoderError(
            f"{spelled} holds {len(benches)} testbenches ({', '.join(benches[:8])}); name one, or run `regress`."
        )


class _Assembly:
    def __init__(self, index: Index, listing: Listing, bench: list[str]) -> None:
        self._index, self._listing, self._bench = index, listing, bench
        suffixes = tuple(listing.library_suffixes)
        listing.libraries += [
            path for library in listing.libraries for path in index.files(library) if path.lower().endswith(suffixes)
        ]
        self.closure = Closure(index, listing, bench)

    def run(self, top: str, own_files: list[str], offered_files: list[str], near: str = "") -> Sources:
        """`own_files` and `offered_files` are from iccoder.toml: the test's own sources, and all of them."""
        closure, listing, bench = self.closure, self._listing, self._bench
        named = [*listing.files]
        takes_all = not bench and not top
        for library in (*listing.folders, *listing.libraries) if takes_all else listing.folders:
            named += [it.path for it in self._index.readable_sources(library) if is_settings(it) or takes_all]
        named += self._listed_settings(named)
        closure.add([*(path for path in named if path not in bench), *bench])
        for name in listing.tops if bench and not top else ():
            if name in self._index.listed_definers(tuple(listing.listed)):
                closure.add_module(name, bench[0])
        if top and not bench:
            closure.add_module(top, near)
        if not closure.compiled and not top:
            if listing.notes:
                reasons = " ".join([*listing.notes, *(f"Not usable: {it}." for it in listing.unused[:_MOST_NAMED])])
                raise IccoderError(f"The project has no Verilog to compile; name one that has. {reasons}")
            raise IccoderError("No source was named; give a .v or .sv file, a folder or a .f list.")
        tops = self._tops(top, bench or named)
        if bench and tops:
            if not top and not listing.tops:
                tops += self._bring_checkers(tops, [*listing.files, *own_files, *self._listed_checkers(tops)])
            self._note_idle_modules(tops, [*listing.files, *bench], [*offered_files, *self._listed_checkers(tops)])
        testbench = next((closure.defined[name] for name in tops if name in closure.defined), None) if bench else None
        parameters = self._parameters(tops)
        closure.settle_ties()
        if listing.unused:
            closure.notes.append(f"These options were not used: {_some([*dict.fromkeys(listing.unused)])}.")
        return Sources(
            order=closure.order(), files=closure.files, includes=closure.includes,
            include_folders=tuple(dict.fromkeys(listing.include_folders)), defines=listing.defines, tops=tuple(tops),
            native={path: self._index.source(path).text for path in listing.native}, data_files=listing.data_files,
            testbench=testbench, parameters=parameters, given_timescale=listing.timescale,
            data_folders=self._data_folders(testbench), ambiguous=closure.ambiguous,
            notes=tuple(dict.fromkeys((*listing.notes, *closure.notes))),
        )  # fmt: skip

    def _listed_settings(self, named: list[str]) -> list[str]:
        """A project's files of bare `define lines, unless the caller named another of that name."""
        taken = set(map(posixpath.basename, named))
        found = self._index.once(_settings_among, tuple(self._listing.listed))
        return [path for path in found if posixpath.basename(path) not in taken]

    def _listed_checkers(self, tops: list[str]) -> list[str]:
        reached = self._index.once(_scopes_reached, tuple(self._listing.listed))
        return [path for top in tops for path in reached.get(top, ())]

    def _tops(self, top: str, paths: list[str]) -> list[str]:
        closure, listed = self.closure, list(dict.fromkeys(self._listing.tops))
        modules, used = closure.modules(paths), closure.instantiated()
        if top and top not in closure.defined:
            names = _some([unit.name for unit in modules]) or "none"
            raise IccoderError(f"There is no module {top} to be the top; the modules named are {names}.")
        if not top and any(unit.name in listed for unit in modules):
            self._listing.unused += [f"the top {name} (not defined)" for name in listed if name not in closure.defined]
            return sorted(
                filter(closure.defined.__contains__, listed), key=lambda name: closure.defined[name] not in paths
            )
        self._listing.unused += [f"the top {name}" for name in listed if name != top]
        self._listing.tops = []
        roots = [unit for unit in modules if unit.name not in used] or modules[:1]
        if self._bench:
            roots = [unit for unit in roots if not unit.has_ports] or roots
            roots.sort(key=lambda unit: not unit.uses & closure.defined.keys())
        tops = [top] if top else [unit.name for unit in roots]
        if self._bench and tops and "glbl" in closure.defined and "glbl" not in used:
            tops.append("glbl")  # Xilinx's models reach into it by name, and nothing instantiates it.
        return list(dict.fromkeys(tops))

    def _bring_checkers(self, tops: list[str], paths: list[str]) -> list[str]:
        """A simulator runs every module that nothing instantiates. We run those that reach into this testbench."""
        found = [(path, unit) for path, unit in self._idle(tops, paths) if self._reaches_into(tops, path, unit)]
        self.closure.add([path for path, _ in found])
        return [unit.name for _, unit in found]

    def _note_idle_modules(self, tops: list[str], named: list[str], offered: list[str]) -> None:
        checkers = [(path, unit) for path, unit in self._idle(tops, offered) if self._reaches_into(tops, path, unit)]
        if idle := [f"{unit.name} ({path})" for path, unit in dict.fromkeys([*self._idle(tops, named), *checkers])]:
            self.closure.notes.append(f"Not run, since {tops[0]} does not instantiate them: {_some(idle)}.")

    def _idle(self, tops: list[str], paths: list[str]) -> list[tuple[str, Unit]]:
        active = self.closure.instantiated().union(tops)
        units = ((path, unit) for path in dict.fromkeys(paths) for unit in self._index.source(path).facts.units)
        return [(path, unit) for path, unit in units if unit.is_module and unit.name not in active]

    def _reaches_into(self, tops: list[str], path: str, unit: Unit) -> bool:
        if unit.has_ports:
            return False
        text = mask(self._index.source(path).text[unit.start : unit.end])
        return any(re.search(rf"(?<![\w$.]){re.escape(top)}\s*\.", text) for top in tops)

    def _parameters(self, tops: list[str]) -> dict[str, str]:
        parameters = {}
        for spelled, value in self._listing.parameters.items():
            scope, _, name = spelled.rpartition(".")
            if tops and scope in ("", tops[0]):
                parameters[require_name(name, "parameter")] = value
            else:
                self._listing.unused.append(f"the parameter {spelled} (not of the top module)")
        return parameters

    def _data_folders(self, testbench: str | None) -> tuple[str, ...]:
        readers = [path for path, source in self.closure.files.items() if _DATA_FILE.search(source.text)]
        paths = ["", testbench or "", *self._listing.lists, *self._listing.read_earlier, *readers]
        return tuple(dict.fromkeys(map(posixpath.dirname, paths)))


def _settings_among(index: Index, paths: tuple[str, ...]) -> list[str]:
    return [source.path for path in paths for source in index.readable_sources(path) if is_settings(source)]


def _scopes_reached(index: Index, paths: tuple[str, ...]) -> dict[str, list[str]]:
    """For each first name of a dotted path, the files with a portless module that use it."""
    table: dict[str, list[str]] = {}
    for path in paths:
        if any(unit.is_module and not unit.has_ports for unit in index.units(path)):
            for name in set(re.findall(r"(?<![\w$.])(\w+)\s*\.", mask(index.source(path).text))):
                table.setdefault(name, []).append(path)
    return table


def _some(items: Sequence[str]) -> str:
    more = f" and {len(items) - _MOST_NAMED} more" if len(items) > _MOST_NAMED else ""
    return ", ".join(items[:_MOST_NAMED]) + more
