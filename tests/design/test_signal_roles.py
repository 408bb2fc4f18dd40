import pytest

from iccoder_agent.design import signal_roles as roles
from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.design.slang_frontend import build_model

NAMES = {
    roles.is_clock_name: (
        "clk i_clk clk_i PCLK aclk sysClk clk2 wr_clock clk_100m sck",
        "clk_en clkEn clk_cnt block ack lock tick check",
    ),
    roles.is_reset_name: (
        "rst rst_n rst_ni aresetn PRESETn nRST sysReset wrst res_n",
        "burst first worst result res_valid clear",
    ),
    roles.is_handshake_name: (
        "valid m_axis_tvalid arvalid AWREADY outValid wb_ack_o ack2 rdy_n hreadyout txDone gnt",
        "packet_errors ack_errors stack back invalid already abandoned",
    ),
}
PORTS = "module m(input clk, a, b, rst_n, input [3:0] d, output reg [3:0] q, r, s);\n"


@pytest.mark.parametrize("has_role", NAMES)
def test_names_are_matched_as_whole_words(has_role):
    with_role, without = (names.split() for names in NAMES[has_role])
    assert [name for name in with_role + without if has_role(name)] == with_role


def model_of(project, text):
    project.write("m.v", text)
    return build_model(gather(Index(project.workspace()), "m.v", None, []))


def levels(model):
    return {signal.leaf: level for signal, level in roles.resets(model).items()}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("always @(posedge clk or posedge a) if (a) q <= d; else q <= q + a;", {"a": 1}),
        ("always @(posedge clk or negedge a) if (a) q <= d; else q <= 0;", {"a": 0}),
        ("always @(posedge clk) if (a == 1'b0) begin q <= 0; r <= 1; end else begin q <= d; s <= d; end", {"a": 0}),
        ("always @(posedge clk) if (~a) q <= 0; else q <= d;", {"a": 0}),
        ("always @(posedge clk) if (rst_n) q <= 0; else q <= d + rst_n;", {"rst_n": 1}),  # Structure beats the name.
        ("always @(posedge clk) if (a) begin q <= 0; r <= d; end", {}),  # A load.
        ("always @(posedge clk) if (a) q <= 1; else if (b) q <= 0;", {}),  # A set.
        ("always @(posedge clk) if (a) q <= 0; else q <= 1;", {}),  # A choice.
        ("always @(posedge clk) if (a) q <= 0; else begin r <= d; s <= d; end", {}),  # Too few registers.
        ("always @(posedge clk) if (a) q <= 0; else q <= d; always @(posedge clk) r <= a;", {}),  # Also data.
        ("always @* if (a) q = 0; else q = d;", {}),
    ],
)
def test_a_reset_is_known_by_what_it_does(project, body, expected):
    assert levels(model_of(project, f"{PORTS}{body}\nendmodule\n")) == {"rst_n": 0} | expected


def test_a_reset_that_no_branch_tests_has_its_level_from_its_name(project):
    model = model_of(project, "module m(input rst, PRESETn, nRST, rst_ni, reset_in, input [7:0] rst_value); endmodule")
    assert levels(model) == {"rst": 1, "PRESETn": 0, "nRST": 0, "rst_ni": 0, "reset_in": 1}


def test_a_clear_among_other_terms_is_a_reset_branch_by_its_name(project):
    model = model_of(
        project,
        "module m(input clk, a, clr, first, output reg p, q);\n"
        "always @(posedge clk) if (a | clr) p <= 0; else p <= ~p;\n"
        "always @(posedge clk) if (a | first) q <= 0; else q <= ~q;\nendmodule\n",
    )
    assert [it.test.span.line for process in model.processes for it in roles.reset_branches(process)] == [2]


def test_roles_follow_a_wire_through_ports_whatever_its_names(project):
    model = model_of(
        project,
        "module m(input x, y, z, output w); flop f(x, y, z, w); endmodule\n"
        "module flop(input c, k, d, output reg q); always @(posedge c, negedge k) if (!k) q <= 0; else q <= d; endmodule\n",
    )
    assert {signal.leaf for signal in roles.clocks(model)} == {"x", "c"}
    assert levels(model) == {"y": 0, "k": 0}
