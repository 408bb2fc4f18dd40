"""Ranks the suspects again with what the simulations showed."""

from collections import defaultdict
from dataclasses import replace

from iccoder_agent.design.expressions import Place
from iccoder_agent.design.sources import Sources
from iccoder_agent.repair.search import Attempt
from iccoder_agent.repair.validation import Validated
from iccoder_agent.trace.result import Suspect

_REFUTED = 0.5
_GENTLENESS = 2


def rerank(
    traced: list[Suspect],
    replayed: list[Suspect],
    attempts: list[Attempt],
    fixes: list[Validated],
    passing: list[Suspect],
    sources: Sources,
    outcome: str,
) -> list[Suspect]:
    """`traced` is the ranking before the search, and `replayed` the one after its further what-if work.

    `passing` is the lines, best first, of edits that passed and were not confirmed, and those near them.
    `outcome` is what a fix achieves.
    """
    lines = {(suspect.file, suspect.line): suspect for suspect in (*traced, *replayed)}

    def set_to(place: Place, score: float, reason: str) -> None:
        known = lines.get(place) or Suspect(*place, "", sources.line(*place).strip())
        lines[place] = replace(known, score=score, reason=reason)

    best: dict[Place, Attempt] = {}
    for attempt in attempts:
        place = attempt.candidate.places()[0]
        if place not in best or _help(attempt) > _help(best[place]):
            best[place] = attempt
    for place, attempt in best.items():
        score = lines[place].score if place in lines else 0
        if attempt.gain > 1:
            reason = (
                f"in simulation, {attempt.candidate.summary} puts off or thins the failures, but the test still fails"
            )
            set_to(place, _REFUTED * score + _help(attempt), reason)
        elif attempt.candidate.leads[0].quality and place in lines:
            set_to(place, _REFUTED * score, f"{attempt.candidate.summary} helps in replay, but not in simulation")
    # Among thousands of edits some help by chance, so the trace's own order keeps an equal vote.
    votes: dict[Place, float] = defaultdict(float)
    for ranking in (sorted(lines.values(), key=lambda suspect: -suspect.score), traced):
        for rank, suspect in enumerate(ranking):
            votes[suspect.file, suspect.line] += 1 / (_GENTLENESS + rank)
    strength = traced[0].score if traced else 1  # Edits that fail make weak evidence no stronger.
    lines = {place: replace(lines[place], score=vote * strength) for place, vote in votes.items()}
    for rank, suspect in enumerate(passing):
        set_to((suspect.file, suspect.line), 50 - 0.1 * rank, suspect.reason)
    for rank, fix in reversed(list(enumerate(fixes))):
        for order, place in enumerate(fix.candidate.places()):
            set_to(place, 100 - rank - 0.1 * order, f"with {fix.candidate.summary}, {outcome}")
    return sorted(lines.values(), key=lambda suspect: -suspect.score)


def _help(attempt: Attempt) -> float:
    return (1 - 1 / attempt.gain) ** 0.5 * attempt.candidate.leads[0].mutant.prior if attempt.gain > 1 else 0.0
