"""Gathers everything that a design needs, in compile order, from the little that the user named."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from iccoder_agent.design.filelist import LIST_SUFFIXES, Listing, read_list
from iccoder_agent.design.index import HEADER_SUFFIXES, Index, SourceFile, defined_names, nearest
from iccoder_agent.design.scan import Unit, scan
from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace.project import Design, define_values
from iccoder_agent.workspace.protection import PROJECT_FILE

_DEFAULT_TIMESCALE = (-9, -9)


@dataclass(frozen=True)
class Sources:
    """A whole design in memory, so that it can go to another process or machine."""

    order: tuple[str, ...]  # What is compiled; `files` also holds what those include.
    files: Mapping[str, SourceFile]
    includes: Mapping[tuple[str, str], str]  # (including file, name as written) → file
    include_folders: tuple[str, ...]
    defines: Mapping[str, str]
    tops: tuple[str, ...]
    testbench: str | None
    bench_files: frozenset[str]
    notes: tuple[str, ...] = ()
    ambiguous: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # Name → the files that tied for it.

    @property
    def timescale(self) -> tuple[int, int]:
        """For modules that come before any `timescale: the testbench's own, rather than Icarus's one second."""
        paths = [self.testbench or "", *self.files]
        found = (self.files[path].facts.timescale for path in paths if path in self.files)
        return next(filter(None, found), _DEFAULT_TIMESCALE)

    @property
    def precision(self) -> int:
        declared = (source.facts.finest_precision for source in self.files.values())
        return min([self.timescale[1], *(exponent for exponent in declared if exponent is not None)])

    def line(self, path: str, number: int) -> str:
        lines = self.files[path].text.split("\n", number) if path in self.files else []
        return lines[number - 1] if 0 < number <= len(lines) else ""

    def with_texts(self, texts: Mapping[str, str]) -> "Sources":
        changed = {path: SourceFile(path, content, scan(content)) for path, content in texts.items()}
        return replace(self, files={**self.files, **changed})


def gather(
    index: Index, rtl: str, testbench: str | None = None, designs: Sequence[Design] = (), top: str = ""
) -> Sources:
    """`rtl` is files, folders or `.f` lists, with commas. A folder offers its files; only those needed are taken."""
    workspace = index.workspace
    listing = _configured(index, designs)
    configured, listing.libraries = listing.libraries, []
    for spelled in split_paths(index, rtl):
        _add_path(index, spelled, listing)
    listing.libraries += configured
    bench = Listing(libraries=listing.libraries, include_folders=listing.include_folders, defines=listing.defines)
    for spelled in split_paths(index, testbench or ""):
        path = workspace.resolve(spelled)
        if workspace.is_folder(path):
            bench.files += [source.path for source in index.readable_sources(path)]
        else:
            _add_path(index, spelled, bench)
    if testbench is not None and not bench.files:
        raise IccoderError(f"No testbench in {testbench!r}; name the .v or .sv file that holds it.")
    sources = _Gatherer(index, listing, bench.files).run(top)
    if len(bench.files) > len(split_paths(index, testbench or "")):
        _require_one_testbench(sources, testbench or "")
    return sources


def from_text(index: Index, path: str, content: str, designs: Sequence[Design] = ()) -> Sources:
    """Code that is in no file. Its packages and includes are looked up; its submodules are not."""
    listing = replace(_configured(index, designs), files=[path])
    gatherer = _Gatherer(index, listing, [], find_modules=False)
    gatherer.files[path] = SourceFile(path, content, scan(content))
    return gatherer.run("")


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
            listing.defines = {name: value for name, value in listing.defines.items() if name not in design.defines}
            listing.defines |= define_values(design.defines)
        for path in listing.files:
            index.source(path)
    except IccoderError as error:
        raise IccoderError(f"{PROJECT_FILE}: {error}") from None
    return replace(listing, files=[], lists=[], libraries=[*listing.libraries, *listing.files])


def _require_one_testbench(sources: Sources, spelled: str) -> None:
    """Run together, the first to reach $finish would hide the failures of the others."""
    units = [(path, unit) for path, source in sources.files.items() for unit in source.facts.units]
    defined = {unit.name for _, unit in units}
    benches = sorted({path for path, unit in units if unit.name in sources.tops and unit.uses & defined})
    if len(benches) > 1:
        raise IccoderError(
            f"{spelled} holds {len(benches)} testbenches ({', '.join(benches[:8])}); name one, or run `regress`."
        )


def _add_path(index: Index, spelled: str, listing: Listing) -> None:
    path = index.workspace.resolve(spelled)
    if index.workspace.is_folder(path):
        if not index.readable_sources(path):
            raise IccoderError(f"The folder {path} holds no .v or .sv file; name the design's folder or files.")
        listing.libraries.append(path)
        listing.include_folders.append(path)
    elif path.lower().endswith(LIST_SUFFIXES):
        read_list(index.workspace, path, listing)
    else:
        listing.files.append(path)


def _is_settings(source: SourceFile) -> bool:
    return source.facts.only_directives and not source.facts.includes


@dataclass
class _Gatherer:
    index: Index
    listing: Listing
    bench: list[str]
    find_modules: bool = True
    files: dict[str, SourceFile] = field(default_factory=dict)
    compiled: list[str] = field(default_factory=list)
    includes: dict[tuple[str, str], str] = field(default_factory=dict)
    defined: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    ambiguous: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def run(self, top: str) -> Sources:
        named = [*self.listing.files]
        for library in self.listing.libraries:
            offered = self.index.readable_sources(library)
            # A file of bare `define lines is needed by no name, yet it steers every `ifdef.
            named += [source.path for source in offered if _is_settings(source) or not self.bench]
        for path in [*(path for path in named if path not in self.bench), *self.bench]:
            self._compile(path)
        if not self.compiled:
            raise IccoderError("No source was named; give a .v or .sv file, a folder or a .f list.")
        self._pull_in_missing()
        compiled = self._to_compile()
        tops = (top,) if top else self._tops(self.bench or named)
        testbench = next((self.defined[name] for name in tops if name in self.defined), None) if self.bench else None
        return Sources(
            order=self._ordered(compiled or self.compiled),
            files=self.files,
            includes=self.includes,
            include_folders=tuple(dict.fromkeys(self.listing.include_folders)),
            defines=self.listing.defines,
            tops=tops,
            testbench=testbench,
            bench_files=self._bench_files(testbench),
            notes=tuple(self.notes),
            ambiguous=self.ambiguous,
        )

    def _to_compile(self) -> list[str]:
        """A file that another includes is not compiled as well, unless an `ifdef skips that `include."""
        macros = {*self.listing.defines, "__ICARUS__", *(name[1:] for name in self.defined if name[0] == "`")}
        skipped = {
            (path, name)
            for path, source in self.files.items()
            for name in {item.name for item in source.facts.includes}
            if not any(item.conditions <= macros for item in source.facts.includes if item.name == name)
        }
        included = {path for key, path in self.includes.items() if key not in skipped}
        compiled = [path for path in self.compiled if path not in included or _is_settings(self.files[path])]
        present = {unit.name for path in (*compiled, *included) for unit in self.files[path].facts.units}
        used = set().union(*(source.facts.uses for source in self.files.values()))
        for path in (path for key, path in self.includes.items() if key in skipped):
            names = {unit.name for unit in self.files[path].facts.units}
            if names & used and not names & present:
                compiled.append(path)
                present |= names
        return compiled

    def _compile(self, path: str) -> None:
        if path not in self.compiled:
            self.compiled.append(path)
            self._load(path, again=True)

    def _load(self, path: str, again: bool = False) -> None:
        if path in self.files and not again:
            return
        source = self.files[path] = self.files.get(path) or self.index.source(path)
        for name in defined_names(source.facts):
            self.defined.setdefault(name, path)
        through_macros = [*source.facts.macro_strings, *(value.strip('"') for value in self.listing.defines.values())]
        names = [include.name for include in source.facts.includes]
        for name in [*names, *(name for name in through_macros if name.endswith((*HEADER_SUFFIXES, ".v", ".sv")))]:
            if found := self._find_include(path, name):
                self.includes[path, name] = found
                self._load(found)

    def _find_include(self, origin: str, name: str) -> str | None:
        name = re.sub(r"\\+", "/", name)
        bench_folders = [posixpath.dirname(path) for path in self.bench]
        for folder in (posixpath.dirname(origin), *self.listing.include_folders, *bench_folders, ""):
            if found := self.index.workspace.find_file(posixpath.join(folder, name)):
                return found
        if name.startswith("/"):
            return None
        matches = nearest(next(self.index.places_named(name).outwards([origin]), ()), [origin])
        return self.index.workspace.find_file(matches[0]) if matches else None

    def _pull_in_missing(self) -> None:
        tried: set[str] = {f"`{name}" for name in self.listing.defines}
        while True:
            wanted = [
                (name, path)
                for path in self.files
                for name in sorted(self._needs(path, self.find_modules))
                if name not in self.defined and name not in tried
            ]
            if not wanted:
                return
            # Macros last: a file found for a module may bring them.
            for name, origin in [pair for pair in wanted if pair[0][0] != "`"] or wanted:
                if name not in self.defined and name not in tried:
                    tried.add(name)
                    self._pull_in(name, origin)

    def _needs(self, path: str, with_modules: bool) -> set[str]:
        facts = self.files[path].facts
        needs = {*facts.packages, *(f"`{macro}" for macro in facts.macros_used)}
        if with_modules:
            needs |= {*facts.uses, *(value for value in self.listing.defines.values() if value.isidentifier())}
        return needs

    def _pull_in(self, name: str, origin: str) -> None:
        origins = [*self.listing.files[:1], origin] if origin in self.bench else [origin]
        if tied := nearest(self._candidates(name, origins), origins, name):
            self._compile(tied[0])
            if len({self.index.source(path).text for path in tied}) > 1:
                self.ambiguous[name] = tuple(tied)
                self.notes.append(
                    f"{name} is defined in {tied[0]}, which was used, and in {', '.join(tied[1:4])}; "
                    "name the right file among the sources."
                )

    def _candidates(self, name: str, origins: list[str]) -> list[str]:
        offered = self.index.places_defining(name, tuple(self.listing.libraries))
        clashing: list[str] = []
        for circle in (offered or self.index.places_defining(name)).outwards(origins):
            paths = list(circle)
            if name[0] == "`" and not offered:  # Another design's module must not come along for a macro's sake.
                paths = [path for path in paths if not self.index.source(path).facts.units]
            # Another testbench may carry its own copy of a module; taking that file would define a name twice.
            if free := [path for path in paths if not self._clashes(path)]:
                return free
            clashing = clashing or paths
        return clashing

    def _clashes(self, path: str) -> bool:
        return any(unit.name in self.defined for unit in self.index.source(path).facts.units)

    def _ordered(self, compiled: list[str]) -> tuple[str, ...]:
        """The given order, except that packages and macros come before their users."""
        owners = {path: path for path in compiled}
        for (origin, _), path in self.includes.items():
            owners.setdefault(path, owners.get(origin, origin))
        order: list[str] = []
        visited: set[str] = set()

        def visit(path: str) -> None:
            if path in visited or path not in compiled:
                return
            visited.add(path)
            own = self._with_includes(path)
            provided = set().union(*(defined_names(self.files[member].facts) for member in own))
            for name in sorted(set().union(*(self._needs(member, False) for member in own)) - provided):
                visit(owners.get(self.defined.get(name, ""), ""))
            order.append(path)

        def rank(path: str) -> int:
            return 0 if self.files[path].facts.only_directives else 2 if path in self.bench else 1

        for path in sorted(compiled, key=rank):
            visit(path)
        return tuple(order)

    def _with_includes(self, path: str) -> list[str]:
        found = [path]
        for member in found:
            names = (include.name for include in self.files[member].facts.includes)
            found += {self.includes.get((member, name), path) for name in names} - set(found)
        return found

    def _tops(self, paths: list[str]) -> tuple[str, ...]:
        modules: list[Unit] = [
            unit
            for path in dict.fromkeys(member for path in paths for member in self._with_includes(path))
            for unit in self.files[path].facts.units
            if unit.kind in ("module", "macromodule", "program")
        ]
        used = set().union(*(source.facts.uses for source in self.files.values()))
        roots = [unit for unit in modules if unit.name not in used] or modules[:1]
        if self.bench:
            roots = [unit for unit in roots if not unit.has_ports] or roots
            roots.sort(key=lambda unit: not unit.uses & self.defined.keys())
        # Xilinx's models reach into this module by name, and nothing instantiates it.
        extra = ["glbl"] if self.bench and roots and "glbl" in self.defined and "glbl" not in used else []
        return tuple(dict.fromkeys([*(unit.name for unit in roots), *extra]))

    def _bench_files(self, testbench: str | None) -> frozenset[str]:
        """The testbench, its own headers, and helpers found beside it rather than among the design's files."""
        if testbench is None:
            return frozenset()
        offered = {path for library in self.listing.libraries for path in self.index.files(library)}
        design = {*self.listing.files, *offered} - {testbench}
        folder = posixpath.dirname(testbench)
        helpers = []
        if design and all(posixpath.dirname(path) != folder for path in design):
            helpers = [path for path in self.files if posixpath.dirname(path) == folder]
        headers = [path for path in self._with_includes(testbench) if not self.files[path].facts.units]
        shared = {path for (origin, _), path in self.includes.items() if origin != testbench and origin not in headers}
        return frozenset({testbench, *self.bench, *helpers, *(set(headers) - shared)} - design)
