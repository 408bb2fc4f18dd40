"""Arbitrary code under each sandbox, against listeners, processes and files that the tests make."""

import ctypes
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from iccoder_agent.errors import Cancelled, EnvironmentFault
from iccoder_agent.process import child, confine, launch
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.confine import Grants, choose_sandbox, require_strong_sandbox
from iccoder_agent.sim.icarus.install import find_icarus
from iccoder_agent.workspace.paths import signature
from iccoder_agent.workspace.settings import Settings

HERE = Path(__file__).parent
NOBODY = 65534
each_sandbox = pytest.mark.parametrize("sandbox", ["landlock", "bubblewrap"])
each_user = pytest.mark.parametrize("user", [0, NOBODY] if os.getuid() == 0 else [os.getuid()])


@pytest.fixture(scope="module")
def probe():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        subprocess.run(["g++", "-w", "-pthread", HERE / "probe.cpp", "-o", f"{folder}/probe"], check=True)
        yield f"{folder}/probe"


@pytest.fixture
def place(user):
    """Not pytest's folder, which is closed to other users and too long for a socket's name."""
    with tempfile.TemporaryDirectory() as name:
        for folder in (name, f"{name}/run", f"{name}/readable"):
            os.makedirs(folder, exist_ok=True)
            os.chown(folder, user, -1)
        yield Path(name).resolve()


def as_user(user, sandbox, place, command, abi=0):
    return [sys.executable, *map(str, (HERE / "as_user.py", user, sandbox, abi, place / "run", place / "readable", *command))]  # fmt: skip


def attempts(probe, user, sandbox, place, abi=0):
    """What the probe managed and what it did not, and whether the readable file is as it was."""
    libc, file = ctypes.CDLL(None), place / "readable/file"
    with ExitStack() as stack:

        def listener(family, kind, address):
            made = stack.enter_context(socket.socket(family, kind))
            made.bind(address)
            if kind == socket.SOCK_STREAM:
                made.listen()
            return made.getsockname()

        kinds = {"stream": socket.SOCK_STREAM, "datagram": socket.SOCK_DGRAM}
        ports = [listener(socket.AF_INET, kind, ("127.0.0.1", 0))[1] for kind in kinds.values()]
        listener(socket.AF_UNIX, socket.SOCK_STREAM, f"\0{place}")
        for name, kind in kinds.items():
            os.chown(listener(socket.AF_UNIX, kind, f"{place}/readable/{name}"), user, -1)
        for path in (file, place / "secret"):
            path.write_text("precious")
            os.chown(path, user, -1)
        identity = {} if user == os.getuid() else {"user": user, "group": user}
        sleeper = stack.enter_context(subprocess.Popen(["sleep", "60"], env={"TOKEN": "canary"}, **identity))
        stack.callback(sleeper.kill)
        memory = libc.shmget(0, 1, 0o644)
        stack.callback(libc.shmctl, memory, 0, None)
        before = signature(file.stat())
        command = as_user(user, sandbox, place, [probe, place, sleeper.pid, *ports, memory], abi)
        lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    managed, failed = ({line.split()[0] for line in lines if line.endswith(word)} for word in (" yes", " no"))
    return managed, failed, file.exists() and signature(file.stat()) == before


@each_user
def test_the_decoys_are_within_reach_of_an_unconfined_child(probe, user, place):
    _, failed, is_untouched = attempts(probe, user, "check", place)
    assert {name for name in failed if not name.startswith("optional_")} == {"never_descriptor"}
    assert not is_untouched


@each_user
@pytest.mark.parametrize(("sandbox", "abi"), [("landlock", 0), ("landlock", 3), ("bubblewrap", 0)])
def test_a_confined_child_reaches_only_what_is_its_own(probe, user, sandbox, abi, place):
    managed, failed, is_untouched = attempts(probe, user, sandbox, place, abi)
    cannot_tell = sandbox == "landlock" and (abi or confine._landlock_abi()) < 6
    assert {name for name in managed if not name.startswith("own_")} == set()
    assert {name for name in failed if name.startswith("own_")} == ({"own_child_signal"} if cannot_tell else set())
    assert is_untouched and "tcp" in failed and "own_system" in managed


def run(command, folder, sandbox, programs=(), cancel=None, **options):
    return child.run_confined(
        command, cwd=folder, folder=folder, grants=Grants([*find_icarus().readable, *programs]),
        settings=Settings(sandbox=sandbox), cancel=cancel or Cancel(), **options,
    )  # fmt: skip


def test_no_thread_of_ours_is_still_in_the_sandbox_when_the_program_starts(tmp_path, monkeypatch):
    class Lingering(confine.Future):
        def set_result(self, result):
            tasks.append(os.readlink("/proc/thread-self").rpartition("/")[2])
            super().set_result(result)
            time.sleep(0.2)

    tasks = []
    choose_sandbox("landlock")
    monkeypatch.setattr(confine, "Future", Lingering)
    seen = []
    run(["sh", "-c", "echo"], tmp_path, "landlock", watcher=lambda _: seen.extend(os.listdir("/proc/self/task")))
    assert seen and tasks[0] not in seen


# A grandchild tries to leave the group and the session, then holds a lock for as long as it lives.
DAEMON = """
use POSIX; $| = 1; pipe(READY, TELL);
if (!fork) {
    setsid(); setpgid(0, 0); exit if fork; setsid(); $SIG{TERM} = $SIG{HUP} = 'IGNORE';
    if ($ARGV[0]) { close STDOUT; close STDERR; $slow_to_free = 'x' x 5e7 }
    open(LOCK, '>', 'lock'); flock(LOCK, 2); close TELL; sleep 40; exit;
}
close TELL; <READY>; print "started\\n"; sleep $ARGV[0];
"""


def is_held(lock):
    with lock.open() as file, suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return False
    return True


@each_sandbox
@pytest.mark.parametrize("end", ["exit", "cancel", "deadline"])
def test_a_daemon_is_gone_when_the_run_returns(tmp_path, monkeypatch, sandbox, end):
    monkeypatch.setattr(child, "_GRACE_SECONDS", 0.05)
    cancel, command = Cancel(), ["perl", "-e", DAEMON, "0" if end == "exit" else "40"]
    watcher = {"exit": None, "cancel": lambda _: cancel.request(), "deadline": lambda _: 0}[end]
    if end == "cancel":
        with pytest.raises(Cancelled):
            run(command, tmp_path, sandbox, cancel=cancel, watcher=watcher)
    else:
        finished = run(command, tmp_path, sandbox, watcher=watcher, timeout=20)
        assert (finished.output, finished.stopped_by) == (b"started\n", None if end == "exit" else "watcher")
    assert not is_held(tmp_path / "lock")


@each_user
@each_sandbox
def test_a_daemon_does_not_outlive_our_sigkill(user, sandbox, place):
    lock, deadline = place / "run/lock", time.monotonic() + 30
    with subprocess.Popen(as_user(user, sandbox, place, ["/usr/bin/perl", "-e", DAEMON, 40])) as agent:
        try:
            while not (lock.exists() and is_held(lock)):
                assert agent.poll() is None
                time.sleep(0.01)
        finally:
            agent.kill()
    while is_held(lock):
        assert time.monotonic() < deadline
        time.sleep(0.01)


@each_sandbox
def test_too_many_processes_stop_the_run(tmp_path, monkeypatch, sandbox):
    monkeypatch.setattr(child, "MOST_TASKS", 8)
    finished = run(["perl", "-e", "for (1..100) { last unless fork } sleep 20"], tmp_path, sandbox)
    assert finished.status == -signal.SIGKILL and b"more than 8 processes" in finished.output


@each_sandbox
def test_the_kernel_bounds_forks_too(tmp_path, monkeypatch, sandbox):
    monkeypatch.setattr(launch.group, "tasks_on_machine", lambda: 3000)
    assert run(["bash", "-c", "ulimit -Hu"], tmp_path, sandbox).output == b"5048\n"


@each_sandbox
def test_the_environment_reaches_the_program_and_nothing_before_it(tmp_path, sandbox):
    environment = {"LD_PRELOAD": "absent.so", "TEXT": "a 'b' $c\n--"}
    output = run(["/usr/bin/printenv", "TEXT"], tmp_path, sandbox, environment=environment).output
    assert output.count(b"absent.so") == 1 and output.endswith(b"a 'b' $c\n--\n")


PYTHON = """
import asyncio, os, shutil, subprocess, sys
async def main():
    await (await asyncio.create_subprocess_exec("true")).wait()
    shutil.copy2(os.__file__, "copy.py")
    return await asyncio.to_thread(subprocess.check_output, ["readlink", "/proc/self/exe"], text=True)
print(os.path.basename(asyncio.run(main())), end="")
"""


@each_sandbox
def test_python_runs_and_each_program_knows_its_own_path(tmp_path, sandbox):
    finished = run([sys.executable, "-I", "-c", PYTHON], tmp_path, sandbox, [sys.prefix, sys.base_prefix])
    assert finished.output.decode() == Path(shutil.which("readlink")).resolve().name + "\n"


@each_sandbox
def test_a_program_is_compiled_and_run(tmp_path, sandbox):
    (tmp_path / "a.cpp").write_text('#include <stdlib.h>\nint main() { system("echo hello | cat"); abort(); }')
    built = run(["g++", "a.cpp", "-o", "a"], tmp_path, sandbox, ["/usr/include", "/etc/alternatives"])
    assert (built.status, built.output) == (0, b"")
    (tmp_path / "a").chmod(0o700)
    (tmp_path / "run").mkdir()
    finished = run([str(tmp_path / "a")], tmp_path / "run", sandbox, [str(tmp_path / "a")])
    assert finished.output == b"hello\n" and finished.status not in (0, 1)


@each_sandbox
def test_a_run_reaches_neither_another_run_nor_its_build(tmp_path, sandbox):
    for name in ("seed-1", "seed-2"):
        (tmp_path / name).mkdir()
    program, other = tmp_path / "program", tmp_path / "seed-2/log"
    program.write_text(text := "#!/bin/sh\ncat ../seed-2/log; echo >>$0; ln $0 .; rm $0; echo >../seed-2/log; echo end")
    program.chmod(0o700)
    other.write_text("canary")
    output = run([str(program)], tmp_path / "seed-1", sandbox, [str(program)]).output
    assert output.endswith(b"end\n") and b"canary" not in output
    assert (program.read_text(), program.stat().st_nlink, other.read_text()) == (text, 1, "canary")


@each_sandbox
def test_a_program_may_be_a_symlink_out_of_a_granted_folder(tmp_path, sandbox):
    for name in ("bin", "run"):
        (tmp_path / name).mkdir()
    (link := tmp_path / "bin/tool").symlink_to("../echo")
    shutil.copy(shutil.which("echo"), tmp_path / "echo")
    assert run([str(link), "hi"], tmp_path / "run", sandbox, [str(link.parent), str(link)]).output == b"hi\n"


@pytest.fixture
def other_machine(monkeypatch):
    def forget():
        choose_sandbox.cache_clear()
        confine.is_strong.cache_clear()
        confine.syscalls._around_the_group.cache_clear()

    forget()
    yield monkeypatch
    forget()


def test_an_old_landlock_gives_way_to_bubblewrap(other_machine):
    other_machine.setattr(confine, "_landlock_abi", lambda: 2)
    require_strong_sandbox("auto", "tb.py")
    assert (choose_sandbox("auto"), choose_sandbox("landlock")) == ("bubblewrap", "landlock")
    with pytest.raises(EnvironmentFault, match=r"tb\.py is arbitrary code.*landlock cannot.*Linux 6\.2"):
        require_strong_sandbox("landlock", "tb.py")


@pytest.mark.parametrize("sandbox", ["auto", "bubblewrap", "check"])
def test_with_no_filter_arbitrary_code_is_refused_and_icarus_runs(other_machine, project, sandbox):
    other_machine.setattr("platform.machine", lambda: "riscv64")
    confine.syscalls.program.cache_clear()
    with pytest.raises(EnvironmentFault, match="arbitrary code"):
        require_strong_sandbox(sandbox, "tb.py")
    assert choose_sandbox(sandbox) == sandbox.replace("auto", "landlock")
    project.write("tb.v", 'module tb; initial $display("PASS"); endmodule\n')
    result = project.call("simulation", Settings(sandbox=sandbox), rtlPath="tb.v", tbPath="tb.v")
    assert result.structured["verdict"] == "pass"


@each_user
def test_shut_folders_are_opened_and_what_is_too_deep_goes(user, place):
    script = "umask 0377; mkdir 'shut'; open(F, '>', 'file'); umask 0; for (1..2500) { mkdir 'd'; chdir 'd' } mkdir 'z', 0"  # fmt: skip
    # The status is not checked: on a busy machine the disk guard stops the child once the tree is out of reach.
    done = subprocess.run(as_user(user, "landlock", place, ["/usr/bin/perl", "-e", script]), capture_output=True)
    assert not done.stderr
    assert [(place / "run" / name).stat().st_mode & 0o777 for name in ("shut", "file")] == [0o700, 0o600]
    assert len(list(os.walk(place / "run/d"))) == 100
