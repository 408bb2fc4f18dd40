"""The ways of installing the product. Building fetches the build backend from the package index."""

import os
import shutil
import subprocess
import sys

import pytest
from project import REPOSITORY


def run(*command, **options):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", source / "dist", source)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "All"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_install_runs_the_demo_outside_the_checkout(tmp_path, package):
    source, target = tmp_path / "source", tmp_path / "target"
    shutil.copytree(
        REPOSITORY / "iccoder_agent", source / "iccoder_agent", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(REPOSITORY / name, source)
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", target, package(source))
    shutil.rmtree(source)
    there = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target), "TMPDIR": str(tmp_path)}}
    assert str(target) in run(sys.executable, "-c", "import iccoder_agent; print(iccoder_agent.__file__)", **there)
    assert "bcd_digit.v" in run(sys.executable, target / "bin/iccoder-agent", "demo", **there)


@pytest.mark.parametrize(
    ("manager", "step"), [("dnf", "`sudo dnf install iverilog"), ("other", "conda-forge iverilog")]
)
def test_setup_names_the_step_where_there_is_no_apt(tmp_path, manager, step):
    for name in ("dirname", "sed"):
        (tmp_path / name).symlink_to(shutil.which(name))
    for name, says in (("uname", "Linux"), (manager, "")):
        (tmp_path / name).write_text(f"#!/bin/sh\necho {says}\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": str(tmp_path), "HOME": str(tmp_path), "PYTHON": sys.executable}
    done = subprocess.run(["/bin/sh", REPOSITORY / "tools/setup.sh", "demo"], env=env, capture_output=True, text=True)
    assert done.returncode == 3 and step in done.stderr
