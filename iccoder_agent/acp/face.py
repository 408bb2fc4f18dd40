"""One session's `Face`: the turn's state as updates, and prompts as permission requests."""

import asyncio
import itertools
import os
from contextlib import suppress
from typing import Any, cast

from acp import Client, RequestError, schema

from iccoder_agent.acp.steps import step_fields, text_content
from iccoder_agent.embedded.dialog import fenced
from iccoder_agent.handlers.person import Answer, Approval, Confirmation, Question
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.session.state import Plan, TurnState, changes
from iccoder_agent.session.step_table import Step
from iccoder_agent.workspace.settings import Mode

_FOR_A_TOOL = {"allow_once": "Allow", "allow_always": "Always allow this tool", "reject_once": "Decline"}
_MODES_AFTER_A_PLAN = ("ask", "agent", "auto")
_PHASES = {"completed": "completed", "skipped": "completed", "current": "in_progress"}
_IN_WORDS = "The user will answer in their next message. End your turn now."


class EditorFace:
    toolbox: Toolbox  # Set once the conversation is open.

    def __init__(self, editor: Client) -> None:
        self._editor, self._drawn = editor, TurnState()
        self._updates: asyncio.Queue[Any] = asyncio.Queue()
        self._prefix = os.urandom(3).hex()  # A resumed session must not reuse the ids that the editor has.
        self._prompts = itertools.count()
        self._begun: set[str] = set()
        self._diffs: dict[str, schema.FileEditToolCallContent] = {}
        self._mode: Mode | None = None
        self._asking = asyncio.Lock()
        self.failure = ""  # Of the latest turn.

    async def deliver(self) -> None:
        """Sends the updates in order, until cancelled."""
        while True:
            update = await self._updates.get()
            with suppress(ConnectionError):
                await self._editor.session_update(self.toolbox.task.id, update)
            self._updates.task_done()

    async def flush(self) -> None:
        await self._updates.join()

    def post(self, update: Any) -> None:
        self._updates.put_nowait(update)

    def say(self, text: str) -> None:
        self.post(schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)))

    def show_mode(self) -> None:
        mode, told, self._mode = self.toolbox.gate.mode, self._mode, self.toolbox.gate.mode
        if told and mode != told:
            self.post(schema.CurrentModeUpdate(current_mode_id=mode))

    def show(self, state: TurnState) -> None:
        new, self._drawn = changes(self._drawn, state), state
        self.show_mode()
        if new.text:
            self.say(new.text)
        for step in new.steps:
            self._show_step(step)
        if new.plan:
            self.post(schema.AgentPlanUpdate(entries=_entries(new.plan)))
        if new.usage and new.usage.max_tokens > 0:
            self.post(schema.UsageUpdate(used=max(0, new.usage.current_tokens), size=new.usage.max_tokens))
        for notice in new.notices:
            if notice.level == "error":
                self.failure = notice.text
            else:
                self.say(f"\n\n{fenced(f'{notice.level}: {notice.text}')}\n\n")

    async def confirm(self, confirmation: Confirmation) -> Approval | None:
        if not confirmation.tool:
            return await self._confirm_plan(confirmation)
        waiting = (it for it in self._drawn.steps if it.status == "waiting_confirm" and it.name == confirmation.tool)
        step = next(waiting, None) or Step(self._prompt_id(), confirmation.tool, confirmation.title, "waiting_confirm")
        fields, root = self._fields(step), self.toolbox.workspace.root
        content: list[Any] = [text_content(confirmation.detail)] if confirmation.detail else []
        if change := confirmation.change:
            diff = schema.FileEditToolCallContent(
                path=str(root / change.path), old_text=change.old, new_text=change.new
            )
            content.append(self._diffs.setdefault(fields["tool_call_id"], diff))
        elif confirmation.diff:
            content.append(text_content(fenced(confirmation.diff, "diff")))
        options = [(kind, name, kind) for kind, name in _FOR_A_TOOL.items()]
        chosen = await self._choose(fields | {"content": content, "raw_input": confirmation.arguments}, options)
        return Approval(chosen in ("allow_once", "allow_always"), always=chosen == "allow_always")

    async def ask(self, question: Question) -> Answer | None:
        """The protocol has no free text but the next message."""
        if question.options:
            options = [(str(number), option, "allow_once") for number, option in enumerate(question.options)]
            fields = {"tool_call_id": self._prompt_id(), "title": question.text, "kind": "think"}
            chosen = await self._put(fields, [*options, ("other", "Answer in my own words", "reject_once")])
            if chosen.isdecimal():
                return Answer((question.options[int(chosen)],))
        self.say(f"\n\n{question.text}\n\n")
        return Answer(custom=_IN_WORDS)

    async def _confirm_plan(self, plan: Confirmation) -> Approval:
        modes = _MODES_AFTER_A_PLAN if self.toolbox.gate.mode == "plan" else (self.toolbox.gate.mode,)
        options = [(mode, f"Go on in {mode} mode", "allow_once") for mode in modes]
        fields = {"tool_call_id": self._prompt_id(), "title": f"Plan: {plan.title}", "kind": "switch_mode"}
        chosen = await self._put(
            fields | {"content": [text_content(plan.detail)]}, [*options, ("no", "Decline", "reject_once")]
        )
        return Approval(True, mode=cast(Mode, chosen)) if chosen in modes else Approval(False)

    async def _put(self, fields: dict[str, Any], options: list[tuple[str, str, str]]) -> str:
        """A prompt that is no step still needs a call to stand in."""
        self.post(schema.ToolCallStart(**fields, status="pending"))
        try:
            return await self._choose(fields, options)
        finally:
            self.post(schema.ToolCallProgress(tool_call_id=fields["tool_call_id"], status="completed"))

    async def _choose(self, fields: dict[str, Any], options: list[tuple[str, str, Any]]) -> str:
        """The id of the option that was chosen; empty for any other answer."""
        offered = [schema.PermissionOption(option_id=key, name=name, kind=kind) for key, name, kind in options]
        async with self._asking:
            await self.flush()
            try:
                call = schema.ToolCallUpdate(**fields)
                outcome = (await self._editor.request_permission(self.toolbox.task.id, call, offered)).outcome
            except (RequestError, ConnectionError, ValueError):
                return ""
        chosen = outcome.option_id if isinstance(outcome, schema.AllowedOutcome) else ""
        return chosen if chosen in (key for key, _, _ in options) else ""

    def _show_step(self, step: Step) -> None:
        fields = self._fields(step)
        call_id = fields["tool_call_id"]
        if not step.is_open and (diff := self._diffs.pop(call_id, None)) and step.status == "ok":
            fields["content"] = [diff]
        self.post((schema.ToolCallProgress if call_id in self._begun else schema.ToolCallStart)(**fields))
        self._begun.add(call_id)

    def _fields(self, step: Step) -> dict[str, Any]:
        return step_fields(step, f"{self._prefix}-{self._drawn.number}-{step.id}", self.toolbox.workspace.root)

    def _prompt_id(self) -> str:
        return f"{self._prefix}-prompt-{next(self._prompts)}"


def _entries(plan: Plan) -> list[schema.PlanEntry]:
    return [
        schema.PlanEntry(content=name, priority="medium", status=cast(Any, _PHASES.get(phase.status, "pending")))
        for phase in plan.phases
        for name in [step.name for step in phase.steps] or [phase.name]
    ]
