import asyncio
import random
import re
import subprocess
from contextlib import closing

import counter
import pytest

from iccoder_agent.errors import IccoderError
from iccoder_agent.handlers.catalogue import TOOLS
from iccoder_agent.handlers.person import Nobody
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.query import rows
from iccoder_agent.query.question import Question
from iccoder_agent.workspace.tasks import Task

pytestmark = pytest.mark.icarus


@pytest.fixture
def dump(project):
    return counter.dump(project)


def query(project, dump, when="", clock="", signals="", start="", end="", limit=50):
    return rows.find_rows(project.workspace(), dump, Question(when, clock, signals, start, end, limit))


@pytest.mark.parametrize(
    ("question", "times"),
    [
        ({"when": "tb.odd && tb.total > 4'd2", "clock": "tb.clk", "end": "80ns"}, [35, 55, 75]),
        ({"when": "tb.odd && tb.total > 2", "end": "50ns"}, [25, 45]),
        ({"when": "tb.total == 3", "start": "28"}, [28]),
        ({"when": "tb.total == 3", "clock": "negedge tb.clk"}, [30]),
        ({"when": "$rose(tb.done)"}, [45]),
        ({"when": "posedge tb.done", "clock": "tb.clk"}, [55]),
        ({"when": "$fell(tb.odd) && $past(tb.total, 2) == 2", "clock": "tb.clk"}, [45]),
        ({"when": "$isunknown(late)", "clock": "tb.clk", "start": "20ns"}, [25, 35]),
        ({"when": "late[11] && late[7:4] == 0x1"}, [42]),
        ({"when": "down < 0", "end": "30ns"}, [25]),
        ({"when": "state == DONE && $changed(state)"}, [45]),
        ({"when": "tb.total inside {LAST, [8:8]}"}, [35, 75]),
        ({"signals": "tb.done"}, [0, 45]),
    ],
)
def test_conditions(project, dump, question, times):
    found = query(project, dump, **question)[1]
    assert [row["time"] for row in found["rows"]] == times and found["total"] == len(times)


def test_rows_have_values_as_typed_and_states_by_name(project, dump):
    text, found = query(
        project, dump, clock="tb.clk", signals="state, tb.total[1:0], {tb.odd, late[4]}, tb.e*", start="15", limit=1
    )
    values = {"state": "01", "tb.total[1:0]": "01", "{tb.odd, late[4]}": "1x", "tb.en": "1"}
    assert found["rows"] == [{"time": 15, "values": values, "states": {"state": "RUN"}}] and found["total"] == 9
    assert "state=RUN(2'd1)" in text and "set from to 16ns" in text


def test_a_condition_that_is_x_is_counted(project, dump):
    assert "X at 4 more" in query(project, dump, "late == 0", "tb.clk")[0]


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ({"when": "tb.totl > 1"}, "The nearest are tb.total"),
        ({"when": "tb.odd and tb.done"}, "'and'"),
        ({"when": "tb.odd &&"}, "not a Verilog expression"),
        ({"when": "1); initial $finish; assign y = (1"}, "cannot stand"),
        ({"when": "$time > 5"}, "from and to"),
        ({"when": "$rose"}, "needs a signal"),
        ({"when": "tb.total > 1.5"}, "no real number"),
        ({"when": "1", "clock": "tb.total"}, "one bit"),
        ({"when": "tb.odd", "start": "1us"}, "ends at 100ns"),
        ({}, "Give a condition"),
    ],
)
def test_a_bad_question_is_explained(project, dump, question, cause):
    with pytest.raises(IccoderError, match=re.escape(cause)):
        query(project, dump, **question)


def test_any_text_gives_rows_or_an_error_of_ours(project, dump):
    pieces = [
        *"()[]{},:?!~&|^+-<=' 1",
        "tb.odd",
        "late",
        "$past(",
        "$rose(",
        "posedge ",
        "4'bx1",
        "IDLE",
        "`",
        "\\",
        "（",
    ]
    chance, answered = random.Random(1), 0
    for _ in range(300):
        try:
            answered += bool(query(project, dump, "".join(chance.choices(pieces, k=chance.randint(1, 5))), "tb.clk"))
        except IccoderError as error:
            assert str(error).endswith(".")
    assert answered > 10


def test_random_conditions_hold_where_icarus_says(project, monkeypatch):
    chance = random.Random(2)

    def expression(depth):
        if not depth:
            return chance.choice(["a", "b", "n", "a[2]", "b[5:3]", "3", "4'hc", "-1"])
        operator = chance.choice(["+", "-", "&", "|", "^", "==", "!==", "<", ">=", "&&", "||", ">>"])
        return f"({expression(depth - 1)} {operator} {expression(chance.randrange(depth))})"

    conditions = [expression(chance.randint(1, 3)) for _ in range(40)]
    prints = "".join(f'if ({text}) $display("{number} %0d", $time);\n' for number, text in enumerate(conditions))
    project.write(
        "tb.v",
        f"""module tb; reg clk = 0; reg [3:0] a; reg [7:2] b; integer n = 0; always #5 clk = !clk;
      always @(posedge clk) begin {prints} a <= $random; b <= n % 5 ? $random : 6'b1x0z01; n <= $random % 9; end
      initial begin $dumpfile("t.vcd"); $dumpvars; #300 $finish; end endmodule""",
    )
    subprocess.run(["iverilog", "-o", "t.vvp", "tb.v"], cwd=project.root, check=True)
    log = subprocess.run(["vvp", "-n", "t.vvp"], cwd=project.root, check=True, capture_output=True, text=True).stdout
    monkeypatch.setattr(rows, "_BLOCK", 7)
    for number, text in enumerate(conditions):
        times = [row["time"] for row in query(project, "t.vcd", text, "clk")[1]["rows"]]
        assert times == [int(it) for it in re.findall(rf"^{number} (\d+)$", log, re.MULTILINE)], text


def test_the_summary_names_states_but_not_a_counters_limit(project, dump):
    result = project.call("waveform_summary", vcdPath=dump, signals="state,u_inner.count", checkpoints="40ns")
    assert [it.get("states") for it in result.structured["signals"]] == [{"40ns": "RUN"}, None]
    assert "45ns=DONE(2'd2)" in result.text


def test_an_enum_is_named_in_a_dump_from_elsewhere(project):
    project.write(
        "tb.sv",
        'module tb; enum {RED, GREEN} light; initial begin $dumpfile("t.vcd"); $dumpvars; #5 light = light.next(); #5; end endmodule',
    )
    subprocess.run("iverilog -g2012 -o t.vvp tb.sv && vvp t.vvp", shell=True, cwd=project.root, check=True)
    text = project.call("waveform_query", vcdPath="t.vcd", when="light == GREEN").text
    assert "5: light=GREEN" in text.replace("5s", "5") and "taken for this dump's testbench" in text


def test_words_of_a_memory_come_from_another_run(project, dump):
    before = project.files()
    found = project.call("waveform_query", vcdPath=dump, when="log[3][5]", signals="log[3], log[1]").structured
    assert found["rows"] == [
        {"time": 35, "values": {"log[3]": "0011", "log[1]": "0001"}},
        {"time": 95, "values": {"log[3]": "0011", "log[1]": "1001"}},
    ]
    assert len(project.json("wave", dump, "log[*]")["signals"]) == 8 and project.files() == before
    assert "words 0 to 7" in project.call("waveform_summary", vcdPath=dump, signals="log[8]").text


def test_words_are_not_made_where_the_mode_or_an_edit_forbids(project, dump):
    with closing(Toolbox(project.workspace(), "plan", Task("test"))) as toolbox:
        result = asyncio.run(toolbox.call(TOOLS["waveform_summary"], {"vcdPath": dump, "signals": "log[3]"}, Nobody()))
    assert result.is_error and "agent mode" in result.text
    counter.install(project, "count + 2")
    assert "simulate again" in project.call("waveform_summary", vcdPath=dump, signals="log[3]").text


def test_the_command(project, dump):
    assert (
        "55ns: tb.total=4'd5" in project.run("wave", dump, "tb.total", "--when", "tb.done", "--clock", "tb.clk").stdout
    )
    assert project.run("wave", dump, "--when", "tb.done", "--at", "5").returncode == 2
