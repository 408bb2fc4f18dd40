import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest
from project import AGENT
from regenerate_dumps import FIXTURES

from iccoder_agent.errors import Cancelled, IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.child import run_confined
from iccoder_agent.process.confine import Grants
from iccoder_agent.process.worker import Worker
from iccoder_agent.query.worker_calls import named_summary
from iccoder_agent.sim.icarus.install import find_icarus
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.settings import Limits, Settings

each_sandbox = pytest.mark.parametrize("sandbox", ["landlock", "bubblewrap", "check"])


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            found += [each for child in listing.read_text().split() for each in (int(child), *descendants(child))]
    return found


def command_of(pid):
    """Empty once the process has ended."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    return b""


def run(command, folder, sandbox, cancel, watcher=None):
    grants, settings = Grants(find_icarus().readable), Settings(sandbox=sandbox)
    return run_confined(
        command, cwd=folder, folder=folder, grants=grants, settings=settings, cancel=cancel, watcher=watcher
    )


@each_sandbox
def test_a_child_gets_none_of_our_environment(tmp_path, monkeypatch, sandbox):
    monkeypatch.setenv("ICCODER_TOKEN", "canary")
    output = run(["env"], tmp_path, sandbox, Cancel()).output
    assert b"LC_ALL=C" in output and b"canary" not in output


@each_sandbox
def test_a_cancel_ends_the_child_and_its_children(tmp_path, sandbox):
    cancel, started = Cancel(), []

    def cancel_when_started(piece):
        started.extend(pid for pid in descendants(os.getpid()) if b"43.4321" in command_of(pid))
        cancel.request()

    with pytest.raises(Cancelled):
        run(["sh", "-c", "sleep 43.4321 & echo; wait"], tmp_path, sandbox, cancel, cancel_when_started)
    assert started and not any(map(command_of, started))


@each_sandbox
def test_no_child_outlives_our_sigkill(project, sandbox):
    project.write("tb.v", "module tb; reg a = 0; initial forever a = !a; endmodule\n")
    with subprocess.Popen([*AGENT, "debug", "tb.v", "tb.v", "--sandbox", sandbox], cwd=project.root) as agent:
        try:
            eventually(lambda: any(command_of(pid).split(b"\0")[0].endswith(b"/vvp") for pid in descendants(agent.pid)))
            children = descendants(agent.pid)
        finally:
            agent.kill()
    eventually(lambda: not any(map(command_of, children)))


@pytest.fixture
def worker(monkeypatch):
    monkeypatch.setenv("ICCODER_TOKEN", "canary")
    with closing(Worker(Limits())) as worker:
        yield worker


def count_signals(worker, cancel=None, dump="counter.vcd"):
    arguments = Workspace(FIXTURES / "vcd"), dump, "", ""
    return len(worker.call(named_summary.summarise_with_names, *arguments, cancel=cancel or Cancel())[1])


def test_the_worker_gets_no_token_and_outlives_an_error(worker):
    with pytest.raises(IccoderError, match="does not exist"):
        count_signals(worker, dump="absent.vcd")
    pid = worker._running[0].pid
    assert b"canary" not in Path(f"/proc/{pid}/environ").read_bytes()
    assert count_signals(worker) == 6 and worker._running[0].pid == pid


def test_a_crashed_worker_is_replaced(worker):
    assert count_signals(worker) == 6
    os.kill(worker._running[0].pid, signal.SIGKILL)
    assert count_signals(worker) == 6


class EndsItsReader:
    """Stands for input that crashes a parser every time."""

    def __reduce__(self):
        return os._exit, (1,)


def test_input_that_always_crashes_is_an_error_with_advice(worker):
    with pytest.raises(IccoderError, match=r"crashed.*--wave-reader"):
        count_signals(worker, dump=EndsItsReader())
    assert count_signals(worker) == 6


def test_a_cancel_ends_a_stuck_call_and_one_that_waits_behind_it(worker):
    count_signals(worker)
    pid = worker._running[0].pid
    os.kill(pid, signal.SIGSTOP)
    stuck, waiting = Cancel(), Cancel()
    with ThreadPoolExecutor() as pool:
        first = pool.submit(count_signals, worker, stuck)
        try:
            eventually(worker._turn.locked)
            second = pool.submit(count_signals, worker, waiting)
            waiting.request()
            assert isinstance(second.exception(30), Cancelled)
        finally:
            stuck.request()
        assert isinstance(first.exception(30), Cancelled)
    assert not command_of(pid) and count_signals(worker) == 6
