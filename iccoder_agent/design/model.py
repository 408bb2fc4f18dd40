"""An elaborated design as plain values: processes made of sites, with functions and tasks inlined."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import MutableMapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from iccoder_agent.design.expressions import Const, Expr, Ref, Signal, Span, indices, targets

SiteKind = Literal["assign", "port", "argument", "test", "gap", "report", "wait"]
Guards = tuple[tuple["Site", bool], ...]  # The tests above a statement, and how each must come out.


@dataclass(eq=False)
class Scope:
    """What a line in a module or generate block could have named."""

    path: str
    in_bench: bool
    signals: dict[str, Signal] = field(default_factory=dict)
    constants: MutableMapping[str, Const] = field(default_factory=dict)


@dataclass(eq=False)
class Site:
    """The smallest thing that runs: an assignment, a condition, or a gap where a branch could hold one more."""

    kind: SiteKind
    span: Span
    process: Process
    scope: Scope
    guards: Guards
    value: Expr | None = None
    target: Expr | None = None
    blocking: bool = True
    epoch: int = 0  # How many waits come before it in its process.
    number: int = 0
    insert_at: Span | None = None  # For a gap: the branch's statement.
    statement: Span | None = None  # For the condition of an `if` or an assertion: all of it.
    calls: tuple[Span, ...] = ()  # Those that it was inlined from, the outermost first. A task's is its statement.
    guards_a_check: bool = False  # A test whose branch only reports: editing it could silence the design's own check.

    @cached_property
    def writes(self) -> list[Signal]:
        return targets(self.target) if self.target else []

    @cached_property
    def inputs(self) -> list[Expr]:
        return [*([self.value] if self.value else []), *(indices(self.target) if self.target else [])]

    @cached_property
    def reads(self) -> list[Signal]:
        return list(dict.fromkeys(signal for expr in self.inputs for signal in expr.reads()))


@dataclass
class Branch:
    arms: list[tuple[Site, Body]]
    otherwise: Body
    is_full: bool = False  # Its author says that some arm is always taken: `unique`, `priority` or `full_case`.


@dataclass
class Loop:
    """Runs until its body leaves it by an `Exit`."""

    body: Body
    span: Span
    test: Site | None
    sites: list[Site]
    has_another_way_out: bool  # It waits, or holds a `break`, `disable`, `return` or `$finish`.


@dataclass
class Block:
    label: int
    body: Body


@dataclass
class Exit:
    label: int


Body = list[Site | Branch | Loop | Block | Exit]


@dataclass(eq=False)
class Process:
    kind: Literal["continuous", "combinational", "clocked", "initial"]
    span: Span
    in_bench: bool
    body: Body = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)
    edges: list[tuple[Signal, bool]] = field(default_factory=list)  # True for a rising edge.
    sensitivity: list[Signal] | None = None  # Of `always @(a or b)`.
    timing: Span | None = None  # Of the `@(…)`.
    delay: float = 0  # The longest `#` statement before an assignment, in the design's time unit.
    samples_late: bool = False  # As `@(posedge clk) #1 q <= d`, which sees what that edge changed.
    last_epoch: int | None = None  # That in which it is sure to end the run.
    ends: list[tuple[int, Guards]] = field(default_factory=list)  # Each `$finish`, after so many of its sites.
    problem: str = ""  # Why it cannot be replayed.
    has_waits: bool = False  # In its body.
    is_latch: bool = False  # It is an `always_latch`.
    is_arrayed: bool = False  # A port of one instance in an array, which may take a share of what is connected.

    @cached_property
    def writes(self) -> list[Signal]:
        return list(dict.fromkeys(signal for site in self.sites for signal in site.writes))

    @cached_property
    def reads(self) -> list[Signal]:
        return list(dict.fromkeys(signal for site in self.sites for signal in site.reads))


@dataclass(frozen=True)
class MemoryLoad:
    """A `$readmemh` or `$readmemb`."""

    memory: Signal
    span: Span
    file: str  # Empty if the name is computed.
    digit_bits: int
    first: int
    last: int
    lowest_word: int  # The address of the word at bit 0.


@dataclass(eq=False)
class Model:
    signals: list[Signal] = field(default_factory=list)
    processes: list[Process] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    parameters: list[tuple[Const, Expr]] = field(default_factory=list)  # Each with the expression that gave it.
    unconnected: dict[Signal, Span] = field(default_factory=dict)  # A port → where its instance leaves it open.
    loads: list[MemoryLoad] = field(default_factory=list)
    contents: dict[str, dict[int, str]] = field(default_factory=dict)  # Once loaded: memory → word from bit 0 → bits.
    enums: dict[Signal, dict[int, str]] = field(default_factory=dict)
    implicit: list[Signal] = field(default_factory=list)  # Nets that nothing declares.
    escaped: set[Signal] = field(default_factory=set)  # On a port of a module that is absent, which may drive them.
    modules: set[str] = field(default_factory=set)  # Those with an instance.
    notes: list[str] = field(default_factory=list)

    @cached_property
    def by_name(self) -> dict[str, Signal]:
        return {signal.name: signal for signal in self.signals}

    @cached_property
    def drivers(self) -> dict[Signal, list[Site]]:
        table: dict[Signal, list[Site]] = defaultdict(list)
        for site in self.sites:
            for signal in site.writes:
                table[signal].append(site)
        return table

    @cached_property
    def readers(self) -> dict[Signal, list[Site]]:
        table: dict[Signal, list[Site]] = defaultdict(list)
        for site in self.sites:
            for signal in site.reads:
                table[signal].append(site)
        return table

    @cached_property
    def reactive(self) -> set[Signal]:
        """What depends on the design: its own signals, and the testbench's by value or by the condition just above."""
        found = {it for site in self.sites if not site.process.in_bench for it in site.writes if not it.in_bench}
        sites = [site for site in self.sites if site.process.in_bench and site.writes]
        while new := {
            signal
            for site in sites
            if not found.isdisjoint((*site.reads, *(it for test, _ in site.guards[-1:] for it in test.reads)))
            for signal in site.writes
            if signal not in found and (not signal.temporary or not found.isdisjoint(site.reads))
        }:
            found |= new
        return found

    @cached_property
    def aliases(self) -> dict[Signal, list[Signal]]:
        """The names that one wire has on both sides of ports."""
        groups = {signal: [signal] for signal in self.signals}
        for site in self.sites:
            if site.kind == "port" and isinstance(site.value, Ref) and isinstance(site.target, Ref):
                ours, theirs = groups[site.value.signal], groups[site.target.signal]
                if ours is not theirs and site.value.width == site.target.width:
                    ours, theirs = sorted((ours, theirs), key=len, reverse=True)
                    ours += theirs
                    groups.update(dict.fromkeys(theirs, ours))
        return groups
