"""One turn: the dialog request, its stream, and the task's memory."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from iccoder_agent.backend import events
from iccoder_agent.backend.client import BackendClient, DialogRejected
from iccoder_agent.errors import EnvironmentFault, IccoderError
from iccoder_agent.session.completion import judge_completion
from iccoder_agent.session.requests import Requests
from iccoder_agent.session.state import Notice
from iccoder_agent.session.steps import StepRunner
from iccoder_agent.workspace import knowledge

_PATIENCE_AFTER_A_FAILURE = 2.0


@dataclass(frozen=True)
class Caller:
    user: str
    tier: str | None = None


class Turn:
    def __init__(self, backend: BackendClient, steps: StepRunner, caller: Caller, message: str) -> None:
        self._backend, self._caller, self._message = backend, caller, message
        self._toolbox, self._dispatch, self._task = steps.toolbox, steps.dispatch, steps.toolbox.task
        self._loop = asyncio.get_running_loop()
        self._lost: asyncio.Future[IccoderError] = self._loop.create_future()
        self._requests = Requests(backend, steps, self._give_up)
        self._last_event = self._loop.time()
        self._unremembered: dict[str, list[str]] = {}  # What was said since the backend's memory was made.

    async def run(self) -> None:
        """Raises `IccoderError` unless the backend completes the turn."""
        reading, watching = asyncio.create_task(self._read()), asyncio.create_task(self._watch_for_silence())
        patience: float | None = 0
        try:
            ends: list[asyncio.Future[Any]] = [reading, self._lost]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            patience = _PATIENCE_AFTER_A_FAILURE
            if not reading.done():
                raise self._lost.result()
            reading.result()
            patience = None
        finally:
            reading.cancel()
            watching.cancel()
            self._remember()
            try:
                await self._requests.finish(patience)
            finally:  # Even if cancelled just now: no approval may outlive its turn.
                self._toolbox.gate.end_turn()
                await asyncio.gather(reading, watching, return_exceptions=True)
        if self._lost.done():
            self._dispatch(Notice("warning", str(self._lost.result())))

    async def wind_down(self) -> None:
        await self._requests.wind_down(_PATIENCE_AFTER_A_FAILURE)

    async def _read(self) -> None:
        request = self._request()
        memory = {"compactedData": self._task.compacted, "newMessages": self._task.new_messages}
        if self._task.compacted is not None:
            try:
                return await self._stream(request | memory)
            except DialogRejected as rejection:
                if rejection.status != 400:
                    raise
                self._dispatch(
                    Notice("warning", "The backend rejected this task's stored memory; going on without it.")
                )
        return await self._stream(request)

    def _request(self) -> dict[str, Any]:
        request = {
            "taskId": self._task.id,
            "message": self._message,
            "userId": self._caller.user,
            "mode": self._toolbox.gate.mode,
        }
        try:
            known = knowledge.load(self._toolbox.workspace)
        except IccoderError as error:
            known = None
            self._dispatch(Notice("warning", f"The knowledge file was not sent: {error}"))
        return request | {
            name: value for name, value in (("serviceTier", self._caller.tier), ("knowledgeData", known)) if value
        }

    async def _stream(self, request: dict[str, Any]) -> None:
        message = self._backend.distinctive_secrets.hide(self._message)
        async with aclosing(self._backend.stream(request)) as stream:
            async for event in stream:
                self._last_event = self._loop.time()
                self._unremembered = self._unremembered or {"USER": [message], "AI": []}
                self._dispatch(event)
                match event:
                    case events.Complete():
                        if warning := judge_completion(event):
                            self._dispatch(Notice("warning", warning))
                        return
                    case events.Error(said, events.ENVIRONMENT_FAULT):
                        raise EnvironmentFault(self._backend.secrets.hide(str(said)))
                    case events.Error(said):
                        raise IccoderError(f"The backend reported an error: {self._backend.secrets.hide(said)}")
                    case events.TextDelta(text):
                        self._unremembered["AI"].append(text)
                    case events.MemoryCompacted(memory):
                        self._task.compacted, self._task.new_messages, self._unremembered = memory, [], {"AI": []}
                    case _:
                        self._requests.take(event)
        raise EnvironmentFault(f"The stream from the backend was lost before the turn ended. {self._how_to_resume()}")

    async def _watch_for_silence(self) -> None:
        """A backend that waits for our reply may be silent for as long as it likes."""
        limits = self._toolbox.workspace.limits
        while True:
            await asyncio.sleep(min(1.0, limits.idle_timeout / 4))
            silent_for = self._loop.time() - max(self._last_event, self._requests.last_delivery)
            if silent_for > limits.idle_timeout and not self._requests.deliveries:
                return self._give_up(EnvironmentFault(f"The backend was silent past {limits.cite('idle_timeout')}."))

    def _give_up(self, error: IccoderError) -> None:
        if not self._lost.done():
            self._lost.set_result(type(error)(f"{error} {self._how_to_resume()}"))

    def _how_to_resume(self) -> str:
        return f"Nothing was sent again; go on with another message, or later with --task {self._task.id}."

    def _remember(self) -> None:
        if self._task.compacted is not None:
            said = self._unremembered.items()
            self._task.new_messages += ({"type": kind, "content": "".join(parts)} for kind, parts in said if parts)
