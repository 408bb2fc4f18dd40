"""Tells the testbench's modules from the design's. Only the design is blamed and edited.

The tops are the testbench. A module that the testbench instantiates belongs to it too on any of this evidence,
strongest first:

1. `[roles]` in iccoder.toml says so.
2. Its place: it is in the testbench's own file, or beside it while the design is elsewhere.
3. Its structure: it makes stimulus by itself, or it only watches another instance and checks what it sees.
4. Its name, where it has the ports of a twin or shares the design's folder with the testbench. That is a guess, and
   gets a note.

Something must be left to test, so evidence that would leave nothing is set aside.
"""

import fnmatch
import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from iccoder_agent.design import connections
from iccoder_agent.design.scan import mask
from iccoder_agent.design.sources import Sources
from iccoder_agent.workspace.project import Roles
from iccoder_agent.workspace.protection import PROJECT_FILE

_BENCH_FILE = re.compile(r"^(?:tb|testbench|test)(?:$|[_-])|[_-](?:tb|test|testbench)$", re.IGNORECASE)
_BENCH_FOLDER = re.compile(r"(?:^|/)(?:tb|tests?|(?:test)?bench(?:es)?|sim\w*|dv|verif\w*)(?:$|/)", re.IGNORECASE)
_DESIGN_FOLDER = re.compile(r"(?:^|/)(?:rtl|src|hdl|design|sources?)(?:$|/)", re.IGNORECASE)
_REFERENCE_WORDS = frozenset({"ref", "reference", "golden", "gold", "good", "model"})
_HELPER_WORDS = _REFERENCE_WORDS | {"stim", "stimulus", "checker", "monitor", "scoreboard", "bfm"}
_SELF_TIMED = re.compile(r"\bforever\b|\balways\s*(?:begin\s*)?#|\$u?random\b|\binitial\s*(?:begin\b[^@;]*)?[@#]")
_ASSIGNMENT = r"(?<![\w$.]){}\s*<?=(?!=)([^;,)]*)"
_CONSTANT = re.compile(r"\s*(?:\d*\s*'[sbodh]*)?[0-9a-f_]+\s*", re.IGNORECASE)


def with_roles(sources: Sources, named: Collection[str], declared: Roles) -> Sources:
    """`named` is the files that were given as the testbench."""
    if sources.testbench is None:
        return sources
    cast = _Cast(sources, named, declared)
    bench = cast.bench_modules()
    notes = [
        f"{name} was taken for a part of the testbench because of its name; if it is a part of the design, "
        f'add design = ["{name}"] under [roles] in {PROJECT_FILE}.'
        for name in sorted(cast.guessed)
    ]
    return replace(sources, bench_modules=bench, bench_files=cast.bench_files(bench), notes=(*sources.notes, *notes))


def with_portless_benches(sources: Sources, declared: Roles) -> Sources:
    """For sources that were named with no testbench, among which there may still be some."""
    units = [(source, unit, mask(source.text[unit.start : unit.end])) for source, unit in sources.units()]
    tops = {unit.name for _, unit, text in units if not unit.has_ports and re.search(r"\$finish|\$stop|#\s*\d", text)}
    helpers = {unit.name for source, unit, text in units if _SELF_TIMED.search(text) and is_testbench_path(source.path)}
    said = {unit.name for source, unit, _ in units if matches_path(declared.testbench, source.path)}
    return replace(sources, bench_modules=frozenset({*tops, *helpers, *said, *declared.testbench}))


def design_roots(sources: Sources) -> list[str]:
    """The design's modules that the testbench instantiates, or the tops if there is no testbench."""
    bench, units = sources.bench_modules, {unit.name: unit for _, unit in sources.units()}
    used = {name for module in bench if module in units for name in units[module].uses}
    return sorted(used & units.keys() - bench) if bench else list(sources.tops)


def is_testbench_path(path: str) -> bool:
    return bool(_BENCH_FILE.search(posixpath.splitext(posixpath.basename(path))[0]))


def is_named_as_reference(name: str) -> bool:
    return not _REFERENCE_WORDS.isdisjoint(_words(name))


def _words(name: str) -> list[str]:
    return re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower())


class _Cast:
    def __init__(self, sources: Sources, named: Collection[str], declared: Roles) -> None:
        self._sources, self._declared = sources, declared
        self._own_files = {sources.testbench or "", *named}
        self._folder = posixpath.dirname(sources.testbench or "")
        self._units = {unit.name: (source, unit) for source, unit in sources.units() if unit.kind != "package"}
        self._masked: dict[str, str] = {}
        self.guessed: set[str] = set()

    def bench_modules(self) -> frozenset[str]:
        bench = set(self._sources.tops) | self._said(self._declared.testbench)
        for evidence in (self._in_own_file, self._beside, self._by_structure, self._by_name):
            while children := self._children(bench):
                found = evidence(children, bench) - self._said(self._declared.design)
                if not found or not self._children(bench | found):
                    break
                bench |= found
                if evidence == self._by_name:
                    self.guessed |= found
        return frozenset(bench)

    def bench_files(self, bench: frozenset[str]) -> frozenset[str]:
        """Those with only the testbench's modules, and the headers and packages that only they use."""
        files = self._sources.files
        design = {source.path for name, (source, _) in self._units.items() if name not in bench}
        design |= {path for path in files if matches_path(self._declared.design, path)}
        packages = {unit.name: source.path for source, unit in self._sources.units() if unit.kind == "package"}
        pending = list(design - self._own_files)
        while pending:
            facts = files[origin := pending.pop()].facts
            needed = {self._sources.includes.get((origin, item.name)) for item in facts.includes}
            needed |= {packages.get(name) for name in facts.packages}
            needed |= {path for path, source in files.items() if source.facts.macros_defined & facts.macros_used}
            pending += (new := [path for path in needed if path and path not in design])
            design.update(new)
        declared = {path for path in files if matches_path(self._declared.testbench, path)}
        return frozenset(files.keys() - design | self._own_files | declared)

    def _children(self, bench: set[str]) -> set[str]:
        used = {name for module in bench & self._units.keys() for name in self._units[module][1].uses}
        return used & self._units.keys() - bench

    def _said(self, patterns: Sequence[str]) -> set[str]:
        return {
            name for name, (source, _) in self._units.items() if name in patterns or matches_path(patterns, source.path)
        }

    def _in_own_file(self, children: set[str], bench: set[str]) -> set[str]:
        return {name for name in children if self._units[name][0].path in self._own_files}

    def _beside(self, children: set[str], bench: set[str]) -> set[str]:
        """Only where the folders' names say whose they are: a design may lie there too, apart from its libraries."""
        folders = {name: posixpath.dirname(self._units[name][0].path) for name in children}
        elsewhere = set(folders.values()) - {self._folder}
        is_apart = _BENCH_FOLDER.search(self._folder) or any(map(_DESIGN_FOLDER.search, elsewhere))
        if not is_apart or _DESIGN_FOLDER.fullmatch(posixpath.basename(self._folder)):
            return set()
        return {name for name in children if folders[name] == self._folder}

    def _by_structure(self, children: set[str], bench: set[str]) -> set[str]:
        if len(children) < 2:
            return set()
        ports = {name: connections.ports(self._text(name)) for name in children}
        found = {name for name in children if not self._children({name}) and _SELF_TIMED.search(self._text(name))}
        for parent in bench & self._units.keys():
            placed = list(connections.instances(self._text(parent), ports))
            for instance in placed:
                others = [other for other in placed if other.module != instance.module]
                watches = any(instance.reads & other.drives for other in others)
                steers = any(instance.drives & other.reads for other in others)
                if watches and not steers and _only_checks(self._text(instance.module), ports[instance.module]):
                    found.add(instance.module)
        return found

    def _by_name(self, children: set[str], bench: set[str]) -> set[str]:
        if len(children) < 2:
            return set()
        ports = {name: connections.ports(self._text(name)).keys() for name in children}
        folders = {posixpath.dirname(self._units[name][0].path) for name in children}
        return {
            name
            for name in children
            if not _HELPER_WORDS.isdisjoint(_words(name))
            if folders == {self._folder} or any(ports[name] == ports[other] for other in children - {name})
        }

    def _text(self, name: str) -> str:
        source, unit = self._units[name]
        if name not in self._masked:
            self._masked[name] = mask(source.text[unit.start : unit.end])
        return self._masked[name]


def _only_checks(module: str, ports: dict[str, str]) -> bool:
    """It has no output, compares with X and Z as no hardware can, or only counts and flags differences."""
    outputs = [name for name, direction in ports.items() if direction != "input"]
    if not outputs or re.search("[!=]==", module):
        return True
    for name in outputs:
        values = re.findall(_ASSIGNMENT.format(re.escape(name)), module)
        increment = rf"^\s*{re.escape(name)}\s*\+"
        if not values or not all(_CONSTANT.fullmatch(re.sub(increment, "", value)) for value in values):
            return False
    return "!=" in module


def matches_path(patterns: Sequence[str], path: str) -> bool:
    """Each pattern is a file, a folder or a glob."""
    cleaned = (posixpath.normpath(pattern.replace("\\", "/")) for pattern in patterns)
    return any(fnmatch.fnmatchcase(path, glob) for pattern in cleaned for glob in (pattern, f"{pattern}/*"))
