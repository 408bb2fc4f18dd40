import os

import pytest

from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace import atomic
from iccoder_agent.workspace.paths import Workspace


@pytest.mark.parametrize("given", ["../x", "rtl/../../x", "..\\x", "C:\\x", "~/x", "out/x", "{root}-2/x"])
def test_paths_outside_are_refused(project, tmp_path, given):
    (project.root / "out").symlink_to(tmp_path)
    with pytest.raises(IccoderError, match="outside the workspace"):
        project.workspace().resolve(given.format(root=project.root))


@pytest.mark.parametrize(
    "given", [".git/config", "a/.GIT/x", "GIT~1/x", ".env.local", ".iccoder/lock", "id_rsa", "a.pem", "link"]
)
def test_protected_names_are_refused(project, given):
    (project.root / "link").symlink_to(".env")
    with pytest.raises(IccoderError, match="protected"):
        project.workspace().resolve(given)


@pytest.mark.parametrize("given", [".iccoder/runs/1/output.log", "iccoder.toml", "config/real.toml"])
def test_read_only_paths(project, given):
    (project.root / "iccoder.toml").symlink_to("config/real.toml")
    assert project.workspace().resolve(given) in (given, "config/real.toml")
    with pytest.raises(IccoderError, match="refused"):
        project.workspace().resolve(given, write=True)


def test_valid_spellings_under_a_root_that_is_a_symlink(project, tmp_path):
    (link := tmp_path / "link").symlink_to(project.root)
    name = "rtl/id_rsa_core.v"
    spellings = [name.replace("/", "\\"), f"./tb/../{name}", f"{link}/{name}", f"{project.root}/{name}"]
    assert {Workspace(link).resolve(given, write=True) for given in spellings} == {name}


@pytest.mark.parametrize("swapped", ["rtl", "rtl/a.v"])
def test_a_symlink_swapped_in_after_the_check_leads_nowhere(project, tmp_path, swapped):
    (tmp_path / "rtl").mkdir()
    (canary := tmp_path / "rtl/a.v").write_text("canary")
    project.write("rtl/a.v", "ours")
    workspace = project.workspace()
    path = workspace.resolve("rtl/a.v", write=True)
    (project.root / swapped).rename(project.root / "moved")
    (project.root / swapped).symlink_to(tmp_path / swapped)
    with pytest.raises(IccoderError, match="symlink"):
        workspace.read_bytes(path)
    for change in (lambda: atomic.write_bytes(workspace, path, b"new"), lambda: atomic.remove(workspace, path)):
        if swapped == "rtl":
            with pytest.raises(IccoderError, match="symlink"):
                change()
        else:
            change()  # It is the link that is replaced.
    assert canary.read_text() == "canary"


def test_a_fifo_is_refused_without_waiting(project):
    os.mkfifo(project.root / "pipe")
    with pytest.raises(IccoderError, match="not an ordinary file"):
        project.workspace().read_bytes("pipe")
