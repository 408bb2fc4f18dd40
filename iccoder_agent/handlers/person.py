"""What can be put to a person, through whichever face they use."""

from dataclasses import dataclass
from typing import Any, Protocol

from iccoder_agent.workspace.settings import Mode


@dataclass(frozen=True)
class FileChange:
    """The whole texts, for a face that draws its own diff."""

    path: str
    old: str | None  # None for a new file.
    new: str


@dataclass(frozen=True)
class Confirmation:
    title: str
    tool: str = ""  # Empty for a plan.
    arguments: Any = None
    diff: str = ""
    detail: str = ""
    change: FileChange | None = None


@dataclass(frozen=True)
class Approval:
    approved: bool
    reason: str = ""  # For the model.
    always: bool = False  # For this tool, for the rest of the conversation.
    mode: Mode | None = None  # To go on in, after a plan.


@dataclass(frozen=True)
class Question:
    text: str
    options: tuple[str, ...]


@dataclass(frozen=True)
class Answer:
    selected: tuple[str, ...] = ()
    custom: str = ""


class Person(Protocol):
    """None means that nobody is there."""

    async def confirm(self, confirmation: Confirmation) -> Approval | None: ...

    async def ask(self, question: Question) -> Answer | None: ...


class Nobody:
    async def confirm(self, confirmation: Confirmation) -> Approval | None:
        return None

    async def ask(self, question: Question) -> Answer | None:
        return None
