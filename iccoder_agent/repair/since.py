"""Which of the changes since a revision broke the test, found by taking them back (delta debugging).

The testbench stays as it is now. A change is a run of lines, and one that touches only comments or spacing is none.
"""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, groupby

from iccoder_agent.design.expressions import Place
from iccoder_agent.design.scan import mask
from iccoder_agent.design.sources import Sources
from iccoder_agent.mutate.mutant import Mutant, Splice
from iccoder_agent.repair.candidate import Candidate
from iccoder_agent.repair.runner import Runner


@dataclass(frozen=True)
class Change:
    file: str
    lines: range  # As they are now. For a deletion, the line before it.
    undoing: Splice


class Bisection:
    """Cancellation arrives as `Cancelled`; `culprits` then holds the fewest changes so far whose undoing passes."""

    def __init__(self, runner: Runner, revision: str, old_texts: Mapping[str, str]) -> None:
        self._runner, self.revision = runner, revision
        self.changes = [it for path, old in old_texts.items() for it in _changes(runner.case.sources, path, old)]
        self.culprits: list[Change] = []
        self.verdict_then = ""  # With every change taken back.
        self.simulations = 0

    def run(self) -> None:
        if self.changes and self._passes_without(self.changes):
            self.culprits = self._fewest(self.changes, [])

    @property
    def places(self) -> list[Place]:
        return [(change.file, line) for change in self.culprits for line in change.lines]

    def undone(self, changes: list[Change]) -> Candidate:
        mutants = []
        for file, group in groupby(sorted(changes, key=lambda it: (it.file, it.undoing)), lambda it: it.file):
            own = list(group)
            lines = ", ".join(f"{it.lines[0]}" + (f"-{it.lines[-1]}" if len(it.lines) > 1 else "") for it in own)
            summary = f"line {lines} of {file} as at {self.revision}"
            mutants.append(Mutant("reverted", 1, file, tuple(it.undoing for it in own), own[0].lines[0], summary))
        return Candidate.of(self._runner.case.sources, mutants)

    def _fewest(self, changes: list[Change], also: list[Change]) -> list[Change]:
        """The test passes without `changes` and `also`, and fails without only `also`."""
        if len(changes) == 1:
            return changes
        first, second = changes[: len(changes) // 2], changes[len(changes) // 2 :]
        for half in (first, second):
            if self._passes_without([*also, *half]):
                return self._fewest(half, also)
        first = self._fewest(first, [*also, *second])
        return [*first, *self._fewest(second, [*also, *first])]

    def _passes_without(self, changes: list[Change]) -> bool:
        verdict = self._runner.patient(self.undone(changes).sources).verdict
        self.simulations, self.verdict_then = self.simulations + 1, self.verdict_then or verdict
        if verdict == "pass":
            self.culprits = min(changes, self.culprits or changes, key=len)
        return verdict == "pass"


def _changes(sources: Sources, path: str, old_text: str) -> Iterator[Change]:
    new_text = sources.files[path].text
    old, new = (_lines(text) for text in (old_text, new_text))
    starts = [0, *accumulate(map(len, new))]
    codes = (["".join(line.split()) for line in _lines(_without_comments(text))] for text in (old_text, new_text))
    old_code, new_code = codes
    for kind, old_from, old_to, first, last in difflib.SequenceMatcher(None, old_code, new_code, False).get_opcodes():
        runs = [(old_from, old_to, first, last)] if kind != "equal" else []
        if kind == "replace" and old_to - old_from == last - first:  # Edited in place, so each line can go alone.
            runs = [(old_from + at, old_from + at + 1, first + at, first + at + 1) for at in range(last - first)]
        for old_start, old_end, start, end in runs:
            if "".join(old_code[old_start:old_end]) != "".join(new_code[start:end]):
                lines = range(start + 1, end + 1) or range(max(1, start), max(1, start) + 1)
                yield Change(path, lines, Splice(starts[start], starts[end], "".join(old[old_start:old_end])))


def _lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [*(f"{line}\n" for line in whole), last]


def _without_comments(text: str) -> str:
    """Unlike `mask`, it keeps strings, since one may name a data file."""
    parts, position, kept = mask(text).split('"'), 0, []
    for number, part in enumerate(parts):
        kept.append(text[position : position + len(part)] if number % 2 else part)
        position += len(part) + 1
    return '"'.join(kept)
