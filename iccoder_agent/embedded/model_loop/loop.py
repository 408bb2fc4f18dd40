"""One turn with the model: ask, carry out its calls, and ask again until it has answered."""

import json
import re
from collections import Counter

from iccoder_agent.embedded.dialog import Dialog
from iccoder_agent.embedded.model_loop.prompt import system_prompt, workspace_notes
from iccoder_agent.embedded.model_loop.toolset import carry_out, offered
from iccoder_agent.errors import EnvironmentFault, IccoderError
from iccoder_agent.handlers.catalogue import TOOLS
from iccoder_agent.handlers.tool import ToolResult
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.model.chat import Chat
from iccoder_agent.model.refusals import NO_TOOL_CALLING, ContextFull
from iccoder_agent.model.reply import Call, Message, Reply
from iccoder_agent.model.settings import BYTES_PER_TOKEN
from iccoder_agent.model.transcript import as_sent, beginning_of, compacted, mended, size_of

_COMPACT_AT, _COMPACT_TO = 0.8, 0.5  # Of the context, and of what the prompt and the tools leave of it.
_RESULT_SHARE, _NOTES_SHARE = 0.25, 0.1
_WARN_AT_REPEAT, _STOP_AT_REPEAT = 3, 4
_CALL_AS_TEXT = re.compile(
    rf"""\s*(?:```\w*\s*)?(?:<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|\{{\s*"name"\s*:\s*"(?:{"|".join(TOOLS)})")"""
    r"|(?s:.*</tool_call>\s*$)"
)


class ModelLoop:
    def __init__(self, chat: Chat, toolbox: Toolbox) -> None:
        self.chat, self.toolbox = chat, toolbox
        self.context = chat.settings.context  # Lowered if the server shows that it has less.

    async def respond(self, dialog: Dialog, message: str) -> None:
        await _Turn(self, dialog).run(message)


class _Turn:
    def __init__(self, loop: ModelLoop, dialog: Dialog) -> None:
        self._loop, self._dialog, self._task = loop, dialog, loop.toolbox.task
        self._secrets = loop.chat.secrets.distinctive()
        self._notes = ""
        self._bytes_per_token: float = BYTES_PER_TOKEN  # Until the server has counted a request.
        self._made: set[str] = set()
        self._since_a_change: Counter[str] = Counter()

    async def run(self, message: str) -> None:
        dialog, steps = self._dialog, self._loop.chat.settings.steps
        self._notes, warnings = workspace_notes(
            self._loop.toolbox.workspace, dialog.knowledge, self._room(_NOTES_SHARE)
        )
        for warning in warnings:
            await dialog.send("warning", message=warning)
        self._task.transcript = mended(self._task.transcript)
        self._record({"role": "user", "content": message})
        for _ in range(steps):
            reply = await self._next_reply()
            if not reply.calls:
                return await self._conclude(reply)
            self._record(reply.as_message())
            if reply.text.strip():
                await dialog.send("text_delta", text="\n\n")
            for call in reply.calls:
                self._record(call.answered(await self._result_of(call)))
        raise IccoderError(f"The turn reached its limit of {steps} steps (--model-steps); send a message to go on.")

    async def _next_reply(self) -> Reply:
        loop, mode = self._loop, self._loop.toolbox.gate.mode
        system, tools = system_prompt(mode, self._notes), offered(mode)
        fixed = size_of([system, tools])
        if fixed + size_of(self._task.transcript) > self._room(_COMPACT_AT):
            await self._compact(int((self._room(1) - fixed) * _COMPACT_TO))
        while True:
            size = fixed + size_of(self._task.transcript)
            try:
                reply = await loop.chat.reply(as_sent(system, self._task.transcript), tools, self._show)
                break
            except ContextFull:
                if not await self._compact(int((size - fixed) * _COMPACT_TO)):
                    self._drop_a_request_that_cannot_fit()
                    raise
                loop.context = min(loop.context, int(size / self._bytes_per_token))
        size += size_of(reply.as_message())
        # A server that counts only what it had not cached, or cuts the request in silence, must not lull us.
        self._bytes_per_token = min(size / reply.tokens, 2 * BYTES_PER_TOKEN) if reply.tokens else self._bytes_per_token
        await self._dialog.report_usage(reply.tokens or int(size / self._bytes_per_token), loop.context)
        return reply

    async def _show(self, text: str) -> None:
        await (self._dialog.send("text_delta", text=text) if text else self._dialog.send("heartbeat"))

    async def _compact(self, room: int) -> bool:
        """Whether that gained anything worth another request."""
        before, after = self._task.transcript, compacted(self._task.transcript, room)
        if size_of(after) > 0.95 * size_of(before):
            return False
        self._task.transcript = after
        await self._dialog.send("notification", message="The transcript was compacted to fit the model's context.")
        return True

    def _drop_a_request_that_cannot_fit(self) -> None:
        if self._task.transcript[-1]["role"] == "user":
            self._task.transcript = self._task.transcript[:-1]

    async def _conclude(self, reply: Reply) -> None:
        if _CALL_AS_TEXT.match(reply.text):
            raise EnvironmentFault(f"The model wrote a tool call as text, so nothing ran. {NO_TOOL_CALLING}.")
        if not reply.text.strip():
            raise IccoderError(
                f"The model gave no answer (finish reason: {reply.finish_reason}); send a message to go on."
            )
        self._record(reply.as_message())
        if reply.finish_reason in ("length", "content_filter"):
            why = "its limit on length" if reply.finish_reason == "length" else "its content filter"
            await self._dialog.send("warning", message=f"The server cut the answer short at {why}.")

    async def _result_of(self, call: Call) -> str:
        identity = json.dumps([call.name, json.loads(call.as_json()["function"]["arguments"])], sort_keys=True)
        self._since_a_change[identity] += 1
        if (times := self._since_a_change[identity]) >= _STOP_AT_REPEAT:
            raise IccoderError(
                f"The model was stopped, since it made the same call of {call.name} {times} times with nothing new "
                "in between; tell it what to try instead."
            )
        try:
            result = await carry_out(self._dialog, call.name, call.arguments())
        except IccoderError as error:
            result = ToolResult.of_error(error)
            await self._dialog.send("warning", message=f"The model's call of {call.name} was malformed; it was told.")
        tool = TOOLS.get(call.name)
        if tool and tool.plan and not result.is_error and identity not in self._made:  # An edit made again is no news.
            self._made.add(identity)
            self._since_a_change = Counter({identity: 1})
        rest = "read on with startLine, and change the file only with file_edit" if call.name == "file_read" else ""
        text = beginning_of(result.text, self._room(_RESULT_SHARE), rest or "ask for less")
        warning = "You have made this very call three times. Do something else, or end your turn."
        return "\n".join(filter(None, [text or "(empty)", result.aside, warning * (times == _WARN_AT_REPEAT)]))

    def _record(self, message: Message) -> None:
        self._task.transcript = [*self._task.transcript, self._secrets.hide(message)]

    def _room(self, share: float) -> int:
        return int(self._loop.context * share * self._bytes_per_token)
