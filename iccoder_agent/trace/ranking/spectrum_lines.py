"""Ranks lines by how well their mutants fit the spectrum of a whole run. No mutant is carried forward."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from iccoder_agent.design.expressions import Place
from iccoder_agent.design.model import Site
from iccoder_agent.design.sources import Sources
from iccoder_agent.mutate.context import Context
from iccoder_agent.mutate.enumeration import mutants_of
from iccoder_agent.mutate.mutant import changes_of
from iccoder_agent.mutate.statements import StatementMutator, is_mutable
from iccoder_agent.mutate.surroundings import Surroundings
from iccoder_agent.replay.infection import Infection
from iccoder_agent.trace.ranking import suspiciousness
from iccoder_agent.trace.ranking.spectrum import Effect, Footprint, Spectrum, keys_of

_MOST_MUTANTS = 14_000  # About 4 s. Counted rather than timed, so that a trace gives the same answer on any machine.
_LEAST_PRIOR = 0.46  # The many edits below it would double the work, and mostly fit by chance.
_TABLE_SITES = 400  # In a larger process, a constant is an entry of a table, and there are too many to probe.
_WIDENING_ODDS, _UNKNOWN_EDIT_ODDS = 0.7, 0.6  # Somewhat below those of a common mistake.


class _Edit(NamedTuple):
    place: Place
    summary: str
    odds: float
    effects: list[Effect]


@dataclass
class SpectrumLine:
    """A line, and the edit of it that fits best."""

    place: Place
    share: float  # Of the fit of all lines together.
    copies: list[Site]
    summary: str
    footprint: Footprint


def spectrum_lines(spectrum: Spectrum, sources: Sources) -> list[SpectrumLine]:
    """Best first."""
    around = Surroundings(spectrum.probe.run.model, sources)
    mutator, context = StatementMutator(around), Context(around)
    fits: dict[Place, list[tuple[float, float]]] = defaultdict(list)
    best: dict[Place, SpectrumLine] = {}
    left = _MOST_MUTANTS
    for site in _in_order(spectrum, mutator, sources):
        if left <= 0:
            break
        copies = mutator.copies(site)
        known: dict[object, tuple[float, Footprint]] = {}  # Many mutants of a site act at the same instants.
        for edit in _edits(site, spectrum, around, mutator, context):
            left -= 1
            if not edit.effects or edit.place[0] not in sources.files:
                continue
            behaviour = tuple((keys, it.local, it.observed, it.bits) for keys, it in edit.effects)
            if (found := known.get(behaviour)) is None:
                footprint = spectrum.footprint(edit.effects)
                found = known[behaviour] = suspiciousness.likelihood(footprint, spectrum.is_hang), footprint
            if found[0]:
                fits[edit.place].append((edit.odds, found[0]))
                fit = suspiciousness.edit_fit(edit.odds, found[0])
                if edit.place not in best or fit > best[edit.place].share:
                    best[edit.place] = SpectrumLine(edit.place, fit, copies, edit.summary, found[1])
    totals = {place: suspiciousness.line_fit(pairs) for place, pairs in fits.items()}
    whole = sum(totals.values())
    for place, line in best.items():
        line.share = totals[place] / whole
    return sorted(best.values(), key=lambda line: (-line.share, line.place))


def _in_order(spectrum: Spectrum, mutator: StatementMutator, sources: Sources) -> Iterator[Site]:
    """One copy of each statement in the first failure's slice, the nearest first."""
    queue = []
    for site in filter(is_mutable, spectrum.probe.run.model.sites):
        is_table = len(site.process.sites) > _TABLE_SITES and len(site.process.writes) == 1
        is_ours = site.span.file in sources.files and site.span.file not in sources.bench_files
        if mutator.copies(site)[0] is site and site.process.kind != "initial" and is_ours and not is_table:
            hits = spectrum.footprint(_any_edit(site, spectrum, mutator)).hits[0]
            queue += [(-max(map(suspiciousness.closeness, hits)), site.number, site)] if hits else []
    return (site for *_, site in heapq.nsmallest(len(queue), queue))


def _any_edit(site: Site, spectrum: Spectrum, mutator: StatementMutator) -> list[Effect]:
    """Stands for the edits that no operator makes: it acts whenever the site runs."""
    runs = ((copy, spectrum.probe.reached(copy)) for copy in mutator.copies(site))
    return [(keys_of(copy), Infection(mask, mask)) for copy, mask in runs if mask]


def _edits(
    site: Site, spectrum: Spectrum, around: Surroundings, mutator: StatementMutator, context: Context
) -> Iterator[_Edit]:
    place = site.span.file, site.span.line
    summary = "a change to this branch" if site.kind == "gap" else "a change here"
    yield _Edit(place, summary, _UNKNOWN_EDIT_ODDS, _any_edit(site, spectrum, mutator))
    if site.kind == "assign" and (declared := site.writes[0].declared) and not site.writes[0].temporary:
        widenings = ((copy, spectrum.probe.of_widening(copy)[0]) for copy in mutator.copies(site))
        lost = [(keys_of(copy), found) for copy, found in widenings if found.local]
        yield _Edit((declared.file, declared.line), f"a wider {site.writes[0].leaf}", _WIDENING_ODDS, lost)
    seen, copies = set(), mutator.copies(site)
    for mutant in mutants_of(site, around, mutator):
        if (mutant.prior >= _LEAST_PRIOR or mutant.operator == "extra statement") and mutant.splices not in seen:
            seen.add(mutant.splices)
            if (changes := mutant.in_model()) and (suits := context.odds(copies, next(changes_of(*changes), None))):
                odds = suspiciousness.odds(mutant.prior, mutant.operator, suits)
                yield _Edit((mutant.file, mutant.line), mutant.summary, odds, spectrum.effects(*changes))
