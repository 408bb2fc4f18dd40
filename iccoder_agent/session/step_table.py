"""The steps of a turn, indexed so that no event has to walk them."""

from __future__ import annotations  # The types of rpds take no parameters at run time.

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from rpds import HashTrieMap

from iccoder_agent.session.log import Log

Status = Literal["running", "waiting_confirm", "ok", "fail", "declined"]


@dataclass(frozen=True)
class Step:
    id: str
    name: str
    label: str
    status: Status = "running"
    summary: str = ""
    detail: str = ""
    arguments: Any = None
    parent: str = ""  # The step of the sub-agent that took this one.
    local: bool = False  # It runs here, so it can be retried.
    announced: bool = False  # By a `tool_start`, which has no id, so its end is matched by name.
    position: int = 0  # Among the turn's steps; the table sets it.

    @property
    def is_open(self) -> bool:
        return self.status in ("running", "waiting_confirm")

    @property
    def can_retry(self) -> bool:
        return self.local and self.status in ("fail", "declined")


@dataclass(frozen=True)
class StepTable:
    """It never changes in place. The indexes hold positions."""

    _steps: Log[Step] = field(default_factory=Log)
    _changed: Log[int] = field(default_factory=Log)
    _by_id: HashTrieMap[str, int] = field(default_factory=HashTrieMap)
    _counts: HashTrieMap[Status, int] = field(default_factory=HashTrieMap)
    _open_here: HashTrieMap[str, int] = field(default_factory=HashTrieMap)  # Counts, for each name that has run here.
    # By name: all that were announced, and how many of them have ended. They end in the order they began.
    _announced: HashTrieMap[str, tuple[Log[int], int]] = field(default_factory=HashTrieMap)
    _open_children: HashTrieMap[str, HashTrieMap[int, None]] = field(default_factory=HashTrieMap)

    def __len__(self) -> int:
        return len(self._steps)

    def __getitem__(self, position: int) -> Step:
        return self._steps[position]

    def __iter__(self) -> Iterator[Step]:
        return iter(self._steps)

    def find(self, step_id: str) -> Step | None:
        return self[self._by_id[step_id]] if step_id in self._by_id else None

    def has(self, status: Status) -> bool:
        return bool(self._counts.get(status))

    def ran_here(self, name: str) -> bool:
        return name in self._open_here

    def runs_here(self, name: str) -> bool:
        return bool(self._open_here.get(name))

    def first_announced(self, name: str) -> Step | None:
        begun, ended = self._announced.get(name, (Log(), 0))
        return self[begun[ended]] if ended < len(begun) else None

    def open_children(self, parent: str) -> list[Step]:
        return [self[position] for position in sorted(self._open_children.get(parent, ()))]

    def changed_since(self, earlier: StepTable) -> list[Step]:
        return [self[position] for position in sorted(set(self._changed.since(len(earlier._changed))))]

    def put(self, step: Step, instead_of: Step | None = None) -> StepTable:
        """It takes the place of the step given, else of the one with its id, else goes last."""
        old = instead_of or self.find(step.id)
        step = replace(step, position=old.position if old else len(self))
        table = self._without(old) if old else self
        return table._with(step)

    def _without(self, step: Step) -> StepTable:
        announced, children = self._announced, self._open_children
        if step.is_open and step.announced:
            begun, ended = announced[step.name]
            announced = announced.insert(step.name, (begun, ended + 1))
        if step.is_open and step.parent:
            children = children.insert(step.parent, children[step.parent].discard(step.position))
        return replace(
            self._counted(step, -1), _by_id=self._by_id.discard(step.id), _announced=announced, _open_children=children
        )

    def _with(self, step: Step) -> StepTable:
        announced, children = self._announced, self._open_children
        if step.is_open and step.announced:
            begun, ended = announced.get(step.name, (Log(), 0))
            announced = announced.insert(step.name, (begun.added(step.position), ended))
        if step.is_open and step.parent:
            children = children.insert(
                step.parent, children.get(step.parent, HashTrieMap()).insert(step.position, None)
            )
        return replace(
            self._counted(step, 1),
            _steps=self._steps.put(step.position, step),
            _changed=self._changed.added(step.position),
            _by_id=self._by_id.insert(step.id, step.position),
            _announced=announced,
            _open_children=children,
        )

    def _counted(self, step: Step, by: int) -> StepTable:
        here = self._open_here
        if step.local:
            here = here.insert(step.name, here.get(step.name, 0) + (by if step.is_open else 0))
        counts = self._counts.insert(step.status, self._counts.get(step.status, 0) + by)
        return replace(self, _counts=counts, _open_here=here)
