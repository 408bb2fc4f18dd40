import counter
import pytest

VCD = "$timescale {unit} $end $scope module {top} $end $var wire {width} ! q $end {more} $upscope $end $enddefinitions $end\n{body}\n"


def write(project, name, body, unit="1ns", top="tb", width=4, more=""):
    project.write(name, VCD.format(unit=unit, top=top, width=width, more=more, body=body.replace(";", "\n")))


def test_the_first_difference_of_each_signal(project):
    good, bad = counter.dump(project), counter.dump(project, "other", step="count == 4 ? 6 : count + 1")
    found = project.json("wave", bad, "--diff", good)["differences"]
    assert {"signal": "tb.total", "time": 45, "value": "0110", "other": "0101"} in found and found[0]["time"] == 45
    assert project.json("wave", bad, "tb.clk", "--diff", good)["differences"] == []


@pytest.mark.parametrize(
    ("body", "other", "times", "note"),
    [
        ("#0;b1 !;#5000;b10 !;#9000", {"unit": "1ps"}, [], ""),
        ("#0;b1 !;#5500;b10 !;#9000", {"unit": "1ps"}, [5], ""),
        ("#0;b1 !;#3;b0 !;b1 !;#5;b10 !;#9", {}, [], ""),
        ("#0;b1 !;#4", {}, [], "compared up to the earlier"),
        ("#0;b1 !;#5;b11 !;#9", {"top": "bench"}, [5], "tb.q is taken for bench.q"),
        ("#0;b1 !;#5;b10 !;#9", {"width": 5}, [], "Of different widths: tb.q"),
        ("#0;b1 !;#5;b10 !;#9", {"more": "$var wire 1 % r $end"}, [], "Only in b.vcd: tb.r"),
    ],
)
def test_dumps_that_do_not_line_up(project, body, other, times, note):
    write(project, "a.vcd", "#0;b1 !;#5;b10 !;#9")
    write(project, "b.vcd", body, **other)
    result = project.call("waveform_diff", vcdPath="a.vcd", otherPath="b.vcd")
    assert [it["time"] for it in result.structured["differences"]] == times and note in result.text


def test_nothing_in_common_is_not_called_the_same(project):
    write(project, "a.vcd", "#0;b1 !", more="$var wire 1 % r $end")
    write(project, "b.vcd", "#0;b1 !")
    assert project.call("waveform_diff", vcdPath="a.vcd", otherPath="b.vcd", signals="r").is_error
