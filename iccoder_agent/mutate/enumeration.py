"""Every mutant of a design's statements, for a search that can afford thousands."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from iccoder_agent.design.expressions import Expr
from iccoder_agent.design.model import Site
from iccoder_agent.mutate.builders import Build
from iccoder_agent.mutate.entering import entering_mutants
from iccoder_agent.mutate.merging import merging_mutants
from iccoder_agent.mutate.mutant import Mutant, Splice, brief, line_at, replacement
from iccoder_agent.mutate.statements import StatementMutator, stands_alone
from iccoder_agent.mutate.structure_operators import conditions, sibling_values, structure_mutations
from iccoder_agent.mutate.surroundings import Surroundings

_GUARD = 0.9  # Of a condition's prior: a whole `if` is forgotten a little less often than a term of one.
_EVERYWHERE = 0.85
_MOST_PLACES, _NEAR_LINES = 8, 4
_LIKE_NAMED = 2


def mutants_of(site: Site, around: Surroundings, mutator: StatementMutator) -> Iterator[Mutant]:
    yield from mutator.local(site) if site.kind != "gap" else ()
    yield from mutants_beyond_local(site, around, mutator)


def mutants_beyond_local(site: Site, around: Surroundings, mutator: StatementMutator) -> Iterator[Mutant]:
    """All but `StatementMutator.local`, whose few need nothing from outside the statement."""
    if _counts_a_loop(site):
        return
    yield from entering_mutants(site, around, mutator)
    if site.kind == "gap":
        yield from mutator.insertions(site, {signal.leaf for signal in site.process.writes}, _LIKE_NAMED)
    else:
        yield from mutator.from_scope(site)
        yield from mutator.mutated(site, structure_mutations)
        yield from _copied(site, around)
        yield from merging_mutants(site, mutator)
    yield from _guarded(site, around, mutator.copies(site))


def everywhere(mutants: Iterable[Mutant], around: Surroundings) -> Iterator[tuple[Mutant, list[Mutant]]]:
    """One mistake undone wherever a file or a few lines of it have it, with the mutants that make it up.

    Names that differ only in their digits, as rs1 and rs2 do, count as the same.
    """
    groups: dict[tuple[str, ...], dict[int, Mutant]] = defaultdict(dict)
    for mutant in mutants:
        start, end, new = mutant.splices[0]
        if len(mutant.splices) == 1 and end > start:
            old = around.sources.files[mutant.file].text[start:end]
            if (digits := _DIGITS.findall(old)) and set(_DIGITS.findall(new)) <= set(digits):
                old, new = _DIGITS.sub("", old), _DIGITS.sub("", new)
            groups[mutant.file, mutant.operator, old, new].setdefault(start, mutant)
    for parts in (it for places in groups.values() if len(places) > 1 for it in _together(places)):
        if 1 < len(parts) <= _MOST_PLACES:
            first, splices = parts[0], tuple(part.splices[0] for part in parts)
            summary = f"{first.summary}, and the like at line {', '.join(str(it.line) for it in parts[1:])}"
            whole = replace(first, prior=first.prior * _EVERYWHERE, splices=splices, summary=summary)
            yield replace(whole, variants=None, guards=None), parts


def _together(places: dict[int, Mutant]) -> list[list[Mutant]]:
    """All of them, and each run of them on neighbouring lines."""
    every = [places[start] for start in sorted(places)]
    runs = [every[:1]]
    for before, mutant in pairwise(every):
        runs += [] if mutant.line - before.line <= _NEAR_LINES else [[]]
        runs[-1].append(mutant)
    return [every, *runs] if len(runs) > 1 else runs


_DIGITS = re.compile(r"(?<=[A-Za-z_]{2})\d+\b")


def _counts_a_loop(site: Site) -> bool:
    """A loop whose bounds read a signal cannot be unrolled, by Verilator or by synthesis."""
    headers = (it for it in site.process.loops if it.span.start <= site.span.start < it.span.end)
    return bool(site.reads or site.writes) and all(it.temporary for it in (*site.reads, *site.writes)) and any(headers)


def _copied(site: Site, around: Surroundings) -> Iterator[Mutant]:
    if site.value and (span := site.value.span) and not span.in_macro:
        source = around.sources.files[span.file].text
        for text, prior in sibling_values(around, site).items():
            yield replacement("copied expression", prior, span.file, source, [Splice(span.start, span.end, text)])


def _guarded(site: Site, around: Surroundings, copies: list[Site]) -> Iterator[Mutant]:
    """A statement in a sequence, an `else` or a case item. A branch under `if` gets a term in its condition instead."""
    span = site.insert_at or site.span
    source, old = around.sources.files[span.file].text, around.text(span)
    if site.kind == "gap":
        if not re.search(r"(?:\belse|:)\s*$", source[max(0, span.start - 200) : span.start]) or old == ";":
            return
    elif (
        site.kind != "assign"
        or site.process.kind == "continuous"
        or not old.endswith(";")
        or not stands_alone(source, span)
    ):
        return
    for text, _, prior, build in conditions(around, site):

        def guards(build: Build = build) -> list[tuple[Site, Expr]]:
            return [(copy, build(Expr(), copy.scope)) for copy in copies]

        summary = f"running `{brief(old)}` only `if ({brief(text)})`"
        splice = Splice(span.start, span.end, f"if ({text}) {old}")
        yield Mutant(
            "missing guard", prior * _GUARD, span.file, (splice,), line_at(source, span.start), summary, None, guards
        )
