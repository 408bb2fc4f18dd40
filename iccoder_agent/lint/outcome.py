"""What lint found, as plain values that cross from the worker."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from iccoder_agent.design.sources import Sources
from iccoder_agent.sim.diagnostic import Diagnostic


@dataclass
class SlangFindings:
    parses: bool
    errors: list[Diagnostic]
    warnings: list[Diagnostic]


@dataclass
class Linted:
    diagnostics: list[Diagnostic]  # Errors first.
    waived: int = 0
    notes: list[str] = field(default_factory=list)

    def count(self, severity: str) -> int:
        return sum(item.severity == severity for item in self.diagnostics)

    def lines(self, sources: Sources) -> Iterator[str]:
        for item in self.diagnostics:
            yield str(item)
            if item.severity == "error" and (source := sources.line(item.file, item.line).strip()):
                yield f"    {source[:200]}"
            if item.fix:
                yield f"    Likely fix: {item.fix}."
