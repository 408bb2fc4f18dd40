"""Turns each new state into changes to a list of blocks."""

from rich.text import Text

from iccoder_agent.session.state import Plan, TurnState, changes
from iccoder_agent.session.step_table import Step
from iccoder_agent.ui.terminal import inert
from iccoder_agent.ui.tui.blocks import Block, Card, Prose
from iccoder_agent.ui.wording import NOTICE_STYLES, plan_lines

_LONG_PROSE = 2000  # Characters. Streaming redraws the last block, so it is kept about this short.


class Timeline:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.state = TurnState()
        self.cards: list[Card] = []  # One for each step of this turn, in the same order.
        self._last_under: dict[str, Card] = {}  # By a step's id: the card that its next child follows.
        self._prose: Prose | None = None
        self._split_at = _LONG_PROSE
        self.plan: Block | None = None

    def add(self, text: Text) -> Block:
        self._append(block := Block(text))
        return block

    def update(self, state: TurnState) -> None:
        before, new, self.state = self.state, changes(self.state, state), state
        if state.number != before.number:
            self._begin_turn(state.message)
        self._write(new.text)
        for step in new.steps:
            if step.position < len(self.cards):
                self.cards[step.position].step = step
                self.cards[step.position].change()
            else:
                self._add_card(step)
        if new.plan:
            self._show_plan(new.plan, is_another=not before.plan or before.plan.title != new.plan.title)
        for notice in new.notices:
            self._interject(Text(f"{notice.level}: {inert(notice.text)}", NOTICE_STYLES[notice.level]))
        if state.phase == "cancelled" and not before.is_over:
            self.add(Text("Cancelled.", "yellow"))

    def _begin_turn(self, message: str) -> None:
        for card in self.cards:
            card.is_of_this_turn = False
        self.cards, self._last_under, self._prose, self.plan = [], {}, None, None
        if message:
            self.add(Text(f"\n› {inert(message)}", "bold cyan"))

    def _append(self, block: Block) -> None:
        last = self.blocks[-1] if self.blocks else None
        if last and (isinstance(last, Prose) or isinstance(block, Prose)):
            self.blocks.append(Block(Text(" ")))
        self.blocks.append(block)
        self._prose, self._split_at = block if isinstance(block, Prose) else None, _LONG_PROSE

    def _interject(self, text: Text) -> None:
        """A notice may come in the middle of a sentence or a code fence, which then goes on above it."""
        prose = self._prose
        self.add(text)
        self._prose = prose

    def _write(self, text: str) -> None:
        if not text or not (self._prose or text.strip()):
            return
        prose = self._prose or Prose()
        if not self._prose:
            self._append(prose)
        prose.source += text
        prose.change()
        if len(prose.source) > self._split_at:
            self._split_at = len(prose.source) + _LONG_PROSE
            if (tail := prose.split_off_tail()) is not None:
                self._append(following := Prose())
                following.source = tail

    def _add_card(self, step: Step) -> None:
        card = Card(step)
        if relative := self._last_under.get(step.parent):
            at = next(at for at in reversed(range(len(self.blocks))) if self.blocks[at] is relative)
            self.blocks.insert(at + 1, card)
        else:
            self._append(card)
        self.cards.append(card)
        self._last_under[step.parent or step.id] = card

    def _show_plan(self, plan: Plan, *, is_another: bool) -> None:
        title, *rest = map(inert, plan_lines(plan))
        text = Text("\n").join([Text(title, "bold"), *(Text(it, "cyan" * it.startswith("▶")) for it in rest)])
        if self.plan and not is_another:
            self.plan.change(text)
        else:
            self.plan = self.add(text)
