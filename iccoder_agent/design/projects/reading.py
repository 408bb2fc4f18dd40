"""From `FILE` or `FILE:TARGET` to the reader for that kind of file."""

import posixpath
import re
from collections.abc import Callable

from iccoder_agent.design.index import Index
from iccoder_agent.design.projects import bender, fusesoc, quartus, scripts, vivado
from iccoder_agent.design.projects.target import Target

_Reader = Callable[[Index, str, str], Target]
_BY_SUFFIX: dict[str, _Reader] = {
    ".core": fusesoc.read,
    ".xpr": vivado.read,
    ".qsf": quartus.read,
    ".qip": quartus.read,
}


def split_target(spelled: str) -> tuple[str, str] | None:
    """The project file and the target's name, if that is what is spelled."""
    spelled = spelled.replace("\\", "/")
    for end in (*(colon.start() for colon in re.finditer(":", spelled)), len(spelled)):
        if _reader(path := spelled[:end]) and (end < len(spelled) or not scripts.is_script(path)):
            return path, spelled[end + 1 :]
    return None


def read_target(index: Index, spelled: str) -> Target | None:
    """None unless a project file is spelled. The result is shared, so leave it as it is."""
    if parts := split_target(spelled):
        return index.once(_reader(parts[0]) or scripts.read, index.workspace.resolve(parts[0]), parts[1])
    return None


def _reader(path: str) -> _Reader | None:
    if posixpath.basename(path).lower() == bender.MANIFEST.lower():
        return bender.read
    return scripts.read if scripts.is_script(path) else _BY_SUFFIX.get(posixpath.splitext(path)[1].lower())
