"""Lays out the screen, and passes what the person does to the conversation."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from typing import Any, ClassVar

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import Static

from iccoder_agent.errors import IccoderError
from iccoder_agent.session.conversation import Conversation
from iccoder_agent.ui.commands import is_command, run_command
from iccoder_agent.ui.terminal import inert
from iccoder_agent.ui.tui import status
from iccoder_agent.ui.tui.blocks import SPIN_SECONDS, Block, one_line
from iccoder_agent.ui.tui.composer import Composer
from iccoder_agent.ui.tui.prompts import Prompt
from iccoder_agent.ui.tui.timeline import Timeline
from iccoder_agent.ui.tui.transcript import Transcript
from iccoder_agent.workspace.typed import keep_typed, typed_before

_FRAME_SECONDS = 0.03


class TerminalApp(App[None], inherit_bindings=False):
    TITLE = "iccoder-agent"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "Composer"
    CSS = """
    Transcript { height: 1fr; overflow: hidden scroll; scrollbar-size-vertical: 1; }
    #hint, #status { height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
    Composer, Composer:focus { height: auto; max-height: 40%; border: round ansi_cyan; scrollbar-size-vertical: 1; }
    Prompt { height: auto; max-height: 50%; border: round ansi_yellow; padding: 0 1; scrollbar-size-vertical: 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "escape", priority=True),
        Binding("ctrl+c", "interrupt", priority=True),
        Binding("ctrl+d", "end_of_input", priority=True),
        Binding("ctrl+q", "quit", priority=True),
        Binding("ctrl+o", "browse", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]

    class Stale(Message):
        """The timeline has changed."""

    class Asked(Message):
        def __init__(self, prompt: Prompt[Any], subject: Block) -> None:
            super().__init__()
            self.prompt, self.subject = prompt, subject

    class Answered(Message):
        """The prompt has its reply, or has been withdrawn."""

    def __init__(self, conversation: Conversation, timeline: Timeline, backend: str) -> None:
        super().__init__(ansi_color=True)  # Without it, NO_COLOR would paint in greys.
        self.theme = "ansi-dark"  # The terminal's own colours, on its own background.
        self.conversation, self.timeline, self._backend = conversation, timeline, backend
        self.transcript, self.composer = (
            Transcript(timeline.blocks),
            Composer(conversation.toolbox.workspace.root, self._typed_before()),
        )
        self.prompt: Prompt[Any] | None = None
        self.queued: deque[str] = deque()
        self.sending: asyncio.Task[None] | None = None
        self._hint, self._status = Static(id="hint", markup=False), Static(id="status", markup=False)
        self._offered: list[str] = []
        self._is_stale = False
        self._rest = _FRAME_SECONDS

    @property
    def is_busy(self) -> bool:
        return self.conversation.is_busy or bool(self.sending and not self.sending.done())

    def compose(self) -> ComposeResult:
        yield from (self.transcript, self._hint, self.composer, self._status)

    def on_mount(self) -> None:
        self._spinning = self.set_interval(SPIN_SECONDS, self.invalidate, pause=True)
        self._redraw()

    def invalidate(self) -> None:
        """However fast events come, they are drawn a frame at a time."""
        if not self._is_stale:
            self._is_stale = self.post_message(self.Stale())

    def on_terminal_app_stale(self) -> None:
        self.set_timer(self._rest, self._redraw)

    def _redraw(self) -> None:
        self._is_stale, began = False, time.monotonic()
        if not self.is_running or self._exit:
            return
        for card in self.timeline.cards:
            if card.step.status == "running":
                card.change()
        self.transcript.redraw()
        (self._spinning.resume if self.is_busy and not self.prompt else self._spinning.pause)()
        mode = self.conversation.toolbox.gate.mode
        line = status.status_line(self.conversation.state, mode, self._backend, self.size.width)
        self._status.update(line, layout=False)
        self._hint.update(Text(one_line(" · ".join(self._hints())), "dim"), layout=False)
        self._rest = max(_FRAME_SECONDS, 2 * (time.monotonic() - began))  # A slow frame still leaves time for keys.

    def _hints(self) -> list[str]:
        below, card = self.transcript.rows_below, self.transcript.selected
        hints = [f"↓ {below} more line{'s' * (below > 1)} (PgDn)"] * bool(below)
        if self._offered:
            return [choice[choice.rstrip("/").rfind("/") + 1 :] or choice for choice in self._offered]
        if self.transcript.has_focus:
            return [*hints, "↑↓ choose", "Enter opens", *["r retries"] * bool(card and card.can_retry), "Esc goes back"]
        if self.prompt:
            return [*hints, "Waiting for you", "Esc cancels the turn"]
        if self.is_busy:
            return [*hints, status.activity(self.conversation.state), *(f"next: {text}" for text in self.queued)]
        if any(card.can_retry for card in self.timeline.cards):
            return [*hints, "Ctrl-O opens steps", "/retry runs the failed one again"]
        return hints + ["Ctrl-O opens steps"] * bool(self.timeline.cards)

    async def on_terminal_app_asked(self, event: Asked) -> None:
        self.prompt, self.composer.display = event.prompt, False
        await self.mount(event.prompt, before=self._status)
        self.action_focus_input()
        self.call_after_refresh(self.transcript.reveal, event.subject)
        self.invalidate()

    async def on_terminal_app_answered(self) -> None:
        prompt, self.prompt, self.composer.display = self.prompt, None, True
        self.action_focus_input()
        if prompt:
            await prompt.remove()
        self.transcript.follows = True
        self.invalidate()

    def on_prompt_stray(self, event: Prompt.Stray) -> None:
        if self.composer.text:  # They were in the middle of a message.
            self.composer.insert(inert(event.text.replace("\r", "\n")))

    def on_composer_offered(self, event: Composer.Offered) -> None:
        if event.choices != self._offered:
            self._offered = event.choices
            self.invalidate()

    def on_composer_sent(self, event: Composer.Sent) -> None:
        self.transcript.follows = True
        if event.text == "/quit":
            return self.exit()
        with suppress(IccoderError):  # The turn reports a state folder that cannot be written.
            keep_typed(
                self.conversation.toolbox.workspace, self.conversation.backend.distinctive_secrets.hide(event.text)
            )
        if is_command(event.text):
            self.timeline.add(Text(f"\n› {inert(event.text)}", "bold cyan"))
            said = run_command(self.conversation, event.text) + f"\n\n{status.KEYS}" * (event.text == "/help")
            self.timeline.add(Text(inert(said)))
        else:
            self.queued.append(event.text)
            if not self.sending or self.sending.done():
                self.sending = asyncio.create_task(self._send_queued())
        return self.invalidate()

    def _typed_before(self) -> list[str]:
        try:
            return [inert(message) for message in typed_before(self.conversation.toolbox.workspace)]
        except IccoderError as error:
            self.timeline.add(Text(inert(f"Earlier messages cannot be recalled: {error}"), "yellow"))
            return []

    async def _send_queued(self) -> None:
        while self.queued:
            await self.conversation.settle()
            if self.queued and await self.conversation.send(self.queued.popleft()):
                self._take_back_queued()  # They were written for a turn that went well.
        self.invalidate()

    def _take_back_queued(self) -> None:
        if self.queued:
            self.composer.text = "\n".join(filter(None, [*self.queued, self.composer.text]))
            self.composer.move_cursor(self.composer.document.end)
            self.queued.clear()

    def on_transcript_retry(self, event: Transcript.Retry) -> None:
        self.conversation.retry(event.card.step.id)

    def on_transcript_moved(self) -> None:
        self.invalidate()

    def on_resize(self, _: events.Resize) -> None:
        self.invalidate()

    def action_focus_input(self) -> None:
        self.screen.set_focus(self.prompt or self.composer)

    def action_browse(self) -> None:
        if self.transcript.has_focus:
            self.action_focus_input()
        else:
            self.screen.set_focus(self.transcript)

    def action_page(self, direction: int) -> None:
        self.transcript.move(direction * max(1, self.transcript.size.height - 1))

    def action_escape(self) -> None:
        if self.transcript.has_focus:
            self.action_focus_input()
        elif not (self.prompt and self.prompt.back_out()):
            self._cancel()

    def action_interrupt(self) -> None:
        if self.is_busy:
            self._cancel()
        elif self.composer.text:
            self.composer.clear()
        else:
            self.exit()

    def action_end_of_input(self) -> None:
        if self.composer.has_focus and self.composer.text:
            self.composer.action_delete_right()
        else:
            self.exit()

    def _cancel(self) -> None:
        self._take_back_queued()
        self.conversation.cancel()
