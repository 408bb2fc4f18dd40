"""The conversation, and `run`."""

import asyncio
import getpass
import os
import sys
from argparse import Namespace
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Protocol

from iccoder_agent.backend.address import token_from_environment
from iccoder_agent.backend.client import BackendClient
from iccoder_agent.cli.wiring import open_toolbox, run_until_stopped
from iccoder_agent.embedded.dialog import Respond
from iccoder_agent.errors import UsageError
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.session.conversation import Conversation, Face
from iccoder_agent.session.turn import Caller
from iccoder_agent.ui.json_lines import JsonLinesFace
from iccoder_agent.ui.plain import PlainFace
from iccoder_agent.ui.stdin import InputLines
from iccoder_agent.ui.terminal import inert


class _ConversingFace(Face, Protocol):
    async def converse(self, conversation: Conversation) -> int: ...


def _choose_face(options: Namespace) -> _ConversingFace:
    if options.json:
        return JsonLinesFace(InputLines())
    # Textual draws on standard error.
    if options.plain or not all(map(os.isatty, (0, 1, 2))) or os.environ.get("TERM") == "dumb":
        return PlainFace(InputLines())
    from iccoder_agent.ui.tui.face import TuiFace

    return TuiFace(options.backend)


def converse(options: Namespace) -> int:
    opened: list[Conversation] = []

    async def talk() -> int:
        face = _choose_face(options)
        async with open_conversation(options, face) as conversation:
            opened.append(conversation)
            stop = asyncio.Event()
            watching = asyncio.create_task(conversation.watch_edits(stop))
            try:
                return await face.converse(conversation)
            finally:
                stop.set()
                await watching

    def cancel_turn() -> bool:
        busy = bool(opened) and opened[0].is_busy and os.isatty(0)
        if busy:
            opened[0].cancel()
        return busy

    return run_until_stopped(talk(), cancel_turn)


def run(options: Namespace) -> int:
    if not options.message.strip():
        raise UsageError('The message is empty; write it like: iccoder-agent run "debug rtl tb/tb.v"')

    async def one_turn() -> int:
        face = JsonLinesFace(None) if options.json else PlainFace(InputLines() if os.isatty(0) else None)
        async with open_conversation(options, face) as conversation:
            return await conversation.send(options.message)

    return run_until_stopped(one_turn())


@asynccontextmanager
async def open_conversation(options: Namespace, face: Face) -> AsyncIterator[Conversation]:
    async with AsyncExitStack() as stack:
        toolbox = stack.enter_context(open_toolbox(options, "agent", may_use_model=True))
        url, token, share_result = options.backend, token_from_environment(), None
        if not url:
            from iccoder_agent.embedded.server import embedded_backend

            embedded = await stack.enter_async_context(embedded_backend(await _responder(toolbox, stack)))
            url, token, share_result = embedded.url, embedded.token, embedded.take_result
        backend = BackendClient(url, token, toolbox.workspace.limits, toolbox.model.secrets if toolbox.model else None)
        stack.push_async_callback(backend.close)
        caller = Caller(options.user or _login_name(), options.tier)
        conversation = Conversation(toolbox, backend, caller, face, share_result)
        stack.push_async_callback(conversation.settle)
        stack.callback(conversation.cancel)
        if options.backend and toolbox.model:
            print(
                f"The backend holds the conversation; {inert(toolbox.model.name)} only offers patches.", file=sys.stderr
            )
        yield conversation


async def _responder(toolbox: Toolbox, stack: AsyncExitStack) -> Respond:
    if not toolbox.model:
        from iccoder_agent.embedded.assistant import respond

        return lambda dialog, message: respond(dialog, message, toolbox.task.last_used)
    from iccoder_agent.embedded.model_loop.loop import ModelLoop
    from iccoder_agent.model.chat import Chat

    return ModelLoop(await stack.enter_async_context(Chat(toolbox.model)), toolbox).respond


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user with no name.
        return "user"
