"""The slices of the checks that failed and of those that passed, over the whole run, and where a mutant lies in them.

A testbench that checks late names no wrong output, and the replay cannot tell what it would have accepted. But most of
its words, frames or messages were right. The edit that undoes the fault must act in the slice of each failure, and
seldom anywhere else. `Spectrum.footprint` measures that, and `suspiciousness.likelihood` turns it into a number.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import NamedTuple, TypeVar

from iccoder_agent.design.expressions import Expr, Signal, targets
from iccoder_agent.design.model import Site
from iccoder_agent.mutate.mutant import Variant
from iccoder_agent.replay.bit_slices import earliest
from iccoder_agent.replay.dependences import Dependences, RunSlice
from iccoder_agent.replay.infection import Infection, InfectionProbe
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.questions import STEERING
from iccoder_agent.replay.recording import Recording
from iccoder_agent.replay.samples import Samples
from iccoder_agent.trace.failures.criteria import Criteria
from iccoder_agent.trace.failures.failed_checks import FailedChecks
from iccoder_agent.trace.failures.recorded_checks import RecordedChecks

GRADES = (0, STEERING, 2 * STEERING, 10, 16, 24)  # The costs at which a slice is cut: the data, its conditions, …
_DISTANT = GRADES.index(16)
_PASSING_COST = 10  # Beyond it, the slices of passing checks hold nearly everything.
_FIRST_WORK, _LATER_WORK, _PASSING_WORK = 16_000, 6000, 14_000  # Questions; a thousand take about 40 ms.
_BUILD_UP = 300  # Instants before a failure in which whatever acts in its slice may have been making it.
_MOST_COPIES = 4  # Of a statement in many instances, those that are probed.
_QUIET_SHARE, _LEAST_QUIET = 20, 20  # A register is stuck if it stood still for a twentieth of the run, or so long.

Copy = TypeVar("Copy", Variant, tuple[Site, Expr])
Key = Site | Signal
Effect = tuple[
    tuple[Key, ...], Infection
]  # What a mutant does at one site, and what must be in a slice for it to count.


class Hit(NamedTuple):
    """The last time that a mutant acts in one grade of a failure's slice."""

    cost: int
    instant: int
    age: int  # Instants before the failure was made.
    is_observed: bool
    is_exclusive: bool  # No passing check depends on it as closely.


@dataclass(frozen=True)
class Footprint:
    """Counts are of instants, and leave out those that led up to a failure."""

    hits: list[list[Hit]]  # For each failure, the earliest first.
    dormancy: float  # When it first acts, as a share of the run up to the first failure.
    harmless: int  # At which it acts and nothing is known to have failed.
    in_passing_data: int  # At which it changes a value that then passed a check.
    in_passing_conditions: int


class Spectrum:
    def __init__(
        self,
        recording: Recording,
        checks: FailedChecks,
        mismatches: Sequence[Mismatch],
        recorded: RecordedChecks | None = None,
    ) -> None:
        first = max(mismatches[0].time, recorded.first_time if recorded and recorded.failed else 0)
        self.samples = samples = Samples(recording, max(recording.dump.end_time or 0, first), first)
        self.probe = InfectionProbe(recording.model, samples)
        dependences = Dependences(self.probe.run)
        criteria = recorded.criteria(samples) if recorded else None
        if not (criteria and criteria.failing):
            criteria = Criteria(dependences, recording, checks).of_run(mismatches)
        sampled = [it for it in criteria.failing if it.check.time <= samples.times[-1] + 1] or criteria.failing[:1]
        dependences.history, self.is_hang = criteria.history, criteria.failing[0].check.is_hang
        sliced, bursts = [], 0
        for number, (check, steps, since, until) in enumerate(sampled):
            instant = samples.instant(check.time)
            stalled = 3 << instant >> 2 if self.is_hang else 0
            found = dependences.slice(steps, _LATER_WORK if number else _FIRST_WORK, GRADES[-1], stalled)
            made = self._stall(instant) if self.is_hang else _made_at(found, instant)
            bursts |= (2 << until) - (2 << made) if until > made else 0
            sliced.append((made, made if since is None else min(made, since), check, found))
        sliced.sort(key=lambda row: row[0])
        # Each failure's value left the design between these instants.
        self.made, self._since = [row[0] for row in sliced], [row[1] for row in sliced]
        self.checks, self.failing = [row[2] for row in sliced], [row[3] for row in sliced]
        self.passing = dependences.slice(criteria.passing, _PASSING_WORK, _PASSING_COST)
        self._judged = (samples.always if criteria.is_complete else (2 << self.made[-1]) - 1) & ~bursts
        self._graded = cache(self._grades)

    def effects(self, variants: list[Variant], guards: list[tuple[Site, Expr]]) -> list[Effect]:
        """Of a mutant. Empty if it never acts."""
        found = [(keys_of(*it[:2]), self.probe.of_variant(*it)) for it in self._nearest(variants)]
        found += [(keys_of(it[0]), self.probe.of_guard(*it)) for it in self._nearest(guards)]
        return [effect for effect in found if effect[1].local]

    def footprint(self, effects: Iterable[Effect]) -> Footprint:
        acts = in_data = in_conditions = near = 0
        masks = [[[0, 0, 0] for _ in GRADES] for _ in self.failing]  # Any hit, observed ones, and exclusive ones.
        for keys, infection in effects:
            acts |= infection.observed
            for key in keys:
                passing = self._graded(self.passing, key)
                in_data |= infection.local & passing[0]
                in_conditions |= infection.observed & passing[1]
                for found, grades in zip(self.failing, masks, strict=True):
                    # An edit of other bits than the wrong ones is no nearer than a distant condition.
                    first = 0 if (found.data_bits.get(key) or -1) & infection.bits else _DISTANT
                    for inside, shared, mask in islice(
                        zip(self._graded(found, key), passing, grades, strict=True), first, None
                    ):
                        if hit := inside & infection.local:
                            observed = hit & infection.observed
                            mask[:] = mask[0] | hit, mask[1] | observed, mask[2] | observed ^ observed & shared
        for since, grades in zip(self._since, masks, strict=True):
            near |= grades[2][0] >> (start := max(0, since - _BUILD_UP)) << start
        elsewhere = self._judged & ~near
        counts = (acts, in_data, in_conditions)
        hits = list(map(_hits, self._since, self.made, masks))
        dormancy = max(0, earliest(acts)) / max(1, self._since[0])
        return Footprint(hits, dormancy, *((mask & elsewhere).bit_count() for mask in counts))

    def _nearest(self, copies: list[Copy]) -> list[Copy]:
        if len(copies) <= _MOST_COPIES:
            return copies
        costs = self.failing[0].by_cost
        return sorted(copies, key=lambda copy: min(costs.get(copy[0], [GRADES[-1]])))[:_MOST_COPIES]

    def _grades(self, found: RunSlice, key: Key) -> list[int]:
        return [found.instants(key, cost) for cost in GRADES]

    def _stall(self, end: int) -> int:
        """When the last of the registers that are stuck at the end stopped changing."""
        samples, model = self.samples, self.probe.run.model
        clocked = (process for process in model.processes if process.kind == "clocked" and not process.in_bench)
        registers = (signal for process in clocked for signal in process.writes if samples.is_dumped(signal))
        stops = (samples.changes(signal).bit_length() for signal in registers)
        return max((it for it in stops if it < end - max(_LEAST_QUIET, end // _QUIET_SHARE)), default=end)


def keys_of(site: Site, target: Expr | None = None) -> tuple[Key, ...]:
    """A new assignment counts wherever its target's value was needed. A gap stands for its branch."""
    added = tuple(it for it in targets(target) if it not in site.writes) if target and target is not site.target else ()
    if site.kind != "gap":
        return site, *added
    depth = len(site.guards)
    return added or tuple(it for it in site.process.sites if it.kind == "assign" and it.guards[:depth] == site.guards)


def _made_at(found: RunSlice, checked: int) -> int:
    """The last instant at which the design touched the value, on the nearest path that leads into it."""
    sites = [key for key in found.by_cost if isinstance(key, Site) and not key.process.in_bench]
    lasts = (max((found.instants(site, cost).bit_length() for site in sites), default=0) for cost in GRADES)
    return next((last - 1 for last in lasts if last), checked)


def _hits(since: int, made: int, grades: list[list[int]]) -> list[Hit]:
    hits = []
    for cost, (hit, observed, exclusive) in zip(GRADES, grades, strict=True):
        for mask, is_exclusive in ((hit, False), (exclusive, True)):
            if mask:
                last = mask.bit_length() - 1
                hits.append(Hit(cost, last, max(0, since - last, last - made), bool(observed), is_exclusive))
    return hits
