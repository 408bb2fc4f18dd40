"""Another value for a parameter or a macro, as an edit of its declaration and as the same change at each use.

A declaration cannot be switched while a design runs, but its uses can. That is exact unless the constant also sizes
something, so an edit found this way must be tried for real.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from iccoder_agent.design.expressions import Const, Expr, Select, Span, is_op, with_nodes
from iccoder_agent.design.model import Site
from iccoder_agent.mutate.declarations import DeclarationMutator
from iccoder_agent.mutate.mutant import Mutant, Splice, Variant
from iccoder_agent.mutate.statements import is_mutable
from iccoder_agent.mutate.surroundings import Surroundings

_INDEX = re.compile(r"\s*\[")


class Use(NamedTuple):
    """A node, and what stands in for it under the new declaration."""

    site: Site
    node: Expr
    new: Expr
    text: str


class Redeclaration(NamedTuple):
    mutant: Mutant  # Its variants are those of the uses.
    at_uses: list[Mutant]  # One for each file.
    odds: float = 1  # On its prior, by its context.


def redeclared(mutant: Mutant, uses: Sequence[Use]) -> Redeclaration:
    def variants() -> list[Variant]:
        new = {use.node: use.new for use in uses}
        sites = dict.fromkeys(use.site for use in uses)
        return [(site, site.target, site.value and with_nodes(site.value, new)) for site in sites]

    splices = defaultdict(list)
    for span, text in {use.node.span: use.text for use in uses if use.node.span}.items():
        splices[span.file].append(Splice(span.start, span.end, text))
    at_uses = [replace(mutant, file=file, splices=tuple(own)) for file, own in splices.items()]
    return Redeclaration(replace(mutant, variants=variants), at_uses)


def revaluations(around: Surroundings) -> Iterator[Redeclaration]:
    uses: dict[Span, list[tuple[Site, Const]]] = defaultdict(list)
    for site in filter(is_mutable, around.model.sites):
        for node in (node for root in site.inputs for node in _switchable(root)):
            if node.declared and node.span and not node.span.in_macro:
                uses[node.declared].append((site, node))
    mutator = DeclarationMutator(around)
    for places in uses.values():
        constant = places[0][1]
        if len({node.bits for _, node in places}) > 1:
            continue
        for mutant, value in mutator.values_of(constant):
            if value is None or (new := replace(constant, bits=value % (1 << constant.width))).bits == constant.bits:
                continue
            yield redeclared(mutant, [Use(site, node, new, _literal(new, node, around)) for site, node in places])


def _literal(new: Const, use: Const, around: Surroundings) -> str:
    """In braces if it is indexed, which a bare literal cannot be."""
    text = f"{new.width}'{'s' if new.signed else ''}d{new.bits}"
    return f"{{{text}}}" if use.span and _INDEX.match(around.sources.files[use.span.file].text, use.span.end) else text


def _switchable(node: Expr) -> Iterator[Const]:
    """Not the bounds of a range, nor the count of a replication."""
    if isinstance(node, Const):
        yield node
    is_range = isinstance(node, Select) and len(node.operands) == 3
    for operand in node.operands[:1] if is_range else node.operands[is_op(node, "{{}}") :]:
        yield from _switchable(operand)
