"""Runs a design's processes one moment at a time, with no testbench: inputs are handed to it.

A state is a list with one value for each signal, and then the last value of each signal whose edge is awaited. A step
is Verilog's scheduler without delays. It repeats these until nothing changes:

1. Combinational processes run until they settle. The `dirty` mask has a bit for each that must run, in data order.
2. Clocked processes whose edge has come run, and queue their `<=` writes.
3. The queued writes are made, and wake their readers.

A clocked process that starts with a delay is held back until all that has settled.

Each process is compiled in a plain form, and on demand in a slower hooked form whose sites can be watched or replaced.
A process that cannot be compiled is `skipped`, and what it writes becomes an input.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import networkx

from iccoder_agent.design.codegen import NotCompilable, function
from iccoder_agent.design.expressions import Signal, indices
from iccoder_agent.design.logic import Bits, all_x, all_z, digits
from iccoder_agent.design.model import Model, Process, Site
from iccoder_agent.design.structure import doubly_driven
from iccoder_agent.replay.process_code import Run, Unsettled, compile_process, site_source
from iccoder_agent.replay.responders import responders
from iccoder_agent.replay.values import from_dump

State = list[Bits]
Inputs = Sequence[tuple[int, Bits]]
Firing = tuple[Process, State]  # A clocked process, and what it saw.
SiteFunction = Callable[[State], Any]

_MOST_ROUNDS = 40
_MOST_TURNS = 70_000
_LONG_PROCESS = 100  # Sites.
_MOST_BITS_SWEPT = 1 << 30  # Each write to a memory copies all of it.


class Machine:
    """The compiled processes of a model, or `only` some. The caller holds the state."""

    def __init__(self, model: Model, only: Collection[Process] | None = None) -> None:
        self.model = model
        self.wakes = [0] * len(model.signals)  # For each signal, a mask of the combinational processes that read it.
        self.most_turns = [_MOST_TURNS]
        self.skipped: dict[Process, str] = {}
        self._plain: dict[Process, Run] = {}
        self._hooked: dict[Process, Run] = {}
        self._sites: dict[int, SiteFunction] = {}
        self._choose(model.processes if only is None else only)
        self.writers: dict[Signal, list[Process]] = defaultdict(list)
        for process in self._plain:
            for signal in process.writes if process.kind != "initial" else ():
                self.writers[signal].append(process)
        self.settling = self._in_data_order([it for it in self._plain if it.kind in ("continuous", "combinational")])
        self._surcharges = [len(process.sites) // _LONG_PROCESS for process in self.settling] + [0]
        self.clocked = [process for process in self._plain if process.kind == "clocked"]
        self.bit = {process: 1 << index for index, process in enumerate(self.settling)}
        self._wire()
        running = (*self.settling, *self.clocked)
        read = {signal for process in running for signal in (*process.reads, *(edge for edge, _ in process.edges))}
        replayed = {site for process in self._plain for site in process.sites}
        elsewhere = {signal for site in model.sites if site not in replayed for signal in site.writes}
        self.inputs = [it for it in model.signals if it in read and (it in elsewhere or it not in self.writers)]

    def __contains__(self, process: Process) -> bool:
        return process in self._plain

    @property
    def everything(self) -> int:
        return (2 << len(self.settling)) - 1

    def blank_state(self) -> State:
        state: State = [0 if signal.two_state else all_x(signal.width) for signal in self.model.signals]
        for net in self.writers.keys() - set(self.inputs):
            if net.is_net:  # Bits that nothing drives stay so.
                state[net.slot] = all_z(net.width)
        return state + [state[slot] for slot, *_ in self._triggers]  # Each trigger's last value, to find edges.

    def initialise(self, state: State) -> None:
        pending: list[Any] = []
        for process, run in self._plain.items():
            if process.kind == "initial":
                run(state, pending, None)
        for slot, keep, bits in pending:
            state[slot] = state[slot] & keep | bits
        for name, words in self.model.contents.items():
            if memory := self.model.by_name.get(name):
                state[memory.slot] = _filled(memory, state[memory.slot], words)

    def forget_edges(self, state: State) -> None:
        for slot, shadow, *_ in self._triggers:
            state[shadow] = state[slot]

    def reverse_clocked_order(self) -> None:
        self.clocked.reverse()
        self._wire()

    def step(self, state: State, early: Inputs, late: Inputs, dirty: int = 0, fired: list[Firing] | None = None) -> int:
        """`early` inputs are seen by the processes that they trigger; `late` ones change with the `<=` writes.

        Returns how many processes ran. A long combinational one, as of inlined functions, counts as several.
        """
        wakes, settling, clocked, sites = self.wakes, self._settling, self._clocked, self._sites
        for slot, value in early:
            state[slot] = value
            dirty |= wakes[slot]
        ran = held = longer = 0
        audience, samples_late = self._audience, self._samples_late
        for _ in range(_MOST_ROUNDS):
            pending: list[tuple[int, int, Bits]] = []
            while dirty:
                lowest = dirty & -dirty
                index = lowest.bit_length() - 1
                dirty = dirty ^ lowest | settling[index](state, pending, sites) & audience[index]
                ran, longer = ran + 1, longer + self._surcharges[index]
                if ran > self.most_runs:
                    raise Unsettled
            triggered = 0
            for slot, shadow, on_rise, on_fall in self._triggers:
                if (value := state[slot]) != state[shadow]:
                    if value == 1 or state[shadow] == 0:
                        triggered |= on_rise
                    elif value == 0 or state[shadow] == 1:
                        triggered |= on_fall
                    state[shadow] = value
            if samples_late:
                held, triggered = held | triggered & samples_late, triggered & ~samples_late
                if not (triggered or pending or late):
                    held, triggered = 0, held
            seen: State | None = None
            while triggered:
                lowest = triggered & -triggered
                triggered ^= lowest
                if fired is not None:
                    seen = seen if seen == state else state[:]
                    fired.append((self.clocked[lowest.bit_length() - 1], seen or state))
                dirty |= clocked[lowest.bit_length() - 1](state, pending, sites)
                ran += 1
            for slot, value in late:
                state[slot] = value
                dirty |= wakes[slot]
            late = ()
            for slot, keep, bits in pending:
                value = state[slot] & keep | bits if keep else bits
                if value != state[slot]:
                    state[slot] = value
                    dirty |= wakes[slot]
            if not dirty and not held:
                return ran + longer
        raise Unsettled

    def hooked(self, process: Process) -> Run:
        if process not in self._hooked:
            self._hooked[process] = compile_process(process, self.wakes, self.most_turns, hooked=True)
            for site in process.sites:
                self._sites[site.number] = function(site_source(site, site.target, site.value))
        return self._hooked[process]

    def site_function(self, site: Site) -> SiteFunction:
        self.hooked(site.process)
        return self._sites[site.number]

    @contextmanager
    def edited(self, replaced: dict[Site, SiteFunction], also_read: dict[Site, list[Signal]]) -> Iterator[int]:
        """Swaps sites for the length of the block. Gives the mask of the processes that must run again."""
        processes = {site.process for site in replaced}
        originals = {site.number: self.site_function(site) for site in replaced}
        wakes = self.wakes[:]
        for site, signals in also_read.items():
            for signal in signals:
                if not signal.temporary or signal not in site.process.writes:
                    self.wakes[signal.slot] |= self.bit.get(site.process, 0)
        self._sites.update({site.number: replacement for site, replacement in replaced.items()})
        self._install(processes, self._hooked)
        try:
            yield sum(self.bit.get(process, 0) for process in processes)
        finally:
            self._install(processes, self._plain)
            self._sites.update(originals)
            self.wakes[:] = wakes

    def _install(self, processes: Collection[Process], forms: dict[Process, Run]) -> None:
        for process in processes:
            if process in self._position:
                (self._clocked if process.kind == "clocked" else self._settling)[self._position[process]] = forms[
                    process
                ]

    def _choose(self, processes: Collection[Process]) -> None:
        contested = set(doubly_driven(self.model))
        contested |= {it for process in self.model.processes if process.problem for it in process.writes if it.is_net}
        for process in processes:
            if not process.in_bench:
                is_contested = contested.intersection(process.writes)
                self._admit(process, "it drives a net with several drivers" if is_contested else "")
        driven = {signal for process in self._plain for signal in process.writes} - contested
        for process in responders(self.model, driven):
            if not contested.intersection(process.writes) and (process in processes or process.kind == "initial"):
                self._admit(process, "")

    def _admit(self, process: Process, problem: str) -> None:
        try:
            if not (problem := problem or process.problem or _too_costly(process)):
                self._plain[process] = compile_process(process, self.wakes, self.most_turns, hooked=False)
                return
        except (NotCompilable, SyntaxError, RecursionError, MemoryError):
            problem = "it is too intricate"
        self.skipped[process] = problem

    def _in_data_order(self, processes: list[Process]) -> list[Process]:
        """Order only saves work, so a cycle may be cut anywhere."""
        graph = networkx.DiGraph()
        graph.add_nodes_from(processes)
        for process in processes:
            graph.add_edges_from((process, signal) for signal in process.reads)
            graph.add_edges_from((signal, process) for signal in process.writes)
        return [node for node in networkx.dfs_postorder_nodes(graph) if isinstance(node, Process)]

    def _wire(self) -> None:
        self._settling: list[Run] = [*(self._plain[process] for process in self.settling), lambda *_: 0]
        self._clocked = [self._plain[process] for process in self.clocked]
        self._position = {
            process: index for group in (self.settling, self.clocked) for index, process in enumerate(group)
        }
        # An `always` block is not waiting while it runs, so its own `=` does not wake it. Its own `<=` does.
        self._audience = [*(-1 if it.kind == "continuous" else ~self.bit[it] for it in self.settling), 0]
        self._samples_late = sum(1 << index for index, process in enumerate(self.clocked) if process.samples_late)
        self.most_runs = 100 + 20 * len(self._settling)
        for process in self.settling:
            heard = set(process.reads if process.sensitivity is None else process.sensitivity)
            for signal in heard - {it for it in process.writes if it.temporary}:
                self.wakes[signal.slot] |= self.bit[process]
        edges: dict[int, list[int]] = defaultdict(lambda: [0, 0])
        for index, process in enumerate(self.clocked):
            for signal, rising in process.edges:
                edges[signal.slot][not rising] |= 1 << index
                self.wakes[signal.slot] |= 1 << len(self.settling)  # The idle last entry: it only forces another round.
        first_shadow = len(self.model.signals)
        self._triggers = [(slot, first_shadow + index, *edges[slot]) for index, slot in enumerate(sorted(edges))]


def _filled(memory: Signal, value: Bits, words: dict[int, str]) -> Bits:
    old, size = digits(value, memory.width), memory.word
    positions = enumerate(range(memory.width - size, -1, -size))
    parts = [words.get(position, old[start : start + size])[-size:].zfill(size) for position, start in positions]
    return from_dump("".join(reversed(parts)))


def _too_costly(process: Process) -> str:
    for site in process.sites:
        for memory in site.writes:
            if site.target and memory.width * (memory.width // memory.word) > _MOST_BITS_SWEPT:
                address = [signal for index in indices(site.target)[:1] for signal in index.reads()]
                if address and all(signal.temporary for signal in address):
                    return "it loops over a large memory"
    return ""
