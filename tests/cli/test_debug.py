import asyncio
import json
import os
import pty
import select
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from project import AGENT, DEMO

from iccoder_agent.cli.debug import apply_fix
from iccoder_agent.cli.outputs import REPORT, OutputFile
from iccoder_agent.errors import UsageError
from iccoder_agent.handlers.person import Nobody
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.trace.result import Fix
from iccoder_agent.workspace.tasks import Task

DEBUG = ("debug", "rtl", "tb/tb_stopwatch.v")


def test_debug_draws_the_failure_and_wave_draws_a_window(project, tmp_path):
    project.copy(DEMO)
    before, saved = project.files(), tmp_path / "elsewhere/failure.gtkw"
    done = project.run(*DEBUG, "--gtkw", saved)
    assert (done.returncode, project.files()) == (1, before)
    assert "▲01" in done.stdout and "\x1b" not in done.stdout
    assert "tb_stopwatch.seconds[7:0]\n" in saved.read_text() and " 70000 -1" in saved.read_text()

    words = ("wave", saved.read_text().split('"')[1], "tb_stopwatch.seconds", "--from", "60ns", "--to", "80ns")
    assert "seconds 00────" in project.run(*words).stdout
    assert project.json(*words, "--gtkw", saved)["signals"][0]["width"] == 8
    assert "[timestart] 60000" in saved.read_text()


def test_apply_is_one_change_that_undo_takes_back(project):
    project.copy(DEMO)
    before = project.files()
    done = project.run(*DEBUG, "--apply", "--json", "--budget", "20")
    assert (done.returncode, json.loads(done.stdout)["applied"]) == (0, True)
    assert project.run(*DEBUG).returncode == 0
    project.run("undo")
    assert project.files() == before


def test_a_fix_in_two_files_is_applied_whole_or_not_at_all(project):
    project.write("a.v", "a"), project.write("b.v", "b")
    with closing(Toolbox(project.workspace(), "auto", Task("test"))) as toolbox:
        toolbox.context().editor.read("b.v")
        project.write("b.v", "newer")
        refusal = asyncio.run(apply_fix(toolbox, Fix("a.v", 1, "", "", "", {"a.v": "A", "b.v": "B"}), Nobody()))
    assert "b.v" in refusal
    assert project.files() == {"a.v": b"a", "b.v": b"newer"}


def test_ctrl_c_prints_the_best_so_far_and_applies_nothing(project):
    project.copy(DEMO)
    bench = (DEMO / "tb/tb_stopwatch.v").read_text()  # Once the design is right, this run is very long.
    project.write("tb/tb_stopwatch.v", bench.replace("cycle < 900", "cycle < 900000000"))
    before, (screen, terminal) = project.files(), pty.openpty()
    words, env = [*AGENT, *DEBUG, "--apply", "--json"], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(words, cwd=project.root, env=env, stdout=subprocess.PIPE, stderr=terminal) as process:
        assert select.select([screen], [], [], 120)[0], "No progress bar."
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate(timeout=120)[0])
    os.close(screen), os.close(terminal)
    assert (process.returncode, result["applied"], project.files()) == (130, False, before)
    assert result["suspects"]


@pytest.mark.parametrize("name", ["top.v", "new.SV", "link.html", "data.hex", "."])
def test_an_output_never_replaces_a_source(project, name):
    (project.root / "link.html").symlink_to(project.write("top.v", "module top; endmodule"))
    project.write("data.hex", "00")
    with pytest.raises(UsageError, match=r"failure\.html"):
        OutputFile(REPORT, str(project.root / name))


def test_the_demo_ends_with_a_fix_and_its_report(project):
    done = project.run("demo", env=os.environ | {"TMPDIR": str(project.root)})
    fix, report = done.stdout.splitlines()[-2:]
    assert (done.returncode, fix) == (0, "Verified fix: rtl/bcd_digit.v:14")
    assert 'id="fixes"' in Path(report.removeprefix("Report: ")).read_text()
