"""The operators of the fast search: each undoes the kind of mistake that it is for."""

import re

import pytest

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.design.slang_frontend import build_model
from iccoder_agent.mutate.calls import other_calls
from iccoder_agent.mutate.context import Context
from iccoder_agent.mutate.declarations import DeclarationMutator
from iccoder_agent.mutate.enumeration import everywhere, mutants_of
from iccoder_agent.mutate.mutant import changes_of
from iccoder_agent.mutate.naturalness import Naturalness
from iccoder_agent.mutate.priorities import reorderings
from iccoder_agent.mutate.statements import StatementMutator, is_mutable
from iccoder_agent.mutate.surroundings import Surroundings
from iccoder_agent.mutate.widening import widened_onward

DESIGN = """module m(input clk, valid, ready, swap, input [7:0] a, b, input [3:0] n, output reg [7:0] y, z, output reg p, q);
  wire take = valid && ready; localparam [3:0] READ = 1, WRITE = 2; function [7:0] less(input [7:0] x, by); less = x - by; endfunction
  always @(posedge clk) begin
    {}
  end
endmodule
"""


def surroundings(project, text):
    project.write("m.v", text)
    sources = gather(Index(project.workspace()), "m.v")
    return Surroundings(build_model(sources), sources)


def all_mutants(around):
    mutator = StatementMutator(around)
    return [it for site in filter(is_mutable, around.model.sites) for it in mutants_of(site, around, mutator)]


def text_with(mutant, around):
    return mutant.applied(around.sources).files["m.v"].text


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("y <= a[3:0];", "y <= a;"),
        ("y <= {1'b0, n + n};", "y <= n + n;"),
        ("y <= {2'b00, a[5:0]};", "y <= a[7:0];"),
        ("p <= a[3:0] > b[3:0];", "p <= a > b;"),
        ("p <= a + 1 == b;", "p <= a + 8'd1 == b;"),
        ("y <= b; p <= a != 0;", "y <= b; p <= a > b;"),
        ("y <= a; z <= b;", "y <= a; if (take) z <= b;"),
        ("if (p) y <= 8'd0; else y <= a + n;", "if (p) y <= 8'd0; else y <= n == 4'd0 ? 8'd0 : a + n;"),
        ("y <= swap ? ~a : a; z <= b;", "y <= swap ? ~a : a; z <= swap ? ~b : b;"),
        ("y <= a + 8'd2; z <= b + 8'd2;", "y <= a + 8'd3; z <= b + 8'd3;"),
        ("y <= b; p <= a < 8'd9;", "y <= b; p <= a < 8'd9 && a < b;"),
        ("p <= a[n];", "p <= &a;"),
        ("y <= {a[7:4], a[3:0] + 4'd1};", "y <= a + 4'd1;"),
        ("p <= valid || swap;", "p <= valid && ready || swap;"),
        ("p <= swap ? valid : q;", "p <= swap ? valid && ready : q;"),
        ("y <= a; z <= a;" + "\n" * 9 + "p <= a[0];", "y <= b; z <= b;" + "\n" * 9 + "p <= a[0];"),
        ("if (p) y <= y + a; else if (q) y <= y - b;", "if (p) y <= q ? (y + a) - b : y + a; else if (q) y <= y - b;"),
        ("y <= y | a; if (p) y <= y & ~b;", "y <= y | a; if (p) y <= (y & ~b) | a;"),
        ("if (p) y <= 8'd0; else if (q) y <= y + b;", "if (p) y <= q ? 8'd0 + b : 8'd0; else if (q) y <= y + b;"),
        ("if (p) y <= a; else if (q) y <= b;", "if (p) y <= a; else if (1'b1) y <= b;"),
        ("p <= a + n <= b;", "p <= n <= b - a;"),
        ("p <= n < b - a;", "p <= n + a < b;"),
        ("p <= a >= b;", "p <= $signed(a - b) >= 0;"),
        ("p <= valid && ready;", "p <= valid && (ready || !swap);"),
        ("p <= valid && n == READ;", "p <= valid && (n == READ || n == WRITE);"),
        ("p <= n != READ;", "p <= n != READ && n != WRITE;"),
        ("y <= less(a, z);", "y <= less(b, z);"),
        ("y <= less(a, 8'd2);", "y <= less(a, 8'd3);"),
        ("y <= less(a, b + z);", "y <= less(b + z, a);"),
    ],
    ids=[
        "select",
        "concatenation",
        "padding",
        "wider",
        "narrower",
        "room",
        "guard",
        "zero",
        "sibling",
        "everywhere",
        "bound",
        "all bits",
        "carry",
        "alternative",
        "arm",
        "nearby",
        "a push beside a pop",
        "a set beside a clear",
        "a count beside a clear",
        "a guard too many",
        "a sum that wraps",
        "a difference below zero",
        "a time that wraps",
        "an exception",
        "a second command",
        "a second command left out",
        "an argument",
        "a constant argument",
        "crossed arguments",
    ],
)
def test_some_mutant_is_the_right_design(project, wrong, right):
    around = surroundings(project, DESIGN.format(wrong))
    mutants = all_mutants(around)
    mutants += [whole for whole, _ in everywhere(mutants, around)]
    assert DESIGN.format(right) in {text_with(mutant, around) for mutant in mutants}


def test_a_signal_of_another_width_is_offered_if_it_is_worked_out_from_this_one(project):
    design = DESIGN.replace("  always", "  wire [4:0] words = n + 1;\n  always")
    around = surroundings(project, design.format("p <= a >= n;"))
    assert design.format("p <= a >= words;") in {text_with(it, around) for it in all_mutants(around)}


def test_a_flag_is_added_only_to_a_count_and_no_range_leaves_its_vector(project):
    around = surroundings(project, DESIGN.format("y <= y + 1; p <= y == 8'd9; q <= a == 8'd9; z <= b[7:4];"))
    summaries = {it.summary for it in all_mutants(around)}
    assert {"`y + valid` for `y`", "`b[6:3]` for `b[7:4]`"} <= summaries
    assert summaries.isdisjoint({"`a + valid` for `a`", "`b[8:5]` for `b[7:4]`"})


def test_a_range_that_one_macro_stands_for_is_not_moved(project):
    around = surroundings(project, "`define LOW 3:0\n" + DESIGN.format("y <= {4'd0, a[`LOW]}; z <= b[3:0];"))
    moved = [it.splices[0].text for it in all_mutants(around) if it.operator == "bit range"]
    assert "b[4:1]" in moved and not [text for text in moved if "`LOW" in text and ":" in text]


@pytest.mark.parametrize(
    ("statements", "likelier", "other"),
    [
        ("p <= swap; q <= valid;", "q <= valid && ready;", "q <= valid && swap;"),
        ("if (swap) y <= 8'd9; else if (p) y <= 8'd1; else z <= b;", "y <= 8'd9; z <= b;", "y <= 8'd1; z <= b;"),
    ],
    ids=["a signal that keeps this company elsewhere", "the value of a reset"],
)
def test_an_edit_that_reads_like_the_module_is_more_natural(project, statements, likelier, other):
    around = surroundings(project, DESIGN.format(statements))

    def odds(statement):
        mutant = next(it for it in all_mutants(around) if statement in text_with(it, around))
        return Naturalness(around).odds(mutant, next(changes_of(*mutant.in_model())))

    assert odds(likelier) > 1.5 * odds(other)


MACHINE = """module m(input clk, rst, go, stop, output reg lost, output busy);
  localparam IDLE = 2'd0, RUN = 2'd1, SKIP = 2'd2;
  reg [1:0] state;
  assign busy = lost;
  always @(posedge clk)
    if (rst) begin state <= IDLE; lost <= 1'b0; end
    else case (state)
      IDLE: if (go) state <= RUN;
      RUN: begin {} end
      SKIP: state <= IDLE;
    endcase
endmodule
"""


@pytest.mark.parametrize(
    "right",
    ["state <= stop ? SKIP : IDLE;", "if (stop) state <= SKIP; state <= IDLE;", "if (go) lost <= 1'b1; state <= IDLE;"],
)
def test_a_state_or_a_flag_that_nothing_reaches_gets_a_way_in(project, right):
    around = surroundings(project, MACHINE.format("state <= IDLE;"))
    [mutant, *_] = (it for it in all_mutants(around) if text_with(it, around) == MACHINE.format(right))
    copies = StatementMutator(around).copies(mutant.variants()[0][0])
    assert Context(around).odds(copies, next(changes_of(*mutant.in_model()))) >= 4


def test_a_line_is_made_like_its_twin(project):
    text = """module m(input clk, input [1:0] i, input [7:0] x);
  reg [7:0] a [0:3], b [0:3];
  always @(posedge clk) begin a[i] <= a[i + 1] | x; b[i] <= {}; end
endmodule
"""
    around = surroundings(project, text.format("b[i + 1]"))
    assert [it.prior for it in all_mutants(around) if text_with(it, around) == text.format("b[i + 1] | x")][-1] > 0.8


def test_no_signal_is_brought_into_the_header_of_a_loop(project):
    around = surroundings(project, DESIGN.format("for (int i = 0; i < 8; i++) y[i] <= a[i]; z += b;"))
    texts = [text_with(mutant, around) for mutant in all_mutants(around)]
    headers = {re.search(r"for \(.*?\) [yib]", text)[0] for text in texts if "y[i] <= a[i]" in text}
    assert len(headers) > 3 and not [it for it in headers if re.search(r"\b(take|valid|swap|[abnpqz])\b.*\) ", it)]
    assert not [text for text in texts if re.search(r"\b[abn] \+= ", text)]


@pytest.mark.parametrize(("fellows", "is_lower"), [("A = 3'd0, B = 3'd1", True), ("A = 3'd1, B = 3'd0", False)])
def test_a_code_that_breaks_the_sequence_of_its_fellows_is_less_likely(project, fellows, is_lower):
    text = f"module m(output [2:0] y); localparam {fellows}, C = 3'd2, D = 3'd4; assign y = C; endmodule"
    around = surroundings(project, text)
    constant = next(it for it, _ in around.model.parameters if it.name == "C")
    priors = {value: mutant.prior for mutant, value in DeclarationMutator(around).values_of(constant)}
    assert (priors[1] < priors[3]) == is_lower


def test_a_chains_branches_are_reordered_or_parted_and_each_stand_in_says_the_same(project):
    around = surroundings(project, DESIGN.format("if (p) y <= a; else if (q) begin z <= b; end"))
    assert [[text_with(it, around) for it in pair] for pair in reorderings(around)] == [
        [DESIGN.format(it) for it in pair]
        for pair in [
            ("if (q) begin z <= b; end else if (p) y <= a;", "if ((p) && !(q)) y <= a; else if (q) begin z <= b; end"),
            (
                "if (p) y <= a; if (q) begin z <= b; end",
                "if (p) begin y <= a; if (q) begin z <= b; end end else if (q) begin z <= b; end",
            ),
        ]
    ]


def test_two_statements_that_assign_one_register_change_places(project):
    around = surroundings(project, DESIGN.format("if (p) y <= a; if (q) y <= b; if (swap) z <= b;"))
    assert [[text_with(it, around) for it in pair] for pair in reorderings(around)] == [
        [
            DESIGN.format("if (q) y <= b; if (p) y <= a; if (swap) z <= b;"),
            DESIGN.format("if (p) y <= a; if (q) begin y <= b; if (p) y <= a; end if (swap) z <= b;"),
        ]
    ]


def test_a_branch_that_could_capture_an_else_is_not_moved(project):
    assert not list(reorderings(surroundings(project, DESIGN.format("if (p) y <= a; else if (q) if (swap) z <= b;"))))


def test_a_call_goes_to_another_function_of_its_shape_but_never_in_a_circle(project):
    text = """module m(input [7:0] a, output [7:0] y);
  function [7:0] twice(input [7:0] x); twice = x << 1; endfunction
  function [7:0] half(input [7:0] x); half = x >> 1; endfunction
  function [7:0] mean(input [7:0] x, z); mean = (x + z) >> 1; endfunction
  function [7:0] times4(input [7:0] x); times4 = half(x << 1); endfunction
  function [7:0] times8(input [7:0] x); times8 = times4(x) << 1; endfunction
  assign y = times8(a);
endmodule
"""
    assert [it.summary for it in other_calls(surroundings(project, text)) if it.line == 5] == ["`twice` for `half`"]


def test_no_mutant_selects_from_one_bit_or_mixes_the_two_assignments(project):
    around = surroundings(project, DESIGN.format("p = take; q <= valid; y <= {a[3:0], n};"))
    texts = [text_with(mutant, around) for mutant in all_mutants(around)]
    assert any("{b[3:0]" in text for text in texts)
    assert not [text for text in texts if re.search(r"\b(p <= valid|q = take|(p|q|take|valid|ready|swap)\[)", text)]


def test_a_widening_follows_the_value_into_its_copies(project):
    text = """module m(input clk, input [7:0] a, output [7:0] y);
  reg [3:0] count;
  reg [3:0] held;
  reg [3:0] other;
  always @(posedge clk) begin count <= a; held <= count; other <= ~count; end
  assign y = held ^ other;
endmodule
"""
    around = surroundings(project, text)
    [mutant] = widened_onward(around, around.model.by_name["m.count"], 8)
    assert text_with(mutant, around) == text.replace("[3:0]", "[7:0]", 2)


@pytest.mark.parametrize(
    ("statements", "likelier", "other"),
    [
        ("p <= take; q <= valid; z <= swap ? a : b;", "q <= take;", "q <= swap;"),
        ("p <= take; q <= valid;", "q <= swap;", "q <= ready;"),
        ("p <= swap; q <= valid; y <= a & take;", "q <= ready;", "p <= ready;"),
    ],
    ids=["a qualified signal", "an unused one", "one left unused"],
)
def test_an_edit_that_suits_the_rest_of_the_design_is_likelier(project, statements, likelier, other):
    around = surroundings(project, DESIGN.format(statements))
    mutants = [it for it in all_mutants(around) if it.operator == "signal"]

    def odds(statement):
        [variant] = next(it for it in mutants if statement in text_with(it, around)).variants()
        return Context(around).odds([variant[0]], next(changes_of([variant], [])))

    assert odds(likelier) > odds(other)
