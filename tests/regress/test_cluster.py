"""Against a real scheduler and worker processes on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from distributed import Client
from project import AGENT, REPOSITORY

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.errors import Cancelled, EnvironmentFault, UsageError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.regress import cluster as cluster_module
from iccoder_agent.regress import parcels
from iccoder_agent.regress.cluster import ClusterExecutor
from iccoder_agent.regress.local import LocalExecutor
from iccoder_agent.sim.case import Job, TestCase

PASSES, HANGS = '$display("PASS");', "forever #1;"
CHECKS_MEMORY = 'if (m[0] === 8\'h5a) $display("PASS"); else $display("FAIL");'


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.05)
    return value


class Cluster:
    def __init__(self, folder, **env):
        self.folder, self.processes = folder, []
        record = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", record, **env)
        until(lambda: record.exists() and record.read_text().rstrip().endswith("}"))
        self.address = json.loads(record.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def _start(self, role, *words, **env):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *local, *words]
        env = {**os.environ, "PYTHONPATH": str(REPOSITORY), **env}
        with (self.folder / "log").open("ab") as log:
            self.processes.append(subprocess.Popen(command, cwd=self.folder, env=env, stdout=log, stderr=log))
        return self.processes[-1]

    def add_worker(self, **env):
        before = set(self.client.nthreads())
        words = [self.address, "--nthreads", "1", "--no-nanny", "--local-directory", self.folder / "scratch"]
        process = self._start("worker", *words, **env)
        until(lambda: set(self.client.nthreads()) - before)
        return process

    def kill(self, worker):
        before = len(self.client.nthreads())
        worker.kill()
        until(lambda: len(self.client.nthreads()) < before)

    def stop(self):
        self.client.close(timeout=30)
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    started = Cluster(tmp_path_factory.mktemp("cluster"))
    yield started
    started.stop()


@pytest.fixture
def cluster(scheduler):
    """With no workers."""
    yield scheduler
    for worker in scheduler.processes[1:]:
        worker.kill()
    until(lambda: not scheduler.client.nthreads())


def job(project, name, body, seeds=(None,), **fields):
    bench = f"tb/{name}.v"
    project.write(
        bench, f"module {name}; reg [7:0] m[0:0]; reg [255:0] s; integer n;\ninitial begin {body} end endmodule\n"
    )
    return Job(TestCase(name, gather(Index(project.workspace()), bench, bench), **fields), seeds)


def run(project, address, jobs, cancel=None, **options):
    return list(ClusterExecutor(address, project.workspace(), **options).run(jobs, cancel or Cancel()))


def simulators(worker):
    """The ids of its running vvp processes."""
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            name, _, rest = path.read_text().rpartition(")")
            if name.endswith("(vvp") and int(rest.split()[1]) == worker.pid:
                found.append(path.parent.name)
    return found


@contextmanager
def in_background(project, address, jobs, **options):
    cancel = Cancel()
    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(run, project, address, jobs, cancel, **options), cancel
        finally:
            cancel.request()


def test_results_are_those_of_a_local_run_with_no_shared_files(project, cluster, monkeypatch):
    cluster.add_worker()
    for name in ("data/a.hex", "tb/beside.hex", "data/数据.hex", "data/n3.hex", ".env.hex"):
        project.write(name, "5a\n")
    (project.root / "link.hex").symlink_to("data/a.hex")
    (project.root / "empty").mkdir()
    outside = project.write("../outside.hex", "5a\n")
    names = ["data/a.hex", "beside.hex", "../data/a.hex", "data/数据.hex", "link.hex", "no.hex", ".env.hex", outside]
    jobs = [job(project, f"t{i}", f'$readmemh("{name}", m); {CHECKS_MEMORY}') for i, name in enumerate(names)]
    jobs += [
        job(project, "reads", f'$sformat(s, "data/n%0d.hex", 3); $readmemh(s, m); {CHECKS_MEMORY}'),
        job(project, "writes", f'$sformat(s, "empty/%0d.log", 3); n = $fopen(s, "w"); if (n) {PASSES}'),
        job(project, "seeded", f'if ($value$plusargs("seed=%d", n) && n != 2) {PASSES}', seeds=(1, 2, 3, 4, 5, 6)),
        job(project, "broken", "nothing = 1;"),
    ]
    local = {(it.job, it.seed): it for it in LocalExecutor(project.workspace()).run(jobs, Cancel())}
    remote = {(it.job, it.seed): it for it in run(project, cluster.address, jobs)}
    assert {key: it.verdict for key, it in remote.items()} == {key: it.verdict for key, it in local.items()}
    assert [remote[it.case.name, None].verdict for it in jobs[:10]] == ["pass"] * 5 + ["fail"] * 3 + ["pass"] * 2
    assert remote["t0", None].data == local["t0", None].data != {}
    assert not list((cluster.folder / "scratch").rglob("iccoder-*"))

    monkeypatch.setattr(cluster_module, "simulators_stamp", lambda: "other simulators")
    assert [(it.verdict, it.data) for it in run(project, cluster.address, jobs[:1])] == [("pass", None)]

    monkeypatch.setattr(parcels, "LARGEST_PARCEL", 2)
    absolute = job(project, "absolute", f'$readmemh("{project.root}/data/a.hex", m); {CHECKS_MEMORY}')
    reasons = {it.job: it.reason for it in run(project, cluster.address, [jobs[0], absolute]) if it.verdict == "error"}
    assert "too much to send" in reasons["t0"] and "name it from the workspace's root" in reasons["absolute"]


def test_each_test_is_reported_once_when_a_worker_is_killed(project, cluster):
    workers = [cluster.add_worker(), cluster.add_worker()]
    project.write("a.hex", "5a\n")
    reads = f'$readmemh("a.hex", m); repeat (1000000) #1; {CHECKS_MEMORY}'
    jobs = [job(project, f"t{number}", reads, seeds=(1, 2, 3)) for number in range(8)]
    results = ClusterExecutor(cluster.address, project.workspace()).run(jobs, Cancel())
    found = [next(results)]
    until(lambda: simulators(workers[0]) or simulators(workers[1]))
    cluster.kill(max(workers, key=simulators))
    found += results
    assert sorted((it.job, it.seed, it.verdict) for it in found) == [
        (it.case.name, n, "pass") for it in jobs for n in it.seeds
    ]


def test_a_cancel_stops_the_simulator_and_losing_every_worker_gives_errors(project, cluster):
    worker = cluster.add_worker()
    jobs = [job(project, name, HANGS, timeout=600) for name in ("a", "b")]
    with in_background(project, cluster.address, jobs) as (running, cancel):
        until(lambda: simulators(worker))
        cancel.request()
        assert isinstance(running.exception(60), Cancelled)
    assert [it.verdict for it in run(project, cluster.address, [job(project, "next", PASSES)])] == ["pass"]
    assert not simulators(worker)
    with in_background(project, cluster.address, jobs, patience=2) as (running, _):
        until(lambda: simulators(worker))
        cluster.kill(worker)
        found = running.result(60)
    assert sorted(it.job for it in found if it.verdict == "error" and "no worker" in it.reason) == ["a", "b"]


def test_the_command_caches_and_leaves_no_simulator_behind(project, cluster):
    worker = cluster.add_worker()
    project.write("a.hex", "5a\n")
    job(project, "a_tb", f'$readmemh("a.hex", m); {CHECKS_MEMORY}')
    for cached in (False, True):
        (test,) = project.json("regress", "--cluster", cluster.address)["tests"]
        assert (test["verdict"], test["cached"]) == ("pass", cached)
    job(project, "b_tb", HANGS)
    for number, status in ((signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)):
        command = [*AGENT, "regress", "--cluster", cluster.address, "--junit", "out.xml", "--timeout", "600"]
        with subprocess.Popen([*command, "b_tb"], cwd=project.root, stderr=subprocess.PIPE) as client:
            try:
                until(lambda: simulators(worker))
            finally:
                client.send_signal(number)
            assert b"Traceback" not in client.communicate(timeout=60)[1] and client.returncode == status
        until(lambda: not simulators(worker))
    assert '<error type="not_run"' in (project.root / "out.xml").read_text("utf-8")


def test_losing_the_scheduler_gives_errors(project, tmp_path):
    own = Cluster(tmp_path)
    try:
        worker = own.add_worker()
        own.client.close()
        with in_background(project, own.address, [job(project, "a", HANGS)], patience=2) as (running, _):
            until(lambda: simulators(worker))
            own.scheduler.kill()
            assert [(it.job, it.verdict) for it in running.result(100)] == [("a", "error")]
    finally:
        own.stop()


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("icarus", "Icarus Verilog is not installed"),
        ("changed", "install the same on both"),
        ("absent", "install iccoder-agent there"),
    ],
)
def test_an_unfit_worker_is_named(project, cluster, tmp_path, fault, words):
    package = tmp_path / "other/iccoder_agent"
    shutil.copytree(REPOSITORY / "iccoder_agent", package, ignore=shutil.ignore_patterns("__pycache__"))
    if fault == "changed":
        (package / "added.py").write_text("pass\n")
    elif fault == "absent":
        shutil.rmtree(package / "regress")
    hidden = {"PATH": str(tmp_path), "XDG_DATA_HOME": str(tmp_path)} if fault == "icarus" else {}
    cluster.add_worker(PYTHONPATH=str(package.parent), **hidden)
    with pytest.raises(EnvironmentFault, match=rf"worker tcp://127\.0\.0\.1:\d+ cannot run tests.*{words}"):
        run(project, cluster.address, [job(project, "a", PASSES)])


def test_a_scheduler_without_our_package_is_explained(project, tmp_path):
    (tmp_path / "other/iccoder_agent").mkdir(parents=True)
    (tmp_path / "other/iccoder_agent/__init__.py").touch()  # It hides the installed one.
    own = Cluster(tmp_path, PYTHONPATH=str(tmp_path / "other"))
    try:
        own.add_worker()
        with pytest.raises(EnvironmentFault, match=r"scheduler cannot load our tasks .*install iccoder-agent there"):
            run(project, own.address, [job(project, "a", PASSES)])
    finally:
        own.stop()


def test_no_workers_no_scheduler_and_no_dask_are_explained(project, cluster, monkeypatch):
    jobs = [job(project, "a", PASSES)]
    with pytest.raises(EnvironmentFault, match=r"no worker .* `dask worker tcp://"):
        run(project, cluster.address, jobs, patience=2)
    with socket.socket() as closed, pytest.raises(EnvironmentFault, match="Cannot reach a Dask scheduler"):
        closed.bind(("127.0.0.1", 0))
        run(project, f"tcp://127.0.0.1:{closed.getsockname()[1]}", jobs, patience=0.3)
    for address in ("", "nonsense://x"):
        with pytest.raises(UsageError, match="tcp://scheduler:8786"):
            run(project, address, jobs)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(EnvironmentFault, match=r"\[cluster\]"):
        run(project, cluster.address, jobs)
