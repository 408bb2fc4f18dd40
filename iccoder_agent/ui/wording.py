"""Words and marks that the faces share."""

import json

from iccoder_agent.handlers.person import Confirmation
from iccoder_agent.session.state import Plan, Usage
from iccoder_agent.session.step_table import Status

MARKS: dict[Status, tuple[str, str]] = {
    "running": ("…", "cyan"),
    "waiting_confirm": ("?", "yellow"),
    "ok": ("✓", "green"),
    "fail": ("✗", "red"),
    "declined": ("⊘", "yellow"),
}
NOTICE_STYLES = {"info": "dim", "warning": "yellow", "error": "red"}
_PHASE_MARKS = {"completed": "✓", "current": "▶", "skipped": "–"}


def plan_lines(plan: Plan) -> list[str]:
    lines = [f"Plan: {plan.title}", *filter(None, [plan.summary])]
    for phase in plan.phases:
        lines.append(f"{_PHASE_MARKS.get(phase.status, '○')} {phase.name}" + f" ({phase.reason})" * bool(phase.reason))
        lines += (f"    {step.name}" + f": {step.description}" * bool(step.description) for step in phase.steps)
    return lines


def usage_words(usage: Usage) -> list[str]:
    words = [f"context {usage.percentage:.0f}%"] if usage.max_tokens else []
    return words + ([] if usage.remaining_credits is None else [f"credits {usage.remaining_credits:g}"])


def what_is_asked(confirmation: Confirmation) -> str:
    """The diff, else the exact call."""
    call = f"{confirmation.tool} {json.dumps(confirmation.arguments, ensure_ascii=False)}" if confirmation.tool else ""
    return "\n".join(filter(None, [confirmation.detail, confirmation.diff or call]))
