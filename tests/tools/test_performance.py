import performance
import pytest
from benchmark.table import Row
from project import DEMO


def measure(tmp_path, capsys, *words):
    code = performance.main([*map(str, words), "--scale", "0.002", "--cache", str(tmp_path)])
    printed = capsys.readouterr()
    return code, [line.strip("| ").split(" | ") for line in printed.out.splitlines()[2:]], printed.err


def test_every_row_is_measured_on_tiny_inputs(tmp_path, capsys):
    code, rows, errors = measure(tmp_path, capsys)
    results = [row[-1] for row in rows]
    assert (len(rows), errors) == (20, "")
    assert [result for result in results if result not in ("met", "**missed**")] == [
        f"not measured: give --{it}" for it in ("picorv32", "picorv32", "wave-mcp")
    ]
    assert code == ("**missed**" in results)


def test_a_row_that_fails_says_why_and_the_next_is_still_measured(tmp_path, capsys):
    words = "long-trace", "help", "--long-run", DEMO, "rtl/bcd_digit.v", "rtl/stopwatch.v"
    code, rows, errors = measure(tmp_path, capsys, *words)
    assert code == 2 and "needs the verdict fail" in errors
    assert rows[0][-1] == "not measured: it failed" and rows[1][0] == "`--help`"


@pytest.mark.parametrize(("ours", "as_speed_up", "missed"), [(1.9, 0, 0), (2.1, 0, 1), (0.4, 1, 0), (0.6, 1, 1)])
def test_a_target_is_a_bound_in_its_own_direction(ours, as_speed_up, missed):
    assert ("missed" in str(Row("work", ours, "baseline", 1, 2, as_speed_up=as_speed_up))) == missed
