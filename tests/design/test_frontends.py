from iccoder_agent.design.index import Index
from iccoder_agent.design.slang_frontend import build_model
from iccoder_agent.design.sources import gather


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
