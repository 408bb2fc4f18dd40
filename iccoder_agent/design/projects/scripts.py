"""What a project's own Makefile or run script gives the compiler. A target's name is the testbench's path."""

import posixpath
import re
from collections import defaultdict
from contextlib import suppress

from iccoder_agent.design.filelist import Listing, read_words
from iccoder_agent.design.index import SOURCE_SUFFIXES, Index
from iccoder_agent.design.projects.commands import UNKNOWN, commands, is_makefile
from iccoder_agent.design.projects.target import Target, joined, read_text
from iccoder_agent.errors import IccoderError

_COMPILER = re.compile(r"iverilog(?:-[\d.]+|\.exe)?|verilator|vcs|vlog|xrun|irun|ncverilog")


def is_script(path: str) -> bool:
    return is_makefile(path) or path.lower().endswith((".sh", ".bash", ".bat", ".do"))


def python_runners(index: Index) -> dict[str, list[str]]:
    """A source's base name → the Python scripts that name it and call Icarus. Their commands cannot be read."""
    table = defaultdict(list)
    for path in index.with_suffix(".py"):
        with suppress(IccoderError):
            if "iverilog" in (content := read_text(index, path)):
                for name in set(re.findall(r"[\w-]+\.s?v\b", content)):
                    table[name].append(path)
    return table


def read(index: Index, path: str, bench: str) -> Target:
    """Of several commands that compile the testbench, only what all of them say is plainly its own."""
    found = index.once(compilations, path).get(bench)
    if not found:
        raise IccoderError(f"No command in {path} compiles {bench or 'a named testbench'}; name the sources instead.")
    first, target = found[0], Target(path, bench)
    listing = target.listing
    listing.defines = {k: v for k, v in first.defines.items() if all(it.defines.get(k) == v for it in found)}
    listing.parameters = {k: v for k, v in first.parameters.items() if all(it.parameters.get(k) == v for it in found)}
    listing.include_folders, listing.libraries = first.include_folders, first.libraries
    listing.library_suffixes, listing.lists, listing.timescale = first.library_suffixes, first.lists, first.timescale
    listing.listed = listing.ordered = first.files
    listing.tops = first.tops if all(it.tops == first.tops for it in found) else []
    varying = {name for it in found for name in it.defines} - listing.defines.keys()
    varying |= {name for it in found for name in it.parameters} - listing.parameters.keys()
    listing.unused = [*first.unused, *(f"{name} (only some commands of {path} set it so)" for name in sorted(varying))]
    return target


def compilations(index: Index, path: str) -> dict[str, list[Listing]]:
    """For each file with a portless module, what each command that makes it a top says."""
    table = defaultdict(list)
    content = read_text(index, path)
    for folder, words in commands(index, path) if _COMPILER.search(content) or "include" in content else ():
        if not _COMPILER.fullmatch(posixpath.basename(words[0])) or {"--lint-only", "-E", "-tnull"} & set(words):
            continue
        listing = _listing(index, path, folder, words[1:])
        for file in listing.files if not any(it.endswith((".cpp", ".cc")) for it in words) else ():
            portless = {unit.name for unit in index.units(file) if unit.is_module and not unit.has_ports}
            if portless & set(listing.tops or portless):
                table[file].append(listing)
    return table


def _listing(index: Index, path: str, folder: str, words: list[str]) -> Listing:
    origin, listing = joined(folder, posixpath.basename(path)), Listing()
    listing.lists.append(origin)
    # A `$` would be read as a variable of our own environment.
    known = [word.replace("$", UNKNOWN) for word in words]
    read_words(index.workspace, origin, known, listing)
    listing.files = [it for it in listing.files if it.lower().endswith(SOURCE_SUFFIXES)]
    listing.tops = [top for top in listing.tops if UNKNOWN not in top]
    listing.unused = [it.replace(UNKNOWN, "…") for it in listing.unused]
    for values in (listing.defines, listing.parameters):
        for name in [name for name, value in values.items() if UNKNOWN in name + value]:
            del values[name]
            listing.unused.append(f"{name.replace(UNKNOWN, '…')} ({path} computes its value)")
    return listing
