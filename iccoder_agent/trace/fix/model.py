"""The values that the parts of the fix search pass to each other."""

import math
from dataclasses import dataclass

from iccoder_agent.design.sources import Sources
from iccoder_agent.mutate.edit import Edit
from iccoder_agent.trace.result import Link, Suspect

Place = tuple[str, int]


@dataclass(frozen=True)
class Lead:
    edit: Edit
    quality: float  # How well it did in the replay; 0 if it cured nothing or was not tried.
    nearness: float


@dataclass(frozen=True)
class Leads:
    edits: list[Lead]
    suspects: list[Suspect]
    chains: dict[Place, list[Link]]


@dataclass(frozen=True)
class Candidate:
    """The design with some edits made, each to the result of the one before."""

    sources: Sources
    leads: tuple[Lead, ...] = ()

    def plus(self, lead: Lead) -> "Candidate":
        return Candidate(lead.edit.applied(self.sources), (*self.leads, lead))

    @property
    def texts(self) -> dict[str, str]:
        return {lead.edit.file: self.sources.files[lead.edit.file].text for lead in self.leads}

    @property
    def plausibility(self) -> float:
        """An edit that also left the passing outputs alone in the replay is likelier to be what was meant."""
        parts = (
            0.7 * lead.edit.prior * (0.8 + 0.2 * lead.quality) * (0.85 + 0.15 * lead.nearness) for lead in self.leads
        )
        return math.prod(parts)

    @property
    def summary(self) -> str:
        return " and ".join(lead.edit.summary for lead in self.leads)

    def places(self) -> list[Place]:
        """Of the edits, as lines of the original files."""
        places = []
        for position, lead in enumerate(self.leads):
            line = lead.edit.line
            for earlier in (it.edit for it in reversed(self.leads[:position])):
                if earlier.file == lead.edit.file and earlier.line < line and earlier.kind == "missing statement":
                    line -= earlier.splices[0].text.endswith("\n")
            places.append((lead.edit.file, line))
        return places
