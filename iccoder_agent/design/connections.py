"""Which nets each instance in a module reads and drives, from the text alone."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from iccoder_agent.design.scan import SUBROUTINE

_NAME = re.compile(r"(?<![\w$'`.])[A-Za-z_][\w$]*")
_DECLARATION = re.compile(r"\b(input|output|inout)\b((?:(?!\b(?:input|output|inout)\b)[^;])*)")
_NAMED = re.compile(r"\s*\.\s*(\w+|\*)\s*(?:\((.*)\))?\s*", re.DOTALL)
_OPENING = re.compile(r"\s*(#\s*)?(?:[\w$]+\s*(?:\[[^\]]*\]\s*)?)?\(")


@dataclass(frozen=True)
class Instance:
    module: str
    reads: frozenset[str]
    drives: frozenset[str]


def ports(module: str) -> dict[str, str]:
    """Name → direction, in order. `module` is its masked text, as are all texts here."""
    body = re.sub(r"\[[^\]]*\]|`\w+", " ", SUBROUTINE.sub("", module))
    directions = {
        names[-1]: declaration[1]
        for declaration in _DECLARATION.finditer(body)
        for item in _split(declaration[2], 0)[0]
        if (names := _NAME.findall(item.partition("=")[0]))
    }
    header = next(_argument_lists(re.sub(r"^\w+\s+[\w$]+", "", body), 0), [])
    listed = [names[-1] for item in header if (names := _NAME.findall(item.partition("=")[0]))]
    return {name: directions[name] for name in (*listed, *directions) if name in directions}


def instances(parent: str, modules: Mapping[str, Mapping[str, str]]) -> Iterator[Instance]:
    """`modules` gives the ports of those that are of interest."""
    for word in _NAME.finditer(parent):
        directions = modules.get(word[0])
        if directions is None or (items := next(_argument_lists(parent, word.end()), None)) is None:
            continue
        wired: dict[str, str] = {}
        for item, position in zip(items, [*directions, *[""] * len(items)], strict=False):
            if not (named := _NAMED.fullmatch(item)):
                wired[position] = item
            elif named[1] == "*":
                wired = {name: name for name in directions} | wired
            else:
                wired[named[1]] = named[1] if named[2] is None else named[2]
        nets = [(directions.get(port), net) for port, text in wired.items() for net in _NAME.findall(text)]
        reads = frozenset(net for direction, net in nets if direction != "output")
        yield Instance(word[0], reads, frozenset(net for direction, net in nets if direction != "input"))


def _argument_lists(text: str, position: int) -> Iterator[list[str]]:
    """The lists in brackets that follow a module's name, apart from its `#(…)`."""
    while opening := _OPENING.match(text, position):
        items, position = _split(text, opening.end())
        if not opening[1]:
            yield items


def _split(text: str, start: int) -> tuple[list[str], int]:
    """At commas, up to the bracket that closes the list. Also gives the position after that."""
    items, depth = [], 0
    for mark in re.compile(r"[(){},]|\Z").finditer(text, start):
        if depth == 0 and mark[0] in (",", ")", ""):
            items.append(text[start : mark.start()])
            start = mark.end()
            if mark[0] != ",":
                break
        elif mark[0] != ",":
            depth += 1 if mark[0] in ("(", "{") else -1
    return items, start
