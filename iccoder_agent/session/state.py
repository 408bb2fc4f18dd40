"""The state of a turn. It never changes in place; `reducer.reduce` makes the next one."""

from dataclasses import dataclass
from itertools import compress
from operator import is_not
from typing import Any, Literal

from iccoder_agent.backend.events import PlanPhase

Phase = Literal["idle", "thinking", "tool_running", "awaiting_confirmation", "streaming", "done", "error", "cancelled"]
Status = Literal["running", "waiting_confirm", "ok", "fail", "declined"]
Level = Literal["info", "warning", "error"]


@dataclass(frozen=True)
class Step:
    id: str
    name: str
    label: str
    status: Status = "running"
    summary: str = ""
    detail: str = ""
    arguments: Any = None
    parent: str = ""  # The step of the sub-agent that took this one.
    local: bool = False  # It runs here, so it can be retried.
    answer_offset: int = 0  # How much of the answer came before it.

    @property
    def is_open(self) -> bool:
        return self.status in ("running", "waiting_confirm")

    @property
    def can_retry(self) -> bool:
        return self.local and self.status in ("fail", "declined")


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
    steps: tuple[Step, ...] = ()
    answer: str = ""
    notices: tuple[Notice, ...] = ()
    plan: Plan | None = None  # The plan and the usage outlast a turn.
    usage: Usage = Usage()
    task_id: str = ""
    open_steps: tuple[Step, ...] = ()  # So that a call costs no more late in a long turn than early.
    asking: bool = False  # A prompt that belongs to no step is open.

    @property
    def is_over(self) -> bool:
        return self.phase in ("idle", "done", "error", "cancelled")

    def step(self, step_id: str) -> Step | None:
        return next((step for step in reversed(self.steps) if step.id == step_id), None)


@dataclass(frozen=True)
class Changes:
    """What a face has yet to draw."""

    text: str
    steps: list[Step]
    notices: tuple[Notice, ...]
    plan: Plan | None
    usage: Usage | None


def changes(drawn: TurnState, state: TurnState) -> Changes:
    old = drawn if drawn.number == state.number else TurnState()
    steps = () if old.steps is state.steps else compress(state.steps, map(is_not, old.steps, state.steps))
    return Changes(
        state.answer[len(old.answer) :],
        [*steps, *state.steps[len(old.steps) :]],
        state.notices[len(old.notices) :],
        state.plan if state.plan != drawn.plan else None,
        state.usage if state.usage != drawn.usage else None,
    )
