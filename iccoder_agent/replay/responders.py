"""The parts of a testbench that answer the design: its wires, a ROM, a memory model.

Replaying them lets a mutant change what the design is given, as it would in a simulation. Stimulus that waits, or that
draws random numbers, cannot be replayed and comes from the dump.
"""

from collections.abc import Iterator

from iccoder_agent.design.expressions import Opaque, Signal
from iccoder_agent.design.model import Block, Body, Branch, Loop, Model, Process, Site


def responders(model: Model, driven: set[Signal]) -> list[Process]:
    """`driven` is what the design's replayed processes write."""
    bench = [process for process in model.processes if process.in_bench]
    setups = [_before_the_first_wait(process) for process in bench if process.kind == "initial"]
    at_time_zero = {site for setup in setups for site in setup.sites}
    feeding = _feeding_the_design(model)

    def is_knowable(signal: Signal, reader: Process) -> bool:
        """Arrays are not in the dump, so every write to one must be replayed."""
        writes = model.drivers.get(signal, ()) if signal.word < signal.width and signal not in driven else ()
        return all(site in at_time_zero or site.process is reader for site in writes)

    waiting = [
        process
        for process in bench
        if process.kind != "initial" and not process.problem
        if process.kind == "continuous" or feeding.intersection(process.writes)
        if all(is_knowable(signal, process) for signal in process.reads)
    ]
    found: list[Process] = []
    driven = set(driven)
    while ready := [
        it
        for it in waiting
        if driven.intersection(it.reads) and (feeding.intersection(it.writes) or driven.issuperset(it.reads))
    ]:
        waiting = [process for process in waiting if process not in ready]
        found += ready
        driven.update(signal for process in ready for signal in process.writes)
    used = {signal for process in found for signal in (*process.reads, *process.writes)}
    return [*(setup for setup in setups if used.intersection(setup.writes)), *found]


def _feeding_the_design(model: Model) -> set[Signal]:
    """The design's inputs, and the testbench's signals that reach them through wires alone."""
    pending = [
        it
        for site in model.sites
        if site.kind == "port" and site.process.in_bench
        for it in site.writes
        if not it.in_bench
    ]
    found = set(pending)
    for signal in pending:
        for site in model.drivers.get(signal, ()):
            if site.process.in_bench and site.process.kind == "continuous":
                pending += (source for source in site.reads if source.in_bench and source not in found)
                found.update(source for source in site.reads if source.in_bench)
    return found


def _before_the_first_wait(process: Process) -> Process:
    setup = Process("initial", process.span, True)
    for item in _statements(process.body):
        sites = list(_sites([item]))
        values = (node for site in sites if site.kind != "report" for root in site.inputs for node in root.walk())
        if any(site.epoch or site.kind == "wait" for site in sites) or any(isinstance(node, Opaque) for node in values):
            break
        if isinstance(item, Block) and not any(site.kind == "test" for site in sites) and _loops(item.body):
            break  # `forever #5 …` has neither a condition nor, until its first turn ends, a wait.
        setup.body.append(item)
        setup.sites += sites
    return setup


def _statements(body: Body) -> Body:
    only = body[0] if len(body) == 1 else None
    return _statements(only.body) if isinstance(only, Block) and not _loops(only.body) else body


def _loops(body: Body) -> bool:
    return any(isinstance(item, Loop) for item in body)


def _sites(body: Body) -> Iterator[Site]:
    for item in body:
        if isinstance(item, Site):
            yield item
        elif isinstance(item, Branch):
            for test, arm in item.arms:
                yield from _sites([test, *arm])
            yield from _sites(item.otherwise)
        elif isinstance(item, Block | Loop):
            yield from _sites(item.body)
