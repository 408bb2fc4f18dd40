"""A conversation as the faces drive it: send, cancel, retry, switch task."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

from iccoder_agent.backend.client import BackendClient
from iccoder_agent.backend.events import Event
from iccoder_agent.errors import Cancelled, IccoderError
from iccoder_agent.handlers.catalogue import TOOLS
from iccoder_agent.handlers.person import Person
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.session.actions import Action, Ended, Reset, StepChanged, Submitted
from iccoder_agent.session.reducer import reduce
from iccoder_agent.session.state import Notice, TurnState
from iccoder_agent.session.steps import ShareResult, StepRunner, internal_error
from iccoder_agent.session.turn import Caller, Turn
from iccoder_agent.workspace.tasks import open_task, save_task
from iccoder_agent.workspace.watcher import saved_files


class Face(Person, Protocol):
    def show(self, state: TurnState) -> None: ...


class Conversation:
    def __init__(
        self,
        toolbox: Toolbox,
        backend: BackendClient,
        caller: Caller,
        face: Face,
        share_result: ShareResult | None = None,
    ) -> None:
        self.toolbox, self.backend, self.state = toolbox, backend, TurnState(task_id=toolbox.task.id)
        self._caller = caller
        self._show: Callable[[TurnState], None] = face.show
        self._steps = StepRunner(toolbox, face, self.dispatch, backend.distinctive_secrets, share_result)
        self._working: set[asyncio.Task[Any]] = set()
        self._turn: Turn | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self._working)

    def dispatch(self, action: Action) -> None:
        if not isinstance(action, Event):  # Those are masked already. A file or the person may give a secret too.
            action = self.backend.distinctive_secrets.hide(action)
        if (state := reduce(self.state, action)) is not self.state:
            self.state = state
            self._show(state)

    async def send(self, message: str) -> int:
        """Runs one turn, and returns its exit code."""
        task = self.toolbox.task
        task.title = task.title or self.backend.distinctive_secrets.hide(message)[:80]
        self.dispatch(Submitted(message, task.id))
        self._turn = Turn(self.backend, self._steps, self._caller, message)
        turn = self._track(asyncio.create_task(self._turn.run()))
        try:
            await asyncio.wait([turn])
        finally:
            if turn.cancel():
                await asyncio.wait([turn])
            try:
                save_task(self.toolbox.workspace, task)
            except IccoderError as error:
                self.dispatch(Notice("warning", f"This task's memory was not saved: {error}"))
        failure = Cancelled() if turn.cancelled() else turn.exception()
        if failure is None or isinstance(failure, Cancelled):
            self.dispatch(Ended("cancelled" if failure else "done"))
        else:
            self.dispatch(
                Ended("error", str(failure) if isinstance(failure, IccoderError) else internal_error(failure))
            )
        return getattr(failure, "exit_code", 1) if failure else 0

    def cancel(self) -> None:
        for task in self._working:
            if not task.cancelling():
                task.cancel()

    async def wind_down(self) -> None:
        """For a person who is leaving: their last answer reaches the backend, and no further call begins."""
        if self._turn:
            await self._turn.wind_down()

    async def settle(self) -> None:
        if self._working:
            await asyncio.wait(self._working)

    def retry(self, step_id: str) -> None:
        """Runs a failed step again, through the gate. The backend has had its one result, and gets no other."""
        step = self.state.steps.find(step_id)
        if step is None or not step.can_retry or step.name not in TOOLS:
            self.dispatch(
                Notice("warning", f"Step {step_id} is not a failed call of this turn, so it cannot be retried.")
            )
            return
        tool, turn_number = TOOLS[step.name], self.state.number

        def within_its_turn(action: Action) -> None:
            if self.state.number == turn_number:  # A later turn may give the same id to another step.
                self.dispatch(action)

        def close_if_never_started(_: object) -> None:
            if (left := self.state.steps.find(step_id)) and left.is_open:
                within_its_turn(StepChanged(step_id, "fail", "Cancelled."))

        steps = replace(self._steps, dispatch=within_its_turn)
        self.dispatch(StepChanged(step_id, "running"))
        retrying = steps.ordering.schedule(
            lambda: steps.run(step_id, tool, step.arguments, asyncio.Event()), reads_only=tool.effect == "read"
        )
        self._track(retrying).add_done_callback(close_if_never_started)

    def switch_task(self, task_id: str | None) -> None:
        self.toolbox.task = open_task(self.toolbox.workspace, task_id)
        self.toolbox.gate.end_conversation()
        self.dispatch(Reset(self.toolbox.task.id))

    async def watch_edits(self, stop: asyncio.Event) -> None:
        try:
            async for paths in saved_files(self.toolbox.workspace, stop):
                self.toolbox.worker.forget(paths)
                if edited := await asyncio.to_thread(self.toolbox.not_our_doing, paths):
                    more = f" and {len(edited) - 3} more" if len(edited) > 3 else ""
                    self.dispatch(Notice("info", f"Changed outside the agent: {', '.join(edited[:3])}{more}"))
        except (OSError, RuntimeError) as error:
            self.dispatch(Notice("warning", f"Edits will not be announced, though they are still respected: {error}"))

    def _track(self, task: asyncio.Task[Any]) -> asyncio.Task[Any]:
        self._working.add(task)
        task.add_done_callback(self._working.discard)
        task.add_done_callback(lambda done: done.cancelled() or done.exception())  # The step shows the failure.
        return task
