"""Data that passes from one clock's registers to another's with no synchroniser.

Clocks are unrelated if they come from different sources: a gated or divided clock belongs to its source. A crossing is
sound if it goes straight into two registers in a row. So is a bus that is taken on a signal synchronised from the same
side, as in a handshake, and a memory, as in an asynchronous FIFO.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from iccoder_agent.design.expressions import Const, Expr, Ref, Select, Signal, is_op
from iccoder_agent.design.model import Process
from iccoder_agent.design.signal_roles import clock_edges
from iccoder_agent.lint.circuit import Circuit
from iccoder_agent.lint.rules import warning
from iccoder_agent.lint.unrolling import Step
from iccoder_agent.sim.diagnostic import Diagnostic

Domain = frozenset[Signal]  # The sources of a clock.


def clock_crossings(circuit: Circuit) -> Iterator[Diagnostic]:
    crossings = _Crossings(circuit)
    for step, source in crossings.unsound():
        target, process = step.writes[0].signal, step.site.process
        theirs = next(crossings.clocked_writers(source)).site.process
        names = [f"{it.leaf} ({crossings.clock_name(block)})" for it, block in ((source, theirs), (target, process))]
        is_counter = crossings.is_synchroniser(step) and source.width > 1
        how = "as a binary count, whose bits can arrive in different cycles" if is_counter else "with no synchroniser"
        fix = "use a Gray code, a handshake or a FIFO" if source.width > 1 else "pass it through two registers first"
        yield warning("clock-crossing", step.site.span, f"{names[0]} reaches {names[1]} {how}", fix, source.leaf)


class _Crossings:
    def __init__(self, circuit: Circuit) -> None:
        self._circuit = circuit
        self._domain = cache(self._domain_of)
        self._registers_behind = cache(self._registers_that_feed)

    def clock_name(self, process: Process) -> str:
        return min(signal.leaf for signal in self._domain(process))

    def clocked_writers(self, signal: Signal) -> Iterator[Step]:
        return (step for step, _ in self._circuit.writers[signal] if step.site.process.kind == "clocked")

    def unsound(self) -> Iterator[tuple[Step, Signal]]:
        clocked = [it for it in self._circuit.unrolled if it.process.kind == "clocked" and self._domain(it.process)]
        domains = {self._domain(it.process) for it in clocked}
        if not any(one.isdisjoint(other) for one in domains for other in domains):
            return
        steps = (step for it in clocked for step in it.steps if step.writes and not step.writes[0].signal.temporary)
        found = [(step, source, domain) for step in steps for source, domain in self._foreign_sources(step)]
        synchronised: dict[Domain, set[Signal]] = defaultdict(set)
        for step, _, domain in found:
            if self.is_synchroniser(step):
                synchronised[domain].add(step.writes[0].signal)
        qualifiers = {domain: _closure(signals, self._fed_by) for domain, signals in synchronised.items()}
        reported = set()
        for step, source, domain in found:
            steering = {access.signal for test in step.conditions for access in test.reads}
            is_qualified = not steering.isdisjoint(qualifiers.get(domain, ()))
            is_sound = is_qualified or (self.is_synchroniser(step) and not self._counts(source))
            if not is_sound and (source, step.site.process) not in reported:
                reported.add((source, step.site.process))
                yield step, source

    def is_synchroniser(self, step: Step) -> bool:
        """Its first stage: it copies what crosses, and is only copied on by the same clock."""
        home, value = self._domain(step.site.process), step.site.value
        if not (value and _only_copies(value)) or any(self._foreign(it, home) for it in _tested(step)):
            return False
        signal = step.writes[0].signal
        crossing = self._bits_that_cross(step, home)
        readers = [it for it, access in self._circuit.readers[signal] if access.bits & crossing]
        return bool(readers) and all(self._is_second_stage(it, home) for it in readers)

    def _is_second_stage(self, step: Step, home: Domain) -> bool:
        site = step.site
        if not (step.writes and site.value and _only_copies(site.value)):
            return False
        if site.process.kind == "clocked":
            return not self._domain(site.process).isdisjoint(home)
        onward = [it for it, _ in self._circuit.readers[step.writes[0].signal]]
        return (
            site.kind == "port"
            and not site.process.problem
            and bool(onward)
            and all(self._is_second_stage(it, home) for it in onward)
        )

    def _bits_that_cross(self, step: Step, home: Domain) -> int:
        """In `sync <= {sync[0], d}` both stages are one vector."""
        value, written = step.site.value, step.writes[0].bits
        assert value
        if not is_op(value, "{}"):
            return written
        bits, low = 0, (written & -written).bit_length() - 1
        for part in reversed(value.operands):
            if any(self._foreign(signal, home) for signal in part.reads()):
                bits |= ((1 << part.width) - 1) << low
            low += part.width
        return bits

    def _foreign_sources(self, step: Step) -> list[tuple[Signal, Domain]]:
        process = step.site.process
        resets = {signal for signal, _ in process.edges}
        read = dict.fromkeys([*(access.signal for access in step.reads), *_tested(step)])
        return [it for signal in read if signal not in resets for it in self._foreign(signal, self._domain(process))]

    def _foreign(self, signal: Signal, home: Domain) -> list[tuple[Signal, Domain]]:
        return [(source, domain) for source, domain in self._registers_behind(signal) if domain.isdisjoint(home)]

    def _registers_that_feed(self, signal: Signal) -> list[tuple[Signal, Domain]]:
        found = []
        for source in _closure([signal], self._logic_behind):
            domains = [self._domain(step.site.process) for step in self.clocked_writers(source)]
            if domains and all(domains) and not source.dimensions and not source.temporary:
                found.append((source, Domain().union(*domains)))
        return found

    def _logic_behind(self, signal: Signal) -> Iterator[Signal]:
        for step, _ in self._circuit.writers[signal]:
            if step.site.process.kind != "clocked" or signal.temporary:
                yield from (access.signal for access in step.reads)
                yield from _tested(step)

    def _fed_by(self, signal: Signal) -> Iterator[Signal]:
        for site in self._circuit.model.readers.get(signal, ()):
            steered = (it for it in site.process.sites if any(test is site for test, _ in it.guards))
            yield from (written for it in (steered if site.kind == "test" else [site]) for written in it.writes)

    def _counts(self, signal: Signal) -> bool:
        sums = (
            step.site for step in self.clocked_writers(signal) if step.site.value and is_op(step.site.value, "+", "-")
        )
        return signal.width > 1 and any(site.reads == [signal] for site in sums)

    def _domain_of(self, process: Process) -> Domain:
        behind = _closure(clock_edges(process), self._clock_sources)
        return frozenset(signal for signal in behind if not any(self._clock_sources(signal)))

    def _clock_sources(self, signal: Signal) -> Iterator[Signal]:
        for step, _ in self._circuit.writers[signal]:
            process = step.site.process
            if process.kind == "clocked":
                yield from clock_edges(process)
            else:
                yield from (*(access.signal for access in step.reads), *_tested(step))


def _tested(step: Step) -> Iterator[Signal]:
    return (access.signal for test in step.conditions for access in test.reads)


def _only_copies(value: Expr) -> bool:
    if is_op(value, "{}", "~", "!"):
        return all(map(_only_copies, value.operands))
    if is_op(value, "?:"):  # A reset.
        return any(isinstance(arm, Const) for arm in value.operands[1:]) and all(map(_only_copies, value.operands[1:]))
    return isinstance(value, Ref | Select | Const)


def _closure(start: Iterable[Signal], neighbours: Callable[[Signal], Iterable[Signal]]) -> dict[Signal, None]:
    found = dict.fromkeys(start)
    pending = list(found)
    while pending:
        for signal in neighbours(pending.pop()):
            if signal not in found:
                found[signal] = None
                pending.append(signal)
    return found
