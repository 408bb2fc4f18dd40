import pytest
from rich.cells import cell_len

from iccoder_agent.design.signal_roles import is_clock_name
from iccoder_agent.errors import UsageError
from iccoder_agent.ui.failure_wave import Mark
from iccoder_agent.ui.waveform import draw
from iccoder_agent.wave.excerpt import MOST_SEGMENTS, around, between
from iccoder_agent.wave.gtkw import save_file
from iccoder_agent.wave.lanes import bus_text

NAMES = ["tb.clk", "tb.数据", "tb.en"]


@pytest.fixture
def workspace(project):
    """20,000 clock edges, 5 ticks of 10 ps apart."""
    events = {0: 'bx "\nz#\n', 20: 'b10100101 "\n0#\n', 40: 'bz "\n1#\n', 60: "x#\n"}
    project.write(
        "d.vcd",
        "$timescale 10ps $end\n$scope module tb $end\n$var wire 1 ! clk $end\n"
        '$var wire 8 " 数据 [11:4] $end\n$var wire 1 # en $end\n$upscope $end\n$enddefinitions $end\n'
        + "".join(f"#{time}\n{time // 5 % 2}!\n{events.get(time, '')}" for time in range(0, 100_000, 5)),
    )
    return project.workspace()


def test_bits_and_buses_line_up_under_a_chinese_name(workspace):
    lines = draw(between(workspace, "d.vcd", NAMES, "", "0.8ns"), 38).plain.split("\n")
    assert lines[2:5] == [
        "clk  " + "▁▁" + "╱▔╲▁" * 7 + "╱▔╲",
        "数据 xx──────│a5─────│zz──────────────",
        "en   zzzzzzzz▁▁▁▁▁▁▁▁╱▔▔▔▔▔▔▔xxxxxxxxx",
    ]


@pytest.mark.parametrize("width", [40, 80, 133])
@pytest.mark.parametrize("ascii_only", [False, True])
def test_a_drawing_fits_with_or_without_marks(workspace, width, ascii_only):
    excerpt = between(workspace, "d.vcd", NAMES, "", "")
    for marks in ([], [Mark("tb.数据", time, "zz", "f" * 40) for time in (50, 51, 99_995)]):
        text = draw(excerpt, width, marks, ascii_only=ascii_only).plain
        assert max(map(cell_len, text.split("\n"))) <= width
        assert text.isascii() == ascii_only


def test_the_expected_value_stands_under_its_time(workspace):
    excerpt = around(workspace, "d.vcd", ["tb.en", "tb.gone"], 40, [], is_clock_name)
    assert ([lane.name for lane in excerpt.lanes], excerpt.cycle) == (["tb.clk", "tb.en"], 10)
    lines = draw(excerpt, 80, [Mark("tb.en", 40, "1", "0")]).plain.split("\n")
    assert lines[4].index("▲0") == lines[3].index("╱")
    assert "tb.gone" in lines[-1]


def test_a_dense_signal_is_bounded_and_a_quiet_one_exact(workspace):
    clock, _, enable = between(workspace, "d.vcd", NAMES, "", "").lanes
    assert len(clock.segments) <= MOST_SEGMENTS and "busy" in {segment.shape for segment in clock.segments}
    assert [segment[:2] for segment in enable.segments] == [(0, "z"), (20, "low"), (40, "high"), (60, "x")]


@pytest.mark.parametrize(("first", "last", "advice"), [("1ms", "", "earlier --from"), ("5ns", "2ns", "later --to")])
def test_an_empty_window_is_refused(workspace, first, last, advice):
    with pytest.raises(UsageError, match=advice):
        between(workspace, "d.vcd", NAMES, first, last)


def test_hex_keeps_unknown_digits():
    assert [bus_text(bits) for bits in ("000011", "xx0101", "1z00zzzz", "x1z0")] == ["03", "x5", "Zz", "X"]


def test_a_save_file_has_declared_ranges_and_whole_units(workspace):
    lines = save_file(workspace, "d.vcd", NAMES, 20, 80, "40").split("\n")
    assert {"tb.clk", "tb.数据[11:4]", "[timestart] 200"} <= set(lines)
    assert next(line for line in lines if line.startswith("*")).split()[1] == "400"
