"""What any installed program may read in the sandbox."""

import glob
import os
import re
from collections.abc import Iterable

_SYSTEM_FILES = (
    "/bin", "/lib", "/lib32", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec",
    "/etc/ld.so.cache", "/etc/localtime", "/nix/store",
)  # fmt: skip
_RUNTIME_LIBRARY = re.compile(
    r"lib(?:stdc\+\+|gcc_s|atomic|z|zstd|bz2|readline|history|tinfow?|ncursesw?|[tj]e?c?malloc\w*)\.so"
)


def installed_files(program: str, parts: Iterable[str] = ()) -> tuple[str, ...]:
    """The system's files, the program, its runtime libraries, and `parts`, which are globs under its prefix.

    Never the prefix itself, nor its whole lib folder: under ~/.local that holds much more than the program.
    """
    prefix = glob.escape(os.path.dirname(os.path.dirname(program)))
    own = [program, *(path for part in parts for path in glob.glob(f"{prefix}/{part}"))]
    own += [path for path in glob.glob(f"{prefix}/lib*/*.so*") if _RUNTIME_LIBRARY.match(os.path.basename(path))]
    own = [path for path in own if not path.startswith(tuple(folder + "/" for folder in _SYSTEM_FILES))]
    return tuple(path for path in (*_SYSTEM_FILES, *own) if os.path.exists(path))


def private_programs(name: str) -> str:
    """Where the set-up script unpacks a simulator for a user who is not root."""
    home = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return f"{home}/iccoder-agent/{name}/usr/bin"
