import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace.text import decode, encode_like

SOURCE = "// 计数器模块\nmodule a;\n  wire b;\nendmodule\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16", "utf-16-be", "utf-16-le", "utf-32"])
def test_an_edit_keeps_the_form(encoding, newline):
    edited = SOURCE.replace("wire b;", "wire c; // 进位\n  wire d;")
    old, new = (text.replace("\n", newline).encode(encoding) for text in (SOURCE, edited))
    assert decode(old, "a.v") == SOURCE
    assert encode_like(edited, old, "a.v") == new


def test_untouched_lines_keep_their_bytes_in_a_file_of_mixed_forms():
    old = (
        "// 时钟分频\r\n".encode("gbk") + "// 复位信号\n".encode() + "// 被截断的注释".encode("gbk")[:-1] + b"\r\nx\r\n"
    )
    text = decode(old, "a.v")
    assert text.startswith("// 时钟分频\n// 复位信号\n// 被截断的注")
    assert encode_like(text.replace("x\n", "y\n"), old, "a.v") == old.replace(b"x\r\n", b"y\r\n")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("ab\r\n", max_size=10), st.text("ab\n", max_size=10), st.sampled_from(["utf-8", "utf-16"]))
def test_what_is_written_is_what_is_read_whatever_the_old_line_ends(old, new, encoding):
    assert decode(encode_like(new, old.encode(encoding), "a.v"), "a.v") == new


def test_text_that_the_encoding_cannot_hold_is_refused():
    with pytest.raises(IccoderError, match=r"latin-1, which cannot hold .*U\+4E2D"):
        encode_like("// 中\n", b"// caf\xe9 \n", "a.v")
    with pytest.raises(IccoderError, match="half of a character"):
        encode_like("\ud83d", None, "a.v")


def test_a_gbk_file_holds_any_character():
    assert decode(encode_like(SOURCE + "// ✅\n", SOURCE.encode("gbk"), "a.v"), "a.v") == SOURCE + "// ✅\n"


def test_binary_is_refused():
    with pytest.raises(IccoderError, match="binary"):
        decode(bytes(range(256)), "a.bin")
