"""The pieces of a transcript. Each draws itself once for a width, and again only when it changes."""

import json
import time

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.console import Console, Group, RenderableType
from rich.markdown import Markdown
from rich.padding import Padding
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from iccoder_agent.session.step_table import Step
from iccoder_agent.ui.terminal import coloured, inert
from iccoder_agent.ui.wording import MARKS

SPIN_SECONDS = 0.1
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MOST_ARGUMENTS = 600
_LONGEST_ELEMENT = 16_000  # Characters. A longer one is drawn in parts, since each frame draws the last part anew.
_OPENING_LINES = {"fence": 1, "table_open": 2}
# Links, images, entities and HTML stay as they were written, so nothing is live and nothing is hidden.
_PARSER = (
    MarkdownIt("commonmark", {"html": False})
    .enable(["table", "strikethrough"])
    .disable(["link", "image", "autolink", "reference", "entity"])
)


def spinner() -> str:
    return _SPINNER[int(time.monotonic() / SPIN_SECONDS) % len(_SPINNER)]


def one_line(text: str) -> str:
    return " ".join(inert(text).split())


class Block:
    def __init__(self, text: Text | None = None) -> None:
        self._text = text or Text()
        self._lines: list[Strip] = []
        self._drawn_for = 0  # A width.

    def change(self, text: Text | None = None) -> None:
        self._text, self._drawn_for = text or self._text, 0

    def lines(self, console: Console, width: int) -> list[Strip]:
        if self._drawn_for != width:
            options = console.options.update(width=width, height=None, overflow="fold")
            drawn = console.render_lines(self.draw(width), options, style=Style(), pad=False)
            self._lines, self._drawn_for = [Strip(line).apply_style(Style()) for line in drawn], width
        return self._lines

    def height(self, console: Console, width: int) -> int:
        return len(self.lines(console, width))

    def draw(self, width: int) -> RenderableType:
        return self._text


class Prose(Block):
    """A stretch of the answer, as Markdown."""

    source = ""

    def draw(self, width: int) -> RenderableType:
        markdown = Markdown("", code_theme="ansi_dark", hyperlinks=False)
        markdown.parsed = _PARSER.parse(inert(self.source))
        return markdown

    def split_off_tail(self) -> str | None:
        """Removes and returns the last Markdown element, the only one that more text can change."""
        lines = self.source.split("\n")
        # The unfinished last line is left out, since it may yet turn out to continue a list or a table.
        tokens = _PARSER.parse(inert(self.source.removesuffix(lines[-1])))
        start = max((token.map[0] for token in tokens if token.level == 0 and token.map), default=0)
        if not start:
            return self._split_element(lines, tokens) if len(self.source) > _LONGEST_ELEMENT else None
        self.source = "\n".join(lines[:start])
        return "\n".join(lines[start:])

    def _split_element(self, lines: list[str], tokens: list[Token]) -> str:
        """Cuts at the last list item, line or word. The tail repeats what opens a fence or a table."""
        opening = lines[: _OPENING_LINES.get(tokens[0].type, 0)] if tokens else []
        is_fence_closed = len(opening) == 1 and tokens[0].content.count("\n") < len(lines) - 2
        if is_fence_closed or (len(opening) == 2 and not lines[-2].strip()):
            opening = []
        items = [token.map[0] for token in tokens if token.type == "list_item_open" and token.level == 1 and token.map]
        start = items[-1] if len(items) > 1 else len(lines) - 1
        head, tail = "\n".join(lines[:start]), "\n".join(lines[start:])
        if len(tail) > _LONGEST_ELEMENT:
            cut = self.source.rfind(" ", -_LONGEST_ELEMENT) + 1 or len(self.source)
            head, tail = self.source[:cut], self.source[cut:]
        self.source = head
        return "\n".join([*opening, tail])


class Card(Block):
    """A step: one line, which opens for detail."""

    def __init__(self, step: Step) -> None:
        super().__init__()
        self.step = step
        self.is_expanded = False
        self.is_of_this_turn = True

    @property
    def can_retry(self) -> bool:
        return self.is_of_this_turn and self.step.can_retry

    def height(self, console: Console, width: int) -> int:
        return super().height(console, width) if self.is_expanded else 1  # So only those in view are drawn.

    def draw(self, width: int) -> RenderableType:
        step, indent = self.step, "  └ " * bool(self.step.parent)
        mark, style = MARKS[step.status]
        summary = "waiting for approval" if step.status == "waiting_confirm" else one_line(step.summary)
        mark = spinner() if step.status == "running" else mark
        line = Text.assemble(indent, (mark, style), " ", one_line(step.label), (f"  {summary}", "dim"))
        line.rstrip()
        line.truncate(width, overflow="ellipsis")
        line.no_wrap = True
        if not self.is_expanded:
            return line
        call = f"{step.name} {json.dumps(step.arguments, ensure_ascii=False) if step.arguments else ''}"
        parts = [Text(inert(call[:_MOST_ARGUMENTS]) + "…" * (len(call) > _MOST_ARGUMENTS), "dim")]
        parts += [coloured(step.detail)] if step.detail else []
        return Group(line, Padding(Group(*parts), (0, 0, 0, len(indent) + 4)))
