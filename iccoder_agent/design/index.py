"""Which file defines what. The workspace is searched only when the named files are not enough."""

import fnmatch
import functools
import os
import posixpath
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from iccoder_agent.design.generated import without_generated
from iccoder_agent.design.places import Places
from iccoder_agent.design.scan import FileFacts, Unit, scan
from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace import text
from iccoder_agent.workspace.paths import Workspace

SOURCE_SUFFIXES = (".v", ".sv", ".vl", ".vlg", ".verilog", ".vt")
HEADER_SUFFIXES = (".vh", ".svh", ".h", ".inc", ".svi")
_CACHED_UP_TO = 64 * 1024
_T = TypeVar("_T")


@dataclass(frozen=True)
class SourceFile:
    path: str
    text: str
    facts: FileFacts


class Index:
    """One view of the workspace: each file is read once, so make a new index for each request."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._sources: dict[str, SourceFile] = {}
        self._files: dict[str, list[str]] = {}
        self._definitions: dict[str, dict[str, list[str]]] = {}
        self._readable: dict[tuple[str, tuple[str, ...]], list[SourceFile]] = {}
        self._places: dict[tuple[str, tuple[str, ...] | None], Places] = {}
        self._computed: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def once(self, compute: Callable[..., _T], *arguments: Hashable) -> _T:
        """`compute(self, *arguments)`, kept for as long as this view is. So is its error."""
        with self._lock:
            if (compute, arguments) not in self._computed:
                try:
                    self._computed[compute, arguments] = compute(self, *arguments)
                except IccoderError as error:
                    self._computed[compute, arguments] = error
            if isinstance(found := self._computed[compute, arguments], IccoderError):
                raise found.with_traceback(None)
            return cast(_T, found)

    def source(self, path: str) -> SourceFile:
        if path not in self._sources:
            # Ctrl-Z ends files from old Windows editors; a second BOM is left where two files were joined.
            content = text.decode(self.workspace.read_bytes(path), path).replace("\x1a", " ").replace("\ufeff", " ")
            facts = _cached_scan(content) if len(content) < _CACHED_UP_TO else scan(content)
            self._sources[path] = SourceFile(path, content, facts)
        return self._sources[path]

    def files(self, top: str = ".") -> list[str]:
        with self._lock:
            if top not in self._files:
                is_folder = self.workspace.is_folder(top)
                self._files[top] = without_generated(self.workspace.walk(top)) if is_folder else [top]
            return self._files[top]

    def with_suffix(self, *suffixes: str) -> list[str]:
        return self.once(_with_suffix, suffixes)

    def glob(self, pattern: str) -> list[str]:
        """As in a shell: only `**` passes a slash."""
        fixed = pattern[: min((pattern.index(mark) for mark in "*?[" if mark in pattern), default=len(pattern))]
        try:
            inside = self.files(self.workspace.resolve(posixpath.dirname(fixed) or "."))
        except IccoderError:
            return []
        if "**" in pattern:
            return fnmatch.filter(inside, pattern.replace("**/", "*"))
        return [path for path in fnmatch.filter(inside, pattern) if path.count("/") == pattern.count("/")]

    def units(self, path: str) -> tuple[Unit, ...]:
        """None for a file that cannot be read."""
        with suppress(IccoderError):
            return self.source(path).facts.units
        return ()

    def readable_sources(self, top: str = ".", suffixes: tuple[str, ...] = SOURCE_SUFFIXES) -> list[SourceFile]:
        with self._lock:
            if (top, suffixes) not in self._readable:
                found = self._readable[top, suffixes] = []
                for path in self.files(top):
                    if path == top or path.lower().endswith(suffixes):
                        with suppress(IccoderError):  # A netlist over the size limit must not break other designs.
                            found.append(self.source(self.real_path(path)))
            return self._readable[top, suffixes]

    def real_path(self, path: str) -> str:
        """For a path from `files`, where only the last name can be a symlink."""
        return self.workspace.resolve(path) if os.path.islink(f"{self.workspace.root}/{path}") else path

    def definers(self, name: str, top: str = ".") -> list[str]:
        """Files under `top` that define a module, package or interface; a macro if `name` starts with a backtick."""
        with self._lock:
            if top not in self._definitions:
                table = self._definitions[top] = defaultdict(list)
                for source in self.readable_sources(top, SOURCE_SUFFIXES + HEADER_SUFFIXES):
                    for defined in defined_names(source.facts):
                        table[defined].append(source.path)
            return self._definitions[top].get(name, [])

    def listed_definers(self, paths: tuple[str, ...]) -> dict[str, list[str]]:
        """For each name, those of these files that define it."""
        return self.once(_listed_definers, paths)

    def named(self, name: str) -> list[str]:
        """Files whose path ends with `name`, ignoring case as Windows does."""
        tail = "/" + "/".join(part for part in name.lower().split("/") if part not in (".", ".."))
        return [
            path for path in self._by_base_name.get(tail.rpartition("/")[2], []) if f"/{path.lower()}".endswith(tail)
        ]

    def places_defining(self, name: str, tops: tuple[str, ...] = (".",)) -> Places:
        if (name, tops) not in self._places:
            self._places[name, tops] = Places(path for top in tops for path in self.definers(name, top))
        return self._places[name, tops]

    def places_named(self, name: str) -> Places:
        if (name, None) not in self._places:
            self._places[name, None] = Places(self.named(name))
        return self._places[name, None]

    @functools.cached_property
    def instantiated(self) -> set[str]:
        return {name for source in self.readable_sources() for name in source.facts.uses}

    @functools.cached_property
    def included(self) -> set[str]:
        """The base names of files that some `include names."""
        sources = self.readable_sources(".", SOURCE_SUFFIXES + HEADER_SUFFIXES)
        return {item.name.replace("\\", "/").rpartition("/")[2] for source in sources for item in source.facts.includes}

    @functools.cached_property
    def _by_base_name(self) -> dict[str, list[str]]:
        table = defaultdict(list)
        for path in self.files():
            table[posixpath.basename(path).lower()].append(path)
        return table


def _with_suffix(index: Index, suffixes: tuple[str, ...]) -> list[str]:
    return [*dict.fromkeys(index.real_path(path) for path in index.files() if path.lower().endswith(suffixes))]


def _listed_definers(index: Index, paths: tuple[str, ...]) -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for path in dict.fromkeys(paths):
        with suppress(IccoderError):
            for name in defined_names(index.source(path).facts):
                table.setdefault(name, []).append(path)
    return table


def defined_names(facts: FileFacts) -> set[str]:
    return {unit.name for unit in facts.units} | {f"`{macro}" for macro in facts.macros_defined}


def distance(origin: str, path: str) -> tuple[int, int]:
    """Folders up from `origin`, then folders down to `path`."""
    ours, theirs = origin.split("/")[:-1], path.split("/")[:-1]
    shared = 0
    while shared < min(len(ours), len(theirs)) and ours[shared] == theirs[shared]:
        shared += 1
    return len(ours) - shared, len(theirs) - shared


def nearest(candidates: Iterable[str], origins: Sequence[str], name: str = "") -> list[str]:
    """The candidates that tie for nearest. A file named after `name` wins a tie."""

    def remoteness(path: str) -> tuple[tuple[int, int], bool]:
        stem = posixpath.splitext(posixpath.basename(path))[0]
        return min(distance(origin, path) for origin in origins), stem != name

    ranked = sorted({(remoteness(path), path) for path in candidates})
    return [path for rank, path in ranked if rank == ranked[0][0]]


_cached_scan = functools.lru_cache(maxsize=512)(scan)
