"""The run modes. Every call, from every face, is settled here, whatever the backend says the mode is."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from iccoder_agent.handlers.person import Answer, Confirmation, Person, Question
from iccoder_agent.handlers.tool import Effect
from iccoder_agent.workspace.settings import Mode

Rule = Literal["run", "ask", "refuse"]

RULES: dict[Effect, dict[Mode, Rule]] = {
    "read": {"plan": "run", "ask": "run", "agent": "run", "auto": "run"},
    "write": {"plan": "refuse", "ask": "ask", "agent": "run", "auto": "run"},
    "delete": {"plan": "refuse", "ask": "ask", "agent": "ask", "auto": "run"},
}
NOBODY_THERE = "Nobody is there to answer. Choose what you think best, and say what you assumed."


@dataclass(frozen=True)
class Decision:
    approved: bool
    how: str  # For the log.
    refusal: str = ""  # For the model.


class Gate:
    def __init__(self, mode: Mode) -> None:
        self.mode = mode
        self._always: set[str] = set()
        self._tickets: list[tuple[str, str, Decision]] = []

    def rule(self, name: str, effect: Effect) -> Rule:
        rule = RULES[effect][self.mode]
        return "run" if rule == "ask" and name in self._always else rule

    async def settle(self, effect: Effect, request: Confirmation, person: Person, *, ahead: bool = False) -> Decision:
        """`ahead` is for a `tool_confirm`: its answer is kept for one later call that is the same."""
        rule = self.rule(request.tool, effect)
        if rule == "refuse":
            advice = "which only reads. Propose a plan, or ask the user to change the mode"
            return Decision(False, "refused by mode", f"{request.tool} is refused in {self.mode} mode, {advice}.")
        if not ahead and (ticket := self._take_ticket(request)):
            return ticket
        if rule == "run":
            return Decision(True, f"allowed in {self.mode} mode")
        decision = await self._ask(request, person)
        if ahead:
            self._tickets.append((_identity(request), request.diff, decision))
        return decision

    async def settle_plan(self, request: Confirmation, person: Person) -> bool:
        if self.mode == "auto":
            return True
        approval = await person.confirm(request)
        if approval is None:
            return self.mode == "agent"
        if approval.approved and self.mode == "plan":
            self.mode = approval.mode or "ask"
        return approval.approved

    async def answer(self, question: Question, person: Person) -> Answer:
        return (None if self.mode == "auto" else await person.ask(question)) or Answer(custom=NOBODY_THERE)

    def end_turn(self) -> None:
        self._tickets.clear()

    def end_conversation(self) -> None:
        self._always.clear()

    async def _ask(self, request: Confirmation, person: Person) -> Decision:
        approval = await person.confirm(request)
        if approval is None:
            why = f"{request.tool} needs approval in {self.mode} mode, and nobody is there to give it"
            return Decision(False, "nobody to ask", f"Declined: {why}. Go on without it, or tell the user.")
        if not approval.approved:
            reason = f" They said: {approval.reason}" if approval.reason else " Ask what they want instead."
            return Decision(False, "declined by the user", f"The user declined {request.tool}.{reason}")
        if approval.always:
            self._always.add(request.tool)
        return Decision(True, "approved by the user")

    def _take_ticket(self, request: Confirmation) -> Decision | None:
        for index, (identity, diff, decision) in enumerate(self._tickets):
            if identity == _identity(request):
                del self._tickets[index]
                # An approval was for the diff that was shown. If the file has changed since, ask again.
                return decision if diff == request.diff or not decision.approved else None
        return None


def _identity(request: Confirmation) -> str:
    call: Any = [request.tool, request.arguments]
    return json.dumps(call, sort_keys=True)
