"""The backend's events as types. Unknown events and fields are ignored; a malformed event becomes a warning."""

import json
from typing import Any

import msgspec

from iccoder_agent.backend.sse import RawEvent


class Event(msgspec.Struct, frozen=True, rename="camel"):
    pass


class PlanStep(Event, frozen=True):
    name: str
    description: str = ""


class PlanPhase(Event, frozen=True):
    id: str
    name: str = ""
    status: str = "pending"
    reason: str = ""
    steps: tuple[PlanStep, ...] = ()


class TextDelta(Event, frozen=True):
    text: str


class ToolCall(Event, frozen=True):
    """Only `id` is required, so that whatever else is wrong can be answered."""

    id: int | str
    method: Any = None
    params: Any = None


class ToolConfirm(Event, frozen=True):
    confirm_id: int | str
    tool_name: str = ""
    tool_input: Any = {}


class PlanConfirm(Event, frozen=True):
    confirm_id: int | str
    title: str = ""
    phases: tuple[PlanPhase, ...] = ()
    steps: tuple[str, ...] = ()
    summary: str = ""


class PhaseProgress(Event, frozen=True):
    phase_id: str
    status: str


class PlanStepAdd(Event, frozen=True):
    phase_id: str
    step: PlanStep
    index: int = -1


class PlanStepRemove(Event, frozen=True):
    phase_id: str
    step_index: int


class PlanStepUpdate(Event, frozen=True):
    phase_id: str
    step_index: int
    step: PlanStep


class PlanSummaryUpdate(Event, frozen=True):
    summary: str


class ToolStart(Event, frozen=True, rename=None):
    tool_name: str
    tool_input: Any = None


class ToolComplete(Event, frozen=True, rename=None):
    tool_name: str
    result: Any = ""


class ToolError(Event, frozen=True, rename=None):
    tool_name: str
    error: Any = ""


class AskUser(Event, frozen=True):
    ask_id: str | int
    question: str = ""
    options: tuple[str, ...] = ()


class AgentStart(Event, frozen=True):
    agent_id: str
    agent_type: str = ""
    agent_name: str = ""
    instruction: str = ""


class AgentProgress(Event, frozen=True):
    agent_id: str
    step: int = 0
    tool_name: str = ""
    tool_input: Any = None
    tool_result: Any = ""
    status: str = "running"


class AgentComplete(Event, frozen=True):
    agent_id: str
    summary: str = ""


class AgentError(Event, frozen=True):
    agent_id: str
    error: str = ""


class MemoryCompacted(Event, frozen=True):
    memory: Any


class ContextUsage(Event, frozen=True):
    current_tokens: int = 0
    max_tokens: int = 0
    percentage: float = 0


class CreditUpdate(Event, frozen=True):
    deducted_credits: float = 0
    remaining_credits: float | None = None


class Complete(Event, frozen=True):
    total_tokens: int = 0


class Error(Event, frozen=True):
    message: Any = "The backend reported an error and gave no message."


class Caution(Event, frozen=True):
    message: str


class Notification(Event, frozen=True):
    message: str


class DepthUpdate(Event, frozen=True):
    depth: int


class Heartbeat(Event, frozen=True):
    pass


class RemoteCall(Event, frozen=True):
    """A tool that the backend ran itself. It is only shown."""

    id: str | int
    name: str
    args: Any = None
    needs_confirm: bool = False


class RemoteResult(Event, frozen=True):
    id: str | int
    ok: bool
    summary: str = ""


NAMED: dict[str, type[Event]] = {
    "text_delta": TextDelta, "tool_call": ToolCall, "tool_confirm": ToolConfirm, "plan_confirm": PlanConfirm,
    "phase_progress": PhaseProgress, "plan_step_add": PlanStepAdd, "plan_step_remove": PlanStepRemove,
    "plan_step_update": PlanStepUpdate, "plan_summary_update": PlanSummaryUpdate, "tool_start": ToolStart,
    "tool_complete": ToolComplete, "tool_error": ToolError, "ask_user": AskUser, "agent_start": AgentStart,
    "agent_progress": AgentProgress, "agent_complete": AgentComplete, "agent_error": AgentError,
    "memory_compacted": MemoryCompacted, "context_usage": ContextUsage, "credit_update": CreditUpdate,
    "complete": Complete, "error": Error, "warning": Caution, "notification": Notification,
    "depth_update": DepthUpdate, "heartbeat": Heartbeat,
}  # fmt: skip
UNNAMED: dict[str, type[Event]] = {
    "delta": TextDelta, "tool_call": RemoteCall, "tool_result": RemoteResult, "done": Complete, "error": Error,
}  # fmt: skip


def decode(raw: RawEvent) -> Event | None:
    unnamed = raw.name in ("", "message")
    kind = NAMED.get(raw.name)
    if kind is None and not unnamed:
        return None
    try:
        fields = json.loads(raw.data.decode(), parse_constant=_not_json)
        if kind is MemoryCompacted:
            memory = fields.get("compactedData") if isinstance(fields, dict) else None
            return MemoryCompacted(fields if memory is None else memory)
        kind = kind or UNNAMED.get(str(fields.get("type") if isinstance(fields, dict) else None))
        if kind is None:
            return None
        fields = fields if kind in (ToolCall, ToolConfirm) else _without_nulls(fields)
        return msgspec.convert(fields, kind, strict=False)  # Some servers write counts as 12.0 or "12".
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        # The name alone says enough for these, and a turn must end when the backend says so.
        if kind is Error:
            return Error(raw.data.decode(errors="replace")) if raw.data else Error()
        if kind is Complete or kind is Heartbeat:
            return kind()
        return Caution(f"Ignored a malformed {raw.name or 'unnamed'} event: {error}.")


def _not_json(constant: str) -> None:
    """Python reads NaN and Infinity, and would pass them on to editors that cannot."""
    raise ValueError(f"{constant} is not JSON")


def _without_nulls(value: Any) -> Any:
    """Servers write null for an optional field that is absent."""
    if isinstance(value, dict):
        return {name: _without_nulls(item) for name, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
