"""The `.iccoder/` folder: its lock, its ignore file, and its versioned JSON records."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec

from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace import atomic
from iccoder_agent.workspace.paths import Workspace, explained
from iccoder_agent.workspace.protection import STATE_FOLDER

FORMAT_VERSION = 1
_IGNORE = b"# Scratch data of iccoder-agent. Only the knowledge file is worth committing.\n*\n!knowledge.json\n"
_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False)

Record = TypeVar("Record")


def to_json(value: Any) -> bytes:
    """UTF-8 JSON. Lone surrogates, as in file names that are not UTF-8, become escapes."""
    return _ENCODER.encode(msgspec.to_builtins(value)).encode("utf-8", "backslashreplace")


def prepare(workspace: Workspace) -> None:
    if not os.path.lexists(f"{workspace.root}/{STATE_FOLDER}/.gitignore"):
        atomic.write_bytes(workspace, f"{STATE_FOLDER}/.gitignore", _IGNORE, durable=False)


@contextmanager
def locked(workspace: Workspace) -> Iterator[None]:
    """Excludes other threads and other daemons. The kernel releases the lock if its holder dies."""
    prepare(workspace)
    with explained(STATE_FOLDER, "lock"), workspace.folder(STATE_FOLDER) as folder:
        descriptor = os.open("lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666, dir_fd=folder)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def save(workspace: Workspace, name: str, record: Any, *, durable: bool = True) -> None:
    prepare(workspace)
    data = to_json({"version": FORMAT_VERSION, **msgspec.to_builtins(record)})
    atomic.write_bytes(workspace, f"{STATE_FOLDER}/{name}", data, durable=durable)


def load(workspace: Workspace, name: str, kind: type[Record]) -> Record | None:
    path = f"{STATE_FOLDER}/{name}"
    data = workspace.read_if_present(path, "max_memory")
    if data is None:
        return None
    try:
        fields = json.loads(data)
        if fields["version"] > FORMAT_VERSION:
            raise IccoderError(f"{path} was written by a newer iccoder-agent; upgrade to open it.")
        return msgspec.convert(fields, kind)
    except (ValueError, LookupError, TypeError, msgspec.ValidationError) as error:
        raise IccoderError(f"{path} is damaged ({error}); move it away to go on without it.") from None
