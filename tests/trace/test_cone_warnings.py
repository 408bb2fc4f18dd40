import pytest
from traced import checking, simulate

pytestmark = pytest.mark.icarus

BODY = """wire [7:0] w;
pass i(
  .p(a[3:0]),
  .q(w));
wire [3:0] unused = 4'd17;
always @* y = w ^ 4'd16;"""


def test_debug_shows_the_warnings_of_the_cone_and_counts_the_rest(project):
    others = "module pass(input [7:0] p, output [7:0] q); assign q = p; endmodule"
    simulate(project, BODY, others=others, check=checking("a ^ 16"))
    found = project.json("debug", "dut.sv", "tb.sv")
    assert {(it["file"], it["line"]) for it in found["warnings"]} == {("dut.sv", 3), ("dut.sv", 7)}
    assert "dut.sv:3: warning: Port 1 (p)" in project.run("debug", "dut.sv", "tb.sv").stdout
    assert (
        "the simulator warns: Numeric constant truncated"
        in next(it for it in found["suspects"] if it["line"] == 7)["reason"]
    )
    assert any("outside the failure's cone: 1." in note for note in found["notes"])
