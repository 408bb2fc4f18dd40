"""Where a message is written: several lines, with history and completion."""

from dataclasses import dataclass
from os.path import commonprefix
from pathlib import Path

from textual import events
from textual.message import Message
from textual.widgets import TextArea

from iccoder_agent.ui.terminal import inert
from iccoder_agent.ui.tui.completion import complete


class Composer(TextArea):
    @dataclass
    class Sent(Message):
        text: str

    @dataclass
    class Offered(Message):
        choices: list[str]

    def __init__(self, root: Path, typed_before: list[str]) -> None:
        super().__init__(highlight_cursor_line=False, placeholder="Type a message, or /help")
        self.cursor_blink = False
        self._root = root
        self._sent = typed_before
        self._recalled = 0  # How many messages back.
        self._draft = ""

    def on_paste(self, event: events.Paste) -> None:
        event.text = inert(event.text.replace("\r\n", "\n").replace("\r", "\n"))

    async def on_key(self, event: events.Key) -> None:
        self.post_message(self.Offered([]))
        if await self._take(event.key):
            event.stop()
            event.prevent_default()

    async def _take(self, key: str) -> bool:
        row, column = self.cursor_location
        before = self.document.get_line(row)[:column]
        if key in ("ctrl+j", "shift+enter", "alt+enter"):
            self.insert("\n")
        elif key == "enter" and before.endswith("\\"):
            self.replace("\n", (row, column - 1), (row, column))
        elif key == "enter":
            self._send()
        elif key == "tab":
            word, choices = complete(self._root, before)
            self.insert(commonprefix(choices)[len(word) :])  # noqa: RUF071 (letters are meant, not folders)
            self.post_message(self.Offered(choices if len(choices) > 1 else []))
        elif key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            self._recall(self._recalled + 1)
        elif key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location):
            self._recall(self._recalled - 1)
        elif bindings := self._bindings.key_to_bindings.get(key):
            # Left to Textual, an editing key would run later than the letters that follow it in a burst.
            await self.run_action(bindings[0].action)
        else:
            return False
        return True

    def _send(self) -> None:
        if text := self.text.strip():
            self._sent += [text] * (self._sent[-1:] != [text])
            self._recalled = 0
            self.clear()
            self.post_message(self.Sent(text))

    def _recall(self, back: int) -> None:
        if 0 <= back <= len(self._sent):
            self._draft = self._draft if self._recalled else self.text
            self._recalled = back
            self.text = self._sent[-back] if back else self._draft
            self.move_cursor(self.document.end)
