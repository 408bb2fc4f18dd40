"""The state of the data files that a compiled program names."""

import hashlib
from collections.abc import Iterable

from iccoder_agent.errors import IccoderError
from iccoder_agent.sim.mirror import data_file
from iccoder_agent.workspace.paths import Workspace

ABSENT = ""


def data_digests(workspace: Workspace, testbench: str | None, names: Iterable[str]) -> dict[str, str] | None:
    """Each name is looked up afresh, so a file that appears, or hides another, shows. None if one cannot be read."""
    try:
        return {name: _digest(workspace, data_file(workspace, testbench, name)) for name in names}
    except (IccoderError, OSError):
        return None


def _digest(workspace: Workspace, path: str | None) -> str:
    if path is None:
        return ABSENT
    digest = hashlib.sha256()
    with workspace.open(path) as file:
        while piece := file.read(1 << 20):
            digest.update(piece)
    return f"{path}:{digest.hexdigest()}"
