"""What the rest of the design says of a mutant, as odds on its operator's prior.

People seldom write logic that nothing uses. So an edit that leaves a signal unread, or a register with one value or
no reset, is unlikely to be what was meant, and one that brings such a signal or an unentered state to life is likely.
What is assigned together in one branch mostly is in another. People also forget a qualification more often than they
add one: `valid` gets written where `take = valid && ready` was meant, and seldom the reverse.
"""

import re
from collections import defaultdict
from collections.abc import Collection

from iccoder_agent.design.expressions import Const, Expr, Ref, Signal, targets
from iccoder_agent.design.model import Model, Process, Scope, Site
from iccoder_agent.design.signal_roles import reset_branches, resets
from iccoder_agent.mutate.mutant import Change, Mutant
from iccoder_agent.mutate.surroundings import Surroundings

_KILLS, _REVIVES = 0.15, 4.0
_REFINES, _DELAYS = 3.0, 2.0
_NAME = re.compile(r"\w+")
_USUAL_COMPANY, _ASSIGNED_TOGETHER = 1.5, 1.5


class Context:
    def __init__(self, around: Surroundings) -> None:
        model = self._model = around.model
        self._resets, self._never_given = resets(model), around.never_given
        self._beside: dict[tuple[Process, object], set[Signal]] = defaultdict(set)  # What each branch assigns.
        for site in (it for it in model.sites if it.kind == "assign"):
            self._beside[site.process, site.guards].update(site.writes)
        self._companies: dict[tuple[Site, Signal], float] = {}
        self._downstream: dict[Process, set[Signal]] = {}
        self._unread: dict[Scope, set[str]] = {}
        self._clock_names = {it.leaf for it in around.clocks}
        # Such as a genvar, which is in scope but has no value while the design runs.
        self._absent = {
            it for it in model.signals if not (model.drivers.get(it) or model.readers.get(it) or it.direction)
        }

    def odds(self, copies: Collection[Site], change: Change | None) -> float:
        """For a mutant of these copies of a site. 0 if it can be no repair, as when it closes a combinational loop."""
        if change is None:
            return 1
        site, target, value, reads = change
        if self._closes_a_loop(site, reads) or not self._absent.isdisjoint(reads):
            return 0
        odds = self._of_reads(copies, site, reads) * (_REVIVES if self._enters_a_state(target, value) else 1)
        return odds if target is site.target else odds * self._of_target(copies, site, target)

    def names_the_unread(self, site: Site, mutant: Mutant) -> bool:
        """A quick look at the text, for whether `odds` will be high."""
        if site.scope not in self._unread:
            signals = site.scope.signals.items()
            self._unread[site.scope] = {
                name
                for name, it in signals
                if not (it in self._absent or it.temporary or _is_read(self._model, it, ()))
            } - self._clock_names
        return bool(unread := self._unread[site.scope]) and not unread.isdisjoint(_NAME.findall(mutant.splices[0].text))

    def _enters_a_state(self, target: Expr | None, value: Expr | None) -> bool:
        """One that nothing else does."""
        states = self._never_given.get(target.signal) if isinstance(target, Ref) else None
        if not states or not value:
            return False
        given = {it.declared for it in value.walk() if isinstance(it, Const) and it.declared}
        return any(state.declared in given for state in states)

    def _of_reads(self, copies: Collection[Site], site: Site, reads: set[Signal]) -> float:
        model, added, removed = self._model, reads.difference(site.reads), set(site.reads) - reads
        is_lost = any(it in self._resets or not (it.temporary or _is_read(model, it, copies)) for it in removed)
        odds = _KILLS if is_lost else 1.0
        derived = [it for signal in added for it in model.drivers.get(signal, ()) if not removed.isdisjoint(it.reads)]
        if any(not _is_read(model, signal, ()) for signal in added):
            return odds * _REVIVES
        if any(it.process.kind != "clocked" for it in derived):
            return odds * _REFINES
        if any(isinstance(it.value, Ref) for it in derived):  # The same value, a stage later.
            return odds * _DELAYS
        return odds * (_USUAL_COMPANY if not removed and any(_go_together(model, it, reads) for it in added) else 1)

    def _of_target(self, copies: Collection[Site], site: Site, target: Expr | None) -> float:
        writes = set(targets(target) if target else ())
        is_lost = any(_is_stuck(self._model, signal, copies) for signal in set(site.writes) - writes)
        is_revived = any(_is_stuck(self._model, signal, ()) for signal in writes.difference(site.writes))
        company = max((self._company(site, signal) for signal in writes), default=0) if site.kind == "gap" else 0
        return (_KILLS if is_lost else 1) * (_REVIVES if is_revived else 1) * (1 + _ASSIGNED_TOGETHER * company)

    def _company(self, gap: Site, signal: Signal) -> float:
        """How like this branch, from 0 to 1, is one that assigns the signal. A reset assigns everything."""
        if (gap, signal) not in self._companies:
            here, in_reset = self._beside[gap.process, gap.guards], reset_branches(gap.process)
            sites = (
                it for it in self._model.drivers.get(signal, ()) if not any(branch.holds(it) for branch in in_reset)
            )
            others = (self._beside[it.process, it.guards] for it in sites)
            self._companies[gap, signal] = max((len(here & it) / len(here | it) for it in others if it), default=0)
        return self._companies[gap, signal]

    def _closes_a_loop(self, site: Site, reads: set[Signal]) -> bool:
        if site.process.kind == "clocked":
            return False
        new = reads.difference(site.process.reads)
        return bool(new) and not new.isdisjoint(self._after(site.process))

    def _after(self, start: Process) -> set[Signal]:
        if start not in self._downstream:
            processes, seen = [start], {start}
            for process in processes:
                readers = (site.process for it in process.writes for site in self._model.readers.get(it, ()))
                processes += (new := {it for it in readers if it.kind in ("continuous", "combinational")} - seen)
                seen |= new
            self._downstream[start] = {signal for process in processes for signal in process.writes}
        return self._downstream[start]


def _is_read(model: Model, signal: Signal, besides: Collection[Site]) -> bool:
    """By more than its own next value."""
    return any(site not in besides and site.writes != [signal] for site in model.readers.get(signal, ()))


def _is_stuck(model: Model, signal: Signal, besides: Collection[Site]) -> bool:
    values = [site.value for site in model.drivers.get(signal, ()) if site not in besides]
    return len({it.bits for it in values if isinstance(it, Const)}) < 2 and all(isinstance(it, Const) for it in values)


def _go_together(model: Model, signal: Signal, others: set[Signal]) -> bool:
    """Whether some other small condition reads it with one of them."""
    conditions = (site for site in model.readers.get(signal, ()) if site.value and site.value.width == 1)
    return any(len(site.reads) <= 4 and len(others.intersection(site.reads)) > 1 for site in conditions)
