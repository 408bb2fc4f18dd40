"""Every change that a tool makes to a file, recorded before it happens so that `undo` can take it back."""

import hashlib
import os
import posixpath
import re
import stat
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import msgspec

from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace import atomic, state
from iccoder_agent.workspace.paths import Workspace, explained
from iccoder_agent.workspace.protection import STATE_FOLDER
from iccoder_agent.workspace.settings import MIB

KNOWLEDGE_FILE = f"{STATE_FOLDER}/knowledge.json"
KEPT_CHANGES = 500
KEPT_BYTES = 256 * MIB
_FOLDER = f"{STATE_FOLDER}/history"
_UNDONE = re.compile(r"undone-(\d+)-.*", re.DOTALL)


class Change(msgspec.Struct):
    """`before` and `after` are digests; None means that the file is absent."""

    path: str
    before: str | None
    after: str | None
    mode: int | None = None
    group: str | None = None  # Changes of one group are undone together.


@dataclass(frozen=True)
class Undone:
    """What `undo` did about one file."""

    path: str
    action: Literal["restored", "removed", "left"]  # Left: it was as before the change already.
    copy: str | None = None  # Where the content that was displaced now is.

    def __str__(self) -> str:
        if self.action == "left":
            return f"{self.path} is already as it was before the tool's change."
        kept = f"; what it held is kept in {self.copy}" if self.copy else ""
        return f"{self.action.capitalize()} {self.path}{kept}."


def digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


def apply(workspace: Workspace, path: str, old: bytes | None, new: bytes | None, group: str | None = None) -> None:
    """Replaces `old` by `new`, unless the file no longer holds `old`. The caller holds the state lock."""
    if old == new:
        return
    numbers = _numbers(workspace)
    number = max(numbers, default=0) + 1
    mode = None if old is None else _mode(workspace, path)
    try:
        if old is not None:
            _save_copy(workspace, f"{_FOLDER}/{number}.before", old, mode)
        atomic.write_bytes(workspace, _pending_mark(number), b"", durable=False)
        state.save(workspace, f"history/{number}.json", Change(path, digest(old), digest(new), mode, group))
        _swap(workspace, path, digest(old), new, None)
    except IccoderError:
        _forget(workspace, number)
        raise
    with suppress(IccoderError):
        atomic.remove(workspace, _pending_mark(number))
    _prune(workspace, [*numbers, number])


def undo(workspace: Workspace) -> list[Undone]:
    """Takes back the latest change, or group of changes, and never an older one."""
    with state.locked(workspace):
        latest = _latest(workspace)
        if not latest:
            raise IccoderError("Nothing to undo: no change made by a tool is on record in this workspace.")
        # A group may change one file twice. The file goes back to before the earliest, which comes last here.
        earliest = {change.path: (number, change) for number, change in latest}
        checked = []
        for path, (number, change) in earliest.items():
            current = workspace.read_if_present(path, "max_memory")
            if digest(current) not in (change.before, *(it.after for _, it in latest if it.path == path)):
                kept = f" Its earlier content is in {_FOLDER}/{number}.before." if change.before else ""
                raise IccoderError(f"{path} has changed since the tool's edit, so nothing was undone.{kept}")
            is_back = digest(current) == change.before  # The person has reverted it.
            checked.append((change, current, current if is_back else _old_content(workspace, number, change)))
        undone = [_take_back(workspace, *step) for step in checked]
        for number, _ in latest:
            _forget(workspace, number)
        _prune_undone(workspace, spare=len(undone))
    if all(file.action == "left" for file in undone):
        advice = "Nothing was undone; undo again for the change before it."
        raise IccoderError(" ".join([*map(str, undone), advice]))
    return undone


def _latest(workspace: Workspace) -> list[tuple[int, Change]]:
    """The newest record and the rest of its group, newest first."""
    found: list[tuple[int, Change]] = []
    for number in reversed(_numbers(workspace)):
        change = state.load(workspace, f"history/{number}.json", Change)
        if change is None or (found and change.group != found[0][1].group):
            break
        if change.path != KNOWLEDGE_FILE:  # A record may have come with a cloned repository.
            change.path = workspace.resolve(change.path, write=True)
        if _never_took_effect(workspace, number, change):
            _forget(workspace, number)
            continue
        found.append((number, change))
        if change.group is None:
            break
    return found


def _pending_mark(number: int) -> str:
    """It outlives a write only if that was killed, which tells such a change from one that the person reverted."""
    return f"{_FOLDER}/{number}.pending"


def _never_took_effect(workspace: Workspace, number: int, change: Change) -> bool:
    was_killed = os.path.lexists(workspace.root / _pending_mark(number))
    return was_killed and digest(workspace.read_if_present(change.path, "max_memory")) == change.before


def _take_back(workspace: Workspace, change: Change, current: bytes | None, old: bytes | None) -> Undone:
    if current == old:
        return Undone(change.path, "left")
    copy, mode = None, None
    if current is not None:
        number = max(_undone_copies(workspace), default=0) + 1
        copy = f"{_FOLDER}/undone-{number}-{posixpath.basename(change.path)[-60:]}"  # Short enough for any file system.
        _save_copy(workspace, copy, current, _mode(workspace, change.path))
    elif change.mode is not None:  # A file that is still there keeps the permissions that it has now.
        mode = change.mode & 0o777
    _swap(workspace, change.path, digest(current), old, mode)
    return Undone(change.path, "removed" if old is None else "restored", copy)


def _mode(workspace: Workspace, path: str) -> int:
    with explained(path, "write"):
        return stat.S_IMODE(os.lstat(workspace.root / path).st_mode)


def _save_copy(workspace: Workspace, path: str, content: bytes, original_mode: int | None) -> None:
    """Open to nobody who could not read the original."""
    with atomic.replacing(workspace, path, mode=0o600 | (original_mode or 0) & 0o066) as copy:
        copy.write(content)


def _old_content(workspace: Workspace, number: int, change: Change) -> bytes | None:
    content = workspace.read_if_present(f"{_FOLDER}/{number}.before", "max_memory") if change.before else None
    if digest(content) != change.before:
        raise IccoderError(f"The saved copy {_FOLDER}/{number}.before is damaged, so {change.path} was left as it is.")
    return content


def _swap(workspace: Workspace, path: str, expected: str | None, new: bytes | None, mode: int | None) -> None:
    def still_expected() -> None:
        if digest(workspace.read_if_present(path, "max_memory")) != expected:
            raise IccoderError(f"{path} was edited just now, so it was left alone; read it again.")

    if new is None:
        still_expected()
        atomic.remove(workspace, path)
    else:
        with atomic.replacing(workspace, path, mode=mode, last_check=still_expected) as file:
            file.write(new)


def _numbers(workspace: Workspace) -> list[int]:
    with suppress(OSError), workspace.folder(_FOLDER) as folder:
        stems = (name.removesuffix(".json") for name in os.listdir(folder))
        return sorted(int(stem) for stem in stems if stem.isdecimal())
    return []


def _forget(workspace: Workspace, number: int) -> None:
    for suffix in ("json", "before", "pending"):
        with suppress(IccoderError):
            atomic.remove(workspace, f"{_FOLDER}/{number}.{suffix}")


def _undone_copies(workspace: Workspace) -> dict[int, str]:
    with suppress(OSError), workspace.folder(_FOLDER) as folder:
        return {int(it[1]): f"{_FOLDER}/{it[0]}" for it in map(_UNDONE.fullmatch, os.listdir(folder)) if it}
    return {}


def _prune(workspace: Workspace, numbers: list[int]) -> None:
    for number in _beyond_bounds(workspace, {number: f"{_FOLDER}/{number}.before" for number in numbers}, spare=1):
        _forget(workspace, number)


def _prune_undone(workspace: Workspace, spare: int) -> None:
    copies = _undone_copies(workspace)
    for number in _beyond_bounds(workspace, copies, spare):
        with suppress(IccoderError):
            atomic.remove(workspace, copies[number])


def _beyond_bounds(workspace: Workspace, copies: dict[int, str], spare: int) -> list[int]:
    """The numbers of the copies that are too old to keep. The newest `spare` never are."""
    used, beyond = 0, []
    for age, number in enumerate(sorted(copies, reverse=True)):
        with suppress(OSError):
            used += os.lstat(f"{workspace.root}/{copies[number]}").st_size
        if age >= spare and (age >= KEPT_CHANGES or used > KEPT_BYTES):
            beyond.append(number)
    return beyond
