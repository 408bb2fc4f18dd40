"""One way to build a design, as a project file describes it."""

import posixpath
import re
from dataclasses import dataclass, field

from iccoder_agent.design.filelist import NATIVE_SUFFIXES, Listing
from iccoder_agent.design.foreign import IP_SUFFIXES, VHDL_SUFFIXES
from iccoder_agent.design.index import HEADER_SUFFIXES, SOURCE_SUFFIXES, Index
from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace import text
from iccoder_agent.workspace.settings import SimulatorName

_DATA_SUFFIXES = (".mem", ".hex", ".mif", ".coe", ".dat", ".data", ".txt", ".bin", ".csv", ".rom", ".vec", ".tv")


@dataclass
class Target:
    path: str  # The project file.
    name: str = ""
    listing: Listing = field(default_factory=Listing)
    benches: dict[str, str] = field(default_factory=dict)  # A file that it runs → the top, or "" for the file's own.
    plusargs: list[str] = field(default_factory=list)
    simulator: SimulatorName = "auto"
    duration: str = ""  # After which the project's own tool stops a run.
    absent: list[str] = field(default_factory=list)  # Why a module may be missing, and the next step.

    @property
    def spelled(self) -> str:
        return f"{self.path}:{self.name}" if self.name else self.path

    def add_file(self, index: Index, folder: str, spelled: str, kind: str = "") -> str | None:
        """Files it by `kind`, which is a suffix, or else by its own. None if it is not in the workspace."""
        kind, listing = kind or posixpath.splitext(spelled)[1].lower(), self.listing
        path = index.workspace.find_file(joined(folder, spelled))
        if path is None:
            if kind in SOURCE_SUFFIXES + HEADER_SUFFIXES + NATIVE_SUFFIXES + IP_SUFFIXES + VHDL_SUFFIXES:
                self.lacks(spelled)
        elif kind in SOURCE_SUFFIXES:
            listing.listed.append(path)
            listing.ordered.append(path)
        elif kind in NATIVE_SUFFIXES:
            listing.native.append(path)
        elif kind in HEADER_SUFFIXES:
            listing.include_folders.append(posixpath.dirname(path) or ".")
        elif kind in VHDL_SUFFIXES + IP_SUFFIXES:
            listing.unused.append(f"{path} ({'VHDL' if kind in VHDL_SUFFIXES else 'vendor IP'}, in {self.path})")
        elif kind in _DATA_SUFFIXES:
            listing.data_files.setdefault(posixpath.basename(path), path)
        return path

    def add_include_folder(self, index: Index, folder: str, spelled: str) -> None:
        if found := find_folder(index, joined(folder, spelled)):
            self.listing.include_folders.append(found)
        else:
            self.listing.unused.append(f"the include folder {spelled} ({self.path}, not in the workspace)")

    def lacks(self, spelled: str) -> None:
        self.absent.append(f"{self.path} lists {spelled}, which is not in the workspace; add it, or correct the path.")

    def file_defining(self, index: Index, module: str) -> str | None:
        return index.listed_definers(tuple(self.listing.listed)).get(module, [None])[-1]


def read_text(index: Index, path: str) -> str:
    return text.to_lf(text.decode(index.workspace.read_bytes(path), path))


def joined(folder: str, spelled: str) -> str:
    return posixpath.normpath(posixpath.join(folder, spelled.replace("\\", "/")))


def find_folder(index: Index, spelled: str) -> str | None:
    try:
        path = index.workspace.resolve(spelled)
    except IccoderError:
        return None
    return path if index.workspace.is_folder(path) else None


def macro(name: object, value: object, origin: str) -> dict[str, str]:
    """Both go onto a simulator's command line."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", str(name)) or "\0" in str(value):
        raise IccoderError(f"{origin} defines {name!r}, which is not a macro; correct its name.")
    return {str(name): "1" if value is None else str(int(value) if isinstance(value, bool) else value)}
