"""The log of what was run, approved and changed: JSON lines, in two files of bounded size."""

import json
import os
import time
from contextlib import suppress

import msgspec

from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace import state
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.protection import STATE_FOLDER
from iccoder_agent.workspace.settings import MIB

ROTATE_AT = 4 * MIB
_CURRENT, _PREVIOUS = "log.jsonl", "log.1.jsonl"


class Entry(msgspec.Struct):
    task: str
    tool: str
    subject: str
    approval: str
    outcome: str
    changed: list[str] = []
    time: float = msgspec.field(default_factory=time.time)
    version: int = state.FORMAT_VERSION


def append(workspace: Workspace, entry: Entry) -> None:
    """Best effort: a read-only or full disk must not stop the tools that only read."""
    with suppress(OSError, IccoderError):
        state.prepare(workspace)
        with workspace.folder(STATE_FOLDER) as folder:
            flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
            with os.fdopen(os.open(_CURRENT, flags, 0o666, dir_fd=folder), "ab", buffering=0) as file:
                cut = file.tell() > 0 and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
                file.write(b"\n" * cut + state.to_json(entry) + b"\n")
                full = file.tell() > ROTATE_AT
            if full:
                with state.locked(workspace):
                    if os.stat(_CURRENT, dir_fd=folder).st_size > ROTATE_AT:  # Another daemon may have been first.
                        os.replace(_CURRENT, _PREVIOUS, src_dir_fd=folder, dst_dir_fd=folder)


def read(workspace: Workspace) -> list[Entry]:
    entries = []
    for name in (_PREVIOUS, _CURRENT):
        for line in (workspace.read_if_present(f"{STATE_FOLDER}/{name}", "max_memory") or b"").splitlines():
            with suppress(ValueError, msgspec.ValidationError):  # A crash can cut a line.
                entries.append(msgspec.convert(json.loads(line), Entry))
    return entries
