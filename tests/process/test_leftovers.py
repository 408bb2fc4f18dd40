"""What a hostile run may leave in its folder, and what we then do there."""

import os
from pathlib import Path

import pytest

from iccoder_agent.process.leftovers import UNMEASURABLE, folder_size
from iccoder_agent.sim import run, runs


def dig(folder, depth=2500):
    descriptor = os.open(folder, os.O_RDONLY)
    for _ in range(depth):
        os.mkdir("d", dir_fd=descriptor)
        parent, descriptor = descriptor, os.open("d", os.O_RDONLY, dir_fd=descriptor)
        os.close(parent)
    os.mkdir("shut", 0, dir_fd=descriptor)
    os.close(descriptor)


def swap(path, target):
    path.rename(path.with_name("aside"))
    path.symlink_to(target)


PLANTS = {
    "log link": lambda folder, cwd, file: (folder / "output.log").symlink_to(file),
    "log FIFO": lambda folder, cwd, file: os.mkfifo(folder / "output.log"),
    "log folder": lambda folder, cwd, file: (folder / "output.log/a").mkdir(parents=True),
    "dump link": lambda folder, cwd, file: swap(cwd / "dump.vcd", file),
    "mirror link": lambda folder, cwd, file: swap(folder / "work", file.parents[2]),
    "results link": lambda folder, cwd, file: (folder / "results.xml").symlink_to(file),
    "deep tree": lambda folder, cwd, file: dig(cwd),
}


@pytest.mark.parametrize("plant", PLANTS)
def test_nothing_planted_leads_us_outside(project, tmp_path, monkeypatch, plant):
    file = project.write("../outside/a/b/dump.vcd", "Icarus Verilog canary")
    (link := tmp_path / "outside/link").symlink_to(file)
    real, folders = run.run_confined, []

    def then_plant(command, *, cwd, folder, **options):
        finished = real(command, cwd=cwd, folder=folder, **options)
        PLANTS[plant](folder, cwd, file)
        folders.append(folder)
        return finished

    monkeypatch.setattr(run, "run_confined", then_plant)
    project.write("tb.v", 'module tb; initial $display("PASS"); endmodule\n')
    assert project.call("simulation", rtlPath="tb.v", tbPath="tb.v").structured["verdict"] == "pass"
    assert file.read_text() == "Icarus Verilog canary" and link.is_symlink()
    assert "PASS" in (folders[0] / "output.log").read_text()
    assert not any(map(Path.is_symlink, project.root.rglob("*")))


def test_a_tree_that_cannot_be_measured_is_pruned_and_costs_no_other_run(project):
    workspace, folders = project.workspace(), []
    for number in range(5):
        with runs.run_folder(workspace) as folder:
            folders.append(folder)
            if number == 3:
                dig(folder)
                assert folder_size(folder) == UNMEASURABLE
    assert [folder.exists() for folder in folders] == [True, True, True, False, True]


def test_a_folder_that_is_not_kept_goes_however_deep(project):
    with runs.run_folder(project.workspace(), keep=False) as folder:
        dig(folder)
    assert not folder.exists()
