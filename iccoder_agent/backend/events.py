"""The backend's events as types."""

from typing import Annotated, Any

import msgspec

RequestId = int | float | str
# The bounds shut out NaN and infinity, and keep sums finite.
Figure = Annotated[float, msgspec.Meta(ge=-1e100, le=1e100)]


ENVIRONMENT_FAULT = "environment"  # The `code` of an error that is not the request's fault.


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

    id: RequestId
    method: Any = None
    params: Any = None


class ToolConfirm(Event, frozen=True):
    confirm_id: RequestId
    tool_name: str
    tool_input: Any = {}


class PlanConfirm(Event, frozen=True):
    confirm_id: RequestId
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
    ask_id: RequestId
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
    percentage: Figure = 0


class CreditUpdate(Event, frozen=True):
    deducted_credits: Figure = 0
    remaining_credits: Figure | None = None


class Complete(Event, frozen=True):
    total_tokens: int = 0
    status: str = ""
    finish_reason: str = msgspec.field(default="", name="finish_reason")


class Error(Event, frozen=True):
    message: Any = "The backend reported an error and gave no message."
    code: Any = None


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


class Unusable(Event, frozen=True):
    """A request that cannot be acted on. The backend waits for its reply all the same."""

    name: str  # Of the event that it stands for.
    id: RequestId
    why: str


Request = ToolCall | ToolConfirm | PlanConfirm | AskUser | Unusable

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
