"""Mutants of priority: a branch of an `else if` chain goes ahead of others, two branches no longer exclude each other,
or two statements that assign the same register change places.

No switch can stand around a chain's text, so each comes with a stand-in: a mutant that behaves alike and can have one.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from iccoder_agent.design.expressions import Signal, operation
from iccoder_agent.design.model import Site
from iccoder_agent.design.scan import mask
from iccoder_agent.mutate.mutant import Mutant, Splice, Variant, brief, line_at
from iccoder_agent.mutate.statements import StatementMutator, is_mutable
from iccoder_agent.mutate.surroundings import Surroundings

_HOISTING, _SEPARATING = 0.75, 0.7  # Priors. They only count where two conditions did hold at once.
_FARTHEST = 4  # Branches that one may go ahead of.
_IF = re.compile(r"\bif\s*\(\s*$")
_ELSE = re.compile(r"\s*(else\b\s*)")


class _Arm(NamedTuple):
    test: Site
    start: int  # Of its `if`.
    body: int
    end: int


def reorderings(around: Surroundings) -> Iterator[tuple[Mutant, Mutant]]:
    """Each with its stand-in. Their variants differ from the design when both conditions hold."""
    mutator = StatementMutator(around)
    for file, source in around.sources.files.items():
        masked = mask(source.text)
        chains = _chains(around, mutator, file, masked)
        alone = sorted(
            (it[0] for it in chains if len(it) == 1 and not _ELSE.match(masked, it[0].end)), key=lambda it: it.start
        )
        for first, second in pairwise(alone):
            if not masked[first.end : second.start].strip() and first.test.guards == second.test.guards:
                yield from _swapped(first, second, around, mutator)
        for chain in chains:
            for last in range(1, len(chain)):
                for ahead in range(max(0, last - _FARTHEST), last):
                    yield _hoisted(chain[ahead : last + 1], around, mutator)
            if (
                len(chain) == 2
                and not _ELSE.match(masked, chain[1].end)
                and (word := _ELSE.match(masked, chain[0].end))
            ):
                (one, other), text = chain, source.text
                summary = f"`if` for `else if` before `{brief(around.text(other.test.span))}`"
                mutant = replace(_hoisted(chain, around, mutator)[0], prior=_SEPARATING, summary=summary)
                both = f"begin {text[one.body : one.end]} {text[other.start : other.end]} end"
                yield (
                    replace(mutant, splices=(Splice(*word.span(1), ""),), line=line_at(text, word.start(1))),
                    replace(mutant, splices=(Splice(one.body, one.end, both),)),
                )


def _swapped(
    first: _Arm, second: _Arm, around: Surroundings, mutator: StatementMutator
) -> Iterator[tuple[Mutant, Mutant]]:
    """Of two `<=` the later wins, so it is enough that the first runs again after the second."""

    def assigned(arm: _Arm) -> set[Signal]:
        inside = (it for it in arm.test.process.sites if (arm.test, True) in it.guards and not it.blocking)
        return {signal for site in inside for signal in site.writes}

    if assigned(first) & assigned(second):
        text = around.sources.files[first.test.span.file].text
        summary = f"letting `{brief(around.text(first.test.span))}` override `{brief(around.text(second.test.span))}`"
        mutant = replace(_hoisted([first, second], around, mutator)[0], summary=summary)
        both = f"begin {text[second.body : second.end]} {text[first.start : first.end]} end"
        yield mutant, replace(mutant, splices=(Splice(second.body, second.end, both),))


def _chains(around: Surroundings, mutator: StatementMutator, file: str, masked: str) -> list[list[_Arm]]:
    chains: list[list[_Arm]] = []
    by_next_start: dict[int, list[_Arm]] = {}
    for gap in around.model.sites:
        if gap.kind != "gap" or not gap.insert_at or gap.insert_at.file != file or not gap.guards:
            continue
        (test, is_taken), body = gap.guards[-1], gap.insert_at
        opening = _IF.search(masked, max(0, test.span.start - 40), test.span.start)
        is_bare_if = masked.startswith("if", body.start)  # Moved, it could capture an `else`.
        if is_taken and opening and is_mutable(test) and mutator.copies(test)[0] is test and not is_bare_if:
            chain = by_next_start.get(opening.start(), [])
            chains += [] if chain else [chain]
            chain.append(_Arm(test, opening.start(), body.start, body.end))
            if following := _ELSE.match(masked, body.end):
                by_next_start[following.end()] = chain
    return chains


def _hoisted(arms: list[_Arm], around: Surroundings, mutator: StatementMutator) -> tuple[Mutant, Mutant]:
    """The last of them goes first."""
    *others, last = arms
    file, condition = last.test.span.file, around.text(last.test.span)
    text = around.sources.files[file].text

    def variants() -> list[Variant]:
        pairs = (pair for arm in others for pair in zip(*map(mutator.copies, (arm.test, last.test)), strict=False))
        return [
            (own, None, operation("&&", own.value, operation("!", other.value)))
            for own, other in pairs
            if own.value and other.value
        ]

    moves = zip(arms, (last, *others), strict=True)
    splices = tuple(Splice(old.start, old.end, text[new.start : new.end]) for old, new in moves)
    summary = f"testing `{brief(condition)}` before `{brief(around.text(others[0].test.span))}`"
    mutant = Mutant("priority", _HOISTING, file, splices, others[0].test.span.line, summary, variants)
    spans = (arm.test.span for arm in others)
    narrowed = tuple(Splice(it.start, it.end, f"({around.text(it)}) && !({condition})") for it in spans)
    return mutant, replace(mutant, splices=narrowed)
