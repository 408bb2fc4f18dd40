import itertools
import json
import sys
import tracemalloc

import pytest

from iccoder_agent.backend import events
from iccoder_agent.backend.decoding import decode
from iccoder_agent.backend.sse import RawEvent
from iccoder_agent.session.actions import Ended, Reset, StepChanged, StepStarted, Submitted, Waiting
from iccoder_agent.session.reducer import reduce
from iccoder_agent.session.state import Notice, TurnState, Usage, changes


def after(*actions):
    """Each is an action, or an event's name and fields. No state may be changed in place."""
    state = reduce(TurnState(), Submitted("hello", "task-1"))
    for action in actions:
        if isinstance(action, tuple):
            action = decode(RawEvent(action[0], json.dumps(action[1]).encode()))
        earlier, snapshot = state, contents(state)
        state = reduce(state, action)
        assert contents(earlier) == snapshot
    return state


def contents(state):
    return repr((state, list(state.steps)))


def steps(state):
    return [(step.name, step.status, step.summary) for step in state.steps]


def design_steps(state):
    return [step.name for step in state.plan.phases[0].steps]


def phase(state):
    return state.phase


PLAN = (
    "plan_confirm",
    {"confirmId": 1, "title": "T", "phases": [{"id": "design", "steps": [{"name": "a"}, {"name": "b"}]}]},
)
START = "tool_start", {"tool_name": "search", "tool_input": {}}
FOUND = "tool_complete", {"tool_name": "search", "result": "3 hits\nmore"}
AGENT = "agent_start", {"agentId": "x", "agentType": "coder", "agentName": "Coder", "instruction": "go"}
PROGRESS = "agent_progress", {"agentId": "x", "step": 1, "toolName": "search", "status": "running"}
REMOTE = "", {"type": "tool_call", "id": "r", "name": "search", "args": {}}
C = {"phaseId": "design", "step": {"name": "c"}}

# The events, what to look at, and what is seen.
CASES = [
    (
        [("text_delta", {"text": "a"}), ("text_delta", {"text": "b"})],
        lambda s: (s.phase, s.answer),
        ("streaming", "ab"),
    ),
    ([PLAN], design_steps, ["a", "b"]),
    ([("plan_confirm", {"confirmId": 1, "steps": ["old"]})], design_steps, ["old"]),
    (
        [PLAN, ("phase_progress", {"phaseId": "design", "status": "current"})],
        lambda s: s.plan.phases[0].status,
        "current",
    ),
    ([PLAN, ("plan_step_add", C | {"index": 1})], design_steps, ["a", "c", "b"]),
    ([PLAN, ("plan_step_add", C | {"index": 9})], design_steps, ["a", "b", "c"]),
    ([("plan_step_add", C)], design_steps, ["c"]),
    ([PLAN, ("plan_step_remove", C | {"stepIndex": 0})], design_steps, ["b"]),
    ([PLAN, ("plan_step_remove", C | {"stepIndex": -1})], design_steps, ["a", "b"]),
    ([PLAN, ("plan_step_update", C | {"stepIndex": 1})], design_steps, ["a", "c"]),
    ([PLAN, ("plan_step_update", C | {"stepIndex": 2})], design_steps, ["a", "b"]),
    ([PLAN, ("plan_summary_update", {"summary": "S"})], lambda s: (s.plan.title, s.plan.summary), ("T", "S")),
    ([START], phase, "tool_running"),
    ([START, FOUND], phase, "thinking"),
    ([START, FOUND], steps, [("search", "ok", "3 hits")]),
    ([FOUND, FOUND], steps, [("search", "ok", "3 hits")] * 2),
    ([START, ("tool_error", {"tool_name": "search", "error": "no"})], steps, [("search", "fail", "no")]),
    ([AGENT, PROGRESS], lambda s: [step.parent for step in s.steps], ["", "agent-x"]),
    (
        [AGENT, PROGRESS, ("agent_complete", {"agentId": "x", "summary": "did"})],
        steps,
        [("coder", "ok", "did"), ("search", "ok", "")],
    ),
    ([AGENT, ("agent_error", {"agentId": "x", "error": "no"})], steps, [("coder", "fail", "no")]),
    ([("memory_compacted", {})], lambda s: "compacted" in s.notices[0].text, True),
    ([("context_usage", {"currentTokens": 1, "maxTokens": 4, "percentage": 25})], lambda s: s.usage, Usage(1, 4, 25)),
    (
        [("credit_update", {"deductedCredits": 2, "remainingCredits": 8}), ("credit_update", {"deductedCredits": 1})],
        lambda s: s.usage,
        Usage(deducted_credits=3, remaining_credits=8),
    ),
    ([("depth_update", {"depth": 2})], lambda s: s.usage.depth, 2),
    ([("warning", {"message": "w"})], lambda s: tuple(s.notices), (Notice("warning", "w"),)),
    ([("notification", {"message": "n"})], lambda s: tuple(s.notices), (Notice("info", "n"),)),
    ([("", {"type": "delta", "text": "a"})], lambda s: s.answer, "a"),
    ([REMOTE], phase, "tool_running"),
    ([("", REMOTE[1] | {"needsConfirm": True})], phase, "awaiting_confirmation"),
    (
        [REMOTE, ("", {"type": "tool_result", "id": "r", "ok": False, "summary": "no"})],
        steps,
        [("search", "fail", "no")],
    ),
    ([("", {"type": "done", "totalTokens": 7})], lambda s: s.usage.total_tokens, 7),
]
# The turn acts on these, and tells the reducer through actions of its own.
LEFT_TO_THE_TURN = [
    ("tool_call", {"id": 1}), ("tool_confirm", {"confirmId": 1}), ("ask_user", {"askId": "a"}), ("heartbeat", {}),
    ("complete", {}), ("error", {}), ("", {"type": "error"}),
]  # fmt: skip


@pytest.mark.parametrize(("sent", "look", "seen"), CASES)
def test_event(sent, look, seen):
    assert look(after(*sent)) == seen


@pytest.mark.parametrize("event", LEFT_TO_THE_TURN)
def test_event_that_changes_nothing_by_itself(event):
    assert after(event) == after()


def test_the_tables_cover_every_event():
    sent = [*(event for case in CASES for event in case[0]), *LEFT_TO_THE_TURN]
    assert {name for name, _ in sent if name} == set(events.NAMED) and len(events.NAMED) == 26
    assert {fields["type"] for name, fields in sent if not name} == set(events.UNNAMED) and len(events.UNNAMED) == 5


def test_a_call_that_the_backend_also_announces_is_one_step():
    state = after(START, StepStarted("1", "search", {}), StepChanged("1", "fail", "no"), FOUND)
    assert steps(state) == [("search", "fail", "no")] and state.steps[0].can_retry


def test_an_open_prompt_holds_the_phase_whatever_arrives():
    meanwhile = [Waiting(True), ("text_delta", {"text": "a"}), START]
    assert after(*meanwhile).phase == "awaiting_confirmation"
    assert after(*meanwhile, Waiting(False)).phase == "tool_running"


@pytest.mark.parametrize(
    ("end", "statuses"), [("done", ["ok", "running"]), ("error", ["fail"] * 2), ("cancelled", ["fail"] * 2)]
)
def test_the_end_closes_open_steps_but_never_presumes_that_ours_worked(end, statuses):
    state = after(START, StepStarted("1", "simulation", {}), Ended(end))
    assert (state.phase, [step.status for step in state.steps]) == (end, statuses)


def test_the_plan_and_the_usage_outlast_a_turn_but_not_a_task():
    first = after(PLAN, START, ("depth_update", {"depth": 2}), ("text_delta", {"text": "a"}), Ended("done"))
    second = reduce(first, Submitted("more", "task-1"))
    assert (second.plan, second.usage, len(second.steps), second.answer) == (first.plan, first.usage, 0, "")
    assert reduce(second, Reset("task-2")) == TurnState(3, task_id="task-2")


def test_a_face_is_told_only_what_is_new():
    drawn = after(START, AGENT, ("text_delta", {"text": "a"}))
    new = changes(drawn, reduce(reduce(drawn, events.TextDelta("b")), events.ToolComplete("search")))
    assert (new.text, [step.name for step in new.steps], new.plan, new.usage) == ("b", ["search"], None, None)


def test_announced_steps_of_one_name_end_in_the_order_they_began():
    state = after(START, START, START, FOUND, StepStarted("1", "search", {}), ("tool_error", {"tool_name": "search"}))
    assert [(step.id, step.status) for step in state.steps] == [
        ("backend-0", "ok"),
        ("1", "running"),
        ("backend-2", "fail"),
    ]


def growing(n):
    """One of each action that makes a turn longer."""
    return [
        events.TextDelta("word " * 40),
        events.Caution("w"),
        events.ToolStart("never ends"),
        events.ToolComplete("ends"),
        events.AgentProgress("busy", n),
        events.AgentStart(f"a{n}"),
        events.AgentComplete(f"a{n}"),
        StepStarted(str(n), "file_read", {}),
        StepChanged("0", "ok"),
    ]


def cost_after(rounds):
    """For each action, the lines of Python run and the most bytes held."""
    state, costs = after(), []
    for n in range(rounds):
        for action in growing(n):
            state = reduce(state, action)
    for action in growing(rounds):
        lines = itertools.count()

        def trace(*_, lines=lines):
            next(lines)
            return trace

        tracemalloc.start()
        earlier = sys.gettrace()
        sys.settrace(trace)
        changes(state, reduce(state, action))
        sys.settrace(earlier)
        costs.append((next(lines), tracemalloc.get_traced_memory()[1]))
        tracemalloc.stop()
    return costs


def test_an_action_costs_no_more_late_in_a_turn_than_early():
    for (early_lines, early_bytes), (lines, held) in zip(cost_after(2), cost_after(1500), strict=True):
        assert lines <= early_lines and held < early_bytes + 4000
