import json
import re
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import pytest
import stopwatch
import xmlschema
from browser import Browser
from hypothesis import given, settings
from hypothesis import strategies as st

from iccoder_agent.errors import IccoderError
from iccoder_agent.process.worker import Worker
from iccoder_agent.regress import model
from iccoder_agent.regress.model import Group, Report
from iccoder_agent.trace.result import Suspect
from iccoder_agent.ui.regress_reports import write_reports
from iccoder_agent.ui.regress_reports.junit import junit_xml

SCHEMA = xmlschema.XMLSchema(Path(__file__).with_name("junit.xsd"))
AWKWARD = 'FAIL <script>x</script> ]]> &amp; "100%0A" \x1b[31m\x01\uffff\udcff 波形\r::error::no'


@pytest.fixture(autouse=True)
def outside_github(monkeypatch):
    for name in ("GITHUB_ACTIONS", "GITHUB_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)


def result(name, verdict, passed=None, seed=None, **fields):
    return model.TestResult(
        name, f"tb/{name}.v", seed, verdict, verdict == "pass" if passed is None else passed, **fields
    )


def report_of(*tests):
    groups = [Group(test.first_error, [test]) for test in tests if test.failed]
    return Report(list(tests), groups, 1234.56789, any(test.verdict == "not_run" for test in tests), 1e9)


def every_kind():
    return report_of(
        result("good", "pass", cached=True),
        result("known", "fail", True, expect_fail=True),
        result("mended", "pass", False, expect_fail=True, first_error="It passed, but is expected to fail."),
        result("bad", "fail", seed=7, first_error=AWKWARD, log_tail=AWKWARD, rerun="iccoder-agent regress bad"),
        *(result(verdict, verdict) for verdict in ("unchecked", "timeout", "compile_error", "error", "not_run")),
    )


def write(project, report, junit=None, html=None, as_json=False):
    workspace = project.workspace()
    with closing(Worker(workspace.limits)) as worker:
        write_reports(report, workspace, worker, junit=junit, html=html, as_json=as_json)


def test_junit_is_valid_and_green_only_for_what_passed(project):
    write(project, every_kind(), junit=project.root / "new/out.xml")
    root = ElementTree.parse(project.root / "new/out.xml").getroot()
    SCHEMA.validate(root)
    kinds = {case.get("name"): [it.tag for it in case if it.tag != "system-out"] for case in root.iter("testcase")}
    assert kinds == {
        **{name: [] for name in ("good", "known")},
        **{name: ["failure"] for name in ("mended", "bad (seed 7)", "unchecked", "timeout")},
        **{name: ["error"] for name in ("compile_error", "error", "not_run")},
    }
    assert [root[0].get(name) for name in ("tests", "failures", "errors")] == ["9", "4", "3"]
    text = root.find(".//testcase[@name='bad (seed 7)']/failure").text
    assert r'<script>x</script> ]]> &amp; "100%0A" \x1b[31m\x01\uffff\udcff 波形' in text
    assert text.endswith("Rerun: iccoder-agent regress bad")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(st.characters(exclude_categories=()) | st.sampled_from('\0\x0b\x7f\ufffe\ud800<&"]>')))
def test_junit_is_valid_whatever_the_text(text):
    report = report_of(result(text, "fail", first_error=text, log_tail=text, notes=(text,)))
    report.notes.append(text)
    assert SCHEMA.is_valid(ElementTree.fromstring(junit_xml(report).encode()))


def test_json_is_alone_on_stdout(project, capsys, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    write(project, every_kind(), project.root / "a.xml", project.root / "a.html", as_json=True)
    out, err = capsys.readouterr()
    found = json.loads(out)
    assert not found["passed"] and found["interrupted"] and "::error file=tb/bad.v,line=1," in err
    assert all({"name", "testbench", "seed", "verdict", "cached"} <= set(test) for test in found["tests"])
    assert [test["name"] for test in found["tests"] if "suspects" not in test] == ["good", "known"]
    assert found["groups"][1]["tests"] == [{"name": "bad", "seed": 7}] and found["groups"][1]["firstError"] == AWKWARD


@pytest.mark.parametrize("has_git", [True, False])
def test_annotations_are_escaped_and_placed_in_the_repository(project, capsys, monkeypatch, has_git):
    suspects = [Suspect("rtl/a,b:c.v", 12, "why", "q <= 0;")]
    report = report_of(
        result("x", "fail", first_error="100%0A\r::error::no", suspects=suspects, place=("tb/x.v", 3)),
        result("y", "compile_error", place=("rtl/y.v", 4)),
    )
    write(project, report)
    assert capsys.readouterr().out == ""
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.root.parents[has_git]))
    if has_git:
        (project.root.parent / ".git").mkdir()
    write(project, report)
    assert capsys.readouterr().out.splitlines() == [
        "::error file=芯片 project/rtl/a%2Cb%3Ac.v,line=12,title=x%3A fail::"
        r"100%250A\r::error::no%0Artl/a,b:c.v:12: #1 q <= 0;%0A    why",
        "::error file=芯片 project/rtl/y.v,line=4,title=y%3A compile error::compile error",
    ]


def test_a_report_that_cannot_be_written_costs_no_other(project, capsys):
    project.write("file", "mine")
    with pytest.raises(IccoderError, match=r"Cannot write .*out\.xml"):
        write(project, every_kind(), project.root / "file/out.xml", project.root / "out.html", as_json=True)
    assert json.loads(capsys.readouterr().out)["tests"] and set(project.files()) == {"file", "out.html"}


def test_the_page_shows_logs_as_text_and_links_each_debug_report(project, tmp_path):
    ((file, line),) = stopwatch.install(project, (stopwatch.DIGIT, "step && at_max", "step || at_max"))
    found = project.call("fix_search", rtlPath="rtl", tbPath=stopwatch.BENCH).findings
    report = every_kind()
    traced = result("stopwatch", "fail", first_error=found.reason, suspects=found.trace.suspects, dump=found.dump)
    report.interrupted = False  # Or the waveform is left out.
    report.tests.append(traced)
    report.groups.insert(0, Group(found.reason, [traced], found))
    stale, unrelated = (project.write(f"out/a #1.{name}.html", "") for name in ("failure-9", "failure-notes"))
    write(project, report, html=project.root / "out/a #1.html")
    assert not stale.exists() and unrelated.exists()
    with closing(Browser(tmp_path / "profile")) as browser:
        browser.open(project.root / "out/a #1.html")
        assert browser.ask("h1") == ["1 of 10 tests did not finish, and 7 failed"]
        assert len(browser.ask("tbody tr")) == 10 and not browser.ask("script") and not browser.complaints()
        assert r"FAIL <script>x</script> ]]> &amp;" in browser.ask("#failure-3")[0]
        assert f"{file}:{line}" in browser.ask("#failure-1")[0]
        assert browser.ask("td a", "!!document.querySelector(it.hash)") == [True] * 7
        (link,) = browser.ask(".group a", "it.href")
        browser.open(Path(unquote(urlsplit(link).path)))
        assert browser.ask("#wave") and f"{file}:{line}" in browser.ask("#suspects")[0]


def test_a_junit_class_is_the_testbench_and_its_packages_are_the_folders(project):
    for number, path in enumerate(("tb_a.v", "ip/v1.2/tb_b.fast.sv")):
        project.write(path, f'module tb{number}; initial $display("PASS"); endmodule\n')
    project.run("regress", "--junit", "j.xml")
    names = re.findall(r'classname="(.*?)"', (project.root / "j.xml").read_text())
    assert sorted(names) == ["ip.v1_2.tb_b_fast", "tb_a"]
