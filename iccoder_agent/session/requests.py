"""Answers the events of one turn that need a reply: tool calls, confirmations and questions."""

import asyncio
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Any

import msgspec

from iccoder_agent.backend import client, events
from iccoder_agent.errors import IccoderError
from iccoder_agent.handlers.catalogue import TOOLS
from iccoder_agent.handlers.person import Confirmation, Question
from iccoder_agent.handlers.tool import ToolResult
from iccoder_agent.session.actions import StepChanged, StepStarted
from iccoder_agent.session.state import Notice
from iccoder_agent.session.steps import Asking, StepRunner, internal_error

Body = dict[str, Any]
Work = Callable[[], Coroutine[Any, Any, Body]]

UNKNOWN_METHOD, UNKNOWN_TOOL, OUR_FAULT = -32601, -32602, -32603
_ROUTES = {"tool_call": client.RESULT, "ask_user": client.ANSWER}


class Requests:
    def __init__(
        self, backend: client.BackendClient, steps: StepRunner, on_lost: Callable[[IccoderError], None]
    ) -> None:
        self._backend, self._steps, self._on_lost = backend, steps, on_lost
        self._toolbox = steps.toolbox
        self._answers: dict[bytes, asyncio.Task[Body]] = {}
        self._ids: Counter[str] = Counter()
        self._withdrawn = asyncio.Event()
        self.deliveries: set[asyncio.Task[None]] = set()
        self.last_delivery = 0.0
        self._is_winding_down = False

    def take(self, event: events.Event) -> None:
        """Returns at once, so that the stream is read while tools run."""
        if not isinstance(event, events.Request):
            return
        content = json.dumps([type(event).__name__, msgspec.to_builtins(event)], sort_keys=True)
        identity = hashlib.sha256(content.encode()).digest()
        if identity not in self._answers:  # A repeat gets the same reply again, and runs nothing.
            work, reads_only = self._work_for(event)
            self._answers[identity] = self._steps.ordering.schedule(
                lambda: self._begin(event, work), reads_only=reads_only
            )
        route = _ROUTES.get(_name_and_id(event)[0], client.CONFIRM)
        delivery = asyncio.create_task(self._deliver(route, self._answers[identity]))
        self.deliveries.add(delivery)
        delivery.add_done_callback(self.deliveries.discard)

    async def finish(self, patience: float | None) -> None:
        """Withdraws open prompts, waits this long for the rest, and then cancels it."""
        self._withdrawn.set()
        try:
            if self.deliveries and patience != 0:
                await asyncio.wait(self.deliveries, timeout=patience)
        finally:
            pending = [task for task in (*self._answers.values(), *self.deliveries) if task.cancel()]
            await asyncio.gather(*pending, return_exceptions=True)

    async def wind_down(self, patience: float) -> None:
        """Begins nothing more, and waits this long for the replies to what has begun."""
        self._is_winding_down = True
        if self.deliveries:
            await asyncio.wait(self.deliveries, timeout=patience)

    async def _begin(self, event: events.Request, work: Work) -> Body:
        if self._is_winding_down:
            raise asyncio.CancelledError
        try:
            return await work()
        except Exception as error:
            why = str(error) if isinstance(error, IccoderError) else internal_error(error)
            return await self._refuse(*_name_and_id(event), why)

    def _work_for(self, event: events.Request) -> tuple[Work, bool]:
        if isinstance(event, events.Unusable):
            return lambda: self._refuse(event.name, event.id, event.why), True
        if isinstance(event, events.ToolCall):
            return self._call(event)
        if isinstance(event, events.AskUser):
            return lambda: self._answer(event), False
        return lambda: self._confirm(event), False

    def _call(self, call: events.ToolCall) -> tuple[Work, bool]:
        params = call.params if isinstance(call.params, dict) else {}
        name, arguments = str(params.get("name")), params.get("arguments") or {}
        tool = TOOLS.get(name)
        self._ids[str(call.id)] += 1
        step_id = f"{call.id}#{uses}" if (uses := self._ids[str(call.id)]) > 1 else str(call.id)
        self._steps.dispatch(StepStarted(step_id, name, arguments))

        def failure(code: int, message: str) -> Body:
            self._steps.dispatch(StepChanged(step_id, "fail", message))
            return {"jsonrpc": "2.0", "id": call.id, "error": {"code": code, "message": message}}

        async def work() -> Body:
            if call.method != "tools/call":
                return failure(UNKNOWN_METHOD, f"Unknown method {call.method!r}; the only one is tools/call.")
            if tool is None:
                return failure(UNKNOWN_TOOL, f"Unknown tool {name!r}; the tools are {', '.join(TOOLS)}.")
            try:
                result = await self._steps.run(step_id, tool, arguments, self._withdrawn)
            except Exception as error:
                return failure(OUR_FAULT, internal_error(error))
            if self._steps.share_result:
                self._steps.share_result(call.id, result)
            return {"jsonrpc": "2.0", "id": call.id, "result": result.as_mcp(structured=False)}

        return work, tool is None or tool.effect == "read"

    async def _confirm(self, event: events.ToolConfirm | events.PlanConfirm) -> Body:
        toolbox, person = self._toolbox, Asking(self._steps, self._withdrawn)
        if isinstance(event, events.ToolConfirm):
            approved = (await toolbox.confirm_ahead(event.tool_name, event.tool_input or {}, person)).approved
        else:
            mode = toolbox.gate.mode
            names = event.steps or [f"{phase.name}: {step.name}" for phase in event.phases for step in phase.steps]
            detail = "\n".join([event.summary, *(f"{number}. {name}" for number, name in enumerate(names, 1))]).strip()
            approved = await toolbox.gate.settle_plan(Confirmation(event.title, detail=detail), person)
            toolbox.record("plan", event.title, f"settled in {mode} mode", "confirmed" if approved else "declined")
            if toolbox.gate.mode != mode:
                self._steps.dispatch(Notice("info", f"The plan is approved; going on in {toolbox.gate.mode} mode."))
        return {"confirmId": event.confirm_id, "taskId": toolbox.task.id, "approved": approved}

    async def _answer(self, event: events.AskUser) -> Body:
        answer = await self._toolbox.gate.answer(
            Question(event.question, event.options), Asking(self._steps, self._withdrawn)
        )
        given = {"selected": list(answer.selected), "customInput": answer.custom}
        return {"askId": event.ask_id, "taskId": self._toolbox.task.id} | {
            key: value for key, value in given.items() if value
        }

    async def _refuse(self, name: str, request_id: events.RequestId, why: str) -> Body:
        self._steps.dispatch(Notice("warning", f"Refused a {name} event: {why}."))
        said = f"This {name} was refused: {why}. Correct it and send it again."
        if name == "tool_call":
            return {"jsonrpc": "2.0", "id": request_id, "result": ToolResult(said, True).as_mcp(structured=False)}
        if name == "ask_user":
            return {"askId": request_id, "taskId": self._toolbox.task.id, "customInput": said}
        return {"confirmId": request_id, "taskId": self._toolbox.task.id, "approved": False}

    async def _deliver(self, route: str, answer: asyncio.Task[Body]) -> None:
        try:
            if complaint := await self._backend.reply(route, await answer):
                self._steps.dispatch(Notice("warning", complaint))
        except Exception as error:
            self._on_lost(error if isinstance(error, IccoderError) else IccoderError(internal_error(error)))
        self.last_delivery = asyncio.get_running_loop().time()


def _name_and_id(event: events.Request) -> tuple[str, events.RequestId]:
    match event:
        case events.ToolCall():
            return "tool_call", event.id
        case events.ToolConfirm():
            return "tool_confirm", event.confirm_id
        case events.PlanConfirm():
            return "plan_confirm", event.confirm_id
        case events.AskUser():
            return "ask_user", event.ask_id
        case events.Unusable():
            return event.name, event.id
