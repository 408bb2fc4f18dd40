"""The state of a turn. It never changes in place; `reducer.reduce` makes the next one."""

from dataclasses import dataclass, field
from typing import Literal

from iccoder_agent.backend.events import PlanPhase
from iccoder_agent.session.log import Log
from iccoder_agent.session.step_table import Step, StepTable

Phase = Literal["idle", "thinking", "tool_running", "awaiting_confirmation", "streaming", "done", "error", "cancelled"]
Level = Literal["info", "warning", "error"]


@dataclass(frozen=True)
class Plan:
    title: str = ""
    summary: str = ""
    phases: tuple[PlanPhase, ...] = ()


@dataclass(frozen=True)
class Usage:
    current_tokens: int = 0
    max_tokens: int = 0
    percentage: float = 0
    total_tokens: int = 0
    deducted_credits: float = 0
    remaining_credits: float | None = None
    depth: int = 0


@dataclass(frozen=True)
class Notice:
    level: Level
    text: str


@dataclass(frozen=True)
class TurnState:
    number: int = 0
    message: str = ""
    phase: Phase = "idle"
    steps: StepTable = field(default_factory=StepTable)
    pieces: Log[str] = field(default_factory=Log)  # Of the answer.
    notices: Log[Notice] = field(default_factory=Log)
    plan: Plan | None = None  # The plan and the usage outlast a turn.
    usage: Usage = Usage()
    task_id: str = ""
    asking: bool = False  # A prompt that belongs to no step is open.

    @property
    def is_over(self) -> bool:
        return self.phase in ("idle", "done", "error", "cancelled")

    @property
    def answer(self) -> str:
        return "".join(self.pieces)


@dataclass(frozen=True)
class Changes:
    """What a face has yet to draw."""

    text: str
    steps: list[Step]
    notices: list[Notice]
    plan: Plan | None
    usage: Usage | None


def changes(drawn: TurnState, state: TurnState) -> Changes:
    old = drawn if drawn.number == state.number else TurnState()
    return Changes(
        "".join(state.pieces.since(len(old.pieces))),
        state.steps.changed_since(old.steps),
        list(state.notices.since(len(old.notices))),
        state.plan if state.plan != drawn.plan else None,
        state.usage if state.usage != drawn.usage else None,
    )
