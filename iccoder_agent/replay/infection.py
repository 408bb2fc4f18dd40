"""At which instants of the recorded run would a mutant have made a difference?

This is weak mutation analysis. A mutant that infects no state before the failure cannot cure it. And in a test where
most results are right, the true repair changes little, so those that infect rarely are the ones to simulate first.

Each process is executed once over all instants, with a mask for each branch. For each site it is executed again with
the site's result inverted, which gives the instants at which the site matters to what the process drives. The same
trick on a wire gives the instants at which some register would notice it. A mutant then costs one evaluation of its
own expression. Inverting every bit only approximates what a mutant would do, so both counts are kept.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import or_

from iccoder_agent.design.expressions import Expr, Ref, Signal, is_op, targets
from iccoder_agent.design.model import Model, Process, Site
from iccoder_agent.replay.bit_slices import Evaluator, Slices, chosen, differing
from iccoder_agent.replay.execution import Execution
from iccoder_agent.replay.samples import Samples
from iccoder_agent.replay.whole_run import WholeRun

_MOST_VISITS = 8  # Of one site, as in a loop, at which a mutant is evaluated.
_MOST_SITES = 300  # In a larger process every site is taken to matter, since finding out costs the square.


@dataclass(frozen=True)
class Infection:
    local: int = 0  # A mask of the instants at which the site's result differs.
    observed: int = 0  # Those at which a register or an output would too.
    signature: int = 0  # The same for mutants that behave alike throughout the run.
    bits: int = -1  # Those of an assigned value that ever differ.

    def __or__(self, other: "Infection") -> "Infection":
        return Infection(
            self.local | other.local, self.observed | other.observed, hash((self.signature, other.signature))
        )


class InfectionProbe:
    def __init__(self, model: Model, samples: Samples) -> None:
        self._model, self._samples = model, samples
        self.run = WholeRun(model, samples)
        self._removals: dict[Site, Infection] = {}
        self._matters: dict[Site, int] = {}
        self._observed: dict[Signal, int] = {}

    def reached(self, site: Site) -> int:
        return reduce(or_, (mask for mask, _ in self._visits(site)), 0)

    def of_variant(self, site: Site, target: Expr | None, value: Expr | None) -> Infection:
        """`site` with this target and value; with neither, it is removed. A gap gains the assignment."""
        local, bits, marks = 0, 0, [site.number]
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
                changed = (a is not b and (a ^ b) & differs for a, b in zip(new, old, strict=True))
                is_value = target is site.target and len(new) > 1 and value
                bits |= sum(1 << position for position, it in enumerate(changed) if it) if is_value else -1
                marks += [hash(bit & differs) for bit in new] if len(new) > 1 else ()
        if site.kind == "gap" and target:
            marks.append(hash(tuple(target.reads())))
            observed = reduce(or_, map(self._observed_at, target.reads()[:1]), 0)
        else:
            observed = self._matters_at(site)
            for signal in targets(target) if target and target is not site.target else ():
                observed |= self._observed_at(signal) if signal not in site.writes else 0
        return Infection(local, local & observed, hash((local, *marks)), bits) if local else Infection()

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

    def of_widening(self, site: Site) -> tuple[Infection, int]:
        """The target of an assignment no longer loses a carry or a high bit. With the width that this takes."""
        if not site.target or not site.value or is_op(site.value, "~", "~^"):
            return Infection(), 0
        width = needed = site.target.width
        lost, is_signed = 0, site.value.signed and site.target.signed
        for mask, evaluator in self._visits(site) if _may_overflow(site.value, width) else ():
            bits = evaluator.assigned(site.value, max(2 * width, site.value.width) + 1)
            sign = bits[-1]  # An unsigned difference that goes below zero is meant to wrap.
            for position in range(width - is_signed, len(bits) - 1):
                if beyond := mask & (bits[position] ^ sign if is_signed else bits[position] & ~sign):
                    lost, needed = lost | beyond, max(needed, position + 1 + is_signed)
        found = Infection(lost, lost & self._matters_at(site), hash((site.number, lost))) if lost else Infection()
        return found, needed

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
            final = self.run.execution(site.process).outputs
            held = (isinstance(target, Ref) and final.get(target.signal)) or evaluator.value(target)
            given = evaluator.assigned(value, target.width)
            if is_op(value, "?:") and site.kind == "gap" and value.operands[2].reads() == target.reads():
                given = chosen(evaluator.truth(value.operands[0]), given, held)  # It stands for `if (c) x <= v`.
            new, old = new + given, old + held
        return new, old

    def _visits(self, site: Site) -> list[tuple[int, Evaluator]]:
        visits = self.run.execution(site.process).visits.get(site, [])
        return [(it.mask, it.evaluator) for it in visits[:: -(-len(visits) // _MOST_VISITS) or 1]]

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
            before, after = self.run.execution(process).outputs, Execution(self._samples, process, flipped).outputs
            for signal in before.keys() | after.keys():
                idle = [0] * (signal.word + 1) if signal.dimensions else self._samples.read(signal)
                if differs := differing(before.get(signal, idle), after.get(signal, idle)):
                    noticed |= differs & self._observed_at(signal)
        return noticed


def _may_overflow(value: Expr, width: int) -> bool:
    if is_op(value, "?:"):
        return any(_may_overflow(arm, width) for arm in value.operands[1:])
    return is_op(value, "+", "-", "*", "<<", "<<<") or (value.width > width and bool(value.reads()))
