"""`.f` file lists, as the commercial simulators read them."""

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace import text
from iccoder_agent.workspace.paths import Workspace

LIST_SUFFIXES = (".f", ".flist", ".lst", ".vf", ".list", ".files")

_TOKEN = re.compile(r'/\*.*?\*/|(?://|\#)[^\n]*|((?:"[^"\n]*"|(?!(?<=\.v)//|(?<=\.sv)//)[^\s"])+)', re.DOTALL)
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|\((\w+)\)|(\w+))")
_SECRET_VARIABLE = re.compile(r"TOKEN|SECRET|PASSW|KEY|CREDENTIAL", re.IGNORECASE)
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
            name, assigned, content = self._expand(value).partition("=")
            self.listing.defines[name] = content.replace('\\"', '"') if assigned else "1"
        elif option in ("-I", "-incdir"):
            self.listing.include_folders += filter(None, [self._find(value)])
        elif option in ("-y", "-v"):
            self.listing.libraries += filter(None, [self._find(value)])
        elif option in _OPTIONS_WITH_A_VALUE:
            read_list(self.workspace, self._find(value) or self._missing(value), self.listing, self.chain)

    def _source(self, line: int, word: str, rest: list[tuple[int, str]]) -> None:
        spelled = word
        # A path with spaces is often left without quotes.
        while not self._is_file(spelled) and rest and rest[-1][0] == line and not re.search(r"\.s?vh?$", spelled):
            spelled += " " + rest.pop()[1]
        if "*" in spelled and (folder := self._find(posixpath.dirname(spelled.replace("\\", "/")) or ".")):
            matches = sorted((self.workspace.root / folder).glob(re.split(r"[/\\]", spelled)[-1]))
            self.listing.files += filter(None, (self.workspace.find_file(str(match)) for match in matches))
            return
        path = self._find(spelled) or self._missing(spelled)
        if path.lower().endswith(LIST_SUFFIXES):
            read_list(self.workspace, path, self.listing, self.chain)
        else:
            (self.listing.libraries if self.workspace.is_folder(path) else self.listing.files).append(path)

    def _is_file(self, spelled: str) -> bool:
        found = self._find(spelled)
        return bool(found and not self.workspace.is_folder(found))

    def _find(self, spelled: str) -> str | None:
        """Tools differ on what a path is relative to, so try this list's folder, its parents', then the root."""
        name = self._expand(spelled.replace('"', "")).replace("\\", "/")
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

    def _expand(self, word: str) -> str:
        def value(match: re.Match[str]) -> str:
            name = match[1] or match[2] or match[3]
            if _SECRET_VARIABLE.search(name):
                raise IccoderError(f"${name} looks like a secret, so a file list may not use it.")
            if name not in os.environ:
                raise IccoderError(f"the variable ${name} is not set; export it before starting iccoder-agent.")
            # A model can write a list and print a macro, so only values that cannot be secrets get through.
            found = os.environ[name]
            if not (re.fullmatch(r"\d{1,10}", found) or self._is_path_part(found, word)):
                raise IccoderError(f"${name} is neither a number nor a path in the workspace; write its value out.")
            return found

        return _VARIABLE.sub(value, word)

    def _is_path_part(self, value: str, word: str) -> bool:
        is_definition = "=" in word or not re.search(r"[/\\.]", _VARIABLE.sub("", word))
        if not is_definition:
            return True
        bases = (posixpath.dirname(self.chain[-1]), "")
        return any(os.path.exists(self.workspace.root / base / value) for base in bases)
