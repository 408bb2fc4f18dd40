"""Reads and changes the user's files for one task, and never overwrites an edit that the task has not seen."""

import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace import history, state, text
from iccoder_agent.workspace.diffs import readable_diff
from iccoder_agent.workspace.paths import MissingFile, Workspace
from iccoder_agent.workspace.placeholder import find_placeholder
from iccoder_agent.workspace.protection import looks_like_private_key
from iccoder_agent.workspace.replacing import replace_piece

_ABSENT = ""  # A file that a person creates after the task found none is a newer edit too.
# Before a digest: the task has seen only a part of this version, and the whole of an older one. It may edit the file,
# but to replace it would bring the older text back.
_PARTLY = "part:"


@dataclass(frozen=True)
class PendingChange:
    """A change that has passed every check but is not made yet. None stands for an absent file."""

    path: str
    old: bytes | None
    new: bytes | None
    lines: tuple[int, ...] = ()  # Where an edit put its new text.

    @cached_property
    def texts(self) -> tuple[str | None, str | None] | None:
        """Before and after. None for a binary file."""
        with suppress(IccoderError):
            old, new = (None if data is None else text.decode(data, self.path) for data in (self.old, self.new))
            return old, new
        return None

    def diff(self) -> str:
        if texts := self.texts:
            return readable_diff(self.path, *texts)
        return f"Binary file {self.path} {'is deleted' if self.new is None else 'changes'}\n"


class Editor:
    def __init__(self, workspace: Workspace, seen: dict[str, str]) -> None:
        self.workspace = workspace
        self.seen = seen

    def read(self, given: str) -> str:
        path = self.workspace.resolve(given)
        try:
            data = self.workspace.read_bytes(path)
        except MissingFile:
            self.remember(path, None)
            raise
        content = text.decode(data, path)
        self.remember(path, data)
        return content

    def read_lines(self, given: str, first: int, count: int | None) -> tuple[str, int]:
        """Those lines, and how many the file has."""
        path = self.workspace.resolve(given)
        earlier = self.seen.get(path)
        lines = re.findall(r".*\n|.+", self.read(given))
        wanted = lines[first - 1 :][:count]
        if len(wanted) < len(lines) and earlier not in (None, self.seen[path]):
            self.seen[path] = _PARTLY + self.seen[path]
        if first > max(1, len(lines)):
            raise IccoderError(f"{path} has {len(lines)} lines; give a startLine of at most that.")
        return "".join(wanted), len(lines)

    def plan_edit(self, given: str, old_text: str, new_text: str, *, everywhere: bool) -> PendingChange:
        path = self.workspace.resolve(given, write=True)
        old = self.workspace.read_bytes(path)
        self._require_unchanged(path, old, part_will_do=True)
        self._require_writable(path)
        old_text, new_text = text.to_lf(old_text), text.to_lf(new_text)
        if old_text == new_text:
            raise IccoderError("oldText and newText are the same, so there is nothing to change.")
        if line := find_placeholder(old_text, new_text):
            raise IccoderError(
                f"{path} was not edited: the line {line[:120]!r} stands in for most of oldText. "
                "newText replaces all of oldText, so send it whole, or replace less."
            )
        content = text.decode(old, path)
        growth = (len(new_text) - len(old_text)) * (content.count(old_text) if everywhere else 1)
        self._require_room(path, len(content) + growth)
        replaced = replace_piece(content, old_text, new_text, path, everywhere=everywhere)
        self._require_storable(path, replaced.text)
        return PendingChange(path, old, text.encode_like(replaced.text, old, path), tuple(replaced.lines))

    def plan_write(self, given: str, content: str) -> PendingChange:
        workspace = self.workspace
        path = workspace.resolve(given, write=True)
        if given.endswith(("/", "\\")):
            raise IccoderError(f"{given} names a folder; give the path of a file.")
        self._require_storable(path, content)
        old = workspace.read_if_present(path)
        self._require_unchanged(path, old)
        if old is not None:
            self._require_writable(path)
            if line := find_placeholder(text.decode(old, path), content):
                raise IccoderError(
                    f"{path} was not written: the line {line[:120]!r} stands in for most of the file. "
                    "file_write replaces the whole file, so send its complete text, or use file_edit."
                )
        return PendingChange(path, old, text.encode_like(content, old, path))

    def plan_delete(self, given: str) -> PendingChange:
        path = self.workspace.resolve(given, write=True)
        if os.path.islink(self.workspace.root / given.replace("\\", "/")):
            raise IccoderError(f"{given} is a symlink to {path}; name that file to delete it, or ask the user.")
        if self.workspace.is_folder(path):
            raise IccoderError(f"{path} is a folder; file_delete removes single files only.")
        old = self.workspace.read_bytes(path)  # `undo` needs a copy, so the limit on files applies.
        self._require_unchanged(path, old)
        return PendingChange(path, old, None)

    def commit(self, change: PendingChange, group: str | None = None) -> None:
        with state.locked(self.workspace):
            history.apply(self.workspace, change.path, change.old, change.new, group)
        is_partly_seen = self.seen.get(change.path, "").startswith(_PARTLY)
        self.remember(change.path, change.new)
        if is_partly_seen and change.lines:
            self.seen[change.path] = _PARTLY + self.seen[change.path]

    def remember(self, path: str, data: bytes | None) -> None:
        self.seen[path] = history.digest(data) or _ABSENT

    def _require_unchanged(self, path: str, current: bytes | None, *, part_will_do: bool = False) -> None:
        digest = history.digest(current) or _ABSENT
        if (seen := self.seen.get(path, digest)) == _PARTLY + digest:
            if not part_will_do:
                raise IccoderError(
                    f"{path} changed on disk, and this task has since read only a part of it; "
                    "use file_edit, or read it whole and try again."
                )
        elif seen != digest:
            what = "was deleted" if current is None else "changed on disk"
            raise IccoderError(f"{path} {what} since this task last saw it; call file_read on it, then try again.")

    def _require_room(self, path: str, size: int) -> None:
        if size > self.workspace.limits.max_file:
            raise IccoderError(f"The content for {path} is over {self.workspace.limits.cite('max_file')}.")

    def _require_storable(self, path: str, content: str) -> None:
        self._require_room(path, len(content.encode("utf-8", "replace")))
        if looks_like_private_key(content[:200].encode("utf-8", "replace")):  # `undo` could not read it back.
            raise IccoderError(f"{path} is refused: tools do not handle private keys; ask the user to create it.")

    def _require_writable(self, path: str) -> None:
        # A rename would succeed all the same, and so get round version control that locks files this way.
        if not os.lstat(self.workspace.root / path).st_mode & (stat.S_IWUSR | stat.S_IWGRP):
            raise IccoderError(f"{path} is read-only; ask the user to check it out or make it writable.")
