"""At which instants of the recorded run would a mutant have made a difference?

This is weak mutation analysis. A mutant that infects no state before the failure cannot cure it. And in a test where
most results are right, the true repair changes little, so those that infect rarely are the ones to simulate first.

Each process is executed once over all instants, with a mask for each branch. For each site it is executed again with
the site's result inverted, which gives the instants at which the site matters to what the process drives. The same
trick on a wire gives the instants at which some register would notice it. A mutant then costs one evaluation of its
own expression. Inverting every bit only approximates what a mutant would do, so both counts are kept.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import or_

from iccoder_agent.design.codegen import constant_value
from iccoder_agent.design.expressions import Expr, Ref, Select, Signal, indices, is_op
from iccoder_agent.design.model import Block, Body, Branch, Exit, Loop, Model, Process, Site
from iccoder_agent.replay.bit_slices import Evaluator, Slices, chosen, differing
from iccoder_agent.replay.samples import Samples

_MOST_TURNS = 64  # Of a loop.
_MOST_VISITS = 8  # Of one site, as in a loop, at which a mutant is evaluated.
_MOST_SITES = 300  # In a larger process every site is taken to matter, since finding out costs the square.


@dataclass(frozen=True)
class Infection:
    local: int = 0  # A mask of the instants at which the site's result differs.
    observed: int = 0  # Those at which a register or an output would too.
    signature: int = 0  # The same for mutants that behave alike throughout the run.

    def __or__(self, other: "Infection") -> "Infection":
        return Infection(
            self.local | other.local, self.observed | other.observed, hash((self.signature, other.signature))
        )


class _Execution:
    """One process, at all instants. `flipped` is a site whose result is inverted, or a signal that is."""

    def __init__(self, samples: Samples, process: Process, flipped: Site | Signal | None = None) -> None:
        self._samples, self._flipped = samples, flipped
        self._now: dict[Signal, Slices] = {}
        if isinstance(flipped, Signal):
            self._now[flipped] = [bit ^ samples.always for bit in samples.read(flipped)]
        self._evaluator = self._new_evaluator()
        self._left: dict[int, int] = defaultdict(int)
        self.outputs: dict[Signal, Slices] = {}  # For a memory, a digest of its writes.
        self.visits: dict[Site, list[tuple[int, Evaluator]]] = defaultdict(list)
        self._run(process.body, samples.always)

    def _new_evaluator(self) -> Evaluator:
        now, samples = self._now, self._samples
        return Evaluator(samples.always, lambda signal: now.get(signal) or samples.read(signal))

    def _run(self, body: Body, mask: int) -> int:
        """Gives the instants that reach its end."""
        for item in body:
            if not mask:
                break
            if isinstance(item, Site):
                self._site(item, mask)
            elif isinstance(item, Branch):
                mask = self._branch(item, mask)
            elif isinstance(item, Block):
                mask = self._run(item.body, mask) | self._left.pop(item.label, 0)
            elif isinstance(item, Loop):
                for _ in range(_MOST_TURNS):
                    mask = self._run(item.body, mask)
            elif isinstance(item, Exit):
                self._left[item.label] |= mask
                mask = 0
        return mask

    def _branch(self, branch: Branch, mask: int) -> int:
        done = 0
        for test, body in branch.arms:
            if mask and test.value:
                self.visits[test].append((mask, self._evaluator))
                taken = mask & (
                    self._evaluator.truth(test.value) ^ (self._samples.always if test is self._flipped else 0)
                )
                done, mask = done | self._run(body, taken), mask ^ taken
        return done | self._run(branch.otherwise, mask)

    def _site(self, site: Site, mask: int) -> None:
        self.visits[site].append((mask, self._evaluator))
        if site.target and site.value:
            value = self._evaluator.assigned(site.value, site.target.width)
            if site is self._flipped:
                value = [bit ^ self._samples.always for bit in value]
            self._write(site.target, value, mask)
            if site.blocking and site.process.kind != "continuous":
                self._now = self._now | {
                    it: self.outputs[it] for it in site.writes if it in self.outputs and not it.dimensions
                }
                self._evaluator = self._new_evaluator()

    def _write(self, target: Expr, value: Slices, mask: int) -> None:
        if is_op(target, "{}"):
            for part in reversed(target.operands):
                self._write(part, value[: part.width], mask)
                value = value[part.width :]
            return
        base = target
        while isinstance(base, Select):
            base = base.operands[0]
        if not isinstance(base, Ref):
            return
        signal = base.signal
        if signal.dimensions:
            digest = list(self.outputs.get(signal) or [0] * (signal.word + 1))
            address = [bit for index in indices(target) for bit in self._evaluator.value(index)]
            for position, bit in enumerate([mask, *value, *address]):
                digest[position % len(digest)] ^= bit & mask
            self.outputs[signal] = digest
            return
        bits = list(self.outputs.get(signal) or self._samples.read(signal))
        for low, instants in self._offsets(target):
            if 0 <= low <= len(bits) - len(value):
                bits[low : low + len(value)] = chosen(instants & mask, value, bits[low : low + len(value)])
        self.outputs[signal] = bits

    def _offsets(self, target: Expr) -> list[tuple[int, int]]:
        if not isinstance(target, Select):
            return [(0, self._samples.always)]
        vector, index = target.operands[:2]
        fixed = constant_value(index)
        own = self._evaluator.cases(index, vector.width) if fixed is None else [(fixed, self._samples.always)]
        return [
            (outer + number * target.scale + target.bias, above & mask)
            for outer, above in self._offsets(vector)
            for number, mask in own
        ]


class InfectionProbe:
    def __init__(self, model: Model, samples: Samples) -> None:
        self._model, self._samples = model, samples
        self._executions: dict[Process, _Execution] = {}
        self._removals: dict[Site, Infection] = {}
        self._matters: dict[Site, int] = {}
        self._observed: dict[Signal, int] = {}

    def reached(self, site: Site) -> int:
        return reduce(or_, (mask for mask, _ in self._visits(site)), 0)

    def of_variant(self, site: Site, target: Expr | None, value: Expr | None) -> Infection:
        """`site` with this target and value; with neither, it is removed. A gap gains the assignment."""
        local, marks = 0, [site.number]
        for mask, evaluator in self._visits(site):
            evaluator.remembers = False  # A mutant's own nodes are never seen again.
            if site.kind == "test" and site.value and value:
                new, old = [evaluator.truth(value)], [evaluator.truth(site.value)]
            elif site.kind != "gap" and site.target and site.value and value and target is site.target:
                new, old = evaluator.assigned(value, target.width), evaluator.assigned(site.value, target.width)
            else:
                new, old = self._change_of_target(site, evaluator, target, value)
            if differs := differing(new, old) & mask:
                local |= differs
                marks += [hash(bit & differs) for bit in new] if len(new) > 1 else ()
        if site.kind == "gap" and target:
            marks.append(hash(tuple(target.reads())))
            observed = reduce(or_, map(self._observed_at, target.reads()[:1]), 0)
        else:
            observed = self._matters_at(site)
        return Infection(local, local & observed, hash((local, *marks))) if local else Infection()

    def of_guard(self, site: Site, condition: Expr) -> Infection:
        """`site`, or for a gap its whole branch, runs only under this condition."""
        skipped = reduce(or_, (mask & ~evaluator.truth(condition) for mask, evaluator in self._visits(site)), 0)
        inside = [site]
        if site.kind == "gap":
            inside = [
                it for it in site.process.sites if it.kind == "assign" and it.guards[: len(site.guards)] == site.guards
            ]
        removed = [self._removal(it) for it in inside]
        local, observed = (skipped & reduce(or_, masks, 0) for masks in zip(*removed, (0, 0), strict=True))
        return Infection(local, observed, hash((site.number, local))) if local else Infection()

    def _removal(self, site: Site) -> tuple[int, int]:
        if site not in self._removals:
            self._removals[site] = self.of_variant(site, None, None)
        return self._removals[site].local, self._removals[site].observed

    def _change_of_target(
        self, site: Site, evaluator: Evaluator, target: Expr | None, value: Expr | None
    ) -> tuple[Slices, Slices]:
        """Each write, the one that goes and the one that comes, counts where it changes what its target would hold."""
        new: Slices = []
        old: Slices = []
        if site.target and site.value:
            new += evaluator.value(site.target)
            old += evaluator.assigned(site.value, site.target.width)
        if target and value:
            final = self._execution(site.process).outputs
            new += evaluator.assigned(value, target.width)
            old += (isinstance(target, Ref) and final.get(target.signal)) or evaluator.value(target)
        return new, old

    def _execution(self, process: Process) -> _Execution:
        if process not in self._executions:
            self._executions[process] = _Execution(self._samples, process)
        return self._executions[process]

    def _visits(self, site: Site) -> list[tuple[int, Evaluator]]:
        visits = self._execution(site.process).visits.get(site, [])
        return visits[:: -(-len(visits) // _MOST_VISITS) or 1]

    def _matters_at(self, site: Site) -> int:
        if site not in self._matters:
            is_large = len(site.process.sites) > _MOST_SITES
            self._matters[site] = self._samples.always if is_large else self._noticed([site.process], site)
        return self._matters[site]

    def _observed_at(self, signal: Signal) -> int:
        """A register is taken to be observed always, and so is what the testbench reads, and a wire in a loop."""
        if signal not in self._observed:
            self._observed[signal] = self._samples.always
            readers = dict.fromkeys(site.process for site in self._model.readers.get(signal, ()))
            is_wire = all(site.process.kind != "clocked" for site in self._model.drivers.get(signal, ()))
            is_plain = not any(it.in_bench or it.problem or len(it.sites) > _MOST_SITES for it in readers)
            if signal.temporary:
                self._observed[signal] = 0
            elif is_wire and is_plain and readers and not signal.dimensions and not signal.in_bench:
                self._observed[signal] = self._noticed([it for it in readers if signal not in it.writes], signal)
        return self._observed[signal]

    def _noticed(self, processes: Iterable[Process], flipped: Site | Signal) -> int:
        noticed = 0
        for process in processes:
            before, after = self._execution(process).outputs, _Execution(self._samples, process, flipped).outputs
            for signal in before.keys() | after.keys():
                idle = [0] * (signal.word + 1) if signal.dimensions else self._samples.read(signal)
                if differs := differing(before.get(signal, idle), after.get(signal, idle)):
                    noticed |= differs & self._observed_at(signal)
        return noticed
