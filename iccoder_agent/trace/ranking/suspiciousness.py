"""Stage 4: one suspiciousness and one reason for each line.

A line has up to three kinds of evidence, on one scale from 0 to about 1:

- Its best mutant that cures the first failure. A clean cure by a plausible mutant scores near 1.
- A structural fault, which scores its own weight, around 0.5.
- Its place in the slice, which scores little and orders the lines that have nothing else.

The strongest one counts. They are not summed, because a busy line gathers weak evidence of every kind. Only a fault and
a cure on one line add up, since they were found independently.
"""

from collections import defaultdict
from dataclasses import dataclass

from iccoder_agent.design.expressions import Place
from iccoder_agent.design.model import Site
from iccoder_agent.trace.ranking.findings import Finding
from iccoder_agent.trace.ranking.mutation_analysis import MutantResult, MutationAnalysis
from iccoder_agent.trace.ranking.oracle import Oracle
from iccoder_agent.trace.ranking.slicing import Cause, Slice

_IN_THE_SLICE = 0.12  # The most that a line scores for merely lying on the way to the failure.
_SHARE_BY_KIND = {"gap": 0.3, "port": 0.6}  # Every branch has a gap, and ports only pass values on.
_MOVES_THE_FAILURE = 0.08  # For each unit of priority of a mutant that changes the outputs without a cure.
_MOST_PRIORITY = 2  # So that it stays below a real cure.
# The share of a cure's score that rests on each. Distance says little once a mutant is known to cure.
_BY_PRIOR, _BY_NEARNESS = 0.5, 0.15
# Large designs hold deliberate truncations, far from the failure; widening those cures nothing.
_FAULT_FADING, _REFUTED_FAULT = 0.02, 0.5
_AGREEMENT = 0.25  # The share of the weaker that is added when a fault and a cure agree.


@dataclass
class RankedLine:
    """A line with its suspiciousness, and the event in the slice that shows it best."""

    place: Place
    score: float = 0.0
    reason: str = ""
    cause: Cause | None = None


def suspiciousness(result: MutantResult) -> float:
    by_prior = 1 - _BY_PRIOR + _BY_PRIOR * result.mutant.prior
    by_nearness = 1 - _BY_NEARNESS + _BY_NEARNESS * result.nearness
    return result.quality * by_prior * by_nearness


def rank_lines(analysis: MutationAnalysis, oracle: Oracle, found: Slice, findings: list[Finding]) -> list[RankedLine]:
    evidence: dict[Place, list[RankedLine]] = defaultdict(list)

    def add(place: Place, score: float, reason: str, cause: Cause | None) -> None:
        evidence[place].append(RankedLine(place, score, reason, cause))

    moving: dict[Site | None, float] = defaultdict(float)
    for result in analysis.results:
        if result.outcome and (result.outcome.moved or result.outcome.is_harmless_change):
            moving[result.site] = max(moving[result.site], min(_MOST_PRIORITY, result.priority))
    for site, nearness in analysis.nearness.items():
        cause = min(found.causes.get(site, ()), key=lambda it: it.distance, default=None)
        weight = _SHARE_BY_KIND.get(site.kind, 1) * _IN_THE_SLICE * nearness
        reason = _role(site, cause)
        if moving[site]:
            reason += "; an edit here changes the failing output in replay"
        add((site.span.file, site.span.line), weight + _MOVES_THE_FAILURE * moving[site], reason, cause)
    best: dict[Place, MutantResult] = {}
    for result in sorted(analysis.results, key=suspiciousness):
        if result.quality:
            best[result.mutant.file, result.mutant.line] = result
    for place, result in best.items():
        add(place, suspiciousness(result), _cure_in_words(result, oracle), result.cause)
    refuted = {
        (it.mutant.file, it.mutant.line) for it in analysis.results if it.mutant.operator == "width" and it.outcome
    } - best.keys()
    faults = {(finding.span.file, finding.span.line): finding for finding in sorted(findings, key=lambda it: it.weight)}
    for place, finding in faults.items():
        remote = 1 + _FAULT_FADING * finding.cause.distance if finding.cause and finding.signal else 1
        add(
            place,
            finding.weight / remote * (_REFUTED_FAULT if place in refuted and finding.cause else 1),
            finding.text,
            finding.cause,
        )
    ranked = [_combined(items, place in faults and place in best) for place, items in evidence.items()]
    return sorted(ranked, key=lambda line: (-line.score, line.place))


def _combined(items: list[RankedLine], agree: bool) -> RankedLine:
    items.sort(key=lambda item: -item.score)
    first = items[0]
    if agree:  # A structural fault, and a mutant that cures the failure.
        first.score, first.reason = first.score + _AGREEMENT * items[1].score, f"{first.reason}; {items[1].reason}"
    first.cause = next((item.cause for item in items if item.cause), None)
    return first


def _cure_in_words(result: MutantResult, oracle: Oracle) -> str:
    assert result.outcome
    cured, total = len(result.outcome.cured | result.outcome.shifted), len(oracle.mismatches)
    knows_values = all(mismatch.expected is not None for mismatch in oracle.mismatches)
    count = (
        "the mismatch"
        if total == 1
        else f"all {total} mismatches"
        if cured == total
        else f"{cured} of {total} mismatches"
    )
    harm = "leaves earlier outputs alone" if result.outcome.broken < 1 else "also changes outputs that had passed"
    return f"in replay, {result.mutant.summary} {'corrects' if knows_values else 'changes'} {count} and {harm}"


def _role(site: Site, cause: Cause | None) -> str:
    if cause is None:
        return "is in the static cone of the failure"
    name = cause.signal.leaf
    if site.kind == "test":
        return "this condition " + (
            f"kept {name} from being assigned" if cause.missed else f"chose the value of {name}"
        )
    return (
        f"this branch ran and left {name} as it was" if cause.missed else f"gave {name} a value that led to the failure"
    )
