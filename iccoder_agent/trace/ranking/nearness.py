"""How near each site is to the failure, from 0 to 1, before any experiment."""

from collections.abc import Iterator

from iccoder_agent.design.model import Site
from iccoder_agent.design.structure import static_cone
from iccoder_agent.mutate.statements import is_mutable
from iccoder_agent.replay.events import Events
from iccoder_agent.trace.ranking import suspiciousness
from iccoder_agent.trace.ranking.oracle import Oracle
from iccoder_agent.trace.ranking.slicing import Slice, passes_through

_MISSED = 3  # More distance for a statement that only failed to assign: there are many such.
_STATIC = 0.7  # For a site that cannot be replayed, and so may not have run.
_UNREACHED = 0.3  # For a site of the static cone that the walk did not get to.


def nearness_of(found: Slice, events: Events, oracle: Oracle) -> Iterator[tuple[Site, float]]:
    for site, causes in found.causes.items():
        if is_mutable(site):
            ran = (event for event in events.of(site) if event.result or site.kind == "gap")
            runs = sum(event.step <= oracle.first_step for event in ran)
            distance = min(cause.distance + (_MISSED if cause.missed else 0) for cause in causes)
            share = _UNREACHED if passes_through(site) else 1
            yield site, share * suspiciousness.nearness(distance, runs)
    yield from (
        (site, _STATIC * suspiciousness.nearness(far)) for site, far in found.static.items() if is_mutable(site)
    )
    if not found.is_complete:  # What the walk did not reach may still have mattered.
        cone = static_cone(events.replay.machine.model, oracle.failing_first)
        yield from ((site, _UNREACHED) for site in cone if is_mutable(site))
