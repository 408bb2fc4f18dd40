"""Verdicts, failures and reports of cocotb modules."""

import re
from contextlib import closing
from xml.etree import ElementTree

import pytest
from cocotb_benches import ADDER, BROKEN, HEAD, STUB, case, install_legacy, lay_out, resolved, simulate, sums
from hypothesis import given, settings
from hypothesis import strategies as st
from regressing import Heard, regress

from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.worker import Worker
from iccoder_agent.regress.local import LocalExecutor
from iccoder_agent.regress.regression import Options, Regression
from iccoder_agent.sim.cocotb.install import find_cocotb
from iccoder_agent.sim.cocotb.results import judged
from iccoder_agent.sim.result import RunResult
from iccoder_agent.sim.run import Build
from iccoder_agent.sim.simulator import BuildOptions
from iccoder_agent.sim.verilator.install import find_verilator
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import Patterns
from iccoder_agent.workspace.settings import Limits, Settings

WAIT = 'await Timer(1, "ns")'
MIXED = sums() + case(WAIT, "idle") + case(WAIT, "later", "skip=True")


@pytest.fixture(params=["2.x", pytest.param("1.9", marks=pytest.mark.cocotb)])
def either(request, project):
    if request.param == "1.9":
        install_legacy(project)
    return project


@pytest.mark.icarus
def test_a_failure_is_traced_and_fixed_whatever_the_log_says(either):
    lay_out(
        either,
        sums('print("ERROR: PASS" if dut.s.value != a + b else "ERROR: fine")\nassert dut.s.value == a + b'),
        BROKEN,
    )
    found = either.call("fix_search", tbPath="tests/test_adder.py").structured
    assert (found["suspects"][0]["file"], found["suspects"][0]["line"]) == ("rtl/adder.v", 2)
    assert "+  wire [W:0] total = a + b;" in found["fixes"][0]["diff"]


def test_an_edit_that_makes_a_case_skip_is_no_fix(project):
    check = "if a == 5 and dut.s.value == 8: __import__('pytest').skip()\nassert dut.s.value == a + b"
    lay_out(project, sums(check) + case(WAIT), BROKEN)
    assert "it makes sums skip" in project.call("fix_search", tbPath="tests/test_adder.py", budget=4).text


def test_each_way_to_write_a_check_gives_the_signal_time_and_values(either):
    checks = [
        "assert dut.s.value == 8",
        "assert 4 + 4 == int(dut.s.value), 'wrong'",
        "got = int(dut.s.value)\nassert got == 8",
        "if dut.s.value != 8:\n    raise ValueError('bad')",
        "assert dut.a.value == 5 and dut.s.value == 8",
        "assert int(dut.s.value) & 1 == 1",
    ]
    drive = 'dut.a.value, dut.b.value, dut.clk.value = 5, 3, 0\nawait Timer(1, "ns")\ndut.clk.value = 1\n' + WAIT
    lay_out(either, HEAD + "".join(case(f"{drive}\n{it}", f"c{n}") for n, it in enumerate(checks)), BROKEN)
    failures = simulate(either).findings.log.failures

    def number(text):
        return text and int(text[2:], 2 if text[1] == "b" else 10)

    seen = [(it.words, number(it.actual), number(it.expected)) for it in failures]
    assert seen == [(["s"], 2, 8)] * 5 + [(["s"], None, None)]
    assert round(failures[0].time[0] * failures[0].time[1] * 10**9) == 2


def test_a_models_value_is_taken_without_calling_it_again(project):
    model = "\ndef model(a, b):\n    print('called', a)\n    return a + b\n"
    lay_out(project, sums("assert dut.s.value == model(a, b)") + model, BROKEN)
    run = simulate(project).findings
    assert run.log.failures[0].expected == "'d8" and run.output.count("called 5") == 1


@pytest.mark.parametrize(
    ("module", "verdict", "words"),
    [
        (case("print('ERROR: 3 checks FAILED')\n" + WAIT), "pass", "1 passed"),
        (case("assert False", options="expect_fail=True"), "pass", "1 passed"),
        (case("print('PASS')", options="skip=True"), "unchecked", "skipped"),
        (case("print('PASS')\nos._exit(0)"), "fail", "no results file"),
        ("import atexit\natexit.register(os._exit, 3)\n" + case(WAIT), "fail", "status 3"),
        ("import cocotbext.nothing\n" + case(WAIT), "compile_error", "pip install cocotbext-nothing"),
        ("def broken(:\n" + case(WAIT), "compile_error", "syntax"),
    ],
    ids=["wording", "expected", "skipped", "no file", "status", "package", "syntax"],
)
def test_the_verdict_comes_from_the_results_file(either, module, verdict, words):
    lay_out(either, HEAD + module)
    run = simulate(either).findings
    assert (run.verdict, words in run.reason) == (verdict, True), (run.reason, run.output)


def test_a_module_with_no_case_does_not_pass(either):
    lay_out(either, HEAD)
    assert simulate(either).findings.verdict in ("unchecked", "compile_error")


def test_a_hang_is_a_timeout(project):
    lay_out(project, HEAD + case("while True:\n    " + WAIT))
    assert simulate(project, Settings(limits=Limits(timeout=2))).findings.verdict == "timeout"


def test_the_designs_own_error_and_missing_data_fail_a_run(project):
    lay_out(project, sums(), ADDER.replace("endmodule", 'initial #3 $error("overrun");\nendmodule'))
    run = simulate(project).findings
    assert run.verdict == "fail" and "overrun" in run.reason and [it.verdict for it in run.cases] == ["pass"]
    project.write("iccoder.toml", "[patterns]\nignore = ['overrun']\n")
    assert simulate(project).findings.verdict == "pass"
    lay_out(project, sums(), ADDER.replace("endmodule", 'reg m [0:1]; initial $readmemh("rom.hex", m);\nendmodule'))
    run = simulate(project).findings
    assert run.verdict == "fail" and not run.blames_the_design


def test_the_seed_is_pinned_and_can_be_chosen(either):
    lay_out(either, HEAD + case("print('drew', __import__('random').random())"))
    drawn = [re.findall("drew .*", simulate(either, seed=seed).findings.output) for seed in (None, 1, 2)]
    assert drawn[0] == drawn[1] != drawn[2]


def test_cases_are_in_every_report(project):
    lay_out(project, MIXED, BROKEN)
    done = project.run("regress", "--junit", "out.xml", "--html", "out.html")
    assert "(cases: 1 failed, 1 passed, 1 skipped)" in done.stdout and "rtl/adder.v:2: #1" in done.stdout
    suite = ElementTree.parse(project.root / "out.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert "rtl/adder.v:2" in suite.find("testcase[@name='sums']/failure").text
    assert '<td colspan="2">later</td>' in (project.root / "out.html").read_text()
    cases = project.json("regress", "--traces", "0")["tests"][0]["cases"]
    assert cases[0]["message"].startswith("tests/test_adder.py:12: AssertionError")
    assert {it["name"]: it["verdict"] for it in cases} == {"sums": "fail", "idle": "pass", "later": "skipped"}


def test_junit_is_red_when_only_the_whole_failed(project):
    lay_out(project, HEAD + case(WAIT, options="skip=True"))
    assert project.run("regress", "--junit", "out.xml").returncode == 1
    assert ElementTree.parse(project.root / "out.xml").getroot().get("failures") == "1"


def test_a_saved_helper_is_run_again_and_nothing_is_cached(project):
    lay_out(project, HEAD + "from helper import VALUE\n" + case("assert VALUE == 1"))
    project.write("tests/helper.py", "VALUE = (\n")
    workspace = project.workspace()
    with closing(Worker(workspace.limits)) as worker:
        watched = Regression(workspace, LocalExecutor(workspace), worker, Options(most_traces=0))
        assert watched.run(Heard(), Cancel()).tests[0].verdict == "compile_error"
        project.write("tests/helper.py", "VALUE = 1\n")
        assert watched.run_affected(["tests/helper.py"], Heard(), Cancel()).passed
    project.write("tests/helper.py", "VALUE = 2\n")
    assert regress(project).tests[0].verdict == "fail"


def test_a_wrapper_that_make_generates_is_run_and_never_blamed(project):
    lay_out(project, sums(), BROKEN)
    wrapper = "module tb; reg clk; reg [3:0] a, b; wire [4:0] s; adder core(clk, a, b, s); endmodule"
    project.write("tests/wrap.py", f"#!/usr/bin/env python\nopen('tb.v', 'w').write({wrapper!r})\n").chmod(0o755)
    rules = "tb.v: wrap.py\n\t./wrap.py\n"
    project.write(
        "tests/Makefile", f"TOPLEVEL = tb\nMODULE = test_adder\nVERILOG_SOURCES = tb.v ../rtl/adder.v\n{STUB}{rules}"
    )
    found = project.call("fix_search", tbPath="tests/test_adder.py").structured
    assert {it["file"] for it in found["suspects"]} == {"rtl/adder.v"} and "a + b" in found["fixes"][0]["diff"]
    assert not (project.root / "tests/tb.v").exists()
    run = simulate(project).structured
    assert not project.call(
        "waveform_trace", verilogPath="rtl", vcdPath=run["vcdPaths"][0], simOutput=run["output"]
    ).is_error


@pytest.mark.verilator
def test_on_verilator(either, tmp_path):
    lay_out(either, sums(), BROKEN)
    done = either.run("debug", "tests/test_adder.py", "--simulator", "verilator")
    if not (either.root / ".venv").exists() and float(find_verilator().version) < 5.036:
        assert "needs Verilator 5.036 or later" in done.stdout + done.stderr
        return
    assert "s was 5'd2, expected 5'd8" in done.stdout and "rtl/adder.v:2: #1" in done.stdout, done.stdout
    mended = resolved(either, simulator="verilator").with_texts({"rtl/adder.v": ADDER})
    build = Build(either.workspace(), mended, tmp_path / "edit", Cancel(), BuildOptions(runs_once=True))
    assert build.run(None, tmp_path / "edit", until_failure=True).verdict == "pass"  # As the fix search runs it.


def test_a_results_file_that_is_a_symlink_is_not_read(tmp_path):
    (decoy := tmp_path / "decoy.xml").write_text("<testsuites><testcase name='decoy'/></testsuites>")
    (folder := tmp_path / "run").mkdir()
    (folder / "results.xml").symlink_to(decoy)
    run = judged(RunResult("pass", "", "icarus"), 0, folder, find_cocotb(Workspace(folder)), Patterns())
    assert run.verdict == "fail" and not run.cases


def test_a_damaged_results_file_never_passes(tmp_path):
    cocotb = find_cocotb(Workspace(tmp_path))
    whole = b"<testsuites><testcase name='a' time='1'/><testcase name='b'><failure/></testcase></testsuites>"

    @settings(max_examples=100, derandomize=True, deadline=None, database=None)
    @given(st.integers(0, len(whole)), st.binary(max_size=6))
    def check(length, junk):
        (tmp_path / "results.xml").write_bytes(whole[:length] + junk)
        (tmp_path / "failures.jsonl").write_bytes(junk)
        assert judged(RunResult("pass", "", "icarus"), 0, tmp_path, cocotb, Patterns()).verdict == "fail"

    check()
