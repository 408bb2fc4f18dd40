"""The kernel's help in keeping a child to itself: Landlock, else bubblewrap, else none.

Either one decides which files a child reaches and whom it may signal, and the filter in `syscalls` closes the rest. A
sandbox is strong where all of that works. One that confines only files is still enough for Icarus, whose Verilog has
no way to make a system call of its choice.
"""

import functools
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, TypeVar

from iccoder_agent.errors import EnvironmentFault
from iccoder_agent.process import syscalls

Sandbox = Literal["landlock", "bubblewrap", "check"]
Result = TypeVar("Result")

WEAK_SANDBOX_WARNING = (
    "Weak sandbox: neither Landlock nor bubblewrap is in force, so Verilog is only checked for file access, not "
    "confined. Use Linux 5.13 or later, or install bubblewrap."
)
_TRUNCATE_ABI, _SIGNAL_ABI = 3, 6  # The versions of Landlock that first govern these.


@dataclass(frozen=True)
class Grants:
    programs: Sequence[str] = ()  # Read and execute. Symlinks are followed.
    read: Sequence[str] = ()  # Never through a symlink: these are the user's files, which can change under us.
    write: Sequence[str] = ()


@functools.cache
def choose_sandbox(wanted: str) -> Sandbox:
    kernel: tuple[Sandbox, ...] = ("landlock", "bubblewrap")
    for is_usable in (is_strong, _confines_files):
        for sandbox in kernel:
            if wanted in ("auto", sandbox) and is_usable(sandbox):
                return sandbox
    if wanted in ("auto", "check"):
        return "check"
    raise EnvironmentFault(f"The sandbox {wanted!r} does not work on this machine; use --sandbox auto.")


def require_strong_sandbox(wanted: str, what: str) -> None:
    """For arbitrary code, which no check of its text can vouch for."""
    sandbox = choose_sandbox(wanted)
    if not is_strong(sandbox):
        state = "--sandbox check confines nothing" if sandbox == "check" else f"here {sandbox} cannot do all of that"
        raise EnvironmentFault(
            f"{what} is arbitrary code, which runs only under a kernel sandbox that closes the network, other "
            f"processes and outside files, and {state}. On x86-64 or AArch64, use Linux 6.2 or later, or install "
            "bubblewrap, and leave --sandbox at auto."
        )


def sandbox_notes(wanted: str) -> list[str]:
    return [WEAK_SANDBOX_WARNING] if choose_sandbox(wanted) == "check" else []


@functools.cache
def is_strong(sandbox: Sandbox) -> bool:
    try:
        if sandbox == "landlock":
            return _landlock_abi() >= _TRUNCATE_ABI and under_landlock(Grants(), lambda: True, group=0)
        return sandbox == "bubblewrap" and _bubblewrap_works(strong=True)
    except Exception:  # No Landlock, no seccomp, or no table of this architecture's system calls.
        return False


def _confines_files(sandbox: Sandbox) -> bool:
    return landlock_works() if sandbox == "landlock" else _bubblewrap_works(strong=False)


@functools.cache
def landlock_works() -> bool:
    try:
        return under_landlock(Grants(), lambda: True)
    except Exception:  # The package is missing, the kernel is old, or a container filters the calls.
        return False


@functools.cache
def _landlock_abi() -> int:
    from landlock import landlock_abi_version

    return int(landlock_abi_version())


def under_landlock(grants: Grants, work: Callable[[], Result], *, group: int | None = None) -> Result:
    """Runs `work` in a confined thread. Landlock binds one thread and its children, so we stay free.

    With `group`, the process group that its children may join, the confinement is strong, and the thread is gone on
    return. Until then it is inside the sandbox, so a child could signal it, and through it all of our process.
    """
    from iccoder_agent.process import kernel, landlock_rules

    outcome: Future[Result] = Future()
    scopes_signals = group is not None and _landlock_abi() >= _SIGNAL_ABI
    task = ""

    def confined() -> None:
        nonlocal task
        try:
            landlock_rules.restrict(grants.programs, grants.read, grants.write, scopes_signals=scopes_signals)
            if group is not None:
                task = "/proc/" + os.readlink("/proc/thread-self")
                kernel.drop_capabilities()
                kernel.load_filter(syscalls.only_group(group))
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=confined, name="landlock")
    if group is None:
        thread.start()
    else:
        _filtered_thread(scopes_signals).submit(thread.start).result()
    thread.join()
    while os.path.exists(task):  # `join` returns before the kernel's thread has ended.
        time.sleep(0.00005)
    return outcome.result()


@functools.cache
def _filtered_thread(signals: bool) -> ThreadPoolExecutor:
    """Threads that it starts inherit the filter, which takes as long to load as a child takes to start."""
    from iccoder_agent.process import kernel

    pool = ThreadPoolExecutor(1, "seccomp")
    pool.submit(kernel.load_filter, syscalls.program(signals=signals, inherited=True)).result()
    return pool


os.register_at_fork(after_in_child=_filtered_thread.cache_clear)  # A fork copies no thread.


@contextmanager
def bubblewrap(grants: Grants, cwd: str, program: str, *, strong: bool) -> Iterator[tuple[list[str], list[int]]]:
    """The words to put before a command, and the descriptors to pass with them. If strong, the command is process 1."""
    command = [shutil.which("bwrap") or "bwrap", "--unshare-user-try", "--unshare-net", "--unshare-ipc"]
    command += ["--cap-drop", "ALL", "--dev", "/dev", "--remount-ro", "/dev"]
    for path in [*_mount_points(grants.programs), *(path for path in grants.read if os.path.realpath(path) == path)]:
        command += ["--ro-bind-try", path, path]
    for path in grants.write:
        command += ["--bind", path, path]
    last = ["--remount-ro", "/", "--chdir", cwd, "--"]
    if not strong:
        # A container may forbid a new /proc. A relocated Icarus still finds its modules through /proc/self/exe.
        libraries = {os.path.dirname(path) for path in grants.programs if ".so" in os.path.basename(path)} - {"/etc"}
        command += ["--setenv", "LD_LIBRARY_PATH", ":".join(sorted(libraries)) or "/lib"]
        yield [*command, "--symlink", program, "/proc/self/exe", *last], []
        return
    command += ["--unshare-pid", "--as-pid-1", "--proc", "/proc", "--remount-ro", "/proc"]
    for path in filter(os.path.exists, ("/proc/keys", "/proc/cmdline")):  # The machine's, in any namespace.
        command += ["--ro-bind", os.devnull, path]
    with open(os.memfd_create("filter"), "w+b") as calls:
        calls.write(syscalls.program(signals=True, inherited=False))
        calls.seek(0)
        yield [*command, "--seccomp", str(calls.fileno()), *last], [calls.fileno()]


def _mount_points(programs: Sequence[str]) -> list[str]:
    """What a mounted folder shows needs no mount. If that is a symlink, none is possible, and its target needs one."""
    folders = tuple(os.path.join(path, "") for path in programs)
    points = []
    for path in filter(os.path.exists, programs):
        seen = set()
        while path.startswith(folders) and os.path.islink(path) and path not in seen:
            seen.add(path)
            path = os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(path)))
        points.append(path)
    return [path for path in dict.fromkeys(points) if not path.rstrip("/").startswith(folders)]


def _bubblewrap_works(*, strong: bool) -> bool:
    grants = Grants(programs=("/usr", "/bin", "/lib", "/lib64"))
    try:
        with bubblewrap(grants, "/", "/bin/sh", strong=strong) as (prefix, descriptors):
            done = subprocess.run(
                [*prefix, "/bin/sh", "-c", ":"],
                capture_output=True, stdin=subprocess.DEVNULL, timeout=10, env={}, pass_fds=descriptors,
            )  # fmt: skip
        return done.returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False
