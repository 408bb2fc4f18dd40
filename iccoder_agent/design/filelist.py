"""`.f` file lists, as the commercial simulators read them."""

import fnmatch
import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace import text
from iccoder_agent.workspace.paths import Workspace

LIST_SUFFIXES = (".f", ".flist", ".lst", ".vf", ".list", ".files")

_TOKEN = re.compile(r'/\*.*?(?:\*/|\Z)|(?://|\#)[^\n]*|((?:"[^"\n]*"|(?!(?<=\.[vf])//|(?<=\.sv)//)[^\s"])+)', re.DOTALL)
_SOURCE = re.compile(r"\.s?vh?$")
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|\((\w+)\)|(\w+))")
_SECRET_VARIABLE = re.compile(r"TOKEN|SECRET|PASS|PWD|KEY|CRED|AUTH|PIN|OTP|CODE", re.IGNORECASE)
_OTHER_LANGUAGES = (".vhd", ".vhdl", ".c", ".cc", ".cpp")
_DEEPEST = 50
_MOST_WORDS_IN_A_PATH = 16
_OPTIONS_WITH_A_VALUE = {"-f", "-F", "-c", "-file", "-y", "-v", "-I", "-incdir", "-D", "-define"}
_IGNORED_WITH_A_VALUE = {"-top", "-s", "-l", "-o", "-work", "-timescale", "-access", "-P", "--top-module"}


@dataclass
class Listing:
    files: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)  # Files and folders that are used only if needed.
    include_folders: list[str] = field(default_factory=list)
    defines: dict[str, str] = field(default_factory=dict)
    lists: list[str] = field(default_factory=list)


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


@dataclass
class _Reader:
    workspace: Workspace
    chain: tuple[str, ...]
    listing: Listing

    def take(self, line: int, word: str, rest: list[tuple[int, str]]) -> None:
        if word in _OPTIONS_WITH_A_VALUE or word in _IGNORED_WITH_A_VALUE:
            if not rest:
                raise IccoderError(f"{word} needs a value after it.")
            self._option(word, rest.pop()[1])
        elif word.startswith(("+incdir+", "+define+", "+libdir+")):
            option = {"incdir": "-I", "define": "-D", "libdir": "-y"}[word[1:7]]
            for value in re.findall(r'(?:"[^"]*"|[^+])+', word[8:]):
                self._option(option, value)
        elif word.startswith(("-I", "-D", "-y")):
            self._option(word[:2], word[2:])
        elif not word.startswith(("-", "+")):
            self._source(line, word, rest)

    def _option(self, option: str, value: str) -> None:
        if option in ("-D", "-define"):
            name, assigned, content = value.partition("=")
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                raise IccoderError(f"{name!r} is not a macro name; write +define+NAME or +define+NAME=VALUE.")
            content = _VARIABLE.sub(self._printable_value, content)
            self.listing.defines[name] = content.replace('\\"', '"') if assigned else "1"
        elif option in ("-I", "-incdir"):
            self.listing.include_folders += filter(None, [self._find(value)])
        elif option in ("-y", "-v"):
            self.listing.libraries += filter(None, [self._find(value)])
        elif option in _OPTIONS_WITH_A_VALUE:
            read_list(self.workspace, self._find(value) or self._missing(value), self.listing, self.chain)

    def _source(self, line: int, word: str, rest: list[tuple[int, str]]) -> None:
        spelled = self._whole_path(line, word, rest)
        if "*" in spelled:
            self.listing.files += self._matches(spelled) or [self._missing(spelled)]
            return
        path = self._find(spelled) or self._missing(spelled)
        if path.lower().endswith(_OTHER_LANGUAGES):
            raise IccoderError(f"{spelled} is not Verilog, so Icarus cannot compile it; use a list without it.")
        if path.lower().endswith(LIST_SUFFIXES):
            read_list(self.workspace, path, self.listing, self.chain)
        else:
            (self.listing.libraries if self.workspace.is_folder(path) else self.listing.files).append(path)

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
