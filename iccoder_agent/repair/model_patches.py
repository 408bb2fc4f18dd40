"""Asks the user's model for patches, beside the search. Each is simulated and validated as a mutant is."""

import asyncio
import threading
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from iccoder_agent.errors import Cancelled, IccoderError
from iccoder_agent.model.chat import Chat
from iccoder_agent.model.reply import Call
from iccoder_agent.model.settings import BYTES_PER_TOKEN, ModelSettings
from iccoder_agent.process.cancel import Cancel, in_thread
from iccoder_agent.process.worker import Worker
from iccoder_agent.repair.budget import Budget
from iccoder_agent.repair.patch import candidate_of
from iccoder_agent.repair.patch_request import EDIT_TOOL, opening_messages
from iccoder_agent.repair.runner import Runner
from iccoder_agent.repair.validation import Validated, Validator
from iccoder_agent.sim.result import RunResult
from iccoder_agent.trace.result import Debugged, Trace
from iccoder_agent.workspace.paths import Workspace

_ROUNDS = 4
_REQUEST_SHARE = 0.5  # Of the context. The rest is for the replies and what became of them.
_MOST_QUOTED = 1200
_AGAIN = "Send a whole new patch, against the files as you first saw them."


class ModelPatches:
    def __init__(
        self, model: ModelSettings, workspace: Workspace, worker: Worker, originals: Mapping[str, bytes], budget: Budget
    ) -> None:
        self._model, self._workspace, self._worker = model, workspace, worker
        self._originals, self._budget = originals, budget
        self._unwanted = threading.Event()
        self._asking: Future[None] | None = None
        self._outcome = "It did not answer before the search ended"
        self.fix: Validated | None = None
        self.simulations = 0

    def start(self, found: Debugged, trace: Trace, baseline: RunResult, folder: Path) -> None:
        def ask() -> None:
            with self._budget.share(1, None) as stop, stop.when(self._unwanted.is_set):
                runner = Runner(self._workspace, found.case, baseline, folder, stop)
                asyncio.run(self._until_stopped(runner, trace, stop))

        if not self._asking:
            pool = ThreadPoolExecutor(1, "model")
            self._asking = pool.submit(ask)
            pool.shutdown(wait=False)

    def finish(self, *, is_wanted: bool) -> None:
        """Waits for a patch, within the budget, only if one is still wanted."""
        if not is_wanted:
            self._unwanted.set()
        if self._asking:
            self._asking.result()

    @property
    def note(self) -> str:
        return f"{self._model.name} at {self._model.server} was asked for a patch, with the source. {self._outcome}."

    async def _until_stopped(self, runner: Runner, trace: Trace, stop: Cancel) -> None:
        loop, conversing = asyncio.get_running_loop(), asyncio.create_task(self._converse(runner, trace, stop))

        def cancel() -> None:
            loop.call_soon_threadsafe(conversing.cancel)

        with stop.calling(cancel):
            await asyncio.wait([conversing])
        try:
            conversing.result()
        except (asyncio.CancelledError, Cancelled):
            pass
        except IccoderError as error:
            self._outcome = str(error).removesuffix(".")

    async def _converse(self, runner: Runner, trace: Trace, stop: Cancel) -> None:
        room = int(self._model.context * _REQUEST_SHARE * BYTES_PER_TOKEN)
        messages = opening_messages(runner.case.sources, trace, runner.baseline.output, room)
        validator = Validator(runner, {mismatch.signal for mismatch in trace.mismatches}, self._worker, stop)
        async with Chat(self._model) as chat:
            for number in range(1, _ROUNDS + 1):
                reply = await chat.reply(messages, [EDIT_TOOL])
                messages.append(reply.as_message())
                if not reply.calls:
                    self._outcome = self._outcome if self.simulations else "It offered none that could be simulated"
                    messages.append({"role": "user", "content": "Give the patch as calls of file_edit."})
                    continue
                try:
                    self.fix = await in_thread(partial(self._judged, reply.calls, runner, validator), stop)
                    self._outcome = f"Its patch {number} passes"
                    return
                except Cancelled:
                    raise
                except IccoderError as error:
                    why = str(error)
                self._outcome = f"Its patch {number} was refused: {why.splitlines()[0].removesuffix('.')}"
                messages += (call.answered("See the last result.") for call in reply.calls[:-1])
                messages.append(reply.calls[-1].answered(f"{why}\n{_AGAIN}"))

    def _judged(self, calls: list[Call], runner: Runner, validator: Validator) -> Validated:
        """The error is for the model."""
        candidate = candidate_of([call.arguments() for call in calls], runner.case.sources, self._originals)
        run = runner.patient(candidate.sources)
        self.simulations += 1
        if run.verdict != "pass":
            errors = "\n".join(f"{it.file}:{it.line}: {it.message}" for it in run.diagnostics if it.severity == "error")
            raise IccoderError(f"the verdict is {run.verdict} ({run.reason})\n{(errors or run.output)[-_MOST_QUOTED:]}")
        if not (validated := validator.validate(candidate)):
            raise IccoderError(validator.rejections[-1])
        return validated
