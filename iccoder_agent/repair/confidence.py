"""Whether the test singles out a fix, or other edits cure it as well."""

from collections.abc import Sequence

from iccoder_agent.design.expressions import Place
from iccoder_agent.repair.closed_loop.worth import LIKELY
from iccoder_agent.repair.validation import Validated

_CLEAR_LEAD = 4  # A score this many times another's decides between them.
_WEAK_TEST_LINES = 6
_MOST_NAMED = 3
_LEADING_LINES = 10


def ambiguity_of(fix: Validated, rivals: Sequence[tuple[Place, float]], traced: Sequence[Place] | None = None) -> str:
    """Why it is ambiguous, or nothing. `rivals` is every passing edit, by its place and score.

    `traced` is the trace's lines, best first, if the edit came from the shortlist and not from them.
    """
    own = fix.candidate.places()
    others = sorted((rival for rival in rivals if rival[0] not in own), key=lambda rival: -rival[1])
    lines = list(dict.fromkeys(place for place, _ in others))
    close = list(dict.fromkeys(place for place, score in others if score * _CLEAR_LEAD > fix.score))
    named = ", ".join(f"{file}:{line}" for file, line in close[:_MOST_NAMED])
    if close and len(lines) >= _WEAK_TEST_LINES:
        return f"the test is too weak to tell it from edits at {len(lines)} other lines, such as {named}"
    if close:
        return (
            f"it ties with an edit at {named}"
            if others[0][1] <= fix.score * _CLEAR_LEAD
            else f"an edit at {named} is likelier"
        )
    failed, tried = fix.other_seeds
    if failed:
        return f"the test fails with {failed} of {tried} other random seeds"
    if traced is not None and fix.score < LIKELY and set(own).isdisjoint(traced[:_LEADING_LINES]):
        return "the trace does not point at its line, so it may only make up for a fault that no small edit undoes"
    return ""
