import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace.replacing import replace_piece
from iccoder_agent.workspace.settings import Limits, Settings

TEXT = "module a;\n\twire x = 1'b0;\n\twire y = 1'b0;\nendmodule\n"


def as_task(project, tool, **arguments):
    return json.loads(project.run("call", tool, json.dumps(arguments), "--task", "t").stdout)


@pytest.mark.parametrize(("encoding", "mark"), [("gbk", ""), ("utf-8", "\ufeff"), ("utf-16-le", "\ufeff")])
def test_an_edit_keeps_the_files_form_and_can_be_undone(project, encoding, mark):
    before = f"{mark}// 计数\r\nwire a;\r\nwire b;".encode(encoding)
    path = project.write("a.v", before)
    edited = project.call("file_edit", path="a.v", oldText="计数\r\nwire a;\n", newText="计数器\nwire a, c;\n// 新\n")
    assert edited.structured == {"lines": [1]}
    assert path.read_bytes() == f"{mark}// 计数器\r\nwire a, c;\r\n// 新\r\nwire b;".encode(encoding)
    assert project.run("undo").returncode == 0 and path.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"oldText": "1'b0"}, "2 times, at lines 2, 3"),
        ({"oldText": "    wire y = 1'b0;"}, "line 3, and differs only in spaces, tabs or line breaks:\n\twire y"),
        ({"oldText": "wire x = 1'b1;"}, "starts at line 2:\n\twire x = 1'b0;"),
        ({"oldText": "always @*"}, "file_search"),
        ({"oldText": ""}, "oldText"),
        ({"oldText": "a;", "newText": "a;"}, "the same"),
        ({"oldText": TEXT, "newText": "// rest unchanged\n"}, "stands in for"),
        ({"oldText": "e", "newText": "e" * 500, "replaceAll": True}, "--max-file"),
        ({"oldText": "a", "path": "absent.v"}, "does not exist"),
        ({"oldText": "a", "path": "locked.v"}, "read-only"),
        ({"oldText": "d", "path": "iccoder.toml"}, "refused"),
    ],
)
def test_a_refused_edit_says_why_and_changes_nothing(project, arguments, cause):
    project.write("a.v", TEXT)
    project.write("iccoder.toml", "[design]\n")
    project.write("locked.v", "a").chmod(0o444)
    before = project.files()
    result = project.call(
        "file_edit", Settings(limits=Limits(max_file=1024)), **{"path": "a.v", "newText": "z"} | arguments
    )
    assert result.is_error and cause in result.text and project.files() == before


@settings(derandomize=True, max_examples=300, deadline=None)
@given(*(st.text("ab\n", min_size=least, max_size=most) for least, most in ((0, 12), (1, 3), (0, 3))))
def test_a_piece_is_replaced_only_where_it_is_unique(text, old, new):
    places = [at for at in range(len(text)) if text.startswith(old, at)]
    if len(places) == 1:
        assert replace_piece(text, old, new, "a", everywhere=False) == (
            text.replace(old, new),
            [text[: places[0]].count("\n") + 1],
        )
    else:
        with pytest.raises(IccoderError):
            replace_piece(text, old, new, "a", everywhere=False)


def test_reading_a_part_lets_a_task_edit_a_changed_file_but_not_replace_it(project):
    path = project.write("a.v", TEXT)
    as_task(project, "file_read", path="a.v")
    path.write_text(TEXT + "// mine\n")
    change = {"path": "a.v", "oldText": "wire x", "newText": "wire z"}
    assert "changed on disk" in as_task(project, "file_edit", **change)["content"][0]["text"]
    as_task(project, "file_read", path="a.v", startLine=2, lineCount=1)
    assert not as_task(project, "file_edit", **change)["isError"]
    assert as_task(project, "file_write", path="a.v", content=TEXT)["isError"] and "// mine" in path.read_text()
    as_task(project, "file_read", path="a.v")
    assert not as_task(project, "file_write", path="a.v", content=TEXT)["isError"]


def test_ranges_of_lines(project):
    project.write("a.v", "one\r\ntwo\x0c\r\nthree")
    assert project.call("file_read", path="a.v", startLine=2, lineCount=1).text == "two\x0c\n"
    rest = project.call("file_read", path="a.v", startLine=3, lineCount=9)
    assert (rest.text, rest.structured) == ("three", {"totalLines": 3})
    assert "has 3 lines" in project.call("file_read", path="a.v", startLine=4).text


def test_search_names_what_it_leaves_out(project):
    project.write("rtl/a.v", "\r\n  // 针 needle\r\n".encode("gbk"))
    project.write("long.txt", "x" * 900 + "needle" + "y" * 900)
    for name, content in {".env": "needle", "a.bin": b"\0needle\0\1", "a.vcd": "needle"}.items():
        project.write(name, content)
    found = project.call("file_search", pattern=r"^\s*// 针|needle")
    assert [(it["file"], it["line"]) for it in found.structured["matches"]] == [("long.txt", 1), ("rtl/a.v", 2)]
    assert "xneedley" in found.text and len(found.text) < 400
    assert found.structured["notes"] == ["Not searched (binary): a.bin.", "Not searched (dumps): a.vcd."]
    assert project.call("file_search", pattern="needle", path="a.vcd").structured["total"] == 1


def test_search_counts_all_and_can_span_lines(project):
    project.write("a.v", "a\nb\n" * 300)
    found = project.call("file_search", pattern=r"b\na").structured
    assert (found["total"], len(found["matches"]), found["matches"][1]["line"]) == (299, 200, 4)


@pytest.mark.parametrize(("pattern", "cause"), [("(a|aa)+$", "was stopped"), ("mem[", "not a regular expression")])
def test_a_slow_or_broken_pattern_is_explained(project, pattern, cause):
    project.write("a.v", "a" * 90 + "!")
    result = project.call("file_search", pattern=pattern)
    assert result.is_error and cause in result.text
