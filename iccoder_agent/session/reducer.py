"""One pure function from a state and an action to the next state."""

from collections.abc import Callable
from dataclasses import replace

from msgspec.structs import replace as replace_field

from iccoder_agent.backend import events as ev
from iccoder_agent.handlers.catalogue import describe_call
from iccoder_agent.session.actions import Action, Ended, Reset, StepChanged, StepStarted, Submitted, Waiting
from iccoder_agent.session.state import Notice, Phase, Plan, TurnState
from iccoder_agent.session.step_table import Status, Step

_MOST_DETAIL = 20_000
_AGENT_STATUS: dict[str, Status] = {"completed": "ok", "error": "fail"}


def reduce(state: TurnState, action: Action) -> TurnState:
    match action:
        case Submitted(message, task_id):
            return TurnState(state.number + 1, message, "thinking", plan=state.plan, usage=state.usage, task_id=task_id)
        case Reset(task_id):
            return TurnState(state.number + 1, task_id=task_id)
        case ev.TextDelta(text):
            phase: Phase = state.phase if state.phase == "awaiting_confirmation" else "streaming"
            return replace(state, phase=phase, pieces=state.pieces.added(text))
        case Waiting(waiting):
            return _with_phase(replace(state, asking=waiting))
        case Ended(status, message):
            return _end(state, status, message)
        case Notice():
            return replace(state, notices=state.notices.added(action))
        case ev.Caution(message) | ev.Notification(message):
            return reduce(state, Notice("warning" if isinstance(action, ev.Caution) else "info", message))
        case ev.MemoryCompacted():
            return reduce(state, Notice("info", "The backend compacted this task's memory."))
    return _steps(state, action) or _plan(state, action) or _usage(state, action) or state


def _steps(state: TurnState, action: Action) -> TurnState | None:
    match action:
        case StepStarted(step_id, name, arguments):
            step = Step(step_id, name, describe_call(name, arguments), arguments=arguments, local=True)
            # A backend may send tool_start for a call that it then hands to us.
            return _put(state, step, state.steps.first_announced(name))
        case StepChanged(step_id, status, text):
            return _update(state, state.steps.find(step_id), status, text)
        case ev.RemoteCall():
            waits: Status = "waiting_confirm" if action.needs_confirm else "running"
            return _put(
                state,
                Step(
                    f"remote-{action.id}",
                    action.name,
                    describe_call(action.name, action.args),
                    waits,
                    arguments=action.args,
                ),
            )
        case ev.RemoteResult():
            return _update(
                state, state.steps.find(f"remote-{action.id}"), "ok" if action.ok else "fail", action.summary
            )
        case ev.ToolStart(name, arguments):
            if state.steps.runs_here(name):
                return state
            label = describe_call(name, arguments)
            return _put(state, Step(f"backend-{len(state.steps)}", name, label, arguments=arguments, announced=True))
        case ev.ToolComplete(name, text) | ev.ToolError(name, text):
            if not state.steps.first_announced(name) and not state.steps.ran_here(name):
                state = reduce(state, ev.ToolStart(name))
            status = "fail" if isinstance(action, ev.ToolError) else "ok"
            return _update(state, state.steps.first_announced(name), status, str(text))
        case ev.AgentStart():
            label = f"Sub-agent {action.agent_name or action.agent_type}"
            return _put(state, Step(f"agent-{action.agent_id}", action.agent_type, label, detail=action.instruction))
        case ev.AgentProgress():
            parent, label = f"agent-{action.agent_id}", describe_call(action.tool_name, action.tool_input)
            step = Step(f"{parent}-{action.step}", action.tool_name, label, arguments=action.tool_input, parent=parent)
            state = state if state.steps.find(step.id) else _put(state, step)
            return _update(
                state, state.steps.find(step.id), _AGENT_STATUS.get(action.status, "running"), str(action.tool_result)
            )
        case ev.AgentComplete(agent, text) | ev.AgentError(agent, text):
            parent, failed = f"agent-{agent}", isinstance(action, ev.AgentError)
            for child in state.steps.open_children(parent):
                state = _put(state, _closed(child, not failed), child)
            return _update(state, state.steps.find(parent), "fail" if failed else "ok", text)
    return None


def _put(state: TurnState, step: Step, instead_of: Step | None = None) -> TurnState:
    return _with_phase(replace(state, steps=state.steps.put(step, instead_of)))


def _update(state: TurnState, step: Step | None, status: Status, text: str) -> TurnState:
    if step is None:
        return state
    lines = text[:_MOST_DETAIL].strip().split("\n")
    is_content = status == "ok" and step.name in ("file_read", "file_list", "knowledge_load")
    count = text.rstrip("\n").count("\n") + 1
    summary = f"{count} line{'s' * (count != 1)}" if is_content else lines[0][:200]
    return _put(state, replace(step, status=status, summary=summary, detail=text[:_MOST_DETAIL] or step.detail), step)


def _with_phase(state: TurnState) -> TurnState:
    if state.is_over:
        return state
    if state.asking or state.steps.has("waiting_confirm"):
        return replace(state, phase="awaiting_confirmation")
    return replace(state, phase="tool_running" if state.steps.has("running") else "thinking")


def _closed(step: Step, went_well: bool) -> Step:
    """The backend need not report the end of each of its own steps."""
    return replace(step, status="ok") if went_well else replace(step, status="fail", summary="Not finished.")


def _end(state: TurnState, status: Phase, message: str) -> TurnState:
    steps, went_well = state.steps, status == "done"
    for step in state.steps:
        if step.is_open and not (step.local and went_well):  # One of ours is never presumed to have worked.
            steps = steps.put(_closed(step, went_well), step)
    notices = state.notices.added(Notice("error", message)) if message else state.notices
    return replace(state, phase=status, steps=steps, notices=notices)


def _plan(state: TurnState, action: Action) -> TurnState | None:
    plan = state.plan or Plan()

    def edited(phase_id: str, edit: Callable[[ev.PlanPhase], ev.PlanPhase]) -> TurnState:
        known = any(phase.id == phase_id for phase in plan.phases)
        phases = plan.phases if known else (*plan.phases, ev.PlanPhase(phase_id, phase_id))
        return replace(state, plan=replace(plan, phases=tuple(edit(it) if it.id == phase_id else it for it in phases)))

    def spliced(phase_id: str, index: int, removed: int, *added: ev.PlanStep) -> TurnState:
        def edit(phase: ev.PlanPhase) -> ev.PlanPhase:
            if removed and not 0 <= index < len(phase.steps):
                return phase
            at = index if index >= 0 else len(phase.steps)
            return replace_field(phase, steps=(*phase.steps[:at], *added, *phase.steps[at + removed :]))

        return edited(phase_id, edit)

    match action:
        case ev.PlanConfirm():
            phases = action.phases
            if action.steps and not phases:  # The older form.
                phases = (ev.PlanPhase("steps", "Steps", steps=tuple(map(ev.PlanStep, action.steps))),)
            return replace(state, plan=Plan(action.title, action.summary, phases))
        case ev.PhaseProgress(phase_id, status):
            return edited(phase_id, lambda phase: replace_field(phase, status=status))
        case ev.PlanStepAdd(phase_id, step, index):
            return spliced(phase_id, index, 0, step)
        case ev.PlanStepRemove(phase_id, index):
            return spliced(phase_id, index, 1)
        case ev.PlanStepUpdate(phase_id, index, step):
            return spliced(phase_id, index, 1, step)
        case ev.PlanSummaryUpdate(summary):
            return replace(state, plan=replace(plan, summary=summary))
    return None


def _usage(state: TurnState, action: Action) -> TurnState | None:
    usage = state.usage
    match action:
        case ev.ContextUsage(current, most, percentage):
            usage = replace(usage, current_tokens=current, max_tokens=most, percentage=percentage)
        case ev.CreditUpdate(deducted, remaining):
            remaining = usage.remaining_credits if remaining is None else remaining
            usage = replace(usage, deducted_credits=usage.deducted_credits + deducted, remaining_credits=remaining)
        case ev.DepthUpdate(depth):
            usage = replace(usage, depth=depth)
        case ev.Complete(total) if total:
            usage = replace(usage, total_tokens=total)
        case _:
            return None
    return replace(state, usage=usage)
