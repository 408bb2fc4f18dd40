"""What a run showed. Features go by these fields; `reason` and the notes are only for people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from iccoder_agent.sim.diagnostic import Diagnostic
from iccoder_agent.sim.log.reader import Log

Verdict = Literal["pass", "fail", "unchecked", "compile_error", "timeout"]


@dataclass(frozen=True)
class CaseResult:
    """One of several cases that a run holds, as a cocotb module's."""

    name: str
    verdict: Literal["pass", "fail", "skipped"]
    message: str = ""
    seconds: float = 0.0


@dataclass(frozen=True)
class RunResult:
    verdict: Verdict
    reason: str  # The line that decided, or what else did.
    simulator: str
    output: str = ""  # What the testbench and the simulator printed, and nothing of ours.
    log: Log = field(default_factory=Log)
    diagnostics: Sequence[Diagnostic] = ()
    notes: Sequence[str] = ()
    dump: Path | None = None
    written: Sequence[Path] = ()
    seconds: float = 0.0
    cases: Sequence[CaseResult] = ()
    # Each data file's name, as the testbench spells it, and its digest. None unless they are all known and stood still.
    data: Mapping[str, str] | None = None

    @property
    def is_error(self) -> bool:
        return self.verdict not in ("pass", "unchecked")

    @property
    def blames_the_design(self) -> bool:
        """Without its data a sound design fails too, and its lines would be blamed for nothing."""
        return self.verdict in ("fail", "timeout") and not self.log.missing_data

    @property
    def place(self) -> tuple[str, int] | None:
        """Where the simulator put the first error."""
        return next(((it.file, it.line) for it in self.diagnostics if it.severity == "error" and it.file), None)

    def as_json(self) -> dict[str, Any]:
        diagnostics = [item.as_json() for item in self.diagnostics]
        return {"verdict": self.verdict, "reason": self.reason, "simulator": self.simulator, "diagnostics": diagnostics}
