"""For each line of a design, the lines that give what it reads."""

from collections import defaultdict
from functools import cache

from iccoder_agent.design.expressions import Place, Ref, Signal
from iccoder_agent.design.model import Model, Site


def feeders_of(model: Model) -> dict[Place, frozenset[Place]]:
    """A condition gives what the statements just under it do. A port or a plain copy is seen through."""

    @cache
    def givers(signal: Signal) -> frozenset[Place]:
        signals, places = [signal], set[Place]()
        for site in (site for it in signals for site in model.drivers.get(it, ()) if not site.process.in_bench):
            if isinstance(site.value, Ref) and site.value.signal not in signals:
                signals.append(site.value.signal)
            if not (isinstance(site.value, Ref) and site.kind == "port"):
                places.update(map(_place, (site, *(test for test, _ in site.guards[-1:]))))
        return frozenset(places)

    found: dict[Place, frozenset[Place]] = defaultdict(frozenset)
    for site in (it for it in model.sites if not it.process.in_bench):
        found[_place(site)] = found[_place(site)].union(*map(givers, site.reads))
    return dict(found)


def _place(site: Site) -> Place:
    return site.span.file, site.span.line
