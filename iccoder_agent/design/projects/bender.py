"""Bender packages. A target's name here is the Bender targets to add to the usual ones, joined by `+`."""

import itertools
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from iccoder_agent.design.index import Index, distance
from iccoder_agent.design.projects.target import Target, find_folder, joined, macro, read_text
from iccoder_agent.errors import IccoderError

MANIFEST = "Bender.yml"
_USUAL = ("simulation", "test", "rtl")
_MOST_ADDED = 3
_MOST_GROUPS = 100_000  # YAML's aliases let a few lines stand for any number.
_T = TypeVar("_T")


class _Group(msgspec.Struct):
    files: "list[str | _Group] | None" = None
    target: str = "*"
    include_dirs: list[str] = []
    defines: dict[str, str | int | float | bool | None] = {}
    flist: list[str] = []


class _Dependency(msgspec.Struct):
    path: str = ""
    target: str = "*"


class _Name(msgspec.Struct):
    name: str


class _Manifest(msgspec.Struct):
    package: _Name
    dependencies: dict[str, str | float | _Dependency] | None = None
    sources: list[str | _Group] | _Group | None = None
    export_include_dirs: list[str] | None = None


class _Locked(msgspec.Struct):
    source: dict[str, Any] = {}


class _Pins(msgspec.Struct):
    """Bender.local and Bender.lock."""

    overrides: dict[str, _Dependency] | None = None
    packages: dict[str, _Locked] | None = None


@dataclass(frozen=True)
class _Scope:
    """What the groups round a file say."""

    conditions: tuple[str, ...] = ()
    include_dirs: tuple[str, ...] = ()
    defines: Mapping[str, str] = field(default_factory=dict)


def read(index: Index, path: str, name: str) -> Target:
    target, active = Target(path, name), {*_USUAL, *filter(None, name.split("+"))}
    target.listing.defines = {f"TARGET_{re.sub(r'[^A-Z0-9]', '_', it.upper())}": "1" for it in sorted(active)}
    packages, target.absent = _packages(index, path, active)
    for package in packages:
        folder, include_dirs = posixpath.dirname(package), index.once(_manifest, package).export_include_dirs or []
        for spelled, scope in index.once(_files, package):
            if _applies(scope, active, package):
                include_dirs = [*dict.fromkeys((*include_dirs, *scope.include_dirs))]
                if found := target.add_file(index, folder, spelled):
                    target.listing.file_defines[found] = dict(scope.defines)
        for spelled in include_dirs:
            target.add_include_folder(index, folder, spelled)
    target.listing.lists.append(path)
    return target


def target_names(index: Index, path: str) -> dict[str, str]:
    """For each file of the package, the fewest targets to add so that it is compiled."""
    found = {}
    for spelled, scope in index.once(_files, path):
        words = sorted({word for it in scope.conditions for word in _tokens(it)} - {*"(),*", "all", "any", "not"})
        choices = (it for size in range(_MOST_ADDED + 1) for it in itertools.combinations(words, size))
        added = next((it for it in choices if _applies(scope, {*_USUAL, *it}, path)), None)
        if added is not None:
            found[joined(posixpath.dirname(path), spelled)] = "+".join(added)
    return found


def dependencies(index: Index, path: str) -> list[str]:
    """The manifests of those that are checked out."""
    return _packages(index, path, _USUAL)[0][:-1]


def holds(expression: str, active: Collection[str]) -> bool:
    """Raises ValueError if it is not a target expression."""
    tokens = _tokens(expression)[::-1]

    def take() -> bool:
        word = tokens.pop()
        if word == "(":
            return all(arguments())
        if word in ("all", "any", "not") and tokens and tokens[-1] == "(":
            tokens.pop()
            values = arguments()
            return {"all": all(values), "any": any(values), "not": not any(values)}[word]
        if word in ("),"):
            raise ValueError
        return word == "*" or word in active

    def arguments() -> list[bool]:
        values = []
        while tokens[-1] != ")":
            values.append(take())
            if tokens[-1] != ")" and tokens.pop() != ",":
                raise ValueError
        tokens.pop()
        return values

    try:
        value = take()
    except (IndexError, RecursionError):
        raise ValueError from None
    if tokens:
        raise ValueError
    return value


def _tokens(expression: str) -> list[str]:
    return re.findall(r"[(),]|[^\s(),]+", expression.lower())


def _applies(scope: _Scope, active: Collection[str], path: str) -> bool:
    try:
        return all(holds(condition, active) for condition in scope.conditions)
    except ValueError:
        raise IccoderError(
            f"{path} has the target {' / '.join(scope.conditions)!r}; write it like any(test, not(fpga))."
        ) from None


def _load(index: Index, path: str, shape: type[_T]) -> _T:
    import yaml

    try:
        data = yaml.safe_load(read_text(index, path))
        _require_finite(data)
        return msgspec.convert(data or {}, shape)
    except (yaml.YAMLError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise IccoderError(f"Cannot read {path}: {' '.join(str(error).split())[:300]}. Correct the file.") from None


def _require_finite(data: Any) -> None:
    pending = [data]
    for _ in range(_MOST_GROUPS):
        if not pending:
            return
        item = pending.pop()
        members = item.values() if isinstance(item, dict) else item
        pending += [it for it in members if isinstance(it, dict | list)] if isinstance(item, dict | list) else []
    raise ValueError("its aliases repeat without end")


def _manifest(index: Index, path: str) -> _Manifest:
    return _load(index, path, _Manifest)


def _files(index: Index, path: str) -> list[tuple[str, _Scope]]:
    def within(entry: str | _Group, outer: _Scope) -> Iterator[tuple[str, _Scope]]:
        if isinstance(entry, str):
            folder = posixpath.dirname(path)
            matches = index.glob(joined(folder, entry)) if "*" in entry else []
            yield from ((name, outer) for name in [posixpath.relpath(it, folder or ".") for it in matches] or [entry])
            return
        if entry.flist:
            raise IccoderError(f"{path} has an flist, which is not read; name {entry.flist[0]} among the sources.")
        defines = {key: it for name, value in entry.defines.items() for key, it in macro(name, value, path).items()}
        scope = _Scope(
            (*outer.conditions, entry.target), (*outer.include_dirs, *entry.include_dirs), {**outer.defines, **defines}
        )
        for member in entry.files or ():
            yield from within(member, scope)

    sources = index.once(_manifest, path).sources
    return list(within(sources if isinstance(sources, _Group) else _Group(sources), _Scope()))


def _packages(index: Index, root: str, active: Collection[str]) -> tuple[list[str], list[str]]:
    """Manifests, each after those that it depends on; and a message for each that is not there."""
    pins, seen = _pins(index, posixpath.dirname(root)), {index.once(_manifest, root).package.name}
    order: list[str] = []
    absent: list[str] = []

    def visit(path: str) -> None:
        for name, given in (index.once(_manifest, path).dependencies or {}).items():
            wanted = given if isinstance(given, _Dependency) else _Dependency()
            if name in seen or not _applies(_Scope((wanted.target,)), active, path):
                continue
            seen.add(name)
            folder = pins.get(name) or (wanted.path and joined(posixpath.dirname(path), wanted.path))
            if found := _locate(index, root, name, folder):
                visit(found)
            elif folder:
                absent.append(
                    f"{path} depends on {name}, and the workspace has no {folder}/{MANIFEST}; check it out there, "
                    "or use a --workspace that holds both."
                )
            else:
                absent.append(f"{path} depends on {name}, which is not checked out; run `bender checkout`.")
        order.append(path)

    visit(root)
    return order, absent


def _pins(index: Index, folder: str) -> dict[str, str]:
    """The folders to which Bender.lock, and above it Bender.local, send dependencies."""
    found: dict[str, str] = {}
    for name in ("Bender.lock", "Bender.local"):
        if path := index.workspace.find_file(joined(folder, name)):
            pins = index.once(_load, path, _Pins)
            found |= {key: str(it.source["Path"]) for key, it in (pins.packages or {}).items() if "Path" in it.source}
            found |= {key: it.path for key, it in (pins.overrides or {}).items() if it.path}
    return {name: joined(folder, path) for name, path in found.items()}


def _locate(index: Index, root: str, name: str, folder: str) -> str | None:
    if folder and find_folder(index, folder):
        return index.workspace.find_file(joined(folder, MANIFEST))
    own = joined(posixpath.dirname(root), ".bender") + "/"
    candidates = index.once(_by_name).get(name, [])
    return min(candidates, key=lambda path: (not path.startswith(own), distance(root, path)), default=None)


def _by_name(index: Index) -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for path in index.named(MANIFEST):
        with suppress(IccoderError):
            table.setdefault(index.once(_manifest, path).package.name, []).append(path)
    return table
