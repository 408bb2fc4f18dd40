"""Every change that a tool makes to a file, recorded before it happens so that `undo` can take it back."""

import hashlib
import os
import stat
from contextlib import suppress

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


class Change(msgspec.Struct):
    """`before` and `after` are digests; None means that the file is absent."""

    path: str
    before: str | None
    after: str | None
    mode: int | None = None
    group: str | None = None  # Changes of one group are undone together.


def digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


def apply(workspace: Workspace, path: str, old: bytes | None, new: bytes | None, group: str | None = None) -> None:
    """Replaces `old` by `new`, unless the file no longer holds `old`. The caller holds the state lock."""
    if old == new:
        return
    numbers = _numbers(workspace)
    number = max(numbers, default=0) + 1
    with explained(path, "write"):
        mode = None if old is None else stat.S_IMODE(os.lstat(workspace.root / path).st_mode)
    try:
        if old is not None:
            with atomic.replacing(workspace, f"{_FOLDER}/{number}.before", mode=0o600 | (mode or 0) & 0o066) as copy:
                copy.write(old)
        state.save(workspace, f"history/{number}.json", Change(path, digest(old), digest(new), mode, group))
        _swap(workspace, path, digest(old), new, None)
    except IccoderError:
        _forget(workspace, number)
        raise
    _prune(workspace, [*numbers, number])


def undo(workspace: Workspace) -> list[Change]:
    """Takes back the latest change, or group of changes."""
    with state.locked(workspace):
        latest = _latest(workspace)
        if not latest:
            raise IccoderError("Nothing to undo: no change made by a tool is on record in this workspace.")
        restored = [(number, change, _old_content(workspace, number, change)) for number, change in latest]
        for number, change, content in restored:
            # A file that is still there keeps the permissions that it has now.
            mode = change.mode & 0o777 if change.mode is not None and change.after is None else None
            _swap(workspace, change.path, change.after, content, mode)
            _forget(workspace, number)
    return [change for _, change in latest]


def _latest(workspace: Workspace) -> list[tuple[int, Change]]:
    found: list[tuple[int, Change]] = []
    once_undone: dict[str, str | None] = {}  # A group may change one file twice.
    for number in reversed(_numbers(workspace)):
        change = state.load(workspace, f"history/{number}.json", Change)
        if change is None or (found and (change.group is None or change.group != found[0][1].group)):
            break
        if change.path != KNOWLEDGE_FILE:  # A record may have come with a cloned repository.
            change.path = workspace.resolve(change.path, write=True)
        current = once_undone.get(change.path, digest(workspace.read_if_present(change.path, "max_memory")))
        if current == change.before:  # It never took effect, or the person has reverted it.
            _forget(workspace, number)
        elif current == change.after:
            found.append((number, change))
            once_undone[change.path] = change.before
        else:
            kept = f" Its earlier content is in {_FOLDER}/{number}.before." if change.before else ""
            raise IccoderError(f"{change.path} has changed since the tool's edit, so nothing was undone.{kept}")
    return found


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
    for suffix in ("json", "before"):
        with suppress(IccoderError):
            atomic.remove(workspace, f"{_FOLDER}/{number}.{suffix}")


def _prune(workspace: Workspace, numbers: list[int]) -> None:
    used = 0
    for age, number in enumerate(reversed(numbers)):
        with suppress(OSError):
            used += os.lstat(f"{workspace.root}/{_FOLDER}/{number}.before").st_size
        if age and (age >= KEPT_CHANGES or used > KEPT_BYTES):
            _forget(workspace, number)
