import pytest

from iccoder_agent.workspace.settings import Limits, Settings

KEY = "-----BEGIN EXAMPLE PRIVATE KEY-----\n"
LONG = "".join(f"wire w{n};\n" for n in range(20))


def test_read_and_write_keep_a_gbk_file_as_it_was_saved(project):
    project.write("源 码/a.v", "// 计数\r\nwire a;\r\n".encode("gbk"))
    text = project.call("file_read", path="源 码\\a.v").text
    assert text == "// 计数\nwire a;\n"
    assert not project.call("file_write", path="源 码/a.v", content=text + "// 新行\n").is_error
    assert project.files() == {"源 码/a.v": "// 计数\r\nwire a;\r\n// 新行\r\n".encode("gbk")}


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("file_read", {"path": "absent.v"}, "does not exist"),
        ("file_read", {"path": "rtl"}, "is a folder"),
        ("file_read", {"path": "deploy"}, "private key"),
        ("file_read", {"path": "big.v"}, "1 KiB (--max-file)"),
        ("file_read", {"path": "a\0b"}, "no file name can"),
        ("file_write", {"path": "new.v", "content": "x" * 2000}, "1 KiB (--max-file)"),
        ("file_write", {"path": "new", "content": KEY}, "private keys"),
        ("file_write", {"path": "rtl/a.v", "content": "wire w0;\n// 其余代码不变\n"}, "send its complete text"),
        ("file_write", {"path": "rtl/a.v/b.v", "content": "x"}, "not a folder"),
        ("file_write", {"path": "locked.v", "content": "x"}, "read-only"),
        ("file_delete", {"path": "rtl"}, "single files only"),
        ("file_delete", {"path": "link.v"}, "symlink"),
        ("file_list", {"path": "rtl/a.v"}, "is a file"),
        ("knowledge_save", {"data": "[" + "1," * 600 + "1]"}, "1 KiB (--max-file)"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(project, tool, arguments, cause):
    for name, content in {"rtl/a.v": LONG, "deploy": KEY, "big.v": "x" * 2000}.items():
        project.write(name, content)
    project.write("locked.v", "locked").chmod(0o444)
    (project.root / "link.v").symlink_to("rtl/a.v")
    before = project.files()
    result = project.call(tool, Settings(limits=Limits(max_file=1024)), **arguments)
    assert result.is_error and cause in result.text
    assert project.files() == before


@pytest.mark.parametrize(
    ("extension", "expected"), [("", ["a.V", "b/c.sv", "d.txt"]), (".v", ["a.V"]), ("v, *.sv", ["a.V", "b/c.sv"])]
)
def test_listing(project, tmp_path, extension, expected):
    for name in ("d.txt", "b/c.sv", "a.V", ".git/e.v", ".env", "obj_dir/f.v", "../outside.v"):
        project.write(name, "")
    (project.root / "link.v").symlink_to(tmp_path / "outside.v")
    assert project.call("file_list", extension=extension).structured == {"files": expected}


def test_knowledge_is_kept_byte_for_byte_with_its_previous_version(project):
    assert project.call("knowledge_load").text == "{}"
    first, second = '{"模块":  1.50}\r\n', "[" + "9" * 5000 + "]"
    for data in (first, second):
        project.call("knowledge_save", data=data)
        assert project.call("knowledge_load").text == data
    for invalid in ("{", "", "NaN"):
        assert "not valid JSON" in project.call("knowledge_save", data=invalid).text
    assert (project.root / ".iccoder/knowledge.json").read_bytes() == second.encode()
    assert (project.root / ".iccoder/knowledge.json.bak").read_bytes() == first.encode()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "gbk"])
@pytest.mark.parametrize("data", ['{"name": "计数器"}', '{"name": "counter"}'])
def test_knowledge_saved_by_an_editor_is_read(project, encoding, data):
    project.write(".iccoder/knowledge.json", data.encode(encoding))
    assert project.call("knowledge_load").text == data
