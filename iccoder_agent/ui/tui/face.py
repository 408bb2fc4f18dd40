"""The `Face` that the conversation sees."""

import asyncio
import shlex
from typing import Any

from rich.text import Text

from iccoder_agent.backend.address import parse_backend_url
from iccoder_agent.handlers.person import Answer, Approval, Confirmation, Question
from iccoder_agent.session.conversation import Conversation
from iccoder_agent.session.state import TurnState
from iccoder_agent.ui.terminal import coloured, inert
from iccoder_agent.ui.tui.app import TerminalApp
from iccoder_agent.ui.tui.prompts import ConfirmPrompt, Prompt, QuestionPrompt, Reply
from iccoder_agent.ui.tui.status import backend_name, welcome
from iccoder_agent.ui.tui.timeline import Timeline
from iccoder_agent.ui.wording import what_is_asked


class TuiFace:
    def __init__(self, backend_url: str | None) -> None:
        """No URL means the embedded backend."""
        self._url = backend_url
        self._timeline = Timeline()
        self._app: TerminalApp | None = None
        self._asking = asyncio.Lock()
        self._open_prompt: Prompt[Any] | None = None
        self._has_left = False

    def open(self, conversation: Conversation) -> TerminalApp:
        self._timeline.add(welcome(self._url, conversation.toolbox.model))
        if title := conversation.toolbox.task.title:
            self._timeline.add(Text(f"Going on with: {inert(title)}", "dim"))
        self._app = TerminalApp(conversation, self._timeline, backend_name(self._url, conversation.toolbox.model))
        return self._app

    async def converse(self, conversation: Conversation) -> int:
        app = self.open(conversation)
        running = asyncio.create_task(app.run_async())
        try:
            await asyncio.shield(running)
        finally:
            if not running.done():  # A signal. The app must still give the terminal back.
                app.exit()
                await asyncio.wait([running])
            await self.close()
            if (task := conversation.toolbox.task).title:
                backend = f" --backend {shlex.quote(_without_password(self._url))}" if self._url else ""
                if model := conversation.toolbox.model:
                    address = _without_password(str(model.url))
                    backend += f" --model {shlex.quote(model.name)} --model-url {shlex.quote(address)}"
                print(inert(f"To go on with this task: iccoder-agent --task {shlex.quote(task.id)}{backend}"))
        return app.return_code or 0

    async def close(self) -> None:
        """Declines what is being asked, lets the backend hear of it, and stops the turn."""
        assert self._app
        self._has_left, conversation = True, self._app.conversation
        self._app.queued.clear()
        if self._open_prompt:
            self._open_prompt.refuse()
            await conversation.wind_down()
        conversation.cancel()
        await conversation.settle()
        if self._app.sending:
            await self._app.sending

    def show(self, state: TurnState) -> None:
        self._timeline.update(state)
        if self._app:
            self._app.invalidate()

    async def confirm(self, confirmation: Confirmation) -> Approval | None:
        assert self._app
        async with self._asking:
            if self._has_left:
                return Approval(False)
            prompt = ConfirmPrompt(confirmation, chooses_mode=self._app.conversation.toolbox.gate.mode == "plan")
            # A plan is on the screen already, though perhaps no longer at the end of it.
            subject = coloured(what_is_asked(confirmation)) if confirmation.tool else None
            return await self._put(prompt, subject, keep=bool(confirmation.diff))

    async def ask(self, question: Question) -> Answer | None:
        async with self._asking:
            if self._has_left:
                return None
            answer = await self._put(QuestionPrompt(question), Text(inert(question.text), "bold"), keep=True)
        if answer:
            self._timeline.add(Text(inert("› " + "; ".join(filter(None, [*answer.selected, answer.custom]))), "cyan"))
        return answer

    async def _put(self, prompt: Prompt[Reply], subject: Text | None, *, keep: bool) -> Reply:
        assert self._app
        block = self._timeline.add(subject) if subject else self._timeline.plan or self._timeline.blocks[-1]
        self._open_prompt = prompt
        self._app.post_message(TerminalApp.Asked(prompt, block))
        try:
            return await prompt.reply
        finally:
            self._open_prompt = None
            if subject and not keep:
                self._timeline.blocks.remove(block)
            self._app.post_message(TerminalApp.Answered())


def _without_password(text: str) -> str:
    url = parse_backend_url(text)
    return str(url.with_password("PASSWORD")) if url.password else text
