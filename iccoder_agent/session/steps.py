"""Runs a tool call as a step that the faces can follow."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from iccoder_agent.backend.events import RequestId
from iccoder_agent.backend.masking import Secrets
from iccoder_agent.handlers.person import Answer, Approval, Confirmation, Person, Question
from iccoder_agent.handlers.tool import Tool, ToolResult
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.session.actions import Action, StepChanged, Waiting
from iccoder_agent.session.ordering import Ordering

Reply = TypeVar("Reply")
ShareResult = Callable[[RequestId, ToolResult], None]  # With a backend in this process, which can use all of it.


@dataclass
class StepRunner:
    toolbox: Toolbox
    person: Person
    dispatch: Callable[[Action], None]
    secrets: Secrets
    share_result: ShareResult | None = None
    ordering: Ordering = field(default_factory=Ordering)

    async def run(self, step_id: str, tool: Tool[Any], arguments: Any, withdrawn: asyncio.Event) -> ToolResult:
        loop = asyncio.get_running_loop()

        def progress(_: float, text: str) -> None:
            loop.call_soon_threadsafe(self.dispatch, StepChanged(step_id, "running", text))

        try:
            result = await self.toolbox.call(tool, arguments, Asking(self, withdrawn, step_id), progress)
        except BaseException as error:
            cancelled = isinstance(error, asyncio.CancelledError)
            self.dispatch(StepChanged(step_id, "fail", "Cancelled." if cancelled else internal_error(error)))
            raise
        self.dispatch(
            StepChanged(step_id, "declined" if result.declined else "fail" if result.is_error else "ok", result.text)
        )
        return result


def internal_error(error: BaseException) -> str:
    return f"Internal error in iccoder-agent, please report it: {type(error).__name__}: {error}"


@dataclass
class Asking:
    """A `Person` whose prompts show in the state, and are withdrawn when nobody needs the answer any more."""

    runner: StepRunner
    withdrawn: asyncio.Event
    step_id: str = ""

    async def confirm(self, confirmation: Confirmation) -> Approval | None:
        # With nobody there a plan may be approved, but never one that a person was still reading.
        unanswered = None if confirmation.tool else Approval(False)
        shown = self.runner.secrets.hide(confirmation)  # The diff may quote a file that holds one.
        return await self._wait(lambda: self.runner.person.confirm(shown), unanswered)

    async def ask(self, question: Question) -> Answer | None:
        return await self._wait(lambda: self.runner.person.ask(question), None)

    async def _wait(self, prompt: Callable[[], Awaitable[Reply | None]], unanswered: Reply | None) -> Reply | None:
        if self.withdrawn.is_set():
            return None
        dispatch = self.runner.dispatch
        dispatch(StepChanged(self.step_id, "waiting_confirm") if self.step_id else Waiting(True))
        answer, withdrawal = asyncio.ensure_future(prompt()), asyncio.ensure_future(self.withdrawn.wait())
        try:
            await asyncio.wait([answer, withdrawal], return_when=asyncio.FIRST_COMPLETED)
            return answer.result() if answer.done() else unanswered
        finally:
            answer.cancel()
            withdrawal.cancel()
            dispatch(StepChanged(self.step_id, "running") if self.step_id else Waiting(False))
