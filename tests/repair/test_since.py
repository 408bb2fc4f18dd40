"""`debug --since`, in real repositories."""

import subprocess

import pytest
from stopwatch import BENCH, DIGIT, TOP, install, places, swap

DEBUG = ("debug", "rtl", BENCH, "--since")


def commit(root):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "works"]):
        subprocess.run(["git", *words], cwd=root, check=True)


def harmless_changes(project):
    swap(project, TOP, "{tens, ones}", "{tens[3:0], ones[3:0]}")
    swap(project, DIGIT, "module ", "// 一位数\nmodule ")


@pytest.mark.parametrize("is_subfolder", [False, True])
def test_the_change_that_broke_the_test_comes_first_with_where_the_runs_part(project, is_subfolder):
    install(project)
    commit(project.root.parent if is_subfolder else project.root)
    harmless_changes(project)
    place = swap(project, TOP, ".MAX(5)", ".MAX(6)")
    before, found = project.files(), project.json(*DEBUG, "HEAD")
    assert places(found["suspects"])[0] == place and "changed since HEAD" in found["suspects"][0]["reason"]
    assert found["notes"][0] == "Taking back 1 of the design's 2 changes since HEAD makes the test pass."
    assert "first differ at" in found["notes"][1] and "u_tens" in found["notes"][1]
    assert project.files() == before and not found["weakEvidence"]


def test_the_fix_takes_back_only_the_changes_that_it_needs_in_the_files_own_encoding(project):
    install(project)
    project.write(DIGIT, (project.root / DIGIT).read_text("utf-8").replace("\n", " // 进位\r\n").encode("gbk"))
    commit(project.root)
    swap(project, TOP, "{tens, ones}", "{tens[3:0], ones[3:0]}")
    wanted = project.files()
    swap(project, TOP, ".MAX(5)", ".MAX(6)")
    project.write(DIGIT, wanted[DIGIT].replace(b"step && at_max", b"step ^ (at_max ? value[0] : ~clk)"))
    found = project.json(*DEBUG, "HEAD", "--apply")
    assert found["applied"] and found["fixes"][0]["confidence"] == "high"
    assert project.files() == wanted


@pytest.mark.parametrize(
    ("then", "now", "note"),
    [
        ([(DIGIT, "step && at_max", "step")], [(TOP, "{tens, ones}", "{ones, tens}")], "the verdict is 'fail'"),
        ([], [(BENCH, "errors == 0", "errors == 1")], f"the cause may be in {BENCH}"),
    ],
    ids=["it failed then too", "only the testbench changed"],
)
def test_a_revision_that_explains_nothing_is_called_that(project, then, now, note):
    install(project, *then)
    commit(project.root)
    for change in now:
        swap(project, *change)
    found = project.json(*DEBUG, "HEAD")
    assert note in found["notes"][0] and "taken back" not in found["suspects"][0]["reason"]


@pytest.mark.parametrize("revision", ["v9", "--output=x", "HEAD; touch x"])
def test_an_unknown_revision_is_refused_before_anything_runs(project, revision):
    install(project)
    commit(project.root)
    before, done = project.files(), project.run("debug", "rtl", BENCH, f"--since={revision}")
    assert done.returncode == 1 and "name a commit, tag or branch" in done.stdout + done.stderr
    assert project.files() == before and not list(project.root.glob(".iccoder/runs/*"))
