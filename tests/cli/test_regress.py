import json
import os
import pty
import shlex
import signal
import subprocess
from contextlib import contextmanager, suppress
from xml.etree import ElementTree

from project import AGENT
from regressing import bench, check, constant, expects


@contextmanager
def started(project, *words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*AGENT, "regress", *words], cwd=project.root, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_an_interrupted_run_writes_its_reports(project):
    project.write("a_tb.v", check("1"))
    project.write("b_tb.v", "module tb; initial forever #1; endmodule\n")
    with started(project, "--json", "--junit", "out.xml", "--jobs", "2") as process:
        assert any("a_tb.v" in line for line in process.stderr)
        process.send_signal(signal.SIGTERM)
        report = json.loads(process.stdout.read())
        assert process.wait() == 130
    assert [test["verdict"] for test in report["tests"]] == ["pass", "not_run"]
    assert len(ElementTree.parse(project.root / "out.xml").findall(".//testcase")) == 2


def test_watch_reruns_after_a_save(project):
    project.write("tb.v", expects(1))
    project.write("core.v", constant(2))
    with started(project, "--watch", "--json", "--traces", "0") as process:
        assert not json.loads(process.stdout.readline())["passed"]
        project.write("core.v", constant(1))
        assert any(json.loads(line)["passed"] for line in process.stdout)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130


def test_the_rerun_command_runs_that_failure_alone(project):
    project.write("my tb/tb.v", check("seed != 2", "integer seed, found;", 'found = $value$plusargs("seed=%d", seed);'))
    done = project.run("regress", "--seeds", 3, "--traces", 0, "--timeout", 9)
    assert done.returncode == 1 and "2 passed, 1 failed" in done.stdout and "\x1b" not in done.stdout
    words = shlex.split(done.stdout.partition("Rerun: ")[2].splitlines()[0])
    assert words[-2:] == ["--timeout", "9"]
    assert [(test["seed"], test["verdict"]) for test in project.json(*words[1:])["tests"]] == [(2, "fail")]


def test_plan_mode_lists_but_does_not_run(project):
    project.write("tb.v", check("1"))
    assert project.run("regress", "--mode", "plan", "--list").stdout == "tb.v\n"
    done = project.run("regress", "--mode", "plan")
    assert done.returncode == 1 and "plan mode" in done.stderr and not (project.root / ".iccoder/runs").exists()


def test_a_report_never_replaces_a_source(project):
    source = project.write("tb.v", check("1"))
    assert project.run("regress", "--junit", "tb.v").returncode == 2 and source.read_text() == check("1")


def test_a_terminal_gets_a_live_count_and_no_line_for_a_pass(project):
    project.write("tb.v", bench('$display("PASS");'))
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen([*AGENT, "regress"], cwd=project.root, stdout=theirs, env={**os.environ, "TERM": "xterm"}):
        os.close(theirs)
        with open(ours, "rb", buffering=0) as screen, suppress(OSError):  # Linux ends a terminal with EIO.
            while piece := screen.read(4096):
                shown += piece
    assert b"0/1" in shown and b"1 passed" in shown and b"[1/1]" not in shown
