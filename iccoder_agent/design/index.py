"""Which file defines what. The workspace is searched only when the named files are not enough."""

import functools
import os
import posixpath
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from iccoder_agent.design.places import Places
from iccoder_agent.design.scan import FileFacts, scan
from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace import text
from iccoder_agent.workspace.paths import Workspace

SOURCE_SUFFIXES = (".v", ".sv", ".vl", ".vlg", ".verilog")
HEADER_SUFFIXES = (".vh", ".svh", ".h", ".inc", ".svi")
_CACHED_UP_TO = 64 * 1024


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
        self._lock = threading.RLock()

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
                self._files[top] = self.workspace.walk(top) if self.workspace.is_folder(top) else [top]
            return self._files[top]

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
