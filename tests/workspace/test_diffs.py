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
    subprocess.run(["git", "apply"], input=git_patch(path, old, new).encode(), cwd=project.root, check=True)
    assert project.files() == {path: new}


def test_a_readable_diff_shows_a_new_file_and_nothing_for_no_change():
    assert readable_diff("a.v", None, "x\n") == "--- /dev/null\n+++ b/a.v\n@@ -0,0 +1 @@\n+x\n"
    assert readable_diff("a.v", "x\n", "x\n") == ""
