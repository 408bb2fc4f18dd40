"""Seeded one-line bugs, made from the text alone and with no knowledge of the edits that the tracer tries."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from benchmark.designs import Bug, Design, Edit, read_source
from iccoder_agent.design.signal_roles import is_clock_name

Change = tuple[int, int, str]  # The start and end of the old text in its line, and the new text.

_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|^[ \t]*`(?:timescale|include)[^\n]*', re.S | re.M)
_NAME = r"(?<![\w'$.`])[A-Za-z_]\w*"
_TERM = rf"[!~]?{_NAME}(?:\[[^\[\]]*\])?(?![\w\[(])"
_DECLARATION = re.compile(r"\b(input|output|inout|wire|reg|logic|localparam|parameter)\b([^;\n]*)")
_KEYWORDS = {"input", "output", "inout", "wire", "reg", "logic", "signed", "integer", "int", "parameter"}
_ASSIGNMENT = re.compile(rf"(?:^|(?<=[):;])|(?<=else)|(?<=begin))\s*({_NAME}(?:\[[^\[\]]*\])*\s*<?=(?!=)[^;]*;)")
_OPERATORS = {
    "+": "-", "-": "+", "*": "+", "&": "| ^", "|": "& ^", "^": "| &", "&&": "||", "||": "&&", "==": "!=", "!=": "==",
    "<": "<= >", ">": ">= <", ">=": "> ==", "<<": ">>", ">>": "<<", ">>>": ">>",
}  # fmt: skip
_BASES = {"b": (2, "b"), "o": (8, "o"), "d": (10, "d"), "h": (16, "x")}


def candidate_bugs(design: Design, seed: int) -> Iterator[Bug]:
    """Every bug once, with the kinds taking turns so that the plentiful ones do not crowd out the rest."""
    by_kind: dict[str, list[Bug]] = defaultdict(list)
    for file in design.rtl_files():
        text = read_source(design.root / file)
        code = _NOT_CODE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)
        lines, peers = code.split("\n"), _peers(code)
        for number, (line, original) in enumerate(zip(lines, text.split("\n"), strict=True), 1):
            for kind, (start, end, new) in _changes(line, peers):
                edit = Edit(file, number, original[start:end], new, start)
                accepted = _branch_around(lines, number) if kind == "missing-statement" else [number]
                name = f"{file}:{number} {edit.old!r} -> {new!r}"
                by_kind[kind].append(Bug(name, kind, (edit,), frozenset((file, it) for it in accepted)))
    chance = random.Random(seed)
    piles = [chance.sample(pile, len(pile)) for pile in by_kind.values()]
    while piles := [pile for pile in piles if pile]:
        yield from (pile.pop() for pile in chance.sample(piles, len(piles)))


def _changes(line: str, peers: dict[str, list[str]]) -> Iterator[tuple[str, Change]]:
    for kind, find in _KINDS.items():
        yield from ((kind, change) for change in find(line))
    declares = _DECLARATION.search(line) and "=" not in line
    for name in () if declares else re.finditer(rf"{_NAME}\b(?!\s*(?:\[[^\]]*\])?\s*<?=(?!=))", line):
        yield from (("wrong-name", (*name.span(), other)) for other in peers.get(name[0], ()))


def _peers(code: str) -> dict[str, list[str]]:
    """For each name, a few others that were declared near it and with the same range."""
    groups: dict[tuple[bool, str], list[str]] = defaultdict(list)
    for keyword, rest in _DECLARATION.findall(code):
        bounds = "".join(re.findall(r"\[[^\]]*\]", rest)).replace(" ", "")
        names = re.findall(_NAME, re.sub(r"\[[^\]]*\]|=[^,]*", " ", rest))
        group = groups["param" in keyword, bounds]
        group += [name for name in names if name not in {*_KEYWORDS, *group} and not is_clock_name(name)]
    return {
        name: [other for other in group[max(0, index - 2) : index + 3] if other != name]
        for group in groups.values()
        for index, name in enumerate(group)
    }


def _branch_around(lines: list[str], number: int) -> range:
    """The lines from the `begin` before a statement to the `end` after it, unless it is a branch by itself."""
    if not _ASSIGNMENT.fullmatch(lines[number - 1].rstrip()):
        return range(number, number + 1)
    first = last = number
    while first > 1 and (first == number or _is_plain(lines[first - 1])):
        first -= 1
    while "begin" in lines[first - 1] and last < len(lines) and (last == number or _is_plain(lines[last - 1])):
        last += 1
    return range(first, last + 1)


def _is_plain(line: str) -> bool:
    return not line.strip() or bool(_ASSIGNMENT.fullmatch(line.rstrip()))


def _operators(line: str) -> Iterator[Change]:
    for found in re.finditer(r"[-+*&|^<>=!]+", line):
        yield from ((*found.span(), other) for other in _OPERATORS.get(found[0], "").split())


def _constants(line: str) -> Iterator[Change]:
    for found in re.finditer(r"(?<![\w'#])(?:(\d*)'s?([bodh]))?((?(2)[0-9a-f_]+|\d+))(?![\w'?.])", line, re.I):
        if line.count("[", 0, found.start()) == line.count("]", 0, found.start()):
            base, letter = _BASES[(found[2] or "d").lower()]
            value = int(found[3].replace("_", ""), base)
            for other in (value - 1, value + 1):
                if other >= 0 and other.bit_length() <= int(found[1] or 32):
                    yield *found.span(3), format(other, letter)


def _negations(line: str) -> Iterator[Change]:
    yield from ((*found.span(), "") for found in re.finditer(r"[!~](?=[\w(])", line))
    for found in re.finditer(rf"\bif\s*\(\s*(?={_NAME}\s*[)&|])|[=&|]\s*(?={_NAME}\s*[;?&|)])", line):
        yield found.end() - 1, found.end(), found[0][-1] + "~"


def _terms(line: str) -> Iterator[Change]:
    for found in re.finditer(rf"\s*(?<![&|])(?:&&?|\|\|?|\^|\+)\s*(?:{_TERM}|\([^()]*\))(?=\s*[;)&|^+])", line):
        yield *found.span(), ""


def _ranges(line: str) -> Iterator[Change]:
    if _DECLARATION.search(line):
        for found in re.finditer(r"(?<!\w)\[\s*([1-9]\d*)\s*:\s*0\s*\]", line):
            yield *found.span(1), str(int(found[1]) - 1)
        yield from ((*found.span(), "") for found in re.finditer(r"(?<!\$)\bsigned\b", line))


def _indices(line: str) -> Iterator[Change]:
    for found in re.finditer(r"(?<=\w)\[(\d+(?::\d+)?)\]", line):
        bounds = [int(bound) for bound in found[1].split(":")]
        step = -1 if min(bounds) else 1
        yield *found.span(1), ":".join(str(bound + step) for bound in bounds)


def _swaps(line: str) -> Iterator[Change]:
    for pattern in (r"\?\s*([^?:;()]+?)(\s*:\s*)([^?:;()]+?)\s*[;)]", r"\{([^{},]+)(,\s*)([^{},]+)\}"):
        for found in re.finditer(pattern, line):
            yield found.start(1), found.end(3), found[3] + found[2] + found[1]


def _omissions(line: str) -> Iterator[Change]:
    if not re.search(r"\b(?:for|assign|parameter|localparam|wire)\b", line):
        yield from ((*found.span(1), ";") for found in _ASSIGNMENT.finditer(line))


_KINDS: dict[str, Callable[[str], Iterator[Change]]] = {
    "wrong-operator": _operators,
    "wrong-constant": _constants,
    "negation": _negations,
    "lost-term": _terms,
    "width-sign": _ranges,
    "wrong-index": _indices,
    "swapped-operands": _swaps,
    "missing-statement": _omissions,
}
