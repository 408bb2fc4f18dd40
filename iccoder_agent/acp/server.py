"""The protocol's methods. A session is a task, with a conversation of its own in the folder that the editor names."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass
from typing import Any, cast, get_args

from acp import PROTOCOL_VERSION, Agent, Client, RequestError, run_agent, schema

from iccoder_agent import __version__
from iccoder_agent.acp.face import EditorFace
from iccoder_agent.acp.prompt import read_prompt
from iccoder_agent.embedded.dialog import fenced
from iccoder_agent.errors import Cancelled, EnvironmentFault, IccoderError
from iccoder_agent.session.conversation import Conversation, Face
from iccoder_agent.ui.commands import COMMANDS, is_command, run_command
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.settings import Mode
from iccoder_agent.workspace.tasks import KEPT_TASKS, recent_tasks

Opener = Callable[[str, str | None, Face], AbstractAsyncContextManager[Conversation]]  # A folder, a task and a face.

_MODES: dict[Mode, str] = {
    "plan": "Only reads, and offers a plan",
    "ask": "Asks before it writes or simulates",
    "agent": "Writes and simulates; asks before it deletes",
    "auto": "Never asks",
}
_COMMANDS = ("/undo", "/retry", "/mode")  # The editor has its own ways to start, resume and leave.
_INVALID, _NOT_FOUND, _FAILED = -32602, -32002, -32603


@dataclass
class _Session:
    conversation: Conversation
    face: EditorFace
    stack: AsyncExitStack
    is_prompted: bool = False

    def modes(self) -> schema.SessionModeState:
        offered = [schema.SessionMode(id=mode, name=mode.title(), description=text) for mode, text in _MODES.items()]
        return schema.SessionModeState(current_mode_id=self.conversation.toolbox.gate.mode, available_modes=offered)


class EditorServer:
    def __init__(self, opener: Opener, workspace_at: Callable[[str], Workspace], *, takes_context: bool) -> None:
        """Only a model can use the text of a selection."""
        self._open, self._workspace_at, self._takes_context = opener, workspace_at, takes_context
        self._sessions: dict[str, _Session] = {}

    async def serve_stdio(self) -> None:
        try:
            await run_agent(cast(Agent, self))  # The SDK answers "no such method" for those that are left out.
        finally:
            for session_id in list(self._sessions):
                await self.close_session(session_id)

    def on_connect(self, conn: Client) -> None:
        self._editor = conn

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        abilities = {
            "loadSession": True,
            "promptCapabilities": {"embeddedContext": self._takes_context},
            "sessionCapabilities": {"list": {}, "resume": {}, "close": {}},
        }
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=schema.AgentCapabilities.model_validate(abilities),
            agent_info=schema.Implementation(name="iccoder-agent", version=__version__),
        )

    async def new_session(self, cwd: str, **given: Any) -> schema.NewSessionResponse:
        session = await self._begin(cwd, None, given)
        return schema.NewSessionResponse(session_id=session.conversation.toolbox.task.id, modes=session.modes())

    async def resume_session(self, session_id: str, cwd: str, **given: Any) -> schema.ResumeSessionResponse:
        return schema.ResumeSessionResponse(modes=(await self._begin(cwd, session_id, given)).modes())

    async def load_session(self, cwd: str, session_id: str, **given: Any) -> schema.LoadSessionResponse:
        session = await self._begin(cwd, session_id, given)
        for message in session.conversation.toolbox.task.transcript:
            if message["role"] == "user":
                session.face.post(schema.UserMessageChunk(content=schema.TextContentBlock(text=message["content"])))
            elif message["role"] == "assistant" and message["content"]:
                session.face.say(message["content"] + "\n\n")
        await session.face.flush()
        return schema.LoadSessionResponse(modes=session.modes())

    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        try:
            workspace = self._workspace_at(cwd or ".")
        except IccoderError as error:
            raise RequestError(_INVALID, str(error)) from None
        tasks, folder = (task for task in recent_tasks(workspace, KEPT_TASKS) if task.title), cwd or str(workspace.root)
        return schema.ListSessionsResponse(
            sessions=[schema.SessionInfo(session_id=task.id, cwd=folder, title=task.title) for task in tasks]
        )

    async def close_session(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.pop(session_id, None):
            await session.stack.aclose()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        session = self._session(session_id)
        if mode_id not in get_args(Mode):
            raise RequestError(_INVALID, f"There is no mode {mode_id!r}; choose plan, ask, agent or auto.")
        session.conversation.toolbox.gate.mode = cast(Mode, mode_id)
        session.face.show_mode()

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.conversation.cancel()

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        session = self._session(session_id)
        if session.is_prompted:
            raise RequestError(_INVALID, "A turn is under way in this session; wait for it, or cancel it.")
        message, left_out = read_prompt(prompt, session.conversation.toolbox.workspace.root)
        if not message:
            raise RequestError(_INVALID, "The prompt has no text; write what you want done.")
        if left_out:
            session.face.say(f"Only text is read, so this was left out: {', '.join(left_out)}.\n\n")
        session.is_prompted, session.face.failure = True, ""
        try:
            code = await (_command(session, message) if is_command(message) else session.conversation.send(message))
        finally:
            session.is_prompted = False
        failure = session.face.failure
        if failure and code != EnvironmentFault.exit_code:
            session.face.say(f"\n\n{fenced(failure)}\n")
        await session.face.flush()
        if code == EnvironmentFault.exit_code:
            raise RequestError(_FAILED, failure)
        return schema.PromptResponse(stop_reason="cancelled" if code == Cancelled.exit_code else "end_turn")

    async def _begin(self, cwd: str, task_id: str | None, given: dict[str, Any]) -> _Session:
        if task_id in self._sessions:
            return self._sessions[task_id]
        face = EditorFace(self._editor)
        async with AsyncExitStack() as stack:
            try:
                conversation = await stack.enter_async_context(self._open(cwd, task_id, face))
            except IccoderError as error:
                raise RequestError(_INVALID, str(error)) from None
            face.toolbox, task = conversation.toolbox, conversation.toolbox.task
            if task_id and not task.title:
                raise RequestError(_NOT_FOUND, f"{cwd} has no stored task {task_id}; start a new session.")
            stack.callback(asyncio.create_task(face.deliver()).cancel)
            session = self._sessions[task.id] = _Session(conversation, face, stack.pop_all())
        face.show_mode()
        # An editor drops updates for a session whose id it has not had yet.
        asyncio.get_running_loop().call_later(0.1, _introduce, face, given)
        return session

    def _session(self, session_id: str) -> _Session:
        if session_id not in self._sessions:
            raise RequestError(_NOT_FOUND, f"There is no open session {session_id}; start or load one.")
        return self._sessions[session_id]


def _introduce(face: EditorFace, given: dict[str, Any]) -> None:
    commands = [schema.AvailableCommand(name=name[1:], description=COMMANDS[name]) for name in _COMMANDS]
    face.post(schema.AvailableCommandsUpdate(available_commands=commands))
    for name, what in (("mcp_servers", "MCP servers"), ("additional_directories", "further folders")):
        if given.get(name):
            face.say(f"The editor's {what} are not used: the agent has its own tools, in one workspace.\n\n")


async def _command(session: _Session, line: str) -> int:
    is_offered = line.split()[0] in _COMMANDS
    said = run_command(session.conversation, line) if is_offered else f"The commands here are {', '.join(_COMMANDS)}."
    session.face.say(fenced(said))
    session.face.show_mode()
    await session.conversation.settle()
    return 0
