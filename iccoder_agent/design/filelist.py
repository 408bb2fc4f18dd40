"""`.f` file lists, as Icarus, Verilator and the commercial simulators read them.

An option is honoured, known to have no effect on a result, or named as unused. None is dropped in silence.
"""

import fnmatch
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields

from iccoder_agent.design.foreign import IP_SUFFIXES, VHDL_SUFFIXES, require_not_foreign
from iccoder_agent.design.literals import typed_literal
from iccoder_agent.design.scan import parse_timescale
from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace import text
from iccoder_agent.workspace.paths import Workspace

LIST_SUFFIXES = (".f", ".flist", ".lst", ".vf", ".list", ".files", ".filelist", ".scr", ".vc", ".cf", ".cmd")
NATIVE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".vlt")

_TOKEN = re.compile(r'/\*.*?(?:\*/|\Z)|(?://|\#)[^\n]*|((?:"[^"\n]*"|(?!(?<=\.[vf])//|(?<=\.sv)//)[^\s"])+)', re.DOTALL)
_SOURCE = re.compile(r"\.s?vh?$")
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|\((\w+)\)|(\w+))")
_SECRET_VARIABLE = re.compile(r"TOKEN|SECRET|PASS|PWD|KEY|CRED|AUTH|PIN|OTP|CODE", re.IGNORECASE)
_OTHER_LANGUAGES = VHDL_SUFFIXES + IP_SUFFIXES + NATIVE_SUFFIXES
_DEEPEST = 50
_MOST_WORDS_IN_A_PATH = 16
# Each tool's spelling → what it means. The value is the next word, or follows `=`.
_SPELLINGS = {
    spelling: meaning
    for meaning, spellings in {
        "list": "-f -F -c -file",
        "library": "-y -v",
        "suffix": "-Y -libext",
        "include": "-I -incdir",
        "define": "-D -define",
        "parameter": "-P -G -defparam -gpg",
        "timescale": "-timescale --timescale",
        "top": "-top -s --top --top-module",
        "log or library": "-l",
        "no effect": "-o -work -access -Mdir --Mdir -logfile -j",
    }.items()
    for spelling in spellings.split()
}
_PLUS_FORM = re.compile(r"(?:\+(incdir|define|libdir|libext|parameter|timescale)|-(pvalue))\+(.*)")
_PLUS_MEANINGS = {"incdir": "include", "libdir": "library", "libext": "suffix", "pvalue": "parameter"}
_JOINED = re.compile(r"(-[IDyY])(.+)|(-[PG])([\w.$]+=.*)|(-[-\w]+)=(.+)")
_NO_EFFECT = re.compile(
    r"-(?:sv|sverilog|v2k|full64|64(?:bit)?|quiet|q|notice|nologo|kdb|lca|debug\S*|W\S+|g20(?:05-sv|09|12)|-trace\S*|"
    r"-timing|-binary|-cc|-exe|-build)|\+(?:v2k|acc\S*|access\S*|vcs\+\S+|lint\S*)"
)


@dataclass
class Listing:
    """What a list, or any other description of a design, says."""

    files: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)  # Files and folders that are used only if needed.
    folders: list[str] = field(default_factory=list)  # Likewise, but their files of bare `define lines always count.
    listed: list[str] = field(default_factory=list)  # By a project file: like `folders`, which go first.
    library_suffixes: list[str] = field(default_factory=list)
    include_folders: list[str] = field(default_factory=list)
    defines: dict[str, str] = field(default_factory=dict)
    file_defines: dict[str, dict[str, str]] = field(default_factory=dict)  # Set only if that file is taken.
    parameters: dict[str, str] = field(default_factory=dict)  # `NAME` or `top.NAME` → a Verilog literal
    timescale: tuple[int, int] | None = None
    tops: list[str] = field(default_factory=list)
    lists: list[str] = field(default_factory=list)
    read_earlier: list[str] = field(default_factory=list)  # Lists that only offered their files.
    ordered: list[str] = field(default_factory=list)  # The files whose order a list has fixed.
    native: list[str] = field(default_factory=list)  # C++ and .vlt files, which only Verilator takes.
    data_files: dict[str, str] = field(default_factory=dict)  # The name that a run opens → the file.
    unused: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def extend(self, other: "Listing") -> None:
        """Where the two differ, `other` wins."""
        for item in fields(self):
            ours, theirs = getattr(self, item.name), getattr(other, item.name)
            if isinstance(ours, list):
                ours += theirs
            elif isinstance(ours, dict):
                ours |= theirs
        self.timescale = other.timescale or self.timescale


def tokens(content: str) -> Iterator[tuple[int, str]]:
    """Each word with its line; comments dropped, quotes kept."""
    line, position = 1, 0
    for match in _TOKEN.finditer(content):
        line += content.count("\n", position, match.start())
        position = match.start()
        if match[1] and match[1] != "\\":
            yield line, match[1]


def read_list(workspace: Workspace, path: str, listing: Listing, parents: tuple[str, ...] = ()) -> None:
    if path in parents:
        raise IccoderError(f"The file list {path} includes itself ({' → '.join((*parents, path))}); remove one -f.")
    if len(parents) > _DEEPEST:
        raise IccoderError(f"File lists are nested more than {_DEEPEST} deep; flatten them.")
    if path in listing.lists:
        return
    listing.lists.append(path)
    words = list(tokens(text.decode(workspace.read_bytes(path), path)))[::-1]
    reader = _Reader(workspace, (*parents, path), listing)
    while words:
        line, word = words.pop()
        try:
            reader.take(line, word, words)
        except IccoderError as error:
            raise IccoderError(f"{path}:{line}: {error}") from None


def read_words(workspace: Workspace, origin: str, given: Sequence[str], listing: Listing) -> None:
    """A compiler's arguments, found in the file `origin`. They were not written for us, so none is an error."""
    words = [*enumerate(filter(None, given))][::-1]
    reader = _Reader(workspace, (origin,), listing, has_lines=False)
    while words:
        position, word = words.pop()
        try:
            reader.take(position, word, words)
        except IccoderError:
            listing.unused.append(f"{word} ({origin})")


@dataclass
class _Reader:
    workspace: Workspace
    chain: tuple[str, ...]
    listing: Listing
    has_lines: bool = True

    def take(self, line: int, word: str, rest: list[tuple[int, str]]) -> None:
        place = f"{self.chain[-1]}:{line}" if self.has_lines else self.chain[-1]
        if word in _SPELLINGS:
            if not rest:
                raise IccoderError(f"{word} needs a value after it.")
            self._option(place, word, _SPELLINGS[word], rest.pop()[1])
        elif plus := _PLUS_FORM.fullmatch(word):
            name = plus[1] or plus[2]
            for value in re.findall(r'(?:"[^"]*"|[^+])+', plus[3]):
                self._option(place, f"+{name}+", _PLUS_MEANINGS.get(name, name), value)
        elif (joined := _JOINED.fullmatch(word)) and (parts := [*filter(None, joined.groups())])[0] in _SPELLINGS:
            self._option(place, parts[0], _SPELLINGS[parts[0]], parts[1])
        elif not word.startswith(("-", "+")):
            self._source(line, word, rest)
        elif not _NO_EFFECT.fullmatch(word):
            while word[0] == "-" and rest and rest[-1][0] == line and self._is_value(rest[-1][1]):
                word += f" {rest.pop()[1]}"
            self.listing.unused.append(f"{word} ({place})")

    def _is_value(self, word: str) -> bool:
        """Of an option that we do not know. A misspelt source must not be taken for one."""
        is_named_as_file = _SOURCE.search(word) or word.lower().endswith(LIST_SUFFIXES + _OTHER_LANGUAGES)
        return word[0] not in "-+" and not is_named_as_file

    def _option(self, place: str, option: str, meaning: str, value: str) -> None:
        listing, (name, assigned, content) = self.listing, value.partition("=")
        if meaning == "define":
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                raise IccoderError(f"{name!r} is not a macro name; write +define+NAME or +define+NAME=VALUE.")
            listing.defines[name] = self._printable(content) if assigned else "1"
        elif meaning == "parameter" and content:
            listing.parameters[name.strip("/").replace("/", ".")] = typed_literal(self._printable(content))
        elif meaning == "timescale":
            listing.timescale = parse_timescale(value.strip('"'))
            if listing.timescale is None:
                raise IccoderError(f"{value!r} is not a timescale; write it like 1ns/1ps.")
        elif meaning == "include" and (found := self._find(value)):
            listing.include_folders.append(found)
        elif meaning == "library" and (found := self._find(value)):
            listing.libraries.append(found)
            listing.ordered.append(found)
        elif meaning == "log or library":  # A library to Icarus, and a log to the others.
            listing.libraries += [found] if _SOURCE.search(value) and (found := self._find(value)) else []
        elif meaning == "suffix":
            listing.library_suffixes += value.lower().split(",")
        elif meaning == "top":
            listing.tops.append(value.rpartition(".")[2])  # Without its library, as in work.tb.
        elif meaning == "list":
            read_list(self.workspace, self._find(value) or self._missing(value), listing, self.chain)
        elif meaning != "no effect":
            why = "" if meaning == "parameter" else ", not in the workspace"
            listing.unused.append(f"{option}{'' if option[-1] == '+' else ' '}{value} ({place}{why})")

    def _printable(self, content: str) -> str:
        return _VARIABLE.sub(self._printable_value, content).replace('\\"', '"')

    def _source(self, line: int, word: str, rest: list[tuple[int, str]]) -> None:
        spelled = self._whole_path(line, word, rest)
        found = self._matches(spelled) if "*" in spelled else [*filter(None, [self._find(spelled)])]
        for path in found or [self._missing(spelled)]:
            self._file(path)

    def _file(self, path: str) -> None:
        require_not_foreign(path)
        if path.lower().endswith(NATIVE_SUFFIXES):
            self.listing.native.append(path)
        elif path.lower().endswith(LIST_SUFFIXES):
            read_list(self.workspace, path, self.listing, self.chain)
        elif self.workspace.is_folder(path):
            self.listing.folders.append(path)
        else:
            self.listing.files.append(path)
            self.listing.ordered.append(path)

    def _whole_path(self, line: int, word: str, rest: list[tuple[int, str]]) -> str:
        """A path with spaces is often left without quotes."""
        words = [word]
        for number, following in reversed(rest[-_MOST_WORDS_IN_A_PATH:]):
            if number != line or following[0] == "+" or self._is_file(" ".join(words)) or _SOURCE.search(words[-1]):
                break
            words.append(following)
        del rest[len(rest) - len(words) + 1 :]
        return " ".join(words)

    def _matches(self, spelled: str) -> list[str]:
        parent, pattern = posixpath.split(spelled.replace('"', "").replace("\\", "/"))
        folder = self._find(parent or ".")
        if folder is None or not self.workspace.is_folder(folder):
            return []
        inside = (path for path in self.workspace.walk(folder) if (posixpath.dirname(path) or ".") == folder)
        return [self.workspace.resolve(path) for path in inside if fnmatch.fnmatch(posixpath.basename(path), pattern)]

    def _is_file(self, spelled: str) -> bool:
        found = self._find(spelled)
        return bool(found and not self.workspace.is_folder(found))

    def _find(self, spelled: str) -> str | None:
        """Tools differ on what a path is relative to, so try this list's folder, its parents', then the root."""
        name = _VARIABLE.sub(_value, spelled.replace('"', "")).replace("\\", "/")
        for base in (*(posixpath.dirname(path) for path in reversed(self.chain)), ""):
            try:
                path = self.workspace.resolve(posixpath.join(base, name))
            except IccoderError:
                continue
            if os.path.exists(self.workspace.root / path):
                return path
        return None

    def _missing(self, spelled: str) -> str:
        # As spelled, because the value of a variable is not for the model to see.
        raise IccoderError(f"{spelled} is not in the workspace, from the list's folder or the root; correct the path.")

    def _printable_value(self, variable: re.Match[str]) -> str:
        """A model can write a list and print a macro, so only values that cannot be secrets get into one."""
        if re.fullmatch(r"[0-9]{1,5}", value := _value(variable)) and not _SECRET_VARIABLE.search(variable[0]):
            return value
        if value and (path := self._find(variable[0])):
            return path
        raise IccoderError(f"{variable[0]} may not go into a macro, since it could be a secret; write its value out.")


def _value(variable: re.Match[str]) -> str:
    name = variable[1] or variable[2] or variable[3]
    if name not in os.environ:
        raise IccoderError(f"the variable ${name} is not set; export it before starting iccoder-agent.")
    return os.environ[name]
