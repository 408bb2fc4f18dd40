"""The kernel's help in keeping a child inside its folder: Landlock, else bubblewrap, else none."""

import functools
import os
import shutil
import subprocess
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Literal, TypeVar

from iccoder_agent.errors import EnvironmentFault

Sandbox = Literal["landlock", "bubblewrap", "check"]
Result = TypeVar("Result")

WEAK_SANDBOX_WARNING = (
    "Weak sandbox: neither Landlock nor bubblewrap is in force, so Verilog is only checked for file access, not "
    "confined. Use Linux 5.13 or later, or install bubblewrap."
)


@dataclass(frozen=True)
class Grants:
    programs: Sequence[str] = ()  # Read and execute. Symlinks are followed.
    read: Sequence[str] = ()  # Never through a symlink: these are the user's files, which can change under us.
    write: Sequence[str] = ()


@functools.cache
def choose_sandbox(wanted: str) -> Sandbox:
    if wanted in ("auto", "landlock") and landlock_works():
        return "landlock"
    if wanted in ("auto", "bubblewrap") and _bubblewrap_works():
        return "bubblewrap"
    if wanted in ("auto", "check"):
        return "check"
    raise EnvironmentFault(f"The sandbox {wanted!r} does not work on this machine; use --sandbox auto.")


def require_strong_sandbox(wanted: str, what: str) -> None:
    """For arbitrary code, which no check of its text can vouch for."""
    if choose_sandbox(wanted) == "check":
        raise EnvironmentFault(
            f"{what} is arbitrary code, which runs only under a kernel sandbox; use Linux 5.13 or later, or install "
            "bubblewrap, and leave --sandbox at auto."
        )


def sandbox_notes(wanted: str) -> list[str]:
    return [WEAK_SANDBOX_WARNING] if choose_sandbox(wanted) == "check" else []


@functools.cache
def landlock_works() -> bool:
    try:
        return under_landlock(Grants(), lambda: True)
    except Exception:  # The package is missing, the kernel is old, or a container filters the calls.
        return False


def under_landlock(grants: Grants, work: Callable[[], Result]) -> Result:
    """Runs `work` in a confined thread. Landlock binds one thread and its children, so we stay free."""
    from landlock import FSAccess, Ruleset

    outcome: Future[Result] = Future()

    def allow(ruleset: Ruleset, path: str, rights: int) -> None:
        descriptor = os.open(path, os.O_PATH)
        try:
            opened = f"/proc/self/fd/{descriptor}"
            if rights & FSAccess.EXECUTE or os.readlink(opened) == path:
                ruleset.allow(opened, rules=rights | FSAccess.READ_DIR if os.path.isdir(opened) else rights)
        finally:
            os.close(descriptor)

    def confined() -> None:
        try:
            ruleset = Ruleset()
            try:
                for path in grants.programs:
                    allow(ruleset, path, FSAccess.READ_FILE | FSAccess.EXECUTE)
                for path in filter(os.path.exists, grants.read):
                    allow(ruleset, path, FSAccess.READ_FILE)
                for path in grants.write:
                    allow(ruleset, path, ruleset.restrict_rules & ~FSAccess.EXECUTE)
                ruleset.allow(os.devnull, rules=FSAccess.READ_FILE | FSAccess.WRITE_FILE)
                ruleset.apply()
            finally:
                os.close(ruleset._fd)  # The package never closes it.
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=confined, name="landlock").start()
    return outcome.result()


def bubblewrap_prefix(grants: Grants, cwd: str, program: str = "") -> list[str]:
    # No PID namespace: the child must stay in the process group that we signal.
    command = [shutil.which("bwrap") or "bwrap", "--unshare-user-try", "--unshare-net", "--unshare-ipc"]
    command += ["--cap-drop", "ALL", "--dev", "/dev", "--remount-ro", "/dev"]
    for path in [*grants.programs, *(path for path in grants.read if os.path.realpath(path) == path)]:
        command += ["--ro-bind-try", path, path]
    for path in grants.write:
        command += ["--bind", path, path]
    # A relocated Icarus finds its modules, and the loader finds conda's libraries, through /proc/self/exe.
    command += ["--symlink", program, "/proc/self/exe"] if program else []
    libraries = {os.path.dirname(path) for path in grants.programs if ".so" in os.path.basename(path)} - {"/etc"}
    command += ["--setenv", "LD_LIBRARY_PATH", ":".join(sorted(libraries)) or "/lib"]
    return [*command, "--remount-ro", "/", "--chdir", cwd, "--"]


def _bubblewrap_works() -> bool:
    command = [*bubblewrap_prefix(Grants(programs=("/usr", "/bin", "/lib", "/lib64")), "/"), "/bin/sh", "-c", ":"]
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=10, env={})
        return done.returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False
