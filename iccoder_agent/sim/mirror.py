"""The folder that a simulation runs in. It looks like the workspace, but whatever is written stays in the run folder.

A program has one current folder for reads and writes, and a plain run could have been started in any of
`Sources.data_folders`. So the mirror overlays those, the likeliest on top, a few levels down in the run folder to leave
room for `../data/a.hex`. A file that the program names is copied. If it makes up names as it runs, the rest of the
workspace is laid out too, by `overlay`.
"""

import os
import posixpath
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.leftovers import make_safe
from iccoder_agent.sim.data_files import data_file, placed_file, spellings
from iccoder_agent.sim.overlay import Overlay
from iccoder_agent.sim.staging import real_name
from iccoder_agent.workspace import protection, text
from iccoder_agent.workspace.paths import Signature, Workspace, signature

DUMP_NAME = "dump.vcd"  # vvp's default, so it holds even if the testbench starts the dump before we do.
_LEAST_DEPTH = 2
_MOST_CLIMBS = 16
_BOMS = (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")
_SUFFIX_IN_A_STRING = re.compile(r"""(\.\w{1,12})["']""")


@dataclass(frozen=True)
class FileUse:
    """What a program can do to files."""

    loaded: tuple[str, ...] = ()  # By `$readmemh`, which takes only text.
    opened: tuple[str, ...] = ()  # For reading, as bytes.
    written: tuple[str, ...] = ()
    computed: tuple[str, ...] = ()  # The tasks whose file name is not a literal, and what those may do:
    may_load: bool = False
    may_open: bool = False
    may_write: bool = False
    strings: tuple[str, ...] = ()  # With such tasks, every string in the program, since any may be a name.

    @property
    def named(self) -> tuple[str, ...]:
        return *self.loaded, *self.opened, *self.written

    def __or__(self, other: "FileUse") -> "FileUse":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return FileUse(*(ours + theirs if isinstance(ours, tuple) else ours or theirs for ours, theirs in pairs))

    def is_only_loaded(self, name: str) -> bool:
        if name in self.opened or name in self.written:
            return False
        return name in self.loaded or not self.may_open


@dataclass
class Mirror:
    top: Path
    cwd: Path
    readable: list[str] = field(default_factory=list)  # Workspace paths that the links lead to.
    copies: dict[str, Signature] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def written(self) -> list[Path]:
        """Removes what was only mirrored, and returns what the testbench wrote. The whole run folder is then safe."""
        make_safe(self.top.parent)
        return sorted(map(Path, self._sweep(str(self.top))))

    def _sweep(self, folder: str) -> list[str]:
        found = []
        with suppress(OSError):
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    found += self._sweep(entry.path)
                elif self.copies.get(entry.path) != signature(entry.stat()):
                    found.append(entry.path)
                else:
                    os.unlink(entry)
            os.rmdir(folder)
        return found

    def keep_as_copy(self, place: str) -> None:
        os.utime(place, ns=(0, 0))  # So that even a write within the same clock tick is noticed.
        self.copies[place] = signature(os.stat(place))


def build_mirror(
    workspace: Workspace, sources: Sources, use: FileUse, plusargs: list[str], folder: Path, cancel: Cancel
) -> Mirror:
    mirror = Mirror(folder / "work", folder.joinpath("work", *_levels(sources)))
    mirror.cwd.mkdir(parents=True)
    values = [argument.partition("=")[2] for argument in plusargs] if use.computed else []
    placed = sources.data_files if use.computed else ()
    for name in dict.fromkeys((*use.named, *use.strings, *filter(None, values), *placed)):
        with suppress(OSError, IccoderError):  # The simulator then reports the file as missing.
            _bring(workspace, sources, use, name, mirror)
    if use.computed:
        texts = [*(source.text for source in sources.files.values()), *(f'{it}"' for it in (*values, *use.strings))]
        # A link cannot be written through, so what may be a target is copied: any kind of file that a string names.
        targets = {found for it in texts for found in _SUFFIX_IN_A_STRING.findall(it)} if use.may_write else set()
        overlay = Overlay(workspace, cancel, with_files=use.may_load or use.may_open, copied_suffixes=targets)
        for base in sources.data_folders:
            overlay.lay(base, mirror.cwd, len(_levels(sources)), reserved=DUMP_NAME)
        mirror.readable = overlay.readable
        for place in overlay.copies:
            mirror.keep_as_copy(place)
    return mirror


def stays_inside(workspace: Workspace, sources: Sources, name: str) -> bool:
    """Whether a literal name leads only into the mirror."""
    return _route(workspace, name, len(_levels(sources))) is not None


def _levels(sources: Sources) -> list[str]:
    """As many as a name can climb from a data folder without leaving the workspace."""
    climbs = (min(name.split("/").count(".."), _MOST_CLIMBS) for name in sources.data_files)
    depth = max(_LEAST_DEPTH, *(folder.count("/") + 1 for folder in sources.data_folders), *climbs)
    return [chr(ord("a") + level % 26) for level in range(depth)]


def _route(workspace: Workspace, literal: str, depth: int) -> str | None:
    name = real_name(literal)
    if name.startswith("/") and name != literal:
        with suppress(IccoderError):
            name = workspace.resolve(name)
    climbs = posixpath.normpath(name).split("/").count("..")
    # An alias is a symlink, so a `..` after one would climb from somewhere else.
    through_alias = any(real_name(part) != part for part in name.lower().split("/"))
    return None if name.startswith("/") or "\0" in name or climbs > depth or through_alias else name


def _bring(workspace: Workspace, sources: Sources, use: FileUse, name: str, mirror: Mirror) -> None:
    if (route := _route(workspace, name, len(_levels(sources)))) is None:
        # A path on the author's machine. The program knows it only by its alias, so the file can go there.
        if real_name(name) != name and placed_file(sources, name) and (source := data_file(workspace, sources, name)):
            _copy(workspace, source, str(mirror.cwd / name), use.is_only_loaded(name), mirror)
        return
    source, place = data_file(workspace, sources, name), os.path.normpath(mirror.cwd / route)
    if source or name in use.written:
        step = str(mirror.cwd)
        for part in route.split("/")[:-1]:  # The kernel follows `tb/../data` step by step, so each must exist.
            os.makedirs(step := os.path.normpath(os.path.join(step, part)), exist_ok=True)
    if source and place not in mirror.copies and place != str(mirror.cwd / DUMP_NAME):
        _copy(workspace, source, place, use.is_only_loaded(name), mirror)
        if name not in use.written:
            mirror.notes += _choice_note(workspace, sources, name, source)
    if real_name(name) != name:
        (mirror.cwd / name).symlink_to(os.path.relpath(place, mirror.cwd))


def _choice_note(workspace: Workspace, sources: Sources, name: str, used: str) -> list[str]:
    others = sorted({workspace.resolve(path) for path in spellings(workspace, sources, name)} - {used})
    return [f"{real_name(name)} was read from {used}, not from {' or '.join(others[:3])}."] if others else []


def _copy(workspace: Workspace, source: str, place: str, is_memory_text: bool, mirror: Mirror) -> None:
    with workspace.open(source) as original:
        start = original.read(1 << 16)
        if protection.looks_like_private_key(start):
            return
        # $readmemh stops with an error at a BOM, and its comments end only at LF. All else goes byte for byte.
        if is_memory_text and (start.startswith(_BOMS) or (b"\r" in start and b"\n" not in start)):
            start += original.read()
            with suppress(IccoderError):
                start = text.decode(start, source).encode()
        elif start.startswith(_BOMS[0]):
            mirror.notes.append(f"{source} starts with a byte order mark, which the testbench reads as data.")
        with open(place, "wb") as copy:
            copy.write(start)
            shutil.copyfileobj(original, copy)
            copy.write(b"\n" if is_memory_text else b"")  # Verilator 5.006 drops a last word that no line end follows.
    mirror.keep_as_copy(place)
