"""The command lines in a Makefile or a shell script, worked out by reading alone.

Variables, make's conditionals and its simplest functions are followed. Whatever only a run could tell (the
environment, `$(shell)`, a loop's variable) becomes `UNKNOWN`, which spoils the word that it is in and no other.
"""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress

from iccoder_agent.design.index import Index
from iccoder_agent.design.projects.target import joined, read_text

UNKNOWN = "\ufffd"
_MOST_EXPANDED = 4_000_000  # Characters for one file, since a few lines can double a variable without end.
_MAKE_ASSIGNMENT = re.compile(r"(?:(?:export|override)\s+)?([\w.-]+)\s*(::?=|[?+!]?=)\s*(.*)")
_SHELL_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)
_SHELL_VARIABLE = re.compile(r"\$\{(\w+)(?::?-([^{}]*))?\}|\$(\w+)|%(\w+)%|\$\{[^}]*\}|\$\([^)]*\)|`[^`]*`|\$[@*]")
_OPENERS, _CLOSERS = ("if", "case", "for", "while"), ("fi", "esac", "done")

Command = tuple[str, list[str]]  # The folder that it runs in, and its words.


def is_makefile(path: str) -> bool:
    return posixpath.basename(path).lower() in ("makefile", "gnumakefile")


def commands(index: Index, path: str) -> list[Command]:
    folder = posixpath.dirname(path)
    if not is_makefile(path):
        content = read_text(index, path)
        if path.lower().endswith(".bat"):
            content = re.sub(r"(?im)^\s*set\s+(\w+)=(.*)", r'\1="\2"', content.replace("^\n", " ").replace("\\", "/"))
        return list(_shell(content, folder))
    with suppress(RecursionError, OverflowError):
        return [command for recipe in _Make(index, path).recipes() for command in _shell(recipe, folder)]
    return []


def _shell(script: str, folder: str) -> Iterator[Command]:
    variables: dict[str, str] = {}
    depth = 0

    def value(match: re.Match[str]) -> str:
        return variables.get(match[1] or match[3] or match[4], UNKNOWN if match[2] is None else match[2])

    for line in script.replace("\\\n", " ").split("\n"):
        for words in _split(_SHELL_VARIABLE.sub(value, line)[:_MOST_EXPANDED]):
            depth += (words[0] in _OPENERS) - (words[0] in _CLOSERS)
            while len(words) > 1 and words[0] in ("if", "then", "else", "do", "!", "export", "time", "exec"):
                words = words[1:]
            if len(words) == 1 and (assigned := _SHELL_ASSIGNMENT.fullmatch(words[0])):
                name, before = assigned[1], variables.get(assigned[1], "")
                if depth > 0:  # Only a run could tell whether this branch is taken.
                    variables[name] = f"{before} {UNKNOWN}" if before and before in assigned[3] else UNKNOWN
                else:
                    variables[name] = before + assigned[3] if assigned[2] else assigned[3]
            elif words[0] == "cd" and len(words) == 2:
                folder = folder if UNKNOWN in words[1] else joined(folder, words[1])
            else:
                yield folder, words


def _split(line: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words: list[str] = []
    with suppress(ValueError):  # A quote that closes on a later line.
        for word in [*lexer, ";"]:
            if word.strip(";&|<>()"):
                words.append(word)
            elif word and words:
                yield words
                words = []


class _Make:
    def __init__(self, index: Index, path: str) -> None:
        self._index, self._folder = index, posixpath.dirname(path)
        self._variables = {"CURDIR": ".", "PWD": "."}
        self._lines: list[tuple[str, str, str]] = []  # A recipe's line, after its rule's targets and prerequisites.
        self._seen: set[str] = set()
        self._room = _MOST_EXPANDED
        self._read(path)

    def recipes(self) -> Iterator[str]:
        for targets, needs, line in self._lines:
            first = [next(iter(words.split()), "") for words in (targets, needs)]
            self._variables |= {"@": first[0], "<": first[1], "^": needs, "+": needs, "?": needs, "*": UNKNOWN}
            yield self._expand(line).lstrip("@-+ \t")

    def _read(self, path: str) -> None:
        self._seen.add(path)
        branches: list[tuple[bool, bool]] = []  # Whether this branch is taken, and whether none after it can be.
        rule: tuple[str, str] | None = None
        content = re.sub(r"(?ms)^define\s.*?^endef", "", read_text(self._index, path))
        for raw in re.sub(r"\\\n\s*", " ", content).split("\n"):
            line = raw.partition("#")[0].strip()
            keyword, rest = re.findall(r"^([-\w]*)\s*(.*)", line)[0]
            is_live = all(taken for taken, _ in branches)
            if raw.startswith("\t") and rule:
                self._lines += [(*rule, raw)] if is_live else []
            elif keyword in ("ifdef", "ifndef", "ifeq", "ifneq"):
                branches.append(self._branch(line))
            elif keyword == "else" and branches:
                branches[-1] = (False, True) if branches[-1][1] else self._branch(rest) if rest else (True, True)
            elif keyword == "endif":
                del branches[-1:]
            elif not is_live:
                continue
            elif assignment := _MAKE_ASSIGNMENT.fullmatch(line):
                self._assign(*assignment.groups())
                rule = None
            elif keyword in ("include", "-include"):
                for name in self._expand(rest).split():
                    found = self._index.workspace.find_file(joined(self._folder, name))
                    if found and found not in self._seen:
                        self._read(found)
            elif ":" in line:
                targets, _, needs = self._expand(line).partition(":")
                rule = targets, needs.lstrip(":").partition("|")[0]

    def _branch(self, line: str) -> tuple[bool, bool]:
        keyword, rest = re.findall(r"^(\w*)\s*(.*)", self._expand(line))[0]
        if UNKNOWN in rest:
            return False, True
        sides = [side.strip(" \t\"'") for side in re.split(r""",|(?<=["'])\s+(?=["'])""", rest[1:-1], maxsplit=1)]
        holds = bool(self._variables.get(rest.strip())) if keyword.endswith("def") else sides[0] == sides[-1]
        taken = holds != keyword.startswith("ifn")
        return taken, taken

    def _assign(self, name: str, operator: str, value: str) -> None:
        if operator == "+=":
            self._variables[name] = f"{self._variables.get(name, '')} {value}".strip()
        elif operator != "?=" or name not in self._variables:
            self._variables[name] = UNKNOWN if operator == "!=" else self._expand(value) if ":" in operator else value

    def _expand(self, content: str) -> str:
        pieces, position = [], 0
        while 0 <= (start := content.find("$", position)) < len(content) - 1:
            pieces.append(content[position:start])
            if content[start + 1] in "({":
                position = _closing(content, start + 1) + 1
                pieces.append(self._reference(content[start + 2 : position - 1]))
            else:
                position = start + 2
                pieces.append("$" if content[start + 1] == "$" else self._reference(content[start + 1]))
        expanded = "".join([*pieces, content[position:]])
        self._room -= len(expanded) + 10
        if self._room < 0:
            raise OverflowError
        return expanded

    def _reference(self, inside: str) -> str:
        name, _, rest = self._expand(inside).partition(" ")
        if rest or inside.startswith(f"{name} "):
            return self._call(name, rest.lstrip())
        name, _, change = name.partition(":")
        value, (old, _, new) = self._expand(self._variables.get(name, "")), change.partition("=")
        if not change:
            return value
        return _substituted(old, new, value) if "%" in old else _substituted(f"%{old}", f"%{new}", value)

    def _call(self, function: str, given: str) -> str:
        first, second, third = [*given.split(",", 2), "", ""][:3]
        functions: dict[str, Callable[[], str]] = {
            "wildcard": lambda: " ".join(
                posixpath.relpath(path, self._folder or ".")
                for pattern in given.split()
                for path in self._index.glob(joined(self._folder, pattern))
            ),
            "subst": lambda: third.replace(first, second) if first else third,
            "patsubst": lambda: _substituted(first, second, third),
            "addprefix": lambda: " ".join(first.strip() + word for word in second.split()),
            "addsuffix": lambda: " ".join(word + first.strip() for word in second.split()),
            "if": lambda: UNKNOWN if UNKNOWN in first else second if first.strip() else third,
        }
        if function in ("strip", "abspath", "realpath", "sort"):
            return given.strip()
        if (function, given) == ("shell", "pwd"):
            return "."
        return functions[function]() if function in functions else UNKNOWN


def _closing(content: str, start: int) -> int:
    depth = 0
    for position in range(start, len(content)):
        depth += (content[position] in "({") - (content[position] in ")}")
        if not depth:
            return position
    return len(content)


def _substituted(pattern: str, replacement: str, words: str) -> str:
    start, _, end = pattern.strip().partition("%")
    return " ".join(
        replacement.strip().replace("%", word[len(start) : len(word) - len(end)])
        if word.startswith(start) and word.endswith(end)
        else word
        for word in words.split()
    )
