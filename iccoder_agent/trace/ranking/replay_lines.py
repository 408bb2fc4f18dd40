"""Gives each line its best evidence from the replay, with a reason. `suspiciousness` has the numbers."""

from collections import defaultdict
from dataclasses import dataclass

from iccoder_agent.design.expressions import Place
from iccoder_agent.design.model import Site
from iccoder_agent.trace.ranking import suspiciousness
from iccoder_agent.trace.ranking.findings import Finding
from iccoder_agent.trace.ranking.mutation_analysis import MutantResult, MutationAnalysis
from iccoder_agent.trace.ranking.oracle import Oracle
from iccoder_agent.trace.ranking.slicing import Cause, Slice


@dataclass
class RankedLine:
    """A line with its suspiciousness, and the event in the slice that shows it best."""

    place: Place
    score: float = 0.0
    reason: str = ""
    cause: Cause | None = None


def cure_score(result: MutantResult) -> float:
    return suspiciousness.of_cure(result.quality, result.mutant.prior, result.nearness, result.never_held)


def rank_lines(analysis: MutationAnalysis, oracle: Oracle, found: Slice, findings: list[Finding]) -> list[RankedLine]:
    evidence: dict[Place, list[RankedLine]] = defaultdict(list)

    def add(place: Place, score: float, reason: str, cause: Cause | None) -> None:
        evidence[place].append(RankedLine(place, score, reason, cause))

    moving: dict[Site | None, float] = defaultdict(float)
    for result in analysis.results:
        if result.outcome and (result.outcome.moved or result.outcome.is_harmless_change):
            moving[result.site] = max(moving[result.site], result.priority)
    for site, nearness in analysis.nearness.items():
        cause = min(found.causes.get(site, ()), key=lambda it: it.distance, default=None)
        reason = _role(site, cause)
        if moving[site]:
            reason += "; an edit here changes the failing output in replay"
        add((site.span.file, site.span.line), suspiciousness.of_place(site.kind, nearness, moving[site]), reason, cause)
    best: dict[Place, MutantResult] = {}
    for result in sorted(analysis.results, key=cure_score):
        if result.quality:
            best[result.mutant.file, result.mutant.line] = result
    for place, result in best.items():
        add(place, cure_score(result), _cure_in_words(result, oracle), result.cause)
    refuted = {
        (it.mutant.file, it.mutant.line) for it in analysis.results if it.mutant.operator == "width" and it.outcome
    } - best.keys()
    faults = {(finding.span.file, finding.span.line): finding for finding in sorted(findings, key=lambda it: it.weight)}
    for place, finding in faults.items():
        distance = finding.cause.distance if finding.cause and finding.signal else 0
        score = suspiciousness.of_fault(finding.weight, distance, place in refuted and finding.cause is not None)
        add(place, score, finding.text, finding.cause)
    ranked = [_combined(items, place in faults and place in best) for place, items in evidence.items()]
    return sorted(ranked, key=lambda line: (-line.score, line.place))


def _combined(items: list[RankedLine], agree: bool) -> RankedLine:
    items.sort(key=lambda item: -item.score)
    first = items[0]
    if agree:  # A structural fault, and a mutant that cures the failure.
        first.score = suspiciousness.of_agreement(first.score, items[1].score)
        first.reason = f"{first.reason}; {items[1].reason}"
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
