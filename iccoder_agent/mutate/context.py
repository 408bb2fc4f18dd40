"""What the rest of the design says of a mutant, as odds on its operator's prior.

People seldom write logic that nothing uses. So an edit that leaves a signal unread, or a register with one value, is
unlikely to be what was meant, and one that brings such a signal to life is likely. They also forget a qualification
more often than they add one: `valid` gets written where `take = valid && ready` was meant, and seldom the reverse.
"""

from collections.abc import Collection

from iccoder_agent.design.expressions import Const, Expr, Signal, indices, targets
from iccoder_agent.design.model import Model, Site

_KILLS, _REVIVES = 0.15, 4.0
_REFINES = 3.0
_USUAL_COMPANY = 1.5


def context_odds(model: Model, copies: Collection[Site], site: Site, target: Expr | None, value: Expr | None) -> float:
    """For `site`, one of `copies`, with this target and value."""
    inputs = [*([value] if value else []), *(indices(target) if target else [])]
    reads = {signal for part in inputs for signal in part.reads()}
    added, removed = reads.difference(site.reads), set(site.reads) - reads
    odds = 1.0
    if any(not signal.temporary and not _is_read(model, signal, copies) for signal in removed):
        odds *= _KILLS
    if any(not _is_read(model, signal, ()) for signal in added):
        odds *= _REVIVES
    elif any(removed.intersection(driver.reads) for signal in added for driver in model.drivers.get(signal, ())):
        odds *= _REFINES
    elif not removed and any(_go_together(model, signal, reads) for signal in added):
        odds *= _USUAL_COMPANY
    if target is not site.target:
        writes = set(targets(target) if target else ())
        if any(_is_stuck(model, signal, copies) for signal in set(site.writes) - writes):
            odds *= _KILLS
        if any(_is_stuck(model, signal, ()) for signal in writes.difference(site.writes)):
            odds *= _REVIVES
    return odds


def _is_read(model: Model, signal: Signal, besides: Collection[Site]) -> bool:
    """By more than its own next value."""
    return any(site not in besides and site.writes != [signal] for site in model.readers.get(signal, ()))


def _is_stuck(model: Model, signal: Signal, besides: Collection[Site]) -> bool:
    values = [site.value for site in model.drivers.get(signal, ()) if site not in besides]
    return len({it.bits for it in values if isinstance(it, Const)}) < 2 and all(isinstance(it, Const) for it in values)


def _go_together(model: Model, signal: Signal, others: set[Signal]) -> bool:
    """Whether some other small condition reads it with one of them."""
    conditions = (site for site in model.readers.get(signal, ()) if site.value and site.value.width == 1)
    return any(len(site.reads) <= 4 and len(others.intersection(site.reads)) > 1 for site in conditions)
