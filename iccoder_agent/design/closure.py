"""Everything that some files need, found in the workspace and put in compile order."""

import functools
import posixpath
import re
from dataclasses import dataclass, field

from iccoder_agent.design.conditions import conditions_at, unmet
from iccoder_agent.design.filelist import Listing
from iccoder_agent.design.index import HEADER_SUFFIXES, Index, SourceFile, defined_names, nearest
from iccoder_agent.design.places import Places
from iccoder_agent.design.scan import Unit, mask


def is_settings(source: SourceFile) -> bool:
    """A file of bare `define lines is needed by no name, yet it steers every `ifdef."""
    return source.facts.only_directives and not source.facts.includes


@dataclass
class Closure:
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

    def add(self, paths: list[str]) -> None:
        for path in paths:
            self._compile(path)
        self._pull_in_missing()

    def add_module(self, name: str, near: str) -> None:
        if name not in self.defined:
            self._pull_in(name, near)
            self._pull_in_missing()

    def order(self) -> tuple[str, ...]:
        return self._ordered(self._to_compile() or self.compiled)

    def modules(self, paths: list[str]) -> list[Unit]:
        """Of these files and what they include."""
        members = dict.fromkeys(member for path in paths for member in self._with_includes(path))
        return [unit for path in members for unit in self.files[path].facts.units if unit.is_module]

    def instantiated(self) -> set[str]:
        return set().union(*(source.facts.uses for source in self.files.values()))

    def settle_ties(self) -> None:
        """A tie is no guess if every use of the name is behind an `ifdef that nothing meets."""
        macros = {*self.listing.defines, *(name[1:] for name in self.defined if name[0] == "`")}
        for name, tied in list(self.ambiguous.items()):
            pattern = re.compile(rf"(?<![\w$.]){re.escape(name)}(?![\w$])")
            texts = [
                mask(source.text) for path, source in self.files.items() if path != tied[0] and name in source.text
            ]
            uses = [conditions_at(text, found.start()) for text in texts for found in pattern.finditer(text)]
            if uses and all(unmet(conditions, macros) for conditions in uses):
                del self.ambiguous[name]
            else:
                self.notes.append(
                    f"{name} is defined in {tied[0]}, which was used, and in {', '.join(tied[1:4])}; "
                    "name the right file among the sources."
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
        compiled = [path for path in self.compiled if path not in included or is_settings(self.files[path])]
        present = {unit.name for path in (*compiled, *included) for unit in self.files[path].facts.units}
        used = self.instantiated()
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
        self._take_defines(path)
        for name in defined_names(source.facts):
            self.defined.setdefault(name, path)
        through_macros = [*source.facts.macro_strings, *(value.strip('"') for value in self.listing.defines.values())]
        names = [include.name for include in source.facts.includes]
        for name in [*names, *(name for name in through_macros if name.endswith((*HEADER_SUFFIXES, ".v", ".sv")))]:
            if found := self._find_include(path, name):
                self.includes[path, name] = found
                self._load(found)

    def _take_defines(self, path: str) -> None:
        """A project file may give a macro to some files only, but there is one compilation for all."""
        for name, value in self.listing.file_defines.get(path, {}).items():
            if (used := self.listing.defines.setdefault(name, value)) != value:
                self.notes.append(f"{path} is compiled with {name}={used}, not with its own {name}={value}.")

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
        tried: set[str] = set()
        while True:
            tried |= {f"`{name}" for name in self.listing.defines}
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

    def _candidates(self, name: str, origins: list[str]) -> list[str]:
        offered = self.index.places_defining(name, (*self.listing.folders, *self.listing.libraries))
        offered = offered or Places(self._listed_definers.get(name, ()))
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

    @functools.cached_property
    def _listed_definers(self) -> dict[str, list[str]]:
        return self.index.listed_definers(tuple(self.listing.listed))

    def _clashes(self, path: str) -> bool:
        return any(unit.name in self.defined for unit in self.index.source(path).facts.units)

    def _ordered(self, compiled: list[str]) -> tuple[str, ...]:
        """The given order, except that packages and macros come before the users that cannot do without them."""
        owners = {path: path for path in compiled}
        for (origin, _), path in self.includes.items():
            owners.setdefault(path, owners.get(origin, origin))
        listed = {path: position for position, path in enumerate(dict.fromkeys(self.listing.ordered))}
        order: list[str] = []
        visited: set[str] = set()

        def visit(path: str) -> None:
            if path in visited or path not in compiled:
                return
            visited.add(path)
            own = self._with_includes(path)
            provided = set().union(*(defined_names(self.files[member].facts) for member in own))
            optional = {f"`{macro}" for member in own for macro in self.files[member].facts.macros_tested}
            for name in sorted(set().union(*(self._needs(member, False) for member in own)) - provided):
                owner = owners.get(self.defined.get(name, ""), "")
                if name not in optional or path not in listed or owner not in listed:
                    visit(owner)
            order.append(path)

        def rank(path: str) -> tuple[int, int]:
            if path in listed:  # A macro or `timescale holds from where it stands.
                return 1, listed[path]
            if posixpath.dirname(path) in listed and self.files[path].facts.units:  # A -y folder is read last.
                return 4, 0
            return 0 if self.files[path].facts.only_directives else 3 if path in self.bench else 2, 0

        for path in sorted(compiled, key=rank):
            visit(path)
        return tuple(order)

    def _with_includes(self, path: str) -> list[str]:
        found = [path]
        for member in found:
            names = (include.name for include in self.files[member].facts.includes)
            found += {self.includes.get((member, name), path) for name in names} - set(found)
        return found
