"""What happens on our side of a turn. With the backend's events, these are all that the reducer takes."""

from dataclasses import dataclass
from typing import Any, Literal

from iccoder_agent.backend.events import Event
from iccoder_agent.session.state import Notice
from iccoder_agent.session.step_table import Status


@dataclass(frozen=True)
class Submitted:
    message: str
    task_id: str = ""


@dataclass(frozen=True)
class Reset:
    """Another task begins."""

    task_id: str = ""


@dataclass(frozen=True)
class StepStarted:
    id: str
    name: str
    arguments: Any


@dataclass(frozen=True)
class StepChanged:
    id: str
    status: Status
    text: str = ""


@dataclass(frozen=True)
class Waiting:
    """A person is being asked, or has answered."""

    waiting: bool


@dataclass(frozen=True)
class Ended:
    status: Literal["done", "error", "cancelled"]
    message: str = ""


Action = Event | Notice | Submitted | Reset | StepStarted | StepChanged | Waiting | Ended
