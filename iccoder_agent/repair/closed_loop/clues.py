"""What the trials so far say of each line, as odds on its being the faulty one. See docs/fixing.md for the figures.

An edit of the faulty line tends to change the failure or put it off, and one of a sound line to break what had worked.
A pass on another line mostly makes up for the fault close by: in its file, or where the faulty value is read.
"""

from collections.abc import Mapping
from typing import Literal

from iccoder_agent.design.expressions import Place
from iccoder_agent.repair.closed_loop.batch import TrialResult

Effect = Literal["put off", "changed", "none", "worse"]
_ODDS: dict[Effect, float] = {"put off": 2, "changed": 1.4, "none": 0.7, "worse": 0.4}
CLEARLY_LATER, _EARLIER = 1.2, 0.9  # Times the time of the original's failure.
_FEEDS_A_PASS, _BESIDE_A_PASS = 10, 8


class Clues:
    """`effects` is the best odds that each line's failed trials gave, and `passes` its best score."""

    def __init__(
        self, feeders: Mapping[Place, frozenset[Place]], effects: Mapping[Place, float], passes: Mapping[Place, float]
    ) -> None:
        self._feeders, self._effects, self._passes = feeders, effects, passes

    def fed_by(self, place: Place) -> list[Place]:
        """The lines with a pass that read what this one gives."""
        return [it for it in self._passes if it != place and place in self._feeders.get(it, ())]

    def odds(self, place: Place) -> float:
        total = sum(self._passes.values()) or 1
        fed = sum(self._passes[it] for it in self.fed_by(place)) / total
        beside = sum(score for (file, _), score in self._passes.items() if file == place[0]) / total
        return self._effects.get(place, 1) * (1 + (_FEEDS_A_PASS - 1) * fed) * (1 + (_BESIDE_A_PASS - 1) * beside)


def odds_by_failure(result: TrialResult, original: TrialResult) -> float:
    return _ODDS[_effect(result, original)]


def _effect(result: TrialResult, original: TrialResult) -> Effect:
    if (result.log.line, result.time) == (original.log.line, original.time):
        return "none"
    if result.log.verdict != "fail" or result.time < _EARLIER * original.time:
        return "worse"
    return "put off" if result.time >= CLEARLY_LATER * original.time else "changed"
