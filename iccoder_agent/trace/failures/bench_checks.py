"""What a testbench compares, read from the conditions above its complaints and its error counters."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from iccoder_agent.design.expressions import EQUALITIES, Const, Expr, Operation, Ref, Select, Signal, is_op, number
from iccoder_agent.design.model import Model, Site

_DEEPEST = 4
_BAD_NAME = re.compile(r"err|fail|bad|mis|wrong|fault", re.IGNORECASE)
_GOOD_NAME = re.compile(r"pass|(?:^|_)ok|good|correct|match|success", re.IGNORECASE)

Condition = tuple[Expr, bool]  # With how it came out.


@dataclass(frozen=True)
class Comparison:
    """The check failed if `observed` differed from `wanted`."""

    observed: Expr
    wanted: Expr | None
    site: Site
    provided: tuple[Condition, ...]  # The parts of the condition around it; in `a || b`, only one need have failed.
    is_inequality: bool = False  # Unlike the `valid` in `valid && data != want`.


class BenchChecks:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.copied_from = cache(self._copied_from)  # A task that is called often has as many drivers.
        self._is_output: dict[Signal, bool] = {}
        self._comparisons: dict[tuple[Site, bool], list[Comparison]] = {}

    def is_output(self, signal: Signal) -> bool:
        """Whether the design, not the testbench, gives it its value."""
        if signal not in self._is_output:
            aliases = self._model.aliases[signal]
            drivers = (site for alias in aliases for site in self._model.drivers.get(alias, ()))
            self._is_output[signal] = any(_is_from_the_design(site, aliases) for site in drivers)
        return self._is_output[signal]

    def _copied_from(self, signal: Signal, depth: int = 0) -> list[tuple[Signal, Site]]:
        """Outputs that a testbench variable was sampled from, with the assignments that sampled them."""
        found: list[tuple[Signal, Site]] = []
        for site in self._model.drivers.get(signal, ()) if depth < _DEEPEST and signal.in_bench else ():
            if site.value and all(
                isinstance(node, Ref | Select | Const) or is_op(node, "{}") for node in site.value.walk()
            ):
                for source in set(site.value.reads()) - {signal}:
                    found += [(source, site)] if self.is_output(source) else self.copied_from(source, depth + 1)
        return found

    def reads_an_output(self, signals: Iterable[Signal]) -> bool:
        """Or a plain copy of one, rather than only what the testbench gathered."""
        return any(self.is_output(it) or self.copied_from(it) for it in signals if not it.dimensions)

    def comparisons(self, site: Site, skipped: bool = False) -> list[Comparison]:
        """From the innermost condition that involves the design. If `skipped`, the failure is that it did not hold."""
        if (site, skipped) not in self._comparisons:
            conditions = [(test.value, taken) for test, taken in site.guards if test.value] + _own_conditions(site)
            terms = (self._terms(condition, taken != skipped, site, ()) for condition, taken in reversed(conditions))
            self._comparisons[site, skipped] = next(filter(None, terms), [])
        return self._comparisons[site, skipped]

    def counters(self, site: Site) -> list[Signal]:
        """Testbench variables that tally the failures which this statement reports."""
        read = [signal for test, _ in site.guards for signal in test.reads] + site.reads
        results = _compared_with_a_result(site)
        read = [it for it in read if it not in results or _BAD_NAME.search(it.leaf) or self.counts_passes(it)]
        beside = [signal for other in site.process.sites if _same_branch(other, site) for signal in other.writes]
        return [signal for signal in dict.fromkeys(beside + read) if signal.in_bench and self.tallies(signal)]

    def named_counters(self) -> list[Signal]:
        """Those whose names say that they keep the score."""
        named = (it for it in self._model.signals if _BAD_NAME.search(it.leaf) or _GOOD_NAME.search(it.leaf))
        return [signal for signal in named if signal.in_bench and self.tallies(signal)]

    def tallies(self, counter: Signal) -> list[Site]:
        """The assignments that change `counter` only when a check of the design says so."""
        sites = [site for site in self._model.drivers.get(counter, ()) if site.kind == "assign"]
        if not all(isinstance(site.value, Const) or counter in site.reads for site in sites):
            return []
        steps = [site for site in sites if not isinstance(site.value, Const)]
        return [site for site in steps or sites if self.comparisons(site)]

    def counts_passes(self, counter: Signal) -> bool:
        steps = counter.width > 1 and not any(isinstance(site.value, Const) for site in self.tallies(counter))
        return steps and bool(_GOOD_NAME.search(counter.leaf)) and not _BAD_NAME.search(counter.leaf)

    def falls_on_failure(self, counter: Signal) -> bool:
        """As `ok` does."""
        values = [site.value for site in self.tallies(counter) if site.value]
        return all(is_op(value, "&", "&&") or (isinstance(value, Const) and not value.bits) for value in values)

    def wakes_on_output(self, site: Site) -> bool:
        """After `wait (done)` the design's outputs are already new, as they are not after a clock edge."""
        process = site.process
        if site.epoch:
            woken_by = [
                it for wait in process.sites if (wait.kind, wait.epoch + 1) == ("wait", site.epoch) for it in wait.reads
            ]
        else:
            woken_by = process.reads if process.kind == "combinational" else [signal for signal, _ in process.edges]
        return any(map(self.is_output, woken_by))

    def follows_blocking_writes(self, site: Site, observed: Expr) -> bool:
        """After `#0` at a clock edge, what the design assigns with `=` is already new."""
        events = (it for it in site.process.sites if it.kind == "wait" and it.epoch + 1 == site.epoch)
        wires = (alias for signal in observed.reads() for alias in self._model.aliases[signal])
        writes = (it for wire in wires for it in self._model.drivers.get(wire, ()) if it.process.kind == "clocked")
        return bool(site.epoch) and not any(events) and any(it.blocking and not it.process.in_bench for it in writes)

    def awaited(self) -> list[Signal]:
        """Outputs that the testbench waits for."""
        found = []
        for process in self._model.processes:
            for site, following in zip(process.sites, process.sites[1:] + process.sites[-1:], strict=True):
                polls = site.kind == "test" and following.kind == "wait" and (site, True) in following.guards
                if process.in_bench and (site.kind == "wait" or polls):
                    found += [signal for signal in site.reads if self.is_output(signal)]
        return list(dict.fromkeys(found))

    def _terms(self, node: Expr, taken: bool, site: Site, around: tuple[Condition, ...]) -> list[Comparison]:
        provided = (*around, (node, taken))
        if is_op(node, "!", "~") and node.width == 1:
            return self._terms(node.operands[0], not taken, site, around)
        if is_op(node, "&&", "||", "&", "|") and node.width == 1 and len(node.operands) == 2:
            terms = [term for operand in node.operands for term in self._terms(operand, taken, site, provided)]
            needs_all = is_op(node, "&&", "&") == taken
            return [term for term in terms if term.is_inequality and needs_all] or terms
        if isinstance(node, Operation) and len(node.operands) == 2 and node.width == 1:
            observed, wanted = sorted(node.operands, key=self._design_share, reverse=True)
            unequal = node.op in (("!=", "!==", "^") if taken else ("==", "===", "case"))
            if not self._design_share(observed):  # As in `gap = got - want; if (gap > 2)`.
                observed, wanted = sorted(map(self._spelled_out, node.operands), key=self._design_share, reverse=True)
            if not self._design_share(observed):
                return []
            if is_op(observed, "^", "-") and len(observed.operands) == 2 and isinstance(wanted, Const):
                unequal = unequal and not wanted.bits
                observed, wanted = sorted(observed.operands, key=self._design_share, reverse=True)
                return [Comparison(observed, wanted if unequal else None, site, provided, unequal)]
            if not unequal and node.op in EQUALITIES and observed.width == 1 and _is_bit(wanted):
                return [Comparison(observed, number(not getattr(wanted, "bits", 0), 1, False), site, provided)]
            return [Comparison(observed, wanted if unequal else None, site, provided, unequal)]
        if node.width == 1 and (driver := self._spelled_out(node)) is not node and len(around) < 8 * _DEEPEST:
            return self._terms(driver, taken, site, provided)
        if self._design_share(node):
            wanted_value = number(not taken, node.width, False) if node.width == 1 or taken else None
            return [Comparison(node, wanted_value, site, provided)]
        return []

    def _design_share(self, node: Expr) -> float:
        reads = node.reads()
        direct = sum(map(self.is_output, reads))
        return (direct + 0.5 * sum(bool(self.copied_from(signal)) for signal in reads)) / max(1, len(reads))

    def _spelled_out(self, node: Expr) -> Expr:
        """The one expression that a testbench variable is given, if that involves the design."""
        drivers = self._model.drivers.get(node.signal, []) if isinstance(node, Ref) and node.signal.in_bench else []
        if len(drivers) != 1 or drivers[0].kind == "port" or not isinstance(drivers[0].target, Ref):
            return node
        value = drivers[0].value
        return value if value and drivers[0].writes[0] not in drivers[0].reads and self._design_share(value) else node


def _is_from_the_design(site: Site, aliases: list[Signal]) -> bool:
    if site.process.in_bench:
        return site.kind == "port" and any(not signal.in_bench for signal in site.reads)
    # An input that is handed on to an inner instance is still an input.
    return not (site.kind == "port" and isinstance(site.value, Ref) and site.value.signal in aliases)


def _own_conditions(site: Site) -> list[Condition]:
    """Of `errors = ok ? errors : errors + 1`, `errors += got != want` and `ok &= got == want`."""
    value = site.value
    if value and is_op(value, "?:"):
        return [(value.operands[0], not isinstance(value.operands[1], Ref))]
    if value and is_op(value, "+", "|", "||", "&", "&&") and site.writes:
        others = [operand for operand in value.operands if site.writes[0] not in operand.reads()]
        if len(others) == 1 and is_op(others[0], "?:"):
            return [(others[0].operands[0], bool(getattr(others[0].operands[1], "bits", 1)))]
        return [(other, not is_op(value, "&", "&&")) for other in others if other.width == 1]
    return []


def _compared_with_a_result(site: Site) -> set[Signal]:
    """A digest or a count of items should equal something. A count of errors should only be 0."""
    nodes = (node for test, _ in site.guards if test.value for node in test.value.walk())
    equalities = (node for node in nodes if is_op(node, *EQUALITIES))
    return {signal for node in equalities if not any(map(_is_bit, node.operands)) for signal in node.reads()}


def _is_bit(node: Expr) -> bool:
    return isinstance(node, Const) and node.bits in (0, 1) and not node.unknown


def _same_branch(other: Site, site: Site) -> bool:
    """In the statement's own branch, or the one around it, as in `errors++; if (errors < 10) $display`."""
    return bool(other.guards) and other.guards in (site.guards, site.guards[:-1])
