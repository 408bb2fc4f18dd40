"""Which `#` statements in a design's `always @(…)` block a replay with no delays can do without."""

from typing import NamedTuple

from iccoder_agent.design.model import Process, Site

Guards = tuple[tuple[Site, bool], ...]


class Delay(NamedTuple):
    length: float
    position: int  # How many sites of its process come before it.
    guards: Guards


def absorb_delays(process: Process, delays: list[Delay]) -> bool:
    """Sets the process's `delay` and `samples_late`. False if it makes a pulse, which would be lost."""
    waited: dict[Site, float] = {}
    for delay in delays:
        before = _assignments(process.sites[: delay.position], delay.guards)
        after = _assignments(process.sites[delay.position :], delay.guards)
        written = {signal for site in before for signal in site.writes if not signal.temporary}
        if any(written.intersection(site.writes) for site in after):
            return False
        waited |= {site: waited.get(site, 0) + delay.length for site in after}
    sampling = [site for site in _assignments(process.sites, ()) if site.reads]
    process.delay = max(waited.values(), default=0)
    process.samples_late = process.delay > 0 and all(site in waited for site in sampling)
    return True


def _assignments(sites: list[Site], guards: Guards) -> list[Site]:
    """Those that can run in the same pass as a statement with these guards."""
    excluded = {(test, not outcome) for test, outcome in guards}
    return [site for site in sites if site.kind == "assign" and excluded.isdisjoint(site.guards)]
