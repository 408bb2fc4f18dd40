"""What a testbench compares, read from the conditions above its complaints and its error counters."""

from collections.abc import Iterator
from dataclasses import dataclass

from iccoder_agent.design.expressions import Const, Expr, Operation, Ref, Select, Signal, is_op, number
from iccoder_agent.design.model import Model, Site

_DEEPEST = 4


@dataclass(frozen=True)
class Comparison:
    """The check failed if `observed` differed from `wanted`."""

    observed: Expr
    wanted: Expr | None
    site: Site


class BenchChecks:
    def __init__(self, model: Model) -> None:
        self._model = model

    def is_output(self, signal: Signal) -> bool:
        """Whether the design, not the testbench, gives it its value."""
        drivers = (site for alias in self._model.aliases[signal] for site in self._model.drivers.get(alias, ()))
        return any(
            not site.process.in_bench or (site.kind == "port" and not site.reads[0].in_bench)
            for site in drivers
            if site.reads or not site.process.in_bench
        )

    def copied_from(self, signal: Signal, depth: int = 0) -> list[tuple[Signal, Site]]:
        """Outputs that a testbench variable was sampled from, with the assignments that sampled them."""
        found: list[tuple[Signal, Site]] = []
        for site in self._model.drivers.get(signal, ()) if depth < _DEEPEST and signal.in_bench else ():
            if site.value and all(
                isinstance(node, Ref | Select | Const) or is_op(node, "{}") for node in site.value.walk()
            ):
                for source in set(site.value.reads()) - {signal}:
                    found += [(source, site)] if self.is_output(source) else self.copied_from(source, depth + 1)
        return found

    def comparisons(self, site: Site) -> list[Comparison]:
        """From the innermost condition that involves the design."""
        conditions = [(test.value, taken) for test, taken in site.guards if test.value]
        if site.value and is_op(site.value, "?:"):  # errors = ok ? errors : errors + 1
            conditions.append((site.value.operands[0], not isinstance(site.value.operands[1], Ref)))
        for condition, taken in reversed(conditions):
            terms = list(self._terms(condition, taken, site, 0))
            if terms:
                return [term for is_bare, term in terms if not is_bare] or [term for _, term in terms]
        return []

    def counters(self, site: Site) -> list[Signal]:
        """Testbench variables that tally the failures which this statement reports."""
        read = [signal for test, _ in site.guards for signal in test.reads] + site.reads
        beside = [signal for other in site.process.sites if _same_branch(other, site) for signal in other.writes]
        return [signal for signal in dict.fromkeys(beside + read) if signal.in_bench and self.tallies(signal)]

    def tallies(self, counter: Signal) -> list[Site]:
        """The assignments that change `counter` only when a check of the design says so."""
        sites = [site for site in self._model.drivers.get(counter, ()) if site.kind == "assign"]
        updates = [site for site in sites if not (isinstance(site.value, Const) and not site.value.bits)]
        counting = [site for site in updates if isinstance(site.value, Const) or counter in site.reads]
        return [site for site in counting if site.guards or self.comparisons(site)] if counting == updates else []

    def awaited(self) -> list[Signal]:
        """Outputs that the testbench waits for."""
        found = []
        for process in self._model.processes:
            for site, following in zip(process.sites, process.sites[1:] + process.sites[-1:], strict=True):
                polls = site.kind == "test" and following.kind == "wait" and (site, True) in following.guards
                if process.in_bench and (site.kind == "wait" or polls):
                    found += [signal for signal in site.reads if self.is_output(signal)]
        return list(dict.fromkeys(found))

    def _terms(self, node: Expr, taken: bool, site: Site, depth: int) -> Iterator[tuple[bool, Comparison]]:
        if is_op(node, "!", "~") and node.width == 1:
            yield from self._terms(node.operands[0], not taken, site, depth)
        elif is_op(node, "&&", "||", "&", "|") and node.width == 1:
            for operand in node.operands:
                yield from self._terms(operand, taken, site, depth)
        elif isinstance(node, Operation) and len(node.operands) == 2 and node.width == 1:
            observed, wanted = sorted(node.operands, key=self._design_share, reverse=True)
            if self._design_share(observed):
                unequal = node.op in (("!=", "!==", "^") if taken else ("==", "===", "case"))
                yield not unequal, Comparison(observed, wanted if unequal else None, site)
        elif isinstance(node, Ref) and (driver := self._continuous_driver(node.signal)) and depth < _DEEPEST:
            yield from self._terms(driver, taken, site, depth + 1)
        elif self._design_share(node):
            yield True, Comparison(node, number(not taken, 1, False) if node.width == 1 else None, site)

    def _design_share(self, node: Expr) -> float:
        reads = node.reads()
        direct = sum(map(self.is_output, reads))
        return (direct + 0.5 * sum(bool(self.copied_from(signal)) for signal in reads)) / max(1, len(reads))

    def _continuous_driver(self, signal: Signal) -> Expr | None:
        drivers = self._model.drivers.get(signal, [])
        if len(drivers) == 1 and drivers[0].kind == "assign" and signal.in_bench and signal.width == 1:
            return drivers[0].value if drivers[0].value and self._design_share(drivers[0].value) > 0 else None
        return None


def _same_branch(other: Site, site: Site) -> bool:
    """In the statement's own branch, or the one around it, as in `errors++; if (errors < 10) $display`."""
    return bool(other.guards) and other.guards in (site.guards, site.guards[:-1])
