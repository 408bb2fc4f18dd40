"""The values that the parts of the fix search pass to each other."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

from iccoder_agent.design.expressions import Place
from iccoder_agent.design.sources import Sources
from iccoder_agent.mutate.mutant import Mutant
from iccoder_agent.trace.result import Link, RankedMutant, Suspect


@dataclass(frozen=True)
class Leads:
    edits: list[RankedMutant]
    suspects: list[Suspect]
    chains: dict[Place, list[Link]]


@dataclass(frozen=True)
class Candidate:
    """The design with some edits made, each to the result of the one before."""

    sources: Sources
    leads: tuple[RankedMutant, ...] = ()

    @classmethod
    def of(cls, sources: Sources, mutants: Iterable[Mutant]) -> "Candidate":
        """For edits that no replay has judged."""
        return reduce(cls.plus, (RankedMutant(mutant, 0, 0) for mutant in mutants), cls(sources))

    def plus(self, lead: RankedMutant) -> "Candidate":
        return Candidate(lead.mutant.applied(self.sources), (*self.leads, lead))

    @property
    def texts(self) -> dict[str, str]:
        return {lead.mutant.file: self.sources.files[lead.mutant.file].text for lead in self.leads}

    @property
    def plausibility(self) -> float:
        """An edit that also left the passing outputs alone in the replay is likelier to be what was meant."""
        parts = (
            0.7 * lead.mutant.prior * (0.8 + 0.2 * lead.quality) * (0.85 + 0.15 * lead.nearness) for lead in self.leads
        )
        return math.prod(parts)

    @property
    def summary(self) -> str:
        return " and ".join(lead.mutant.summary for lead in self.leads)

    def places(self) -> list[Place]:
        """Of the edits, as lines of the original files."""
        places = []
        for position, lead in enumerate(self.leads):
            line = lead.mutant.line
            for earlier in (it.mutant for it in reversed(self.leads[:position])):
                if earlier.file == lead.mutant.file and earlier.line < line and earlier.operator == "missing statement":
                    line -= earlier.splices[0].text.endswith("\n")
            places.append((lead.mutant.file, line))
        return places
