"""Linked edits of declarations: a signal that loses its high bits is widened, with all that its value is copied to."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from iccoder_agent.design.expressions import Expr, Ref, Select, Signal, is_op
from iccoder_agent.design.model import Model, Site
from iccoder_agent.mutate.declarations import DeclarationMutator
from iccoder_agent.mutate.mutant import Mutant, Splice
from iccoder_agent.mutate.surroundings import Surroundings

_MOST_SIGNALS = 8


def can_widen(site: Site) -> bool:
    """It assigns a whole word, of more than one bit."""
    return bool(site.target and site.target.width > 1 and _whole(site.target)) and not site.writes[0].temporary


def widened_onward(around: Surroundings, signal: Signal, width: int) -> list[Mutant]:
    """One mutant for each file, that of `signal` first."""
    mutator = DeclarationMutator(around)
    narrow = [it for it in _copies(around.model, signal) if it.word < width][:_MOST_SIGNALS]
    edits = [(it, mutant) for it in narrow for mutant in mutator.widened(it, width)]
    if not edits or edits[0][0] is not signal:
        return []
    by_file: dict[str, list[tuple[Signal, Mutant]]] = defaultdict(list)
    for edit in edits:
        by_file[edit[1].file].append(edit)
    mutants = []
    for own in by_file.values():
        splices: dict[int, Splice] = {splice.start: splice for _, mutant in own for splice in mutant.splices}
        names = ", ".join(dict.fromkeys(it.leaf for it, _ in own))
        mutants.append(replace(own[0][1], splices=tuple(splices.values()), summary=f"giving {names} {width} bits"))
    return mutants


def _copies(model: Model, signal: Signal) -> list[Signal]:
    """Itself, and then the signals of the design that get its value unchanged."""
    found = [signal]
    for source in found:
        for site in model.readers.get(source, ()):
            copy = _whole(site.target) if site.target else None
            is_copied = site.value and any(_whole(it) is source for it in _outcomes(site.value))
            if copy and is_copied and not copy.in_bench and copy not in found:
                found.append(copy)
    return found


def _whole(node: Expr) -> Signal | None:
    """The signal, if `node` is all of it or all of one of its words."""
    base = node.operands[0] if isinstance(node, Select) else node
    return base.signal if isinstance(base, Ref) and node.width == base.signal.word else None


def _outcomes(node: Expr) -> Iterator[Expr]:
    if is_op(node, "?:"):
        for arm in node.operands[1:]:
            yield from _outcomes(arm)
    else:
        yield node
