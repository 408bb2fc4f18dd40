"""A mutant on the shortlist."""

from dataclasses import dataclass

from iccoder_agent.mutate.mutant import Mutant
from iccoder_agent.mutate.schemata import Switch


@dataclass(frozen=True)
class Entry:
    mutant: Mutant
    switches: tuple[Switch, ...]
    worth: float
    infections: int  # The clock cycles before the failure at which it changes a register or an output.
