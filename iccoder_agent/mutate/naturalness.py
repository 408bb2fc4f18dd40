"""How like the rest of its module a mutant reads, as odds. Most of the many that bring in a signal read like nothing.

A signal is likely to have been meant if it is used with this statement's signals elsewhere, is named like them, or
guards many assignments, and the less else reads it. The powers were fitted; see docs/fixing.md.
"""

import math
import re
from collections import Counter
from functools import cache

from iccoder_agent.design.expressions import Const, Signal, targets
from iccoder_agent.design.model import Model, Site
from iccoder_agent.mutate.mutant import Change, Mutant
from iccoder_agent.mutate.surroundings import Surroundings, likeness_of

_COMPANY, _GUARDING, _READERS = 0.7, 0.65, -0.85  # Powers of counts of statements.
_SAME_NAME, _TESTED_ABOVE, _RESET_VALUE = 4.0, 0.35, 4.0
_LONGER, _MOST_FEWER, _MOST_MORE = 0.84, 6, 8  # For each token that it adds.
_BOUND = 6  # Of all slips in an operator, `<` for `<=` is the one that tests miss.
_TOKEN = re.compile(r"[\w$`']+|[<>=!]=|&&|\|\||<<|>>|[^\s()]")


class Naturalness:
    def __init__(self, around: Surroundings) -> None:
        self._model, self._files = around.model, around.sources.files
        assignments = (site for site in around.model.sites if site.kind == "assign")
        self._guarded = Counter(signal for site in assignments for signal in _tested_above(site))
        self._of_signal = cache(self._find_of_signal)

    def odds(self, mutant: Mutant, change: Change) -> float:
        start, end, new = mutant.splices[0]
        old = self._files[mutant.file].text[start:end]
        more = len(_TOKEN.findall(new)) - len(_TOKEN.findall(old))
        odds = math.pow(_LONGER, max(-_MOST_FEWER, min(_MOST_MORE, more)))
        if mutant.operator == "operator" and old.replace("=", "") == new.replace("=", ""):
            odds *= _BOUND
        if added := change.reads.difference(change.site.reads):
            odds *= self._of_signal(change.site, min(added, key=lambda signal: signal.slot))
        return odds * (_RESET_VALUE if _starts_afresh(self._model, change) else 1)

    def _find_of_signal(self, site: Site, signal: Signal) -> float:
        readers = [it for it in self._model.readers.get(signal, ()) if it is not site]
        own = {*site.reads, *site.writes} - {signal}
        uses = (it for it in (*readers, *self._model.drivers.get(signal, ())) if it.scope is site.scope)
        company = sum(it is not site and not own.isdisjoint((*it.reads, *it.writes)) for it in uses)
        counts = (company, _COMPANY), (self._guarded[signal], _GUARDING), (len({it.span for it in readers}), _READERS)
        name = max((likeness_of(signal.leaf, other.leaf) for other in own), default=0)
        odds = math.prod(math.pow(1 + count, power) for count, power in counts) * math.pow(_SAME_NAME, name)
        return odds * (_TESTED_ABOVE if signal in _tested_above(site) else 1)


def _tested_above(site: Site) -> set[Signal]:
    return {signal for test, _ in site.guards for signal in test.reads}


def _starts_afresh(model: Model, change: Change) -> bool:
    """A new statement gives its target the constant that it is first given, which is its reset or its default."""
    if change.site.kind != "gap" or not change.target or not isinstance(change.value, Const):
        return False
    firsts = (site.value for signal in targets(change.target)[:1] for site in model.drivers.get(signal, [])[:1])
    return any(isinstance(it, Const) and it.bits == change.value.bits for it in firsts)
