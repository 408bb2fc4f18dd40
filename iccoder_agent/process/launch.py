"""Starts a child in its sandbox and in a process group of its own, and ends that group.

No Python runs between fork and exec. A shell starts first, waits for our word, sets the limits and the environment, and
then runs the program. By that word the reaper knows the group and Landlock's thread is gone; if we die before it, the
shell reads the end of the pipe and exits.

Under Landlock the filter is inherited from our thread, so it is in force before the child has its group, and it must
forbid making one. So the group is made first, by a process that exits at once and is not reaped until the end, and the
filter allows joining that group alone.
"""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from iccoder_agent.errors import EnvironmentFault, describe_os_error
from iccoder_agent.process import group, reaper
from iccoder_agent.process.confine import Grants, bubblewrap, choose_sandbox, is_strong, under_landlock
from iccoder_agent.workspace.settings import Settings

# The kernel counts a user's tasks together, so this is room above what runs already. Root is exempt.
_SPARE_TASKS = 2048
# The limit on tasks is -u in most shells, and -p in dash.
_PREPARE = (
    'read -r word || exit; ulimit -c 0; ulimit -v "$1" 2>&-; ulimit -f "$2" 2>&-; '
    '[ -z "$3" ] || ulimit -u "$3" 2>&- || ulimit -p "$3" 2>&-; shift 3; '
    'while [ "$1" != -- ]; do export "$1"; shift; done; shift; '
)
_BECOME = 'exec "$@" </dev/null'
# Process 1 is deaf to most signals, so the shell stays as that. When it exits, the kernel ends all the others.
_SUPERVISE = 'exec </dev/null 2>/dev/null; (exec "$@" 2>&1); exit'


@contextmanager
def launched(
    command: Sequence[str], cwd: Path, grants: Grants, settings: Settings, environment: Mapping[str, str]
) -> Iterator["tuple[subprocess.Popen[bytes], int]"]:
    """The process and its group. After the block, nothing in the group runs and the process has its return code."""
    limits, running = settings.limits, group.tasks_on_machine()
    words = [str(limits.max_memory // 1024), str(max(1, limits.max_dump // 512))]
    words.append(str(running + _SPARE_TASKS) if running else "")
    # As arguments: in the environment, LD_PRELOAD would load code into bwrap itself, or before our word.
    words += [*(f"{name}={value}" for name, value in environment.items()), "--", *command]
    with ExitStack() as reaping:
        try:
            process, id_ = _start(words, command[0], cwd, grants, settings, reaping)
        except OSError as error:
            raise EnvironmentFault(f"Cannot start the simulator: {describe_os_error(error)}; run `doctor`.") from None
        assert process.stdin and process.stdout
        try:
            reaper.watch(id_)
            with process.stdin, suppress(BrokenPipeError):
                process.stdin.write(b"\n")
            yield process, id_
        finally:
            group.send(id_, signal.SIGKILL)  # Before the wait, while the id cannot yet belong to another process.
            reaper.release(id_)
            process.stdout.close()
            process.wait()
            reaping.close()
            group.await_end(id_)


def _start(
    words: list[str], program: str, cwd: Path, grants: Grants, settings: Settings, reaping: ExitStack
) -> "tuple[subprocess.Popen[bytes], int]":
    def shell(prefix: Sequence[str] = (), ending: str = _BECOME, **options: Any) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [*prefix, "/bin/sh", "-c", _PREPARE + ending, "sh", *words],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0, cwd=cwd, env={},
            **options,
        )  # fmt: skip

    sandbox = choose_sandbox(settings.sandbox)
    strong = is_strong(sandbox)
    if sandbox == "landlock" and strong:
        founder = os.posix_spawn("/bin/sh", ["sh", "-c", ":"], {}, setpgroup=0)
        reaping.callback(os.waitpid, founder, 0)
        os.kill(founder, signal.SIGKILL)  # Cheaper than letting it load.
        return under_landlock(grants, lambda: shell(process_group=founder), group=founder), founder
    if sandbox == "landlock":
        process = under_landlock(grants, lambda: shell(start_new_session=True))
    elif sandbox == "bubblewrap":
        with bubblewrap(grants, str(cwd), program, strong=strong) as (prefix, descriptors):
            process = shell(prefix, _SUPERVISE if strong else _BECOME, start_new_session=True, pass_fds=descriptors)
    else:
        process = shell(start_new_session=True)
    return process, process.pid
