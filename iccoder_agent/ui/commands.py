"""Slash commands, the same in every terminal face."""

from typing import cast, get_args

from iccoder_agent.errors import IccoderError
from iccoder_agent.session.conversation import Conversation
from iccoder_agent.workspace.settings import Mode
from iccoder_agent.workspace.tasks import recent_tasks

COMMANDS = {
    "/mode": "[plan|ask|agent|auto]  show or change the run mode",
    "/undo": "take back the latest change to a file",
    "/retry": "run the latest failed step again",
    "/new": "start a new task",
    "/resume": "[ID]  list recent tasks, or go on with one",
    "/help": "show this",
    "/quit": "leave",
}


def is_command(line: str) -> bool:
    """`/home/me/a.v is broken` is a message."""
    return line.startswith("/") and line.split()[0][1:].isalpha()


def run_command(conversation: Conversation, line: str) -> str:
    """Returns what to tell the person. `/quit` is the face's own to handle."""
    name, _, argument = line.strip().partition(" ")
    if name in ("/undo", "/new", "/resume") and conversation.is_busy:
        return f"{name} must wait for the turn to end; cancel it first if you like."
    try:
        return _run(conversation, name, argument.strip())
    except IccoderError as error:
        return str(error)


def _run(conversation: Conversation, name: str, argument: str) -> str:
    toolbox = conversation.toolbox
    if name == "/mode":
        if argument not in ("", *get_args(Mode)):
            return f"There is no mode {argument!r}; choose plan, ask, agent or auto."
        toolbox.gate.mode = cast(Mode, argument or toolbox.gate.mode)
        return f"Mode: {toolbox.gate.mode}."
    if name == "/undo":
        return toolbox.undo()
    if name == "/retry":
        failed = [step for step in conversation.state.steps if step.can_retry]
        if failed:
            conversation.retry(failed[-1].id)
        return f"Retrying: {failed[-1].label}" if failed else "No step of this turn has failed."
    if name == "/resume" and not argument:
        tasks = [f"  {task.id}  {task.title}" for task in recent_tasks(toolbox.workspace, 10)]
        return "\n".join(["Recent tasks; go on with /resume ID:", *tasks]) if tasks else "No task is stored yet."
    if name in ("/new", "/resume"):
        conversation.switch_task(argument if name == "/resume" else None)
        return f"Task {toolbox.task.id}" + (
            f": {toolbox.task.title}" if toolbox.task.title else ", with no history here."
        )
    listing = "\n".join(f"{command:8} {purpose}" for command, purpose in COMMANDS.items())
    return listing if name == "/help" else f"There is no command {name}.\n{listing}"
