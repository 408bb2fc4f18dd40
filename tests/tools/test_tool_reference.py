import pytest
from tool_reference import PAGE, refreshed


def test_the_page_is_current():
    page = PAGE.read_text("utf-8")
    assert refreshed(page) == page, "run python tools/tool_reference.py"
    assert refreshed(page.replace("| `vcdDir` |", "| `folder` |")) == page


def test_a_tool_without_a_section_is_named():
    with pytest.raises(SystemExit, match="add or remove file_list"):
        refreshed(PAGE.read_text("utf-8").replace("generated: file_list", ""))
