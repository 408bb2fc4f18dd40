"""The panels that put a confirmation or a question to the person."""

import asyncio
import math
import time
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.message import Message
from textual.widgets import Static

from iccoder_agent.handlers.person import Answer, Approval, Confirmation, Question
from iccoder_agent.ui.tui.blocks import one_line

# A panel takes no key until it has been on the screen, with the keyboard still, for this long.
# It is just over the usual delay before a held key repeats.
QUIET_SECONDS = 0.7

Reply = TypeVar("Reply")


class Prompt(VerticalScroll, Generic[Reply], inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab,shift+tab", "app.focus_input")]

    @dataclass
    class Stray(Message):
        """Text that was meant for the message being written."""

        text: str

    def __init__(self, refusal: Reply) -> None:
        super().__init__()
        self.reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self.typed: str | None = None  # Free text, once the person is writing some.
        self._refusal = refusal
        self._ready_at = math.inf
        self._body = Static(markup=False)

    @property
    def is_ready(self) -> bool:
        return time.monotonic() >= self._ready_at

    def compose(self) -> ComposeResult:
        yield self._body

    def on_mount(self) -> None:
        self.redraw()
        self.call_after_refresh(self._wait_for_quiet)

    def refuse(self) -> None:
        self.settle(self._refusal)

    def settle(self, reply: Reply) -> None:
        if not self.reply.done():
            self.reply.set_result(reply)

    def on_key(self, event: events.Key) -> None:
        character = event.character if event.is_printable else None
        if event.time < self._ready_at:
            self._stray(character or "")
        elif self.typed is not None and (character or event.key in ("backspace", "ctrl+u")):
            self.typed = self.typed + character if character else self.typed[:-1] * (event.key == "backspace")
        elif not self.take(event.key) and character:
            self._stray(character)  # They are typing something else, whose next letter may be a y.
        self.redraw()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        if self.typed is not None and event.time >= self._ready_at:
            self.typed += one_line(event.text.replace("\r", "\n"))
        else:
            self._stray(event.text)
        self.redraw()

    def redraw(self) -> None:
        self.border_subtitle = "" if self.is_ready else "keys count after a short pause"
        self._body.update(self.draw())

    def draw(self) -> Text:
        raise NotImplementedError

    def take(self, key: str) -> bool:
        """Whether the key meant anything."""
        raise NotImplementedError

    def back_out(self) -> bool:
        """Whether Esc had something to leave, short of the turn."""
        return False

    def _stray(self, text: str) -> None:
        self.post_message(self.Stray(text))
        if self._ready_at < math.inf:
            self._wait_for_quiet()

    def _wait_for_quiet(self) -> None:
        self._ready_at = time.monotonic() + QUIET_SECONDS
        self.set_timer(QUIET_SECONDS + 0.02, self.redraw)


class ConfirmPrompt(Prompt[Approval]):
    def __init__(self, confirmation: Confirmation, *, chooses_mode: bool) -> None:
        super().__init__(Approval(False))
        self._title = one_line(confirmation.title if confirmation.tool else f"Go on with the plan {confirmation.title}")
        self._takes_reason = bool(confirmation.tool)  # The reply to a plan has no place for one.
        self._choices = {"y": ("approve", Approval(True))}
        if confirmation.tool:
            always = f"allow {one_line(confirmation.tool)} for this conversation"
            self._choices["a"] = (always, Approval(True, always=True))
        elif chooses_mode:
            self._choices = {
                "y": ("approve, in ask mode: confirm each change", Approval(True, mode="ask")),
                "g": ("approve, in agent mode: confirm only deletions", Approval(True, mode="agent")),
                "u": ("approve, in auto mode: confirm nothing", Approval(True, mode="auto")),
            }
        self._choices["n"] = ("decline", Approval(False))

    def draw(self) -> Text:
        title = Text(f"{self._title}?", "bold")
        if self.typed is not None:
            return Text.assemble(title, f"\nReason: {self.typed}▏\n", ("Enter declines · Esc goes back", "dim"))
        labels = {key: label for key, (label, _) in self._choices.items()}
        labels |= {"r": "decline, and say why"} if self._takes_reason else {}
        rows = [Text.assemble((f"[{key}]", "bold yellow"), f" {label}") for key, label in labels.items()]
        if not self._takes_reason:
            return Text("\n").join([title, *rows])
        approve, always, decline, explain = rows
        return Text.assemble(title, "\n", approve, "   ", always, "\n", decline, "   ", explain)

    def take(self, key: str) -> bool:
        if self.typed is not None:
            if key == "enter":
                self.settle(Approval(False, self.typed.strip()))
        elif key == "r" and self._takes_reason:
            self.typed = ""
        elif key in self._choices:
            self.settle(self._choices[key][1])
        else:
            return False
        return True

    def back_out(self) -> bool:
        was_writing, self.typed = self.typed is not None, None
        self.redraw()
        return was_writing


class QuestionPrompt(Prompt[Answer | None]):
    """The row after the options is for the person's own words."""

    def __init__(self, question: Question) -> None:
        super().__init__(None)
        self._options = question.options
        self._ticked: set[int] = set()
        self._own_words = ""
        self._row = 0
        self.typed = None if question.options else ""

    def draw(self) -> Text:
        rows = [
            f"[{'x' if at in self._ticked else ' '}] {at + 1}. {one_line(it)}" for at, it in enumerate(self._options)
        ]
        rows.append(f"Your own answer: {self._own_words if self.typed is None else self.typed + '▏'}")
        self.border_title = "↑↓ move · Space or a number ticks · " * bool(self._options) + "Enter sends"
        return Text("\n").join(
            Text(f"› {row}", "bold") if at == self._row else Text(f"  {row}") for at, row in enumerate(rows)
        )

    def take(self, key: str) -> bool:
        count = len(self._options)
        if key in ("up", "down"):
            self._move_to((self._row + (1 if key == "down" else -1)) % (count + 1))
        elif key == "space":
            self._ticked ^= {self._row}
        elif key in map(str, range(1, count + 1)):
            self._move_to(int(key) - 1)
            self._ticked ^= {self._row}
        elif key == "enter":
            words = (self._own_words if self.typed is None else self.typed).strip()
            rows = sorted(self._ticked) or [self._row] * (self._row < count and not words)
            if rows or words:
                self.settle(Answer(tuple(self._options[row] for row in rows), words))
        else:
            return False
        return True

    def _move_to(self, row: int) -> None:
        self._own_words = self._own_words if self.typed is None else self.typed
        self._row, self.typed = row, self._own_words if row == len(self._options) else None
        self.scroll_to(y=self.max_scroll_y * row / max(1, len(self._options)), animate=False)
