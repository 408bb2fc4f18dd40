"""The project files of a workspace, and what each says about which testbench."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from iccoder_agent.design.index import Index, distance
from iccoder_agent.design.projects import bender, fusesoc, quartus, scripts, vivado
from iccoder_agent.design.projects.target import Target, joined, read_text
from iccoder_agent.errors import IccoderError

_CHECKOUTS = (".bender", "fusesoc_libraries")
_VENDORED = re.compile(r"(?:^|/)(?:deps|dependencies|vendor|third[-_]?party|ext(?:ern(?:al)?)?|submodules)/")


@dataclass
class Simulations:
    """The simulation targets of FuseSoC cores."""

    by_bench: dict[str, list[Target]] = field(default_factory=lambda: defaultdict(list))
    broken: dict[str, str] = field(default_factory=dict)  # A core, or one of its targets → why it cannot run.
    undriven: list[str] = field(default_factory=list)  # Targets whose top has ports, and no bench to drive them.


@dataclass
class Claims:
    """The other project files, which define no tests but give settings to those that they list."""

    by_file: dict[str, list[tuple[str, str]]] = field(default_factory=lambda: defaultdict(list))  # → (file, target)
    tops: set[str] = field(default_factory=set)  # Files with a portless top that a vendor's tool simulates.
    packages: dict[str, str] = field(default_factory=dict)  # A folder → its Bender.yml.
    broken: dict[str, str] = field(default_factory=dict)


def simulations(index: Index) -> Simulations:
    found = Simulations()
    for path in (path for path in index.with_suffix(".core") if fusesoc.is_core(index, path)):
        with _recorded(found.broken, path):
            for name in fusesoc.simulation_targets(index, path):
                with _recorded(found.broken, f"{path}:{name}"):
                    _add_simulation(index, index.once(fusesoc.read, path, name), found)
    return found


def is_in_a_core(index: Index, bench: str) -> bool:
    """A look at the text alone, since FuseSoC takes most of a second to load."""
    return any(mentions(index, path, bench) for path in index.with_suffix(".core"))


def mentions(index: Index, path: str, bench: str) -> bool:
    with suppress(IccoderError):
        return posixpath.splitext(posixpath.basename(bench))[0] in index.once(read_text, path)
    return False


def claims(index: Index) -> Claims:
    found = Claims()
    for path in index.named(bender.MANIFEST):
        with _recorded(found.broken, path):
            bender.dependencies(index, path)  # Its lock files may be broken too.
            for file, name in bender.target_names(index, path).items():
                found.by_file[file].append((path, name))
            found.packages[posixpath.dirname(path)] = path
    for path in filter(scripts.is_script, index.files()):
        with suppress(IccoderError):  # Most scripts have nothing to do with a test.
            for file in index.once(scripts.compilations, path):
                found.by_file[file].append((path, file))
    for reader, suffix in ((vivado, ".xpr"), (quartus, ".qsf")):
        for path in index.with_suffix(suffix):
            with _recorded(found.broken, path):
                names = reader.target_names(index, path)
                targets = [index.once(reader.read, path, name) for name in names or [""]]
                owners = {file: target for target in targets[::-1] for file in target.listing.listed}
                owners |= {file: target for target in targets[::-1] for file in target.benches}
                for file, target in owners.items():
                    found.by_file[file].append((path, target.name))
                    top = target.benches.get(file)
                    if any(unit.name == top and not unit.has_ports and unit.uses for unit in index.units(file)):
                        found.tops.add(file)
    return found


def claimants(index: Index, bench: str) -> list[str]:
    """The targets that list a testbench, the one to follow first: the flow of an open simulator, then the nearest."""
    known = index.once(claims)

    def rank(claim: tuple[str, str]) -> tuple[bool, tuple[int, int]]:
        return claim[0].lower().endswith((".xpr", ".qsf")), distance(bench, claim[0])

    listed = sorted(known.by_file.get(bench, ()), key=rank)
    around = [known.packages[folder] for folder in _folders(bench) if folder in known.packages]
    return [f"{path}:{name}" if name else path for path, name in listed] or around[:1]


def dependency_of(index: Index, path: str) -> str | None:
    """The checked-out dependency that holds a file."""
    roots = index.once(_dependency_roots)
    return next((it for it in _folders(path) if it in roots or posixpath.basename(it) in _CHECKOUTS), None)


def submodules(index: Index) -> list[str]:
    with suppress(IccoderError):
        content = read_text(index, index.workspace.resolve(".gitmodules"))
        return [joined("", path.strip()) for path in re.findall(r"(?m)^\s*path\s*=(.+)", content)]
    return []


def _add_simulation(index: Index, target: Target, found: Simulations) -> None:
    is_declared, tops = fusesoc.names_a_tool(index, target.path, target.name), target.listing.tops
    if not target.benches and is_declared and tops:
        causes = " ".join(target.absent) or "Add its file to a fileset, or correct `toplevel`."
        raise IccoderError(f"No Verilog file of {target.spelled} defines its top, {tops[0]}. {causes}")
    for bench in target.benches:
        if bench in target.listing.listed and any(it.name == tops[0] and it.has_ports for it in index.units(bench)):
            found.undriven += [target.spelled] if is_declared else []
        else:
            found.by_bench[bench].append(target)


def _dependency_roots(index: Index) -> set[str]:
    needs = []
    for path in index.named(bender.MANIFEST):
        with suppress(IccoderError):
            needs += [(path, other) for other in bender.dependencies(index, path)]
    # The cores of one repository depend on each other too, and their targets are all its own.
    needs += [
        (target.path, other)
        for targets in index.once(simulations).by_bench.values()
        for target in targets
        for other in target.listing.lists
        if _VENDORED.search(other) or os.path.lexists(index.workspace.root / posixpath.dirname(other) / ".git")
    ]
    roots = {posixpath.dirname(other) for path, other in needs if posixpath.dirname(other) not in _folders(path)}
    return roots.union(submodules(index))


def _folders(path: str) -> list[str]:
    """From its own up to the root."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(len(parts) - 1, -1, -1)]


@contextmanager
def _recorded(broken: dict[str, str], name: str) -> Iterator[None]:
    try:
        yield
    except IccoderError as error:
        broken[name] = str(error)
