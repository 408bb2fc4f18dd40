"""A node of an expression where it stands, and one way to mutate it."""

from dataclasses import dataclass
from typing import NamedTuple

from iccoder_agent.design.expressions import (
    Expr,
    Select,
    is_op,
)
from iccoder_agent.design.model import Site
from iccoder_agent.mutate.builders import Build
from iccoder_agent.mutate.spelling import (
    binding,
    bracketed_if,
)
from iccoder_agent.mutate.surroundings import Surroundings


class Mutation(NamedTuple):
    """A replacement for one node: its text, how tightly that binds, and how to build it in any copy."""

    operator: str
    prior: float
    text: str
    binding: int
    build: Build


@dataclass
class MutationPoint:
    """A node that may be mutated, with its context."""

    node: Expr
    parent: Expr | None
    site: Site
    around: Surroundings

    def text(self, node: Expr | None = None, needed: int = 0) -> str:
        return bracketed_if(self.around.text((node or self.node).span), binding(node or self.node), needed)

    @property
    def is_condition(self) -> bool:
        """A whole condition, or a whole one-bit value."""
        chooses = self.parent is not None and is_op(self.parent, "?:") and self.parent.operands[0] is self.node
        whole = self.node is self.site.value and (
            self.site.kind == "test" or (self.site.target or self.node).width == 1
        )
        return chooses or whole

    @property
    def is_alternative(self) -> bool:
        """One of several cases in which a one-bit value holds: a term of an OR, or an arm of a choice."""
        if self.parent is None or self.node.width > 1 or self.parent.width > 1 or self.is_condition:
            return False
        return is_op(self.parent, "||", "|", "?:") and not is_op(self.node, "||", "|")


def has_own_bounds(node: Expr) -> bool:
    """A part-select whose bounds can be edited apart, as those that one macro stands for cannot."""
    spans = [operand.span for operand in node.operands]
    return isinstance(node, Select) and len(spans) == 3 and all(spans) and spans[1] != spans[2]
