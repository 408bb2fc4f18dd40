"""Plain lines, with diffs and y/n prompts."""

import asyncio

from rich.text import Text

from iccoder_agent.handlers.person import Answer, Approval, Confirmation, Question
from iccoder_agent.session.conversation import Conversation
from iccoder_agent.session.state import TurnState, changes
from iccoder_agent.session.step_table import Step
from iccoder_agent.ui.commands import is_command, run_command
from iccoder_agent.ui.stdin import InputLines
from iccoder_agent.ui.terminal import coloured, console, inert
from iccoder_agent.ui.wording import MARKS, NOTICE_STYLES, plan_lines, usage_words, what_is_asked

_YES, _NO, _ALWAYS = ("y", "yes", "是"), ("", "n", "no", "否"), ("a", "always")


class PlainFace:
    def __init__(self, lines: InputLines | None) -> None:
        """With no `lines`, nobody is there to ask."""
        self._lines = lines
        self._out, self._err = console(), console(stderr=True)
        self._drawn = TurnState()
        self._announced: set[str] = set()
        self._mid_line = False
        self._open_prompt = ""
        self._reader: asyncio.Task[object] | None = None
        self._at_prompt = False  # Nothing has been written since the prompt.
        self._asking = asyncio.Lock()

    async def converse(self, conversation: Conversation) -> int:
        """Returns the exit code, which for a script is that of its last turn."""
        assert self._lines
        at_terminal, code = self._lines.is_terminal, 0
        if at_terminal:
            where = f"Task {conversation.state.task_id}, in {conversation.toolbox.gate.mode} mode"
            self._print(Text(inert(f"{where}. /help lists commands; Ctrl-C cancels a turn; Ctrl-D leaves."), "dim"))
        while True:
            line = await self._read("> " if at_terminal else "")
            if line is None or line.strip() == "/quit":
                return 0 if at_terminal else code
            if is_command(line):
                self._print(Text(inert(run_command(conversation, line))))
                await conversation.settle()
            elif line.strip():
                code = await conversation.send(line)

    def show(self, state: TurnState) -> None:
        new, was_over, self._drawn = changes(self._drawn, state), self._drawn.is_over, state
        if new.text:
            if self._at_prompt:
                self._end_line()
            # Not through rich, which drops the spaces that end a long piece.
            print(inert(new.text), end="", flush=True)
            self._mid_line = not new.text.endswith("\n")
        for step in new.steps:
            self._show_step(step)
        if new.plan:
            self._print(Text(inert("\n".join(plan_lines(new.plan)))))
        for notice in new.notices:
            self._end_line()
            self._err.print(Text(f"{notice.level}: {inert(notice.text)}", NOTICE_STYLES[notice.level]))
        if state.is_over and not was_over:
            self._end_line()
            if words := ["cancelled"] * (state.phase == "cancelled") + usage_words(state.usage):
                self._err.print(Text(" · ".join(words), "dim"))
        is_waiting = self._reader and not self._reader.cancelling()
        if is_waiting and self._open_prompt and not self._mid_line:  # It has been pushed up the screen.
            self._prompt()

    async def confirm(self, confirmation: Confirmation) -> Approval | None:
        if self._lines is None:
            return None
        async with self._asking:
            if confirmation.tool:  # A plan is on the screen already.
                self._print(coloured(what_is_asked(confirmation)))
            choices = "[y]es, [n]o, [a]lways, or type a reason to decline" if confirmation.tool else "[y]es or [n]o"
            typed = await self._answer(f"{inert(confirmation.title)}? {choices}: ")
        if typed is None:  # Ctrl-D is a no; a script that has ended is nobody.
            return Approval(False) if self._lines.is_terminal else None
        word = typed.lower()
        if word in _YES + _NO + _ALWAYS:
            return Approval(word not in _NO, always=word in _ALWAYS)
        if self._lines.is_terminal:
            return Approval(False, typed)
        self._lines.put_back(typed)  # In a script it is the next message, not a reason.
        return None

    async def ask(self, question: Question) -> Answer | None:
        if self._lines is None:
            return None
        async with self._asking:
            options = (f"  {number}. {option}" for number, option in enumerate(question.options, 1))
            self._print(Text(inert("\n".join([question.text, *options]))))
            typed = await self._answer("Numbers with commas, or your own answer: " if question.options else "Answer: ")
        if not typed:
            return None
        by_number = {str(number): option for number, option in enumerate(question.options, 1)}
        picks = typed.replace("，", " ").replace(",", " ").split()
        if picks and all(pick in by_number for pick in picks):
            return Answer(tuple(by_number[pick] for pick in picks))
        return Answer((typed,)) if typed in question.options else Answer(custom=typed)

    def _show_step(self, step: Step) -> None:
        is_slow = not step.local or step.name in ("simulation", "fix_search", "regress")
        if step.is_open and (step.id in self._announced or not is_slow):
            return
        (self._announced.add if step.is_open else self._announced.discard)(step.id)
        mark, style = MARKS[step.status]
        summary = f": {step.summary}" if step.summary and not step.is_open else ""
        self._print(
            Text.assemble("  " * bool(step.parent), (mark, style), " ", inert(step.label), (inert(summary), "dim"))
        )

    async def _answer(self, prompt: str) -> str | None:
        assert self._lines
        self._lines.drop_typed_ahead()
        line = await self._read(prompt)
        return line and line.strip()

    async def _read(self, prompt: str) -> str | None:
        assert self._lines
        self._open_prompt, self._reader = prompt, asyncio.current_task()
        try:
            if prompt:
                self._prompt()
            line = await self._lines.next()
        finally:
            self._open_prompt = ""
        self._mid_line &= line is None or not self._lines.is_terminal  # A terminal has echoed the line's end.
        self._end_line()
        return line

    def _prompt(self) -> None:
        self._end_line()
        self._out.print(Text(self._open_prompt.rstrip(), "bold"), end=" ")
        self._mid_line = self._at_prompt = True

    def _print(self, text: Text) -> None:
        self._end_line()
        self._out.print(text)

    def _end_line(self) -> None:
        if self._mid_line:
            self._out.print()
        self._mid_line = self._at_prompt = False
