"""Another value for a parameter or a macro, as an edit of its declaration and as the same change at each use.

A declaration cannot be switched while a design runs, but its uses can. That is exact unless the constant also sizes
something, so an edit found this way must be tried for real.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from iccoder_agent.design.expressions import Const, Expr, Select, Span, is_op, with_operands
from iccoder_agent.design.model import Site
from iccoder_agent.mutate.declarations import DeclarationMutator
from iccoder_agent.mutate.mutant import Mutant, Splice, Variant
from iccoder_agent.mutate.statements import is_mutable
from iccoder_agent.mutate.surroundings import Surroundings

_INDEX = re.compile(r"\s*\[")


class Revaluation(NamedTuple):
    mutant: Mutant  # Its variants are those of the uses.
    at_uses: list[Mutant]  # One for each file.


def revaluations(around: Surroundings) -> Iterator[Revaluation]:
    uses: dict[Span, list[tuple[Site, Const]]] = defaultdict(list)
    for site in filter(is_mutable, around.model.sites):
        for node in (node for root in site.inputs for node in _switchable(root)):
            if node.declared and node.span and not node.span.in_macro:
                uses[node.declared].append((site, node))
    mutator = DeclarationMutator(around)
    for places in uses.values():
        constant, sites = places[0][1], list(dict.fromkeys(site for site, _ in places))
        if len({node.bits for _, node in places}) > 1:
            continue
        for mutant, value in mutator.values_of(constant):
            if value is None or (new := replace(constant, bits=value % (1 << constant.width))).bits == constant.bits:
                continue

            def variants(new: Const = new, sites: list[Site] = sites) -> list[Variant]:
                return [(site, site.target, site.value and _revalued(site.value, new)) for site in sites]

            text, splices = f"{new.width}'{'s' if new.signed else ''}d{new.bits}", defaultdict(list)
            for span in dict.fromkeys(node.span for _, node in places if node.span):
                is_indexed = _INDEX.match(around.sources.files[span.file].text, span.end)  # A bare literal cannot be.
                splices[span.file].append(Splice(span.start, span.end, f"{{{text}}}" if is_indexed else text))
            at_uses = [replace(mutant, file=file, splices=tuple(own)) for file, own in splices.items()]
            yield Revaluation(replace(mutant, variants=variants), at_uses)


def _switchable(node: Expr) -> Iterator[Const]:
    """Not the bounds of a range, nor the count of a replication."""
    if isinstance(node, Const):
        yield node
    is_range = isinstance(node, Select) and len(node.operands) == 3
    for operand in node.operands[:1] if is_range else node.operands[is_op(node, "{{}}") :]:
        yield from _switchable(operand)


def _revalued(node: Expr, new: Const) -> Expr:
    if isinstance(node, Const) and node.declared == new.declared:
        return new
    return with_operands(node, tuple(_revalued(operand, new) for operand in node.operands))
