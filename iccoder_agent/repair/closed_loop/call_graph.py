"""Which of a file's tasks and functions call which."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from graphlib import TopologicalSorter

SUBROUTINE = re.compile(r"\b(task|function)\b(?:[^;(\[]|\[[^\]]*\])*?(\w+)\s*(?:\([^;]*)?;(.*?)\bend\1\b", re.DOTALL)
WORD = re.compile(r"\w+")
NOT_INLINED = " /*verilator no_inline_task*/ "
_FOR_HEADER = re.compile(r"\bfor\s*\([^;]*;[^;]*;")


class CallGraph:
    """Subroutines of one name, in several modules, count as one. Recursion raises `CycleError`."""

    def __init__(self, masked: str) -> None:
        bodies: dict[str, str] = defaultdict(str)
        for found in SUBROUTINE.finditer(masked):
            bodies[found[2]] += found[3]
        self._bodies = {name: ";" + _FOR_HEADER.sub(")", body) for name, body in bodies.items()}
        words = {name: Counter(WORD.findall(body)) for name, body in bodies.items()}
        self.calls = {name: {it: own[it] for it in bodies if own[it] and it != name} for name, own in words.items()}
        self.order = list(TopologicalSorter(self.calls).static_order())  # Callees first.
        self.sizes: dict[str, int] = {}  # In words, with all that it calls.
        for name in self.order:
            called = sum(count * self.sizes[callee] for callee, count in self.calls[name].items())
            self.sizes[name] = words[name].total() + called

    def reaching(self, sign: re.Pattern[str], known: Iterable[str] = ()) -> set[str]:
        """Those that show the sign or are known, and their callers."""
        found = set(known)
        for name in self.order:
            if sign.search(self._bodies[name]) or not found.isdisjoint(self.calls[name]):
                found.add(name)
        return found

    def reached_from(self, names: set[str]) -> set[str]:
        found = names & self.calls.keys()
        for name in reversed(self.order):
            found.update(self.calls[name] if name in found else ())
        return found
