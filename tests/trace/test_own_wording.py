"""A verdict in words that the log's rules do not know is read from the testbench's code."""

import re

import pytest

WRONG, RIGHT = (f"module both(input a, b, output y);\n  assign y = a {op} b;\nendmodule\n" for op in "|&")
LOOP = "for (i = 0; i < 4; i = i + 1) begin {a, b} = i; #1 %s end"
COUNTED = "if (y !== (a & b)) n = n + 1;"
TWO_ARMS = 'if (n == 0) $display("gate AUTHENTIC, %0d rows", i); else $display("gate FORGED in %0d rows", n); $finish;'
FAIL_FAST = 'if (y !== (a & b)) begin $display("gate FORGED in row %0d", i); $finish; end'
LAST_WORDS = '$display("gate AUTHENTIC, %0d rows", i); $display("======"); $finish;'
EITHER_COMPLAINT = (
    'if (n != 0) begin if (i < 4) $display("gate FORGED early"); else $display("gate FORGED late"); n = n + 1; end '
    'if (n != 0) begin $display("gate FORGED in %0d rows", n); $finish; end'
)
SAID = '$display("gate %s, %0d rows", word, i); $finish;'
CHAIN = 'if (i < 4) word = "UNFINISHED"; else if (n != 0) word = "FORGED"; else word = "AUTHENTIC";'
WATCHDOG = 'initial begin #99 $display("gate FORGED: that is enough"); $finish; end'


def write(project, check, ending, others="", design=WRONG):
    project.write("rtl/both.v", design)
    head = "module tb; reg a, b, fine = 1; wire y; integer i, n = 0; both dut(a, b, y);"
    head += " reg [79:0] word; reg [7:0] rc; string text; reg [3:0] alarms = 0; wire is_good = &{i == 4, n == 0};"
    project.write("tb/tb.v", f"{head} initial begin {LOOP % check} {ending} end {others} endmodule")


def guesses(found):
    return [note for note in found["notes"] if " was taken for a " in note]


@pytest.mark.parametrize(
    ("check", "ending"),
    [
        (COUNTED, TWO_ARMS),
        ("n += y != (a & b);", TWO_ARMS),
        ("if (y !== (a & b)) fine = 0;", TWO_ARMS.replace("n == 0", "fine")),
        (f'{COUNTED} $display("row %0d OK", i);', TWO_ARMS),
        (COUNTED, TWO_ARMS.replace("%0d rows", "%0d error rows", 1)),
        (f"wait (y === (a & b)); {COUNTED}", TWO_ARMS),
        (FAIL_FAST, LAST_WORDS),
        (f"wait (y === (a & b)); {FAIL_FAST}", LAST_WORDS),
        (COUNTED, SAID.replace("word", 'n == 0 ? "AUTHENTIC" : "FORGED"')),
        (COUNTED, SAID.replace("word", 'is_good ? "AUTHENTIC" : i < 4 ? "UNFINISHED" : "FORGED"')),
        (COUNTED, f"{CHAIN} {SAID}"),
        (COUNTED, f"{CHAIN} {SAID}".replace("word", "text")),
        (COUNTED, f'word = "FORGED"; if (n == 0) word = "AUTHENTIC"; {SAID}'),
        (COUNTED, f"{CHAIN} {SAID}".replace("i < 4", "is_good == 0").replace("UNFINISHED", "FORGED now")),
        ("alarms[i] = y !== (a & b);", f'$display("%0d rows driven", i); {TWO_ARMS.replace("n == 0", "alarms == 0")}'),
        ("if (y !== (a & b)) n = n + 1;", f"{EITHER_COMPLAINT} {LAST_WORDS}"),
    ],
    ids=[
        "a count", "a sum", "a flag", "progress that reads as a pass", "a banner that reads as a failure",
        "an arm that a hang never reached", "each failure ends the run", "a hang before such a failure",
        "a word chosen by ?:", "three words and a wire", "a word in a register", "a word in a string", "a default word",
        "an earlier arm", "a flag for each check", "a complaint in two wordings",
    ],
)  # fmt: skip
def test_the_failure_is_found_and_fixed_and_both_guesses_are_told(project, check, ending):
    write(project, check, ending, WATCHDOG)
    found = project.call("fix_search", rtlPath="rtl", tbPath="tb/tb.v", budget=10).structured
    assert found["verdict"] == "fail"
    failure, banner = guesses(found)
    assert re.match("'gate +FORGED", failure) and "for a failure" in failure and "for a pass" in banner
    assert "+  assign y = a & b;" in found["fixes"][0]["diff"]


def test_a_test_that_ends_by_running_out_of_events_has_a_banner_too(project):
    write(project, COUNTED, 'if (n == 0) $display("RENDER MATCH: %0d", i); else $display("RENDER MISMATCH: %0d", n);')
    found = project.call("fix_search", rtlPath="rtl", tbPath="tb/tb.v").structured
    assert [note.split(" was taken")[0] for note in guesses(found)] == ["'RENDER MATCH:'"]
    assert "+  assign y = a & b;" in found["fixes"][0]["diff"]


@pytest.mark.parametrize(
    ("check", "ending", "others"),
    [
        ("wait (y === (a & b));", LAST_WORDS, 'initial begin #99 $display("TIMEOUT: no answer"); $finish; end'),
        (FAIL_FAST.replace("gate FORGED", "ERROR"), '$display("PASS"); #1 $finish;', WATCHDOG),
        (
            ";",
            "#9 $finish;",
            f'always @(y) if (y !== (a & b)) begin $display("ERROR: y"); $finish; end {WATCHDOG}',
        ),
        (
            "wait (y === (a & b));",
            '$display("all rows driven"); if (n * n) $display("ERROR: y"); $finish;',
            'always #99 if (y !== a) begin $display("ERROR: no answer"); $finish; end',
        ),
    ],
    ids=[
        "last words that any run may print", "a watchdog beside a known pass", "a watchdog beside a silent end",
        "words that a complaint may follow",
    ],
)  # fmt: skip
def test_no_banner_is_taken_that_a_failing_run_could_print(project, check, ending, others):
    write(project, check, ending, others)
    found = project.call("fix_search", rtlPath="rtl", tbPath="tb/tb.v", budget=3).structured
    assert (found["verdict"], guesses(found)) == ("fail", [])


@pytest.mark.parametrize(
    ("check", "ending", "design"),
    [
        (COUNTED, TWO_ARMS, RIGHT),
        ('if (y !== b) $display("output and input part ways");', "$finish;", WRONG),
        ("while (y !== 1 && n < 3) #1 n = n + 1;", 'if (n != 0) $display("some cycles spent"); $finish;', WRONG),
    ],
    ids=["a banner makes no pass", "a monitor", "a count of cycles waited"],
)
def test_other_runs_stay_unchecked(project, check, ending, design):
    write(project, check, ending, design=design)
    found = project.call("fix_search", rtlPath="rtl", tbPath="tb/tb.v").structured
    assert (found["verdict"], guesses(found)) == ("unchecked", [])


def test_a_trace_of_a_log_finds_the_complaint_too(project):
    write(project, FAIL_FAST, LAST_WORDS)
    run = project.call("simulation", rtlPath="rtl", tbPath="tb/tb.v")
    traced = project.call(
        "waveform_trace", verilogPath="rtl", simOutput=run.text, vcdPath=run.structured["vcdPaths"][0]
    )
    assert "No line of simOutput reads as a failure" not in traced.text
    assert traced.structured["suspects"][0]["line"] == 2


@pytest.mark.parametrize(("design", "verdict"), [(WRONG, "fail"), (RIGHT, "pass")], ids=["wrong", "right"])
def test_rows_that_pass_before_a_complaint_make_no_pass_of_a_simulation_or_a_regression(project, design, verdict):
    write(project, f'{COUNTED} if (i == 0) $display("row %0d OK", i);', TWO_ARMS, design=design)
    run = project.call("simulation", rtlPath="rtl", tbPath="tb/tb.v")
    assert run.structured["verdict"] == verdict
    assert ("was taken for a failure" in run.text) == (verdict == "fail")
    for _ in ("run", "from the cache"):
        [test] = project.call("regress").structured["tests"]
        assert test["verdict"] == verdict
        assert [it["line"] for it in test.get("suspects", [])[:1]] == ([2] if verdict == "fail" else [])


VERDICT = 'if (n == 0) $display("PASS"); else $display("FAIL");'
CLOSING = 'begin $display("that is all for today"); $finish; end'


@pytest.mark.parametrize(
    ("ending", "others"),
    [
        (VERDICT, f"initial #99 {CLOSING}"),
        (f"{VERDICT} fine = 0;", f"always @(negedge fine) {CLOSING}"),
        (f"{VERDICT} #5 {CLOSING}", ""),
        (f"{VERDICT} #500 $finish;", f"initial #99 {CLOSING}"),
        (f"{VERDICT} close;", f"task close; {CLOSING} endtask"),
        (f'{VERDICT} if (n != 0) $display("see above"); else $display("good night"); $finish;', ""),
        (f'{VERDICT} $finish; $display("good night");', f"initial #99 {CLOSING}"),
        ('if (y === 1) $display("PASS"); else begin $display("FAIL"); $finish; end $display("good night");', ""),
    ],
    ids=["a timer", "an event", "a delay", "a sooner timer", "a task", "another arm", "after the end", "fail fast"],
)
def test_closing_words_after_the_verdict_leave_a_pass_standing(project, ending, others):
    write(project, COUNTED, ending, others, design=RIGHT)
    for tool in ("simulation", "fix_search"):
        assert project.call(tool, rtlPath="rtl", tbPath="tb/tb.v").structured["verdict"] == "pass"


def test_closing_words_that_every_run_prints_do_not_fail_the_fix(project):
    write(project, COUNTED, VERDICT, f"initial #99 {CLOSING}")
    found = project.call("fix_search", rtlPath="rtl", tbPath="tb/tb.v", budget=10).structured
    assert "+  assign y = a & b;" in found["fixes"][0]["diff"]


def test_a_status_code_is_a_verdict(project):
    stop = 'task stop(input [7:0] code); begin $display("diagnostic ended, RC=%h", code); $finish; end endtask'
    ending = "if (n != 0) rc = 8'h21; else rc = 0; stop(rc);"
    write(project, COUNTED, ending, f"{stop} initial #99 stop(8'h7f);")
    found = project.call("fix_search", rtlPath="rtl", tbPath="tb/tb.v", budget=10).structured
    assert [note.split(" was taken")[0] for note in guesses(found)] == [
        "'diagnostic ended, RC=21'", "'diagnostic ended, RC= 00'",
    ]  # fmt: skip
    assert "+  assign y = a & b;" in found["fixes"][0]["diff"]


def test_the_arm_of_a_logging_task_that_a_call_never_takes_is_no_complaint(project):
    say = 'task say(input is_last, input [127:0] it); if (is_last) begin $display("%0s", it); $finish; end'
    say += ' else $display("%0s", it); endtask'
    write(project, COUNTED, f'say(0, "rows driven"); #1 wait (n == 0); #1 {TWO_ARMS}', f"{say} initial #99 $finish;")
    found = project.call("fix_search", rtlPath="rtl", tbPath="tb/tb.v", budget=1).structured
    assert (found["verdict"], guesses(found)) == ("unchecked", [])


@pytest.mark.parametrize(("design", "said"), [(WRONG, "was taken for"), (RIGHT, "may be")], ids=["wrong", "right"])
def test_a_statistic_that_reads_as_a_failure_bars_no_fix_and_makes_no_pass(project, design, said):
    write(project, COUNTED, f'$display("4 rows, %0d faults, 1 retry", i); {VERDICT} $finish;', design=design)
    found = project.call("fix_search", rtlPath="rtl", tbPath="tb/tb.v", budget=5).structured
    assert found["verdict"] == "fail" and any(f"1 retry' {said} a statistic" in note for note in found["notes"])
    assert ["+  assign y = a & b;" in fix["diff"] for fix in found["fixes"][:1]] == [True] * (design == WRONG)


@pytest.mark.parametrize(
    ("check", "ending"),
    [
        (f'$display("row %0d, bad %0d/4", i, i); {COUNTED}', TWO_ARMS),
        (f'{FAIL_FAST} $display("%t row %0d, mean error %0.2f a bit", $time, i, i / 3.0);', LAST_WORDS),
        (FAIL_FAST, f'$display("%0d rows, %0d bad frames seen", i, i); {LAST_WORDS}'),
    ],
    ids=["in each round", "after a time", "after the failing run has ended"],
)
def test_a_statistic_on_the_way_to_the_pass_bars_no_fix(project, check, ending):
    write(project, check, ending, 'initial $timeformat(0, 2, " us", 8);')
    found = project.call("fix_search", rtlPath="rtl", tbPath="tb/tb.v", budget=5).structured
    assert "FORGED" in found["reason"] and any("taken for a statistic" in note for note in found["notes"])
    assert "+  assign y = a & b;" in found["fixes"][0]["diff"]


@pytest.mark.parametrize(
    ("before", "reason"),
    [
        ('$display("%0d errors", n);', "2 errors"),
        ('rc = n + alarms; $display("%0d errors", rc);', "2 errors"),
        ('if (y) $display("%0d bad rows", i);', "4 bad rows"),
        ('$display("ERROR: row %0d", i);', "ERROR: row 4"),
        ('$display("bad row: expected %0d, got %0d", i, y);', "bad row: expected 4, got 1"),
        ('$display("bad row");', "bad row"),
        ('$display("bad row %0d", i); if (!y) $display("bad row %0d", i);', "bad row 4"),
    ],
)
def test_what_may_report_a_failed_check_is_no_statistic(project, before, reason):
    write(project, COUNTED, f'{before} if (y === 1 && n == 0) $display("PASS"); else $display("FAIL"); $finish;')
    found = project.call("fix_search", rtlPath="rtl", tbPath="tb/tb.v", budget=1).structured
    assert found["reason"] == reason and not any("statistic" in note for note in found["notes"])
