"""The score model. Every number that decides a line's rank is made here.

A line is as suspicious as its edits are plausible and fit the run: a prior, times evidence. The evidence is of two
kinds, and a line's suspiciousness, from 0 to about 1, is the sum of both.

The replay carries an edit forward, and sees whether it cures the failure. That is the stronger evidence, where it can
be had. A line has its best cure, or a structural fault, or else only its nearness in the slice. The strongest counts,
because a busy line gathers weak evidence of every kind; only a fault and a cure add up, being found independently.

The spectrum only sees when an edit would act, but over the whole run and under any testbench. The right edit acts in
the slice of each failure, closely and shortly before it, and is seldom without consequence. Each line gets its share of
the total fit, so evidence that many lines have alike is worth little to each.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from iccoder_agent.trace.ranking.spectrum import Footprint, Hit

# The replay.
_FADING = 0.045  # Of nearness, with each unit of distance.
_NOVELTY = 0.25  # The share of nearness that rests on how seldom the statement ran.
_IN_THE_SLICE = 0.12  # The most that a line scores for merely lying on the way to the failure.
_SHARE_BY_KIND = {"gap": 0.3, "port": 0.6}  # Every branch has a gap, and ports only pass values on.
_MOVES_THE_FAILURE = 0.08  # For each unit of priority of a mutant that changes the outputs without a cure.
_MOST_PRIORITY = 2  # So that it stays below a real cure.
# The share of a cure's score that rests on each. Distance says little once a mutant is known to cure.
_BY_PRIOR, _BY_NEARNESS = 0.5, 0.15
_DEAD_CODE = 1.1  # A branch is written to be taken, so a cure in a condition that never held is the likelier one.
# Large designs hold deliberate truncations, far from the failure; widening those cures nothing.
_FAULT_FADING, _REFUTED_FAULT = 0.02, 0.5
_AGREEMENT = 0.25  # The share of the weaker that is added when a fault and a cure agree.
_BLIND = 0.4  # With no expected value, any change of the failing one looks like a cure.

# The spectrum.
_COMMON_MISTAKE = 0.8  # The prior whose odds are 1. Priors lie close together, so odds go by their square.
_CONSTANT = 0.3  # A design has many constants, and a wrong one seldom survives to a late failure.
_PLAUSIBILITY = 2  # The power of the odds. Thousands of edits fit a run by chance, so what a person would write counts.
_CONDITION = 3  # A condition on the way leaves half of a hit's closeness, and ten leave a tenth.
_SOON = 30  # Instants: a hit so long before a failure is nearly as good as one at it.
_AGEING, _AGEING_BEFORE_A_HANG = 0.5, 0.15  # A leak or a lost credit stops a design long afterwards.
_SHARED = 0.4  # What passing checks depend on too is seldom the cause.
_UNOBSERVED = 0.07  # The probe only approximates what a register would notice.
_AT_ONCE, _DORMANCY = 0.05, 2  # An edit that acts from the start is unlikely: its lack would have shown sooner.
_CONSEQUENCE = 0.08  # The chance that a later failure only follows from an earlier one, and so needs no hit.
# Powers of the counts of instants at which an edit acts to no known effect. 1 is Laplace's rule of succession.
_HARMLESS, _IN_PASSING_DATA, _IN_PASSING_CONDITIONS = 0.4, 0.3, 0.3
_CROWDING = 0.5  # Among a line's many edits, some fit by chance.
# What a line scores that has all the fit: less than a clean cure, and in a small design less than a fault.
_WHOLE_SHARE, _WHOLE_SHARE_WHEN_SMALL = 0.8, 0.2


def nearness(distance: float, runs: int | None = None) -> float:
    """From 0 to 1. A statement that seldom ran before the failure has had little chance to prove itself."""
    novelty = 1 if runs is None else 1 / math.log2(2 + runs)
    return (1 - _NOVELTY + _NOVELTY * novelty) / (1 + _FADING * distance)


def of_cure(quality: float, prior: float, near: float, wakes_dead_code: bool) -> float:
    quality *= _DEAD_CODE if wakes_dead_code else 1
    return quality * (1 - _BY_PRIOR + _BY_PRIOR * prior) * (1 - _BY_NEARNESS + _BY_NEARNESS * near)


def of_fault(weight: float, distance: float, is_refuted: bool) -> float:
    return weight / (1 + _FAULT_FADING * distance) * (_REFUTED_FAULT if is_refuted else 1)


def of_place(kind: str, near: float, moving_priority: float) -> float:
    in_slice = _SHARE_BY_KIND.get(kind, 1) * _IN_THE_SLICE * near
    return in_slice + _MOVES_THE_FAILURE * min(_MOST_PRIORITY, moving_priority)


def of_agreement(stronger: float, weaker: float) -> float:
    return stronger + _AGREEMENT * weaker


def of_replay(score: float, is_blind: bool, is_large: bool) -> float:
    """In a large design many edits cure a little by chance, so only what is near to a clean cure counts."""
    return (score**2 if is_large else score) * (_BLIND if is_blind else 1)


def odds(prior: float, operator: str, context: float) -> float:
    return context * (prior / _COMMON_MISTAKE) ** 2 * (_CONSTANT if operator == "constant" else 1)


def closeness(hit: Hit, is_hang: bool = False) -> float:
    """How likely an edit that acts there is to have made this very failure."""
    weight = 1 if hit.is_exclusive else _SHARED if hit.is_observed else _SHARED * _UNOBSERVED
    ageing = _AGEING_BEFORE_A_HANG if is_hang else _AGEING
    return weight / (1 + hit.cost / _CONDITION) * math.pow(1 + hit.age / _SOON, -ageing)


def likelihood(footprint: Footprint, is_hang: bool) -> float:
    """Of these failures and passes, if the edit is the right one. Failures are far from independent, hence the root."""
    first, *later = (max((closeness(it, is_hang) for it in hits), default=0.0) for hits in footprint.hits)
    explained = first * math.pow(math.prod(it + _CONSEQUENCE for it in later), 1 / math.sqrt(len(footprint.hits)))
    explained *= math.pow(_AT_ONCE + min(1, footprint.dormancy), _DORMANCY)
    counts = footprint.harmless, footprint.in_passing_data, footprint.in_passing_conditions
    powers = _HARMLESS, _IN_PASSING_DATA, _IN_PASSING_CONDITIONS
    return explained / math.prod(math.pow(1 + count, power) for count, power in zip(counts, powers, strict=True))


def edit_fit(chance: float, fit: float) -> float:
    return math.pow(chance, _PLAUSIBILITY) * fit


def line_fit(edits: Sequence[tuple[float, float]]) -> float:
    """From each edit's odds and likelihood. Many edits of a line are nearly the same, so the best ones weigh most."""
    return math.hypot(*(edit_fit(*it) for it in edits)) / math.pow(1 + sum(it for it, _ in edits), _CROWDING)


def of_share(share: float, is_large: bool) -> float:
    return (_WHOLE_SHARE if is_large else _WHOLE_SHARE_WHEN_SMALL) * math.sqrt(share)
