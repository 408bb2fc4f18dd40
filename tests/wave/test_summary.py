import pytest
from regenerate_dumps import FIXTURES

from iccoder_agent.errors import IccoderError
from iccoder_agent.wave.summary import summarise
from iccoder_agent.workspace.paths import Workspace


def summary(name, signals, checkpoints=""):
    return summarise(Workspace(FIXTURES / "vcd"), f"{name}.vcd", signals, checkpoints)


def test_values_clocks_and_unknown_spans():
    text, found = summary("counter", "tb.clk, dut.count [3:0]", " 0, 15ns ,25000, 1 us")
    assert found[1]["at"] == {"0": "xxxx", "15ns": "0001", "25000": "0010", "1 us": "1010"}
    assert (found[1]["name"], found[1]["width"], found[1]["changes"]) == ("tb.dut.count", 4, 11)
    assert "period 10ns" in text and "X/Z: 0 to 5ns" in text and "ends before 1 us" in text


def test_each_kind_of_signal():
    _, found = summary("kinds", r"level,\odd.name/3,wide,g[1].q", "20")
    assert [signal["at"]["20"] for signal in found] == ["-2.25", "1", "1" + "0" * 68 + "1", "1"]


def test_globs_and_the_listing():
    assert [signal["name"] for signal in summary("kinds", "g[?].q")[1]] == ["tb.g[0].q", "tb.g[1].q"]
    assert {"name": "tb.wide", "width": 70} in summary("kinds", "")[1]


@pytest.mark.parametrize(("typed", "advice"), [("count", "tb.count, tb.dut.count"), ("cuont", "nearest are tb.count")])
def test_a_name_that_is_not_one_signal_gets_advice(typed, advice):
    with pytest.raises(IccoderError, match=advice):
        summary("counter", typed)
