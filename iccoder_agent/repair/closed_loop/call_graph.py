"""Which of a file's tasks and functions call which."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from graphlib import TopologicalSorter

SUBROUTINE = re.compile(r"\b(task|function)\b(?:[^;(\[]|\[[^\]]*\])*?(\w+)\s*(?:\([^;]*)?;(.*?)\bend\1\b", re.DOTALL)
PORT = re.compile(r"\b(?:input|output|inout)\b[^;]*;")
MODULE = re.compile(r"\b(?:module|package)\b.*?(?=\bend(?:module|package)\b)", re.DOTALL)
WORD = re.compile(r"\w+")
NOT_INLINED = " /*verilator no_inline_task*/ "
_FOR_HEADER = re.compile(r"\bfor\s*\([^;]*;[^;]*;")


def variable_type(of_function: str) -> str:
    kind = " ".join(of_function.split())
    return f"reg {kind}" if re.match(r"signed\b|\[|$", kind) else kind


class CallGraph:
    """Subroutines of one name, in several modules, count as one."""

    def __init__(self, masked: str) -> None:
        bodies: dict[str, str] = defaultdict(str)
        for found in SUBROUTINE.finditer(masked):
            bodies[found[2]] += found[3]
        self._bodies = {name: ";" + _FOR_HEADER.sub(")", body) for name, body in bodies.items()}
        self._words = {name: Counter(WORD.findall(body)) for name, body in bodies.items()}
        self.calls = {
            name: {it: own[it] for it in bodies if own[it] and it != name} for name, own in self._words.items()
        }

    @cached_property
    def order(self) -> list[str]:
        """Callees first. Recursion raises `CycleError`."""
        return list(TopologicalSorter(self.calls).static_order())

    @cached_property
    def sizes(self) -> dict[str, int]:
        """In words, with all that each calls."""
        sizes: dict[str, int] = {}
        for name in self.order:
            sizes[name] = self._words[name].total() + sum(count * sizes[it] for it, count in self.calls[name].items())
        return sizes

    def reaching(self, sign: re.Pattern[str], known: Iterable[str] = ()) -> set[str]:
        """Those that show the sign or are known, and their callers."""
        found = {*known, *(name for name, body in self._bodies.items() if sign.search(body))}
        while callers := {name for name, called in self.calls.items() if not found.isdisjoint(called)} - found:
            found |= callers
        return found

    def reached_from(self, names: Iterable[str]) -> set[str]:
        found = self.calls.keys() & names
        while called := {it for name in found for it in self.calls[name]} - found:
            found |= called
        return found
