import pytest
from traced import checking, simulate, traced

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.design.legality import legality
from iccoder_agent.design.slang_frontend import build_model


def test_only_a_branch_that_just_reports_guards_a_check(project):
    project.write(
        "dut.sv",
        """module dut(input clk, a, b, c, d, e, input [1:0] s, output reg q);
          integer errors = 0;
          always @(posedge clk) begin
            if (a) begin
              if (b) begin $error("both"); errors = errors + 1; end
            end
            if (c) begin $display("set"); q <= 1; end
            if (d) assert (q);
            if (e) $finish;
            case (s) 0: q <= 0; default: $display("odd"); endcase
          end
        endmodule""",
    )
    model = build_model(gather(Index(project.workspace()), "dut.sv", None, []))
    assert [site.reads[0].leaf for site in model.sites if site.guards_a_check] == ["b", "d", "e"]


HIERARCHY = """wire [7:0] w;
reg [7:0] r;
always @(posedge clk)
  if (rst) r <= 0;
  else r <= a;
{instance}
assign y = ~w;"""
INNER = """module inner(input [7:0] p, q, output reg [7:0] s);
always @* casez (q[1:0]) 2'b1?: s = p;
  default: s = 0; endcase
endmodule"""


@pytest.mark.parametrize("frontend", ["slang", "pyverilog"])
@pytest.mark.parametrize(
    ("instance", "scope"),
    [
        ("inner i(.p(r), .q(b), .s(w));", "i"),
        ("generate if (1) begin : g inner i(r, b, w); end endgenerate", "g.i"),
        ("genvar n; generate for (n = 2; n < 3; n = n + 1) begin : g inner i(r, b, w); end endgenerate", "g[2].i"),
    ],
)
def test_levels_cross_ports_for_free(project, frontend, instance, scope):
    log = simulate(project, HIERARCHY.format(instance=instance), others=INNER, kind="", check=checking("a"))
    trace = traced(project, log, 3, frontend=frontend)
    levels = [
        {name.removeprefix("tb.u."): [line for _, line in entry.places] for entry in level for name in entry.names}
        for level in trace.levels
    ]
    assert trace.frontend == frontend
    assert levels[0]["y"] == [8]
    assert levels[1:] == [
        {"w": [11, 12], f"{scope}.s": [11, 12]},
        {"r": [5, 6], f"{scope}.p": [5, 6], "b": [], f"{scope}.q": []},
        {"a": [], "clk": [], "rst": []},
    ]


def test_slang_finds_the_includes_of_a_header_from_an_include_folder(project):
    project.write("include/cells/outer.svh", '`include "cells/old/inner.svh"\n')
    project.write("include/cells/old/inner.svh", "`define W 4\n")
    project.write("src/a.sv", '`include "cells/outer.svh"\nmodule a(input [`W-1:0] x); endmodule\n')
    assert legality(gather(Index(project.workspace()), "src/a.sv")).errors == []
