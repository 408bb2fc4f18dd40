"""Binds the calling thread, and the children that it then starts, to a few files."""

import ctypes
import functools
import os
import stat
from collections.abc import Sequence
from contextlib import suppress

from landlock import FSAccess, Ruleset
from landlock.plumbing import PathBeneathAttr, get_add_rule

from iccoder_agent.process import kernel

# Plain numbers: each start of a child combines them a dozen times, and flags are slow at that.
_EXECUTE, _READ, _WRITE, _LIST = map(
    int, (FSAccess.EXECUTE, FSAccess.READ_FILE, FSAccess.WRITE_FILE, FSAccess.READ_DIR)
)
_DEVICES = {os.devnull: _READ | _WRITE, "/dev/zero": _READ | _WRITE, "/dev/random": _READ, "/dev/urandom": _READ}
_PATH_BENEATH = 1
_all_rights = functools.cache(FSAccess.all)


def restrict(programs: Sequence[str], read: Sequence[str], write: Sequence[str], *, scopes_signals: bool) -> None:
    """The paths are as in `confine.Grants`."""
    ruleset, everything = Ruleset(_all_rights()), int(_all_rights())
    try:
        if scopes_signals:
            scoped = kernel.signal_scoped_ruleset(everything)
            os.dup2(scoped, ruleset._fd, inheritable=False)
            os.close(scoped)
        for path in programs:
            _allow(ruleset, path, _READ | _EXECUTE, follows_links=True)
        for path in filter(os.path.exists, read):
            _allow(ruleset, path, _READ, follows_links=False)
        for path in write:
            _allow(ruleset, path, everything & ~_EXECUTE, follows_links=False)
        for path, rights in _DEVICES.items():
            with suppress(FileNotFoundError):
                _allow(ruleset, path, rights, follows_links=True)
        ruleset.apply()
    finally:
        os.close(ruleset._fd)  # The package never closes it.


def _allow(ruleset: Ruleset, path: str, rights: int, *, follows_links: bool) -> None:
    """By descriptor, so that what was checked is what is allowed."""
    descriptor = os.open(path, os.O_PATH)
    try:
        if follows_links or os.readlink(f"/proc/self/fd/{descriptor}") == path:
            rule = PathBeneathAttr(rights | _LIST if stat.S_ISDIR(os.fstat(descriptor).st_mode) else rights, descriptor)
            get_add_rule()(ruleset._fd, _PATH_BENEATH, ctypes.byref(rule), 0)
    finally:
        os.close(descriptor)
