"""How likely a mutant is to be the edit that was meant. It orders the trials, and then the edits that pass.

It is the operator's prior, weighed by the mutant's context, by what the failing run says of it (see
`replay.infection`), and by the trace. Most of that run was right, so the edit that was meant seldom differs from the
original, not from the very start, and still near the failure. The numbers were fitted; see docs/fixing.md.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from iccoder_agent.design.expressions import Place
from iccoder_agent.mutate.mutant import Mutant
from iccoder_agent.replay.bit_slices import earliest
from iccoder_agent.replay.infection import Infection

_PRIOR, _CONTEXT, _SHARE, _RANK = 3.5, 2.8, -0.5, -0.65  # Powers.
_INFECTIONS, _LATENESS, _RECENCY, _ALIKE = -0.33, 1.45, 1.2, -0.3  # Likewise.
_SCALE = 0.25  # Puts `LIKELY` at 1.
_USUAL = 1 / 8  # The share of the edit that was meant.
_LONG_AGO = 0.1  # The recency of a mutant that stopped acting at the start of the run.
_ONE_EVENT = 2  # Instants: it may be seen in two.
_JUST_ONCE = 2  # On the worth of a mutant that acts in one event alone.
_SETTLING, _AT_ONCE = 0.3, 0.2  # A mutant that acts in this first part of the run would have been missed at once.
_UNOBSERVED = 0.3  # The probe only approximates what a register would notice.
# A wrong constant seldom survives to a late failure. The others only act where bits were lost or two conditions met.
_BY_OPERATOR = {"constant": 0.26, "width": 4, "dropped select": 5, "priority": 11, "merged updates": 11}
_UNPROBED = 0.1  # For all that the run would have said, of a mutant that cannot be evaluated.
OUTRANKED = 0.2  # A mutant worth less than this share of the best pass could not even tie with it.
LIKELY = 1  # With a lesser worth and a poor rank, one unrivalled fix in four is on another line.
_UNRANKED = 60  # The rank that a line is taken to have if the trace does not list it.


class Run(NamedTuple):
    """The failing run's length, in instants."""

    whole: int
    until_failure: int


def worth_of(
    mutant: Mutant, infection: Infection | None, run: Run, context: float = 1, alike: int = 1, share: float = _USUAL
) -> float:
    """`alike` mutants behave as it does throughout the run, and its operator makes this `share` of its line's."""
    worth = _SCALE * math.pow(mutant.prior, _PRIOR) * _BY_OPERATOR.get(mutant.operator, 1)
    worth *= math.pow(context, _CONTEXT) * math.pow(share, _SHARE)
    if not infection:
        return worth * _UNPROBED
    acts = infection.observed or infection.local
    lateness = (_AT_ONCE + min(1, earliest(acts) / run.whole / _SETTLING)) / (_AT_ONCE + 1)
    recency = _LONG_AGO + min(1, acts.bit_length() / run.until_failure)
    worth *= math.pow(acts.bit_count(), _INFECTIONS) * math.pow(lateness, _LATENESS) * math.pow(recency, _RECENCY)
    worth *= math.pow(alike, _ALIKE) * (_JUST_ONCE if acts.bit_count() <= _ONE_EVENT else 1)
    return worth * (1 if infection.observed else _UNOBSERVED)


def favours(suspects: Sequence[Place]) -> dict[Place, float]:
    """The factor for each of the trace's lines. It knows which checks an edit leads to, which the probe does not."""
    return {place: math.pow(rank / _UNRANKED, _RANK) for rank, place in enumerate(suspects[:_UNRANKED], 1)}
