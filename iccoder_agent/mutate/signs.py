"""A declaration with the other signedness, as an edit of it and as a cast at each use. See `parameters`."""

from collections import defaultdict
from collections.abc import Iterator

from iccoder_agent.design.expressions import Expr, Ref, Select, Signal, is_op, operation
from iccoder_agent.design.model import Model, Site
from iccoder_agent.mutate.declarations import DeclarationMutator
from iccoder_agent.mutate.mutant import Mutant
from iccoder_agent.mutate.parameters import Redeclaration, Use, redeclared
from iccoder_agent.mutate.statements import is_mutable
from iccoder_agent.mutate.surroundings import Surroundings

_LOSES_A_SIGN = 4.0  # The odds if it is unsigned, and is given a signed value.
_HEEDLESS = ("{}", "{{}}", "$signed", "$unsigned", "!", "&&", "||")


def sign_changes(around: Surroundings) -> Iterator[Redeclaration]:
    """One for each declaration, which may have several names and many instances."""
    mutator = DeclarationMutator(around)
    by_signal: dict[Signal, list[Use]] = defaultdict(list)
    for site in filter(is_mutable, around.model.sites):
        for signal, node in _heeding(site):
            cast = "$unsigned" if signal.signed else "$signed"
            by_signal[signal].append(Use(site, node, operation(cast, node), f"{cast}({around.text(node.span)})"))
    edits = {signal.declared: signal for signal in by_signal}
    mutants = {declared: mutator.with_other_sign(signal) for declared, signal in edits.items()}
    together: dict[object, tuple[Mutant, list[Signal]]] = {}
    for signal in by_signal:
        if mutant := mutants[signal.declared]:
            together.setdefault((mutant.file, mutant.splices), (mutant, []))[1].append(signal)
    for mutant, signals in together.values():
        found = redeclared(mutant, [use for signal in signals for use in by_signal[signal]])
        yield found._replace(odds=_LOSES_A_SIGN) if any(_loses_a_sign(it, around.model) for it in signals) else found


def _loses_a_sign(signal: Signal, model: Model) -> bool:
    values = (site.value for site in model.drivers.get(signal, ()) if site.value)
    return not signal.signed and any(it.signed and it.reads() for it in values)


def _heeding(site: Site) -> Iterator[tuple[Signal, Expr]]:
    """The whole words that it compares, computes with or extends."""
    if not site.value:
        return
    inner = (it for it in site.value.walk() if not isinstance(it, Select) and not is_op(it, *_HEEDLESS))
    is_extended = site.target and site.target.width > site.value.width
    for node in (*([site.value] if is_extended else ()), *(operand for it in inner for operand in it.operands)):
        base = node.operands[0] if isinstance(node, Select) else node
        if not isinstance(base, Ref) or not node.span or node.span.in_macro:
            continue
        if 1 < node.width == base.signal.word and (base is not node) == bool(base.signal.dimensions):
            yield base.signal, node
