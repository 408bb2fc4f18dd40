"""How near each site is to the failure, from 0 to 1, before any experiment."""

import math
from collections.abc import Iterator

from iccoder_agent.design.model import Site
from iccoder_agent.design.structure import static_cone
from iccoder_agent.mutate.statements import is_mutable
from iccoder_agent.replay.events import Events
from iccoder_agent.trace.ranking.oracle import Oracle
from iccoder_agent.trace.ranking.slicing import Slice, passes_through

_FADING = 0.045  # With each unit of distance.
_NOVELTY = 0.25  # The share that rests on how seldom the statement ran.
_MISSED = 3  # More distance for a statement that only failed to assign: there are many such.
_STATIC = 0.7  # For a site that cannot be replayed, and so may not have run.
_UNREACHED = 0.3  # For a site of the static cone that the walk did not get to.


def nearness_of(found: Slice, events: Events, oracle: Oracle) -> Iterator[tuple[Site, float]]:
    for site, causes in found.causes.items():
        if is_mutable(site):
            # A statement that seldom ran before the failure has had little chance to prove itself.
            ran = (event for event in events.of(site) if event.result or site.kind == "gap")
            novelty = 1 / math.log2(2 + sum(event.step <= oracle.first_step for event in ran))
            distance = min(cause.distance + (_MISSED if cause.missed else 0) for cause in causes)
            share = _UNREACHED if passes_through(site) else 1
            yield site, share * (1 - _NOVELTY + _NOVELTY * novelty) / (1 + _FADING * distance)
    yield from ((site, _STATIC / (1 + _FADING * far)) for site, far in found.static.items() if is_mutable(site))
    if not found.is_complete:  # What the walk did not reach may still have mattered.
        cone = static_cone(events.replay.machine.model, oracle.failing_first)
        yield from ((site, _UNREACHED) for site in cone if is_mutable(site))
