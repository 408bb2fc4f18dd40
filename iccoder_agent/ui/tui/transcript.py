"""The scrolling record. It is one widget that paints only the rows in view, however many steps there are."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar

from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from iccoder_agent.ui.tui.blocks import Block, Card


class Transcript(ScrollView, can_focus=True):
    FOCUS_ON_CLICK = False
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "select(-1)"),
        Binding("down,j", "select(1)"),
        Binding("enter,space", "expand"),
        Binding("r", "retry"),
    ]

    @dataclass
    class Retry(Message):
        card: Card

    class Moved(Message):
        """The view or the selection has changed."""

    def __init__(self, blocks: list[Block]) -> None:
        super().__init__()
        self.selected: Card | None = None
        self.follows = True  # It keeps the newest row in view, until the person scrolls away.
        self._blocks = blocks
        self._placed: list[Block] = []
        self._tops = [0]

    @property
    def rows_below(self) -> int:
        return max(0, self._tops[-1] - self.size.height - round(self.scroll_y))

    @property
    def _text_width(self) -> int:
        return max(10, self.scrollable_content_region.width - 1)

    def redraw(self) -> None:
        if not self.size.width:
            return
        console, width, follows = self.app.console, self._text_width, self.follows
        self._placed = list(self._blocks)
        self._tops = [0, *accumulate(block.height(console, width) for block in self._placed)]
        self.virtual_size = Size(width, self._tops[-1])
        if follows:
            self._go_to(self._tops[-1])
        self.refresh()

    def reveal(self, block: Block) -> None:
        """Shows the end of the record, unless that would hide the start of this block."""
        self.follows = True
        self.redraw()
        if block in self._placed and (top := self._tops[self._placed.index(block)]) < self.scroll_y:
            self._go_to(top)

    def move(self, rows: int) -> None:
        self._go_to(round(self.scroll_y) + rows)

    def render_line(self, y: int) -> Strip:
        block, row = self._at(y)
        lines = block.lines(self.app.console, self._text_width) if block else []
        line = lines[row] if row < len(lines) else Strip([])
        if block is self.selected and row == 0 and self.has_focus:
            line = line.apply_style(Style(reverse=True))
        return line.apply_style(self.rich_style).adjust_cell_length(self.size.width, self.rich_style)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.follows = not self.rows_below
        self.post_message(self.Moved())

    def on_resize(self) -> None:
        self.redraw()
        self.post_message(self.Moved())

    def on_focus(self) -> None:
        self.selected = None
        self.action_select(-1)

    def on_blur(self) -> None:
        self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        block, row = self._at(event.y)
        if isinstance(block, Card) and row == 0:
            self.selected = block
            self.action_expand()

    def action_select(self, by: int) -> None:
        if cards := [block for block in self._placed if isinstance(block, Card)]:
            at = cards.index(self.selected) + by if self.selected else len(cards)
            self.selected = cards[max(0, min(at, len(cards) - 1))]
            self._show_selected()
        self.post_message(self.Moved())

    def action_expand(self) -> None:
        if self.selected:
            self.selected.is_expanded ^= True
            self.selected.change()
            self._show_selected()

    def action_retry(self) -> None:
        if self.selected and self.selected.can_retry:
            self.post_message(self.Retry(self.selected))

    def _show_selected(self) -> None:
        assert self.selected
        self.redraw()
        at = self._placed.index(self.selected)
        rows = Region(0, self._tops[at], 1, self._tops[at + 1] - self._tops[at])
        self._go_to(min(rows.y, max(round(self.scroll_y), rows.bottom - self.size.height)))

    def _go_to(self, row: int) -> None:
        self.scroll_to(y=row, animate=False, immediate=True, force=True)
        self.follows = not self.rows_below

    def _at(self, y: int) -> tuple[Block | None, int]:
        row = y + round(self.scroll_y)
        index = bisect_right(self._tops, row) - 1
        return (self._placed[index], row - self._tops[index]) if 0 <= index < len(self._placed) else (None, 0)
