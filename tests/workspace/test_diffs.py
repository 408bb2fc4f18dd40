import os
import subprocess

import pytest

from iccoder_agent.workspace.diffs import git_patch, readable_diff

OLD = "// 计数器\nmodule a;\n  wire b;\n  wire c; // 进位\nendmodule"


@pytest.mark.parametrize("path", ["a.v", "我的 设计/计数器 v2.v", '源码/a"b.v', "源码/模块.v"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
def test_git_apply_gives_the_exact_bytes(project, path, encoding, newline):
    old, new = (text.replace("\n", newline).encode(encoding) for text in (OLD, OLD.replace("wire b", "reg b")))
    project.write(path, old)
    subprocess.run(
        ["git", "apply"], input=git_patch(path, old, new, project.root).encode(), cwd=project.root, check=True
    )
    assert project.files() == {path: new}


@pytest.mark.parametrize("folder", [".", "hw", "硬件 部分/ip", os.fsdecode("硬件".encode("gbk"))])
def test_a_patch_of_text_and_binary_parts_applies_in_any_folder_of_a_repository(project, folder):
    subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    root, patch, expected = project.root / folder, "", {}
    for encoding in ("gbk", "utf-8", "utf-16"):
        old, new = OLD.encode(encoding), OLD.replace("wire b", "reg b").encode(encoding)
        expected[project.write(f"{folder}/rtl/{encoding}.v", old)] = new
        patch += git_patch(f"rtl/{encoding}.v", old, new, root)
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=root, check=True)
    assert {path: path.read_bytes() for path in expected} == expected


def test_a_readable_diff_shows_a_new_file_and_nothing_for_no_change():
    assert readable_diff("a.v", None, "x\n") == "--- /dev/null\n+++ b/a.v\n@@ -0,0 +1 @@\n+x\n"
    assert readable_diff("a.v", "x\n", "x\n") == ""
