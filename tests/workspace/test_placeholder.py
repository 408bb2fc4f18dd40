"""The comments here are model-labelled."""

import pytest

from iccoder_agent.workspace.placeholder import find_placeholder

OLD = "module a;\n" + "".join(f"  wire w{n};\n" for n in range(30)) + "endmodule\n"
PLACEHOLDERS = """\
// ... rest of the code unchanged ...
// rest unchanged
// The rest of the module stays as it was
/* existing code */
// ... existing code ...
// ...
...
// (remaining logic is the same as before)
// other ports omitted
// everything else remains the same
// Omitted for brevity
// previous implementation here
// keep the existing logic
// same as before
[rest of file]
# ... other targets ...
module b (/* ports unchanged */);
// 其余代码保持不变
// 其余不变
// ……其他部分省略……
/* 此处省略 200 行 */
// 以下内容与原文件相同
// 原有逻辑
// 略""".splitlines()
HONEST = """\
else q <= q; // unchanged
else q <= q; // 保持不变
// otherwise the count is unchanged
// The result is truncated to 8 bits
// other inputs are sampled in the same cycle
// previous value is kept until the next edge
// remaining bytes follow the header
// XOR with the previous block
// the rest of the bits are zero
// states 0 ... 7
// 其他情况保持不变
// 其余位保持不变
// 仲裁逻辑采用轮询策略
// 这部分逻辑忽略溢出
// 同上升沿采样
$display("rest of the code unchanged");""".splitlines()


@pytest.mark.parametrize("line", PLACEHOLDERS)
def test_a_placeholder_for_most_of_a_file_is_found(line):
    assert find_placeholder(OLD, f"module a;\n  wire w0;\n  {line}\nendmodule\n") == line


@pytest.mark.parametrize("line", HONEST)
def test_a_short_rewrite_with_an_honest_comment_is_allowed(line):
    assert find_placeholder(OLD, f"module a;\n  {line}\nendmodule\n") is None


def test_the_phrase_is_allowed_if_the_text_is_kept_or_had_it_already():
    line = "// rest of the code unchanged\n"
    assert find_placeholder(OLD, OLD + line) is None
    assert find_placeholder(OLD + line, line) is None
