"""Where the names of data files lead, and the state of those files."""

import hashlib
import posixpath
from collections.abc import Iterable, Iterator

from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.sim.staging import real_name
from iccoder_agent.workspace.paths import Workspace

ABSENT = ""


def spellings(workspace: Workspace, sources: Sources, name: str) -> Iterator[str]:
    """The name joined to each folder from which a plain run would find it, likeliest first; or its placed file."""
    paths = (posixpath.join(folder, real_name(name)) for folder in sources.data_folders)
    placed = placed_file(sources, name)
    return (path for path in ([placed] if placed else paths) if workspace.find_file(path))


def placed_file(sources: Sources, name: str) -> str | None:
    """The file that a project file or a test's `data` puts under this name."""
    return sources.data_files.get(posixpath.normpath(real_name(name)))


def data_file(workspace: Workspace, sources: Sources, name: str) -> str | None:
    return next(map(workspace.resolve, spellings(workspace, sources, name)), None)


def data_digests(workspace: Workspace, sources: Sources, names: Iterable[str]) -> dict[str, str] | None:
    """Each name is looked up afresh, so a file that appears, or hides another, shows. None if one cannot be read."""
    try:
        return {name: _digest(workspace, data_file(workspace, sources, name)) for name in names}
    except (IccoderError, OSError):
        return None


def _digest(workspace: Workspace, path: str | None) -> str:
    if path is None:
        return ABSENT
    with workspace.open(path) as file:
        return f"{path}:{hashlib.file_digest(file, 'sha256').hexdigest()}"  # type: ignore[call-overload]
