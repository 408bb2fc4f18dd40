"""What the shortlist holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from iccoder_agent.design.expressions import Place
from iccoder_agent.mutate.mutant import Mutant
from iccoder_agent.mutate.schemata import Switch
from iccoder_agent.repair.closed_loop.wiring import Wire


@dataclass(frozen=True)
class Entry:
    mutant: Mutant
    switches: tuple[Switch, ...]
    worth: float
    urgency: float  # Its worth, less for what it costs and for those like it that go before.
    start: float  # The simulated second until which it changes nothing.
    wires: frozenset[Wire]
    acts_at: frozenset[Place]  # Its own line, and for a parameter those of its uses.

    @property
    def place(self) -> Place:
        return self.mutant.file, self.mutant.line


@dataclass(frozen=True)
class Widening:
    """It can have no switch, so it costs a run of the test's own simulator."""

    steps: tuple[tuple[Mutant, ...], ...]  # The narrowest first. Each mutant of a step is in a file of its own.
    worth: float


@dataclass(frozen=True)
class Shortlist:
    """The best first."""

    entries: list[Entry]
    widenings: list[Widening]
    nested_calls: Sequence[Mutant] = ()  # They have no switch either.
    wires: frozenset[Wire] = frozenset()  # Of the design as it is.
    feeders: Mapping[Place, frozenset[Place]] = field(default_factory=dict)  # The lines that give what a line reads.
