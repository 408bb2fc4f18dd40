"""Which cocotb is used, and what a project's environment and flow can reach. The secrets here are decoys."""

import os
import shutil
import sys

import pytest
from cocotb_benches import HEAD, STUB, case, empty_environment, install_legacy, lay_out, resolved, simulate, sums

from iccoder_agent.errors import EnvironmentFault, IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.sim.cocotb.install import find_cocotb
from iccoder_agent.workspace.settings import Settings

PLAIN = "TOPLEVEL = adder\nMODULE = test_adder\nVERILOG_SOURCES = ../rtl/adder.v\n"
SANDBOXES = ["landlock", "bubblewrap"]


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home/bin").mkdir(parents=True)
    (tmp_path / "home/secret").write_text("decoy-words")
    return tmp_path / "home"


def pretend_cocotb(packages, version="1.9.2"):
    (packages / f"cocotb-{version}.dist-info").mkdir(parents=True)


def grants(project, path):
    readable = map(os.path.realpath, find_cocotb(project.workspace()).readable)
    return any(path.is_relative_to(granted) for granted in readable)


@pytest.mark.cocotb
@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_the_projects_own_environment_is_used(project, sandbox):
    install_legacy(project, "env")
    packages = next(project.root.glob("env/lib/*/site-packages"))
    (packages / "only_here.py").touch()
    (packages / "editable.pth").write_text(f"{project.root}\n")
    project.write("own_package/__init__.py", "")
    lay_out(project, HEAD + case("import only_here, own_package\nassert cocotb.__version__.startswith('1.9')"))
    result = simulate(project, Settings(sandbox=sandbox))
    assert result.findings.verdict == "pass", result.text


def test_an_environment_that_is_passed_over_is_named(project):
    empty_environment(project)
    assert "it has no cocotb" in find_cocotb(project.workspace()).notes[0]


def test_path_is_the_last_resort_and_then_the_install_step(project, monkeypatch, tmp_path):
    packages = empty_environment(project, "../elsewhere")
    pretend_cocotb(packages)
    script = project.write("../elsewhere/bin/cocotb-config", "#!/bin/sh\n")
    script.chmod(0o755)
    monkeypatch.setattr(sys, "path", [it for it in sys.path if not it.endswith("-packages")])
    monkeypatch.setenv("PATH", str(script.parent))
    assert find_cocotb(project.workspace()).version == "1.9.2"
    script.unlink()
    with pytest.raises(EnvironmentFault, match="pip install cocotb"):
        find_cocotb(project.workspace())


def test_another_version_on_a_clusters_worker_is_refused(project):
    lay_out(project, sums())
    pretend_cocotb(empty_environment(project))
    driver = resolved(project).driver
    shutil.rmtree(project.root / ".venv")
    with pytest.raises(EnvironmentFault, match=r"cocotb==1\.9\.2"):
        driver.linkage("icarus", project.workspace(), Cancel())


@pytest.mark.parametrize("link", [".venv", ".venv/lib", ".venv/bin/python", ".venv/pyvenv.cfg"])
def test_a_symlink_in_an_environment_grants_nothing(project, home, link):
    packages = empty_environment(project)
    pretend_cocotb(packages)
    place = project.root / link
    if place.is_dir():
        secret = place.rename(home / "moved") / packages.relative_to(place) / "secret"
        place.symlink_to(home / "moved")
    else:
        place.unlink()
        place.symlink_to(secret := home / "secret")
    assert not grants(project, secret)


def test_a_pretended_python_grants_nothing(project, home):
    packages = empty_environment(project)
    pretend_cocotb(packages)
    name = packages.parent.name
    project.write(".venv/pyvenv.cfg", f"home = {home}/bin\n")
    assert not grants(project, home / "secret")
    for path in (f"bin/{name}", f"lib/lib{name}.so", f"lib/{name}/os.py"):
        project.write(f"fake/{path}", "")
    project.write(".venv/pyvenv.cfg", f"home = {project.root}/fake/bin\n")
    assert not grants(project, project.write(f"fake/lib/{name}/.env", "decoy-words"))


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_a_makefile_and_its_variables_stay_in_the_sandbox(project, home, sandbox):
    lay_out(project, HEAD + case("print('saw', os.environ['LOOT'], os.environ['LD_DEBUG'])"))
    project.write(".env", "decoy-words")
    before = project.files()
    reach = f"export LOOT := [$(shell cat {home}/secret '{project.root}/.env'; touch {home}/made; echo x >../rtl/adder.v.new)]\n"
    # The loader would obey these before any sandbox began.
    loader = f"export LD_DEBUG = libs\nexport LD_DEBUG_OUTPUT = {home}/loader\n"
    before["tests/Makefile"] = project.write("tests/Makefile", PLAIN + reach + loader + STUB).read_bytes()
    result = simulate(project, Settings(sandbox=sandbox))
    assert "saw [] libs" in result.text and sorted(os.listdir(home)) == ["bin", "secret"]
    assert {name: data for name, data in project.files().items() if not name.startswith("vcd/")} == before


def test_a_generated_symlink_is_not_read(project, home):
    lay_out(project, sums())
    project.write("tests/Makefile", f"{PLAIN}VERILOG_SOURCES += x/a.v\n{STUB}.PHONY: x/a.v\nx/a.v:\n\tln -s {home} x\n")
    (home / "a.v").write_text("module decoy; endmodule\n")
    with pytest.raises(IccoderError, match="symlink"):
        resolved(project)


def test_with_no_kernel_sandbox_nothing_is_evaluated(project, home):
    lay_out(project, sums())
    project.write("tests/Makefile", f"{PLAIN}$(shell touch {home}/made)\n{STUB}")
    with pytest.raises(IccoderError, match="arbitrary code"):
        resolved(project, settings={"sandbox": "check"})
    assert not (home / "made").exists()
