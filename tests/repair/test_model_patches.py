import json

import pytest
from scripted_model import HANG, Refusal, ScriptedModel, calls

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.errors import IccoderError
from iccoder_agent.repair.patch import candidate_of

FAULT = "y <= a;"
DESIGN = f"""// 乘加
module mac (input clk, input [3:0] a, b, output reg [7:0] y);
  always @(posedge clk) begin
    {FAULT}
    if (y === 8'hff) $display("saturated");
  end
endmodule
"""
BENCH = """module tb;
  reg clk = 0; reg [3:0] a, b; wire [7:0] y; integer i, errors = 0;
  mac dut (clk, a, b, y);
  initial begin
    for (i = 0; i < 40; i = i + 1) begin
      a = i * 7; b = i * 5 + 2; #5 clk = 1; #5 clk = 0;
      if (y !== {expected}) begin errors = errors + 1; $display("ERROR at %0t: y=%0d expected=%0d", $time, y, {expected}); end
    end
    if (errors == 0) $display("PASS"); else $display("FAIL");
    $finish;
  end
endmodule
"""
RIGHT = "y <= a * b + (a ^ b) + 8'd3;"


def edit(new, path="rtl/mac.v", old=FAULT):
    return {"path": path, "oldText": old, "newText": new}


def patch(new):
    return calls("file_edit", **edit(new))


def install(project, expected="a * b + (a ^ b) + 8'd3"):
    project.write("rtl/mac.v", DESIGN.replace("\n", "\r\n").encode("gbk"))
    project.write("tb/tb.v", BENCH.format(expected=expected))


def search(project, model, *options):
    return project.json("debug", "rtl", "tb/tb.v", "--fix", "--budget", "12", *model.options, *options)


@pytest.mark.icarus
def test_a_patch_is_tried_told_its_result_and_marked_as_the_models(project):
    install(project)
    with ScriptedModel(patch("y <= a * b;"), patch("y <= ;"), patch(RIGHT)) as model:
        found = search(project, model, "--apply")
    assert [(it["origin"], it["line"], it["confidence"]) for it in found["fixes"]] == [("model", 4, "ambiguous")]
    assert (found["suspects"][0]["line"], found["applied"]) == (4, True) and "with the source" in str(found["notes"])
    assert project.files()["rtl/mac.v"] == DESIGN.replace(FAULT, RIGHT).replace("\n", "\r\n").encode("gbk")
    asked = model.requests[0]["messages"][1]["content"]
    assert "乘加" in asked and "Failure at" in asked
    assert "is fail" in model.results()[0] and "rtl/mac.v:4" in model.results()[1]


@pytest.mark.icarus
def test_a_patch_that_breaks_another_test_is_no_fix(project):
    install(project)
    project.write("tb/tb_copy.v", BENCH.format(expected="{4'd0, a}").replace("module tb", "module tb_copy"))
    with ScriptedModel(patch(RIGHT)) as model:
        found = search(project, model)
    assert not found["fixes"] and "it breaks" in model.results()[0]


@pytest.mark.icarus
@pytest.mark.parametrize("reply", [Refusal(401), [HANG]])
def test_the_search_stands_without_the_model(project, reply):
    install(project, "{4'd0, b}")
    with ScriptedModel(reply) as model:
        found = search(project, model)
    assert found["fixes"][0]["origin"] == "search" and "m at http" in str(found["notes"])


def test_the_approval_says_that_source_is_sent(project):
    install(project)
    with ScriptedModel(calls("fix_search", rtlPath="rtl", tbPath="tb/tb.v"), [{"content": "Fine."}]) as model:
        done = project.run("--mode", "ask", *model.options, stdin="fix it\nn\n")
    assert f"sends the design's source, the testbench and the trace to m at {model.url}" in " ".join(
        done.stdout.split()
    )
    assert len(model.requests) == 2 and FAULT not in json.dumps(model.requests)


@pytest.mark.parametrize(
    ("given", "told"),
    [
        (edit("", "tb/tb.v", "errors = errors + 1;"), "not one of the design's files"),
        (edit('begin $display("PASS"); $finish; end'), r"\$display"),
        (edit("", old="""if (y === 8'hff) $display("saturated");"""), r"\$display"),
        (edit("PASS", old="saturated"), "PASS"),
        (edit("tb . errors = 0;"), "tb"),
        (edit("force y = 0;"), "force"),
        (edit("`define ERROR\n"), "define"),
        (edit("y <= b; // 😀\ud800"), "rtl/mac.v"),
        (edit(FAULT), "changes nothing"),
        (edit("", old="y <= q;"), "nearest"),
        ({"path": "rtl/mac.v"}, "needs path, oldText and newText"),
    ],
)
def test_a_patch_may_change_only_the_designs_logic(project, given, told):
    install(project)
    sources, originals = (
        gather(Index(project.workspace()), "rtl", "tb/tb.v"),
        {"rtl/mac.v": project.files()["rtl/mac.v"]},
    )
    assert candidate_of([edit("y <= $signed(a) * 1.5; // not $finish")], sources, originals).places() == [
        ("rtl/mac.v", 4)
    ]
    with pytest.raises(IccoderError, match=told):
        candidate_of([given], sources, originals)
