"""One JSON object a line, for editors."""

import asyncio
import itertools
import json
from dataclasses import asdict
from typing import Any

import msgspec

from iccoder_agent.handlers.person import Answer, Approval, Confirmation, Question
from iccoder_agent.session.conversation import Conversation
from iccoder_agent.session.state import TurnState, changes
from iccoder_agent.ui.stdin import InputLines
from iccoder_agent.ui.terminal import print_json
from iccoder_agent.workspace.settings import Mode


class _Message(msgspec.Struct, tag="message"):
    text: str


class _Answer(msgspec.Struct, tag="answer", rename="camel"):
    id: str | int
    approved: bool = False
    reason: str | None = None
    always: bool = False
    mode: Mode | None = None
    selected: tuple[str, ...] | None = None
    custom_input: str | None = None


class _Cancel(msgspec.Struct, tag="cancel"):
    pass


class _Retry(msgspec.Struct, tag="retry"):
    id: str | int


class JsonLinesFace:
    def __init__(self, lines: InputLines | None) -> None:
        self._lines = lines
        self._drawn = TurnState()
        self._prompts: dict[str, asyncio.Future[_Answer]] = {}
        self._numbers = itertools.count(1)
        self._messages: asyncio.Queue[str | None] = asyncio.Queue()

    async def converse(self, conversation: Conversation) -> int:
        """Each turn reports how it ended, so the exit code is 0."""
        listening = asyncio.create_task(self._listen(conversation))
        try:
            while (message := await self._messages.get()) is not None:
                await conversation.send(message)
            await conversation.settle()
            await listening  # Raises what ended it, if that was not the end of input.
        finally:
            listening.cancel()
        return 0

    def show(self, state: TurnState) -> None:
        new, was_over, self._drawn = changes(self._drawn, state), self._drawn.is_over, state
        if new.text:
            print_json({"type": "text", "text": new.text})
        for step in new.steps:
            shown = {
                name: getattr(step, name) for name in ("id", "name", "label", "status", "summary", "detail", "parent")
            }
            print_json({"type": "step", **shown, "canRetry": step.can_retry})
        if new.plan:
            print_json(
                {"type": "plan", "title": new.plan.title, "summary": new.plan.summary, "phases": new.plan.phases}
            )
        if new.usage:
            print_json({"type": "usage", **{_camel(name): value for name, value in asdict(new.usage).items()}})
        for notice in new.notices:
            print_json({"type": "notice", "level": notice.level, "text": notice.text})
        if state.is_over and not was_over:
            print_json({"type": "turn_end", "status": state.phase, "taskId": state.task_id})

    async def confirm(self, confirmation: Confirmation) -> Approval | None:
        subject = {"title": confirmation.title}
        if confirmation.tool:
            subject = {"tool": confirmation.tool, "arguments": confirmation.arguments, "diff": confirmation.diff}
        answer = await self._put("confirm", {**subject, "detail": confirmation.detail})
        return Approval(answer.approved, answer.reason or "", answer.always, answer.mode) if answer else None

    async def ask(self, question: Question) -> Answer | None:
        answer = await self._put("question", {"question": question.text, "options": question.options})
        return (
            Answer(answer.selected or (), answer.custom_input or "")
            if answer and (answer.selected or answer.custom_input)
            else None
        )

    async def _put(self, kind: str, fields: dict[str, Any]) -> _Answer | None:
        if self._lines is None:
            return None
        prompt_id = f"{kind}-{next(self._numbers)}"
        self._prompts[prompt_id] = asyncio.get_running_loop().create_future()
        print_json({"type": kind, "id": prompt_id, **fields})
        try:
            return await self._prompts[prompt_id]
        finally:
            del self._prompts[prompt_id]

    async def _listen(self, conversation: Conversation) -> None:
        try:
            await self._take_lines(conversation)
        finally:
            self._lines = None
            for prompt_id, prompt in self._prompts.items():
                if not prompt.done():
                    prompt.set_result(_Answer(prompt_id, approved=False))
            self._messages.put_nowait(None)

    async def _take_lines(self, conversation: Conversation) -> None:
        assert self._lines
        while (line := await self._lines.next()) is not None:
            try:
                if line.strip():
                    await self._take(
                        conversation, msgspec.convert(json.loads(line), _Message | _Answer | _Cancel | _Retry)
                    )
            except (ValueError, RecursionError, msgspec.ValidationError) as error:
                _complain(
                    f"Ignored an input line: {error}. Send one object a line, of type message, answer, cancel or retry."
                )

    async def _take(self, conversation: Conversation, command: _Message | _Answer | _Cancel | _Retry) -> None:
        if isinstance(command, _Message):
            self._messages.put_nowait(command.text)
            await asyncio.sleep(0)  # Lets the turn begin, so that a cancel on the next line finds it.
        elif isinstance(command, _Cancel):
            conversation.cancel()
        elif isinstance(command, _Retry):
            conversation.retry(str(command.id))
        elif (prompt := self._prompts.get(str(command.id))) and not prompt.done():
            prompt.set_result(command)
        else:
            _complain(f"Ignored an answer: no prompt with the id {command.id!r} is open.")


def _complain(text: str) -> None:
    print_json({"type": "notice", "level": "warning", "text": text})


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))
