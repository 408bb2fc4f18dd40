from contextlib import closing

import pytest
from browser import Browser
from project import DEMO

from iccoder_agent.ui.report.listing import diff_rows, source_blocks

DEBUG = ("debug", "rtl", "tb/tb_stopwatch.v", "--html", "report.html")
MARKUP = "</code></pre></script><script>document.title='ran'</script><img src=x>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with closing(Browser(tmp_path_factory.mktemp("profile"))) as opened:
        yield opened


@pytest.fixture
def stopwatch(project):
    project.copy(DEMO)
    return project


def edit(project, name, old, new):
    text = (project.root / name).read_text()
    assert old in text
    project.write(name, text.replace(old, new))


def current_line(browser):
    (found,) = browser.ask(".source:not([hidden]) .current", "[it.closest('.source').dataset.file, it.dataset.line]")
    return ":".join(found)


def test_a_step_leads_to_its_line_and_time(stopwatch, browser):
    stopwatch.run(*DEBUG, "--fix", "--budget", "20")
    browser.open(stopwatch.root / "report.html")
    assert "70ns" in browser.ask("h1")[0]
    assert browser.ask("#fixes details[open] .added code") == ["    assign carry = step && at_max;"]
    assert "not proof" in browser.ask("#fixes")[0]
    assert current_line(browser) == "rtl/bcd_digit.v:14"
    assert "assign" in browser.ask(".current .keyword")
    cursor_at_cause = browser.ask("#cursor", "it.x1.baseVal.value")

    browser.click("#chain li:nth-child(2) button")
    ((file, line, time),) = browser.ask(
        "#chain li:nth-child(2) button", "['file','line','time'].map(k => it.dataset[k])"
    )
    assert current_line(browser) == f"{file}:{line}" != "rtl/bcd_digit.v:14"
    assert browser.ask("#cursor-time") == [f"Cursor at {time}"]

    browser.click("#chain li:last-child button")
    assert (
        cursor_at_cause
        < browser.ask("#cursor", "it.x1.baseVal.value")
        == browser.ask("#failure", "it.x1.baseVal.value")
    )
    readings = browser.ask(".name", "[it.firstChild.textContent, it.lastChild.textContent]")
    assert readings[readings.index(["seconds", "11"]) + 1] == ["expected", "01"]

    browser.press("ArrowDown")
    assert browser.ask("#suspects li:first-child button", "it === document.activeElement") == [True]
    assert current_line(browser) == "rtl/bcd_digit.v:14"
    assert not browser.complaints()
    assert len(browser.seen("Network.requestWillBeSent")) == 1

    light = browser.ask("body", "getComputedStyle(it).backgroundColor")
    browser.open(stopwatch.root / "report.html", "dark", width=420)
    assert browser.ask("body", "getComputedStyle(it).backgroundColor") != light
    assert browser.ask("html", "it.scrollWidth <= innerWidth") == [True]


def test_markup_in_source_and_log_stays_text(stopwatch, browser):
    edit(stopwatch, "rtl/bcd_digit.v", "step || at_max;", f"step || at_max; // {MARKUP} \u202e")
    edit(stopwatch, "tb/tb_stopwatch.v", 'expected %h"', f'expected %h {MARKUP}"')
    stopwatch.run(*DEBUG)
    browser.open(stopwatch.root / "report.html")
    assert MARKUP in browser.ask("header")[0]
    assert f"{MARKUP} \\u202e" in browser.ask(".row.current")[0]
    assert len(browser.ask("script, img")) == 1
    assert not browser.complaints()
    # The policy is a second guard.
    browser.ask("body", "it.append(Object.assign(document.createElement('script'), {text: 'document.title = 1'}))")
    assert browser.ask("head title", "it.text") == ["fail: tb/tb_stopwatch.v"]


@pytest.mark.parametrize(
    ("operator", "words", "verdict", "sections"),
    [
        ("&&", [], "pass", ["log"]),
        ("&& &&& (", [], "compile error", ["messages", "log"]),
        ("||", ["--frontend", "pyverilog"], "fail", ["suspects", "wave", "notes"]),
    ],
)
def test_a_page_without_a_chain(stopwatch, browser, operator, words, verdict, sections):
    edit(stopwatch, "rtl/bcd_digit.v", "step || at_max", f"step {operator} at_max")
    assert stopwatch.run(*DEBUG, *words).returncode == (verdict != "pass")
    browser.open(stopwatch.root / "report.html")
    assert browser.ask("header .verdict", "it.textContent") == [verdict]
    assert browser.ask("section[id]", "it.id") == sections
    assert not browser.complaints()
    if verdict == "compile error":
        assert current_line(browser) == "rtl/bcd_digit.v:14"


def test_a_long_file_keeps_its_line_numbers():
    blocks = source_blocks("".join(f"wire w{line};\n" for line in range(1, 5001)), {2, 4000})
    assert [(block[0][0], block[-1][0]) for block in blocks] == [(1, 42), (3960, 4040)]
    assert all("".join(text for _, text in tokens) == f"wire w{line};" for block in blocks for line, tokens in block)


def test_a_removed_decrement_is_not_a_heading():
    rows = diff_rows("--- a/m.v\n+++ b/m.v\n@@ -7,2 +7,2 @@\n a;\n--- i;\n+++ i;\n")
    assert [(row.kind, row.number) for row in rows] == [("head", None), ("same", 7), ("removed", 8), ("added", 8)]
