"""Takes a call from any face through its arguments, the gate, the tool and the log."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from iccoder_agent.errors import Cancelled, IccoderError, describe_os_error
from iccoder_agent.handlers.gate import Decision, Gate
from iccoder_agent.handlers.person import Confirmation, FileChange, Person
from iccoder_agent.handlers.tool import Context, Progress, Tool, ToolResult
from iccoder_agent.process.cancel import Cancel, in_thread
from iccoder_agent.process.worker import Worker
from iccoder_agent.workspace import history, journal
from iccoder_agent.workspace.editor import Editor
from iccoder_agent.workspace.paths import Signature, Workspace, signature
from iccoder_agent.workspace.settings import Mode
from iccoder_agent.workspace.tasks import Task, save_task

if TYPE_CHECKING:
    from iccoder_agent.model.settings import ModelSettings


class Toolbox:
    def __init__(
        self,
        workspace: Workspace,
        mode: Mode,
        task: Task,
        *,
        task_is_named: bool = False,
        model: "ModelSettings | None" = None,
    ) -> None:
        self.workspace, self.task, self.model = workspace, task, model
        self._task_is_named = task_is_named
        self._stored = task.id, dict(task.seen)
        self.gate = Gate(mode)
        self.worker = Worker(workspace.limits)
        self._wrap_up = Cancel()
        self._left_as: dict[str, Signature | None] = {}  # The files that we changed.

    def close(self) -> None:
        self.worker.close()

    def wrap_up(self) -> None:
        """Makes a search that is under way return early, with what it has."""
        asked, self._wrap_up = self._wrap_up, Cancel()
        asked.request()

    def store_seen(self) -> None:
        """Puts what the task has seen on disk, if it can be resumed: by the name it was given, or by its title."""
        task = self.task
        current = task.id, dict(task.seen)
        if current != self._stored and (self._task_is_named or task.title):
            save_task(self.workspace, task)
            self._stored = current

    def context(self) -> Context:
        editor = Editor(self.workspace, self.task.seen)
        return Context(self.workspace, editor, self.worker, wrap_up=self._wrap_up, model=self.model)

    async def call(
        self,
        tool: Tool[Any],
        given: Any,
        person: Person,
        progress: Progress | None = None,
        group: str | None = None,
        context: Context | None = None,
    ) -> ToolResult:
        """Whatever a model can correct is a result with `is_error`. An exception is a fault of ours."""
        context = context or self.context()
        context.progress, context.group = progress or context.progress, group
        context.may_simulate = self.gate.rule("simulation", "write") == "run"
        result, unused = await self._run(tool, given, person, context), tool.unused(given)
        if tool.never_cut and not result.is_error:
            return replace(result, notes=(unused,), aside=f"Note: {unused}") if unused else result
        return result.noting(unused, self.workspace.limits, tool.rest)

    async def _run(self, tool: Tool[Any], given: Any, person: Person, context: Context) -> ToolResult:
        label = tool.describe(given)
        try:
            arguments = tool.parse(given)
            decision = await self._settle(tool, arguments, given, context, person)
        except IccoderError as error:
            return self._logged(tool.name, label, "not reached", ToolResult.of_error(error))
        if not decision.approved:
            return self._logged(tool.name, label, decision.how, ToolResult(decision.refusal, True, declined=True))

        def work() -> ToolResult:
            # Logged in the thread, so that a change made just as the turn is cancelled is on record too.
            result = self._logged(tool.name, label, decision.how, self._guarded(lambda: tool.run(context, arguments)))
            # Before anyone has the result, since we may be killed at any time after. A read-only disk must not stop
            # reading; the save at the end of the turn or command reports it.
            with suppress(IccoderError):
                self.store_seen()
            return result

        if tool.worker_modules:
            self.worker.warm_up(*tool.worker_modules)
        is_quick = tool.is_quick and tool.is_quick(context, arguments)
        return work() if is_quick else await in_thread(work, context.cancel)

    async def confirm_ahead(self, name: str, given: Any, person: Person) -> Decision:
        """Answers a `tool_confirm`. A tool that only the backend knows is treated as one that writes."""
        from iccoder_agent.handlers.catalogue import TOOLS, describe_call  # A command of one tool loads no other.

        tool, diff, context = TOOLS.get(name), "", self.context()
        detail = self._what_is_sent(tool)
        effect = tool.effect if tool else "write"
        if tool and tool.plan and self.gate.rule(name, effect) == "ask":
            try:
                diff = await self._plan(tool, tool.parse(given), context, with_diff=True)
            except IccoderError as error:
                detail = f"This call will fail as things stand: {error}"
        request = Confirmation(describe_call(name, given), name, given, diff, detail, _file_change(context, diff))
        decision = await self.gate.settle(effect, request, person, ahead=True)
        self.record(name, request.title, decision.how, "confirmed" if decision.approved else "declined")
        return decision

    def record(self, tool: str, subject: str, approval: str, outcome: str, changed: tuple[str, ...] = ()) -> None:
        journal.append(self.workspace, journal.Entry(self.task.id, tool, subject, approval, outcome, list(changed)))
        self._left_as.update((path, self._signature(path)) for path in changed)

    def not_our_doing(self, paths: list[str]) -> list[str]:
        return [path for path in paths if self._left_as.get(path, ()) != self._signature(path)]

    def undo(self) -> str:
        undone = history.undo(self.workspace)
        text = " ".join(map(str, undone))
        changed = tuple(file.path for file in undone if file.action != "left")
        self.record("undo", text, "asked for by the user", "ok", changed)
        return text

    def _signature(self, path: str) -> Signature | None:
        try:
            return signature(os.lstat(self.workspace.root / path))
        except OSError:
            return None

    async def _settle(self, tool: Tool[Any], arguments: Any, given: Any, context: Context, person: Person) -> Decision:
        rule, diff = self.gate.rule(tool.name, tool.effect), ""
        if tool.plan and rule != "refuse":  # Nobody is asked about a change that would be refused anyway.
            diff = await self._plan(tool, arguments, context, with_diff=rule == "ask")
        shown = diff, self._what_is_sent(tool), _file_change(context, diff)
        return await self.gate.settle(tool.effect, Confirmation(tool.describe(given), tool.name, given, *shown), person)

    def _what_is_sent(self, tool: Tool[Any] | None) -> str:
        if not (tool and tool.asks_the_model and self.model):
            return ""
        return (
            f"This sends the design's source, the testbench and the trace to {self.model.name} at {self.model.server}."
        )

    async def _plan(self, tool: Tool[Any], arguments: Any, context: Context, *, with_diff: bool) -> str:
        def work() -> str:
            assert tool.plan
            try:
                context.change = tool.plan(context, arguments)
            except OSError as error:
                raise _disk_error(error) from None
            return context.change.diff() if with_diff else ""

        return await in_thread(work, context.cancel)

    def _guarded(self, run: Callable[[], ToolResult]) -> ToolResult:
        try:
            return run()
        except IccoderError as error:
            return ToolResult.of_error(error)
        except OSError as error:
            return ToolResult.of_error(_disk_error(error))

    def _logged(self, name: str, label: str, approval: str, result: ToolResult) -> ToolResult:
        outcome = "declined" if result.declined else "failed" if result.is_error else "ok"
        self.record(
            name, label, approval, "cancelled" if result.exit_code == Cancelled.exit_code else outcome, result.changed
        )
        return result


def _file_change(context: Context, diff: str) -> FileChange | None:
    """There is a diff only if somebody is to be asked."""
    if diff and context.change and (texts := context.change.texts):
        return FileChange(context.change.path, texts[0], texts[1] or "")
    return None


def _disk_error(error: OSError) -> IccoderError:
    return IccoderError(f"{describe_os_error(error)}: {error.filename or 'a file'}; check the disk and try again.")
