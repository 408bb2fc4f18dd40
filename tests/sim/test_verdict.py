from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iccoder_agent.sim.log.reader import count_passes, read_log
from iccoder_agent.workspace.project import Patterns

LOGS = {
    verdict: [
        line.replace("\\n", "\n")
        for line in (Path(__file__).parent / "logs" / f"{verdict}.txt").read_text("utf-8").splitlines()[1:]
    ]
    for verdict in ("pass", "fail", "unchecked")
}
seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)


@pytest.mark.parametrize("verdict", LOGS)
@pytest.mark.parametrize("form", ["{}", "\x1b[1;33m{}\x1b[0m\n", "t=0 q=0\n  {}\ntb.v:9: $finish called at 5 (1s)\n"])
def test_logs_as_engineers_write_them(verdict, form):
    assert len(LOGS[verdict]) > 50
    assert [log for log in LOGS[verdict] if read_log(form.format(log)).verdict != verdict] == []


def test_the_deciding_line_is_the_first_failure_or_the_last_pass():
    assert decision(read_log("PASS a\n  FAIL b\nFAIL c\nPASS d")) == ("fail", "FAIL b")
    assert decision(read_log("PASS a\nALL PASSED\nbye")) == ("pass", "ALL PASSED")
    assert decision(read_log("Total: 10\nPassed: 9")) == ("fail", "Passed: 9 (of 10)")
    assert count_passes("PASS a\nq=1\nFAIL b\nPASS c") == 2


def test_lines_that_differ_only_in_their_numbers_are_judged_apart():
    assert read_log("exp=25 got=25\nexp=37 got=37\n16/16 passed").verdict == "pass"
    assert decision(read_log("exp=25 got=25\nexp=37 got=36\nPASS")) == ("fail", "exp=37 got=36")
    assert decision(read_log("16/16 passed\n15/16 passed")) == ("fail", "15/16 passed")


def test_a_failure_in_the_middle_of_a_very_long_line_counts():
    assert read_log("q=1 " * 5000 + "MISMATCH " + "q=1 " * 5000 + "\nPASS").verdict == "fail"


@pytest.mark.parametrize(
    "unit", ["a", "0", " ", "a_", "1 ", "[", "[a]", "[] ", "1-", "= ", "no ", "错", "a.", "expected "]
)
def test_repetitive_text_is_read_to_its_end(unit):
    assert read_log(f"ok {unit * 5000}; FAILED").verdict == "fail"


@pytest.mark.parametrize(
    ("patterns", "log", "verdict"),
    [
        (Patterns(passes=["^ALL DONE$"]), "ALL DONE", "pass"),
        (Patterns(passes=["^ALL DONE$"]), "PASS", "unchecked"),
        (Patterns(passes=["^ALL DONE$"]), "mismatch\nALL DONE", "fail"),
        (Patterns(passes=["PASS"]), "PASS=3 FAIL=1", "fail"),
        (Patterns(passes=["error budget met"]), "error budget met", "pass"),
        (Patterns(fails=["^TRAP"]), "TRAP\nPASS", "fail"),
        (Patterns(ignores=["^model:"]), "model: error\nPASS", "pass"),
    ],
)
def test_project_patterns(patterns, log, verdict):
    assert read_log(log, patterns).verdict == verdict


@seeded
@given(st.lists(st.sampled_from(LOGS["pass"] + LOGS["unchecked"]), max_size=4), st.data())
def test_no_company_hides_a_failing_line(others, data):
    failing = data.draw(st.sampled_from([log for log in LOGS["fail"] if read_log(log).failures]))
    others.insert(data.draw(st.integers(0, len(others))), failing)
    assert read_log("\n".join(others)).verdict == "fail"


@seeded
@given(
    st.sampled_from(["Errors: {}", "done, {} mismatches", "err_cnt = {}", "Passed: 9 Failed: {}", "共 {} 个错误"]),
    st.sampled_from([0, 1, 10, 100]) | st.integers(0, 10**9),
    st.sampled_from(["d", "11d", "04d", ","]),
    st.sampled_from(["{}", "[120 ns] {}", "*** {} ***", "# {}"]),
)
def test_a_count_passes_only_at_zero(sentence, count, style, frame):
    assert read_log(frame.format(sentence.format(format(count, style)))).verdict == ("fail" if count else "pass")


@seeded
@given(st.text())
def test_any_text_before_a_failure_is_harmless(text):
    assert read_log(text).line in ("", *(line.strip() for line in text.split("\n")))
    assert read_log(f"{text}\nTEST FAILED").verdict == "fail"


def decision(log):
    return log.verdict, log.line


@pytest.mark.parametrize("style", ["0320b", "0700x", "900d"])
@pytest.mark.parametrize("sentence", ["expected {}, got {}", "期望 {} 实际 {}", "y = {} (expected {})"])
@pytest.mark.parametrize("value", [0, 2**320 - 1, 0x1234_5678 * 7**100])
def test_wide_values_are_compared_whole(style, sentence, value):
    for other, verdict in ((value, "pass"), (value ^ 2, "fail")):
        assert read_log(sentence.format(format(value, style), format(other, style)) + "\nPASS").verdict == verdict


@pytest.mark.parametrize(
    ("log", "count"),
    [("FAILED with 12 errors\ntb.v:97: $finish called at 50 (1ns)", 12), ("FAIL a\nFAIL b", 2), ("错误数: 7", 7)],
)
def test_failures_are_counted_by_the_tally_or_by_lines(log, count):
    assert read_log(log).failure_count == count


def test_a_failure_has_its_place_time_and_values():
    log = read_log("ERROR: tb/tb.v:9: q = 3, expected 4\n       Time: 120 Scope: tb\n")
    assert [(it.place, it.ticks, it.expected, it.pairs["q"]) for it in log.failures] == [
        (("tb/tb.v", 9), 120, "4", "3")
    ]
