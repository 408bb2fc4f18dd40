"""A mutant: a change to the text, and the same change to the model where that is possible."""

import functools
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from iccoder_agent.design.expressions import Expr, Signal, indices
from iccoder_agent.design.model import Site
from iccoder_agent.design.sources import Sources

Variant = tuple[Site, Expr | None, Expr | None]  # A site with its new target and value.


class Splice(NamedTuple):
    """New text for a range of characters."""

    start: int
    end: int
    text: str


class Change(NamedTuple):
    """What a mutant makes of one site."""

    site: Site
    target: Expr | None
    value: Expr | None
    reads: set[Signal]


def changes_of(variants: Sequence[Variant], guards: Sequence[tuple[Site, Expr]]) -> Iterator[Change]:
    for site, condition in guards:
        yield Change(site, site.target, None, {*site.reads, *condition.reads()})
    for site, target, value in variants:
        inputs = [*([value] if value else []), *(indices(target) if target else [])]
        yield Change(site, target, value, {signal for part in inputs for signal in part.reads()})


@dataclass(frozen=True)
class Mutant:
    """The design with one small change, in one file."""

    operator: str  # The mutation operator that made it, such as "off by one".
    prior: float  # How likely an engineer is to have made the mistake that this undoes, from 0 to 1.
    file: str
    splices: tuple[Splice, ...]
    line: int
    summary: str
    # None if the design must be elaborated again, as for a declaration.
    variants: Callable[[], list[Variant]] | None = field(default=None, compare=False)
    # In their place, for a statement or branch that is put under a condition: its sites, each with that condition.
    guards: Callable[[], list[tuple[Site, Expr]]] | None = field(default=None, compare=False)

    def in_model(self) -> tuple[list[Variant], list[tuple[Site, Expr]]] | None:
        """Its variants and its guards. None if some instance lacks a name that it brings in."""
        try:
            return self.variants() if self.variants else [], self.guards() if self.guards else []
        except KeyError:
            return None

    def applied(self, sources: Sources) -> Sources:
        text = sources.files[self.file].text
        for start, end, new in sorted(self.splices, reverse=True):
            text = text[:start] + new + text[end:]
        return sources.with_texts({self.file: text})


def replacement(
    operator: str,
    prior: float,
    file: str,
    source: str,
    splices: list[Splice],
    variants: Callable[[], list[Variant]] | None = None,
) -> Mutant:
    """The mutant's line is that of the first character that really changes."""
    start, end, new = splices[0]
    old = source[start:end]
    same = sum(1 for _ in takewhile(bool, map(eq, old, new)))
    line = line_at(source, start + same)
    summary = f"`{brief(new)}` for `{brief(old)}`" if new else f"removing `{brief(old)}`"
    return Mutant(operator, prior, file, tuple(splices), line, summary, variants)


def line_at(source: str, offset: int) -> int:
    return bisect_left(_line_ends(source), offset) + 1


@functools.lru_cache(maxsize=16)
def _line_ends(source: str) -> list[int]:
    return [found.start() for found in re.finditer("\n", source)]


def brief(code: str) -> str:
    code = " ".join(code.split())
    return code if len(code) <= 60 else f"{code[:28]} … {code[-28:]}"
