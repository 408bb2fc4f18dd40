"""Asks the host's user to approve a call, by elicitation, in either version of the protocol."""

import hashlib
import json
import secrets
from collections.abc import Callable
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext

from iccoder_agent.handlers.person import Answer, Approval, Confirmation, Question

Request = ServerRequestContext[Any, Any]

# From this version on a server sends no requests: it returns its question, and the host calls again.
_FIRST_WITH_ROUND_TRIPS = "2026-07-28"
_MOST_OPEN = 256
_KEY = "approval"
_ONCE, _ALWAYS, _DECLINE = "approve", "always allow this tool", "decline"
_FORM = {
    "type": "object",
    "properties": {
        "decision": {"type": "string", "title": "Decision", "enum": [_ONCE, _ALWAYS, _DECLINE]},
        "reason": {"type": "string", "title": "If you decline, what to tell the model"},
    },
    "required": ["decision"],
}


class InputNeeded(Exception):
    """Ends a call, before it has had any effect, with a question for the host."""

    def __init__(self, result: types.InputRequiredResult) -> None:
        self.result = result


class OpenQuestions:
    """What each `request_state` was issued for. A state cannot be guessed, and is good once."""

    def __init__(self) -> None:
        self._subjects: dict[str, str] = {}

    def open(self, subject: str) -> str:
        if len(self._subjects) >= _MOST_OPEN:  # Hosts do not say when they drop a question.
            del self._subjects[next(iter(self._subjects))]
        state = secrets.token_urlsafe(24)
        self._subjects[state] = subject
        return state

    def close(self, state: str | None) -> str | None:
        return self._subjects.pop(state or "", None)


class HostUser:
    """The person behind the host, for one `tools/call`."""

    def __init__(
        self,
        request: Request,
        params: types.CallToolRequestParams,
        questions: OpenQuestions,
        inert: Callable[[str], str],
    ) -> None:
        self._request, self._questions, self._inert = request, questions, inert
        self._answered_subject = questions.close(params.request_state)
        self._answer = (params.input_responses or {}).get(_KEY)

    async def confirm(self, confirmation: Confirmation) -> Approval | None:
        session = self._request.session
        forms = types.ElicitationCapability(form=types.FormElicitationCapability())
        if not session.check_client_capability(types.ClientCapabilities(elicitation=forms)):
            return None
        message = self._inert(_message(confirmation))
        if self._request.protocol_version >= _FIRST_WITH_ROUND_TRIPS:
            return self._answer_or_ask(_subject(confirmation), message)
        try:
            return _approval(await session.elicit_form(message, _FORM, self._request.request_id))
        except (MCPError, ValueError):  # The host refused the request, or its reply was malformed.
            return None

    async def ask(self, question: Question) -> Answer | None:
        """Questions come from a backend, and a host has its own model."""
        return None

    def _answer_or_ask(self, subject: str, message: str) -> Approval:
        if subject == self._answered_subject and isinstance(self._answer, types.ElicitResult):
            return _approval(self._answer)
        form = types.ElicitRequest(params=types.ElicitRequestFormParams(message=message, requested_schema=_FORM))
        raise InputNeeded(
            types.InputRequiredResult(input_requests={_KEY: form}, request_state=self._questions.open(subject))
        )


def _message(confirmation: Confirmation) -> str:
    action = confirmation.diff or f"{confirmation.tool} {json.dumps(confirmation.arguments, ensure_ascii=False)}"
    return "\n\n".join(filter(None, [f"{confirmation.title}?", confirmation.detail, action]))


def _subject(confirmation: Confirmation) -> str:
    shown = [confirmation.tool, confirmation.arguments, confirmation.diff]
    return hashlib.sha256(json.dumps(shown, sort_keys=True).encode()).hexdigest()


def _approval(answer: types.ElicitResult) -> Approval:
    filled = answer.content or {}
    decision = filled.get("decision") if answer.action == "accept" else _DECLINE
    return Approval(decision in (_ONCE, _ALWAYS), str(filled.get("reason") or ""), always=decision == _ALWAYS)
