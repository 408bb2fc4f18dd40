"""Each rule on a fault, and on the sound code that looks most like it. `//!` marks the lines that must be named."""

import re

import pytest

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.design.roles import with_portless_benches
from iccoder_agent.lint.linter import examine
from iccoder_agent.workspace.project import Roles

HEAD = "module m #(parameter OFF = 0) (input clk, clk2, rst, s, input [1:0] k, input [7:0] a, b, output reg [7:0] q, output [7:0] y);\n"
CHILD = "module c #(parameter ON = 1) (input [3:0] i, output [3:0] o); assign o = ON ? i : 4'd0; endmodule\n"
PAD = "module pad (input en, d, output o); assign o = en ? d : 1'bz; endmodule\n"
FSM = "reg [1:0] st; always @(posedge clk) if (rst) st <= A; else case (st)\n"
STATES = "localparam A = 0, B = 1, C = 2, D = 3;\n"
SOURCE = "reg f; reg [7:0] bus; always @(posedge clk2) begin f <= s; bus <= a; end\n"

CASES = {
    "latch": [
        "always @* if (s) q = a; //!",
        "always @* case (k) 0: q = a; 1: q = b; 2: q = 0; endcase //!",
        "always @* if (s) q = a; else q = q; //!",
        "always_comb begin q[3:0] = 0; if (s) q[7:4] = a[3:0]; end //!",
        "integer i; always @* for (i = 0; i < 7; i++) if (s || i < 6) q[i] = a[i]; //!",
        "always @* case (k) 0: q = a; 1: q = b; 2, 3: q = 0; endcase",
        "always @* casez (a[7:6]) 2'b1?: q = a; 2'b0?: q = b; endcase",
        "always @* if (s) q = a; else if (!s) q = b;",
        "always @* case (k) // synopsys full_case\n 0: q = a; 1: q = b; endcase",
        "always @* (* full_case *) case (k) 0: q = a; 1: q = b; endcase",
        "always_comb unique case (k) 0: q = a; 1: q = b; endcase",
        "always_latch if (s) q = a;",
        "always @* if (!OFF) q = a;",
        "integer i; always @* for (i = 0; i < 8; i++) q[i] = a[7 - i];",
        "reg [7:0] t; always @* begin q = 0; if (s) begin t = a + b; q = t; end end",
    ],
    "multiple-drivers": [
        "assign y = a;\nassign y[3] = s; //!",
        "always @(posedge clk) q <= a;\nalways @(posedge clk) if (rst) q <= 0; //!",
        "assign y[3:0] = a[3:0];\nc u (a[3:0], y[3:0]); //!",
        "assign y[3:0] = a[3:0]; assign y[7:4] = b[3:0];",
        "for (genvar g = 0; g < 8; g++) always @(posedge clk) q[g] <= a[g];",
        "assign y = s ? a : 8'bz; assign y = s ? 8'bz : b;",
        "pad p (s, a[0], y[0]), r (!s, b[0], y[0]);",
        "wor w; assign w = s; assign w = rst;",
        "integer i; always @(posedge clk) for (i = 0; i < 4; i++) q[i] <= 0; always @(posedge clk) for (i = 4; i < 8; i++) q[i] <= 1;",
        "initial q = 0; always @(posedge clk) q <= a;",
    ],
    "undriven": [
        "wire [7:0] w; //!\nassign y = w; initial q = 0;",
        "wire [7:0] w; //!\nassign w[6:0] = a[6:0]; assign y = w; initial q = 0;",
        "c u (.o(y[3:0])); //!\nassign y[7:4] = 0; initial q = 0;",
        "c #(0) u (.i(), .o(y[3:0])); assign y[7:4] = 0; initial q = 0;",
        "wire [7:0] w; assign y = OFF ? w : a; initial q = 0;",
        "vendor u (.o(y[3:0])); assign y[7:4] = 0; initial q = 0;",
        'reg [7:0] rom [0:3]; initial $readmemh("r.hex", rom); assign y = rom[k]; initial q = 0;',
    ],
    "implicit-net": ["c u (a[3:0], bus); //!", "assign flag = s; //!", "wire flag; assign flag = s;"],
    "combinational-loop": [
        "wire [7:0] w = y + 1; //!\nassign y = w;",
        "wire [3:0] w; c u (w, w);\n// c",
        "always @* q = q + a; //!",
        "wire w = q[0]; //!\nalways @* if (w) q = a; else q = b;",
        "assign y[0] = s; assign y[7:1] = a[6:0] | b[6:0] & y[6:0];",
        "assign y = {y[6:0], s} ^ a;",
        "assign y = OFF ? y : a;",
        "always @* begin q = a; q = q + b; end",
        "always @* begin q[3:0] = a[3:0]; q[7:4] = y[3:0]; end assign y = {4'd0, q[3:0]};",
        "assign y = q; always @(posedge clk) q <= y + 1;",
    ],
    "truncation": [
        "assign y[3:0] = a + b; //!",
        "assign y[3:0] = a; //!",
        "always @(posedge clk) q <= 256; //!",
        "reg [8:0] p; always @(posedge clk) p <= a + b;\nassign y = p; //!",
        "reg [8:0] p; wire [7:0] n; wire [8:0] back = n; always @(posedge clk) p <= p + 1;\nassign n = p; //!",
        "reg [8:0] p; always @(posedge clk) p <= p + 1; assign y = p;",
        "always @(posedge clk) q <= q + 1; assign y = -1;",
        "always @(posedge clk) q <= {q, s};",
        "assign y[3:0] = a & 15; assign y[7:4] = a >> 4;",
        "always @(posedge clk) case (1'b1) OFF && s: q <= 256; endcase",
    ],
    "literal-overflow": ["assign y = 4'd16; //!", "localparam P = 2'b101; //!\nassign y = P;", "assign y = 4'h0f;"],
    "constant-comparison": [
        "assign y = k == 4; //!",
        "always @(posedge clk) if (q < 256) q <= q + 1; //!",
        "always @* case (k) 4: q = a; default: q = b; endcase //!",
        "assign y = k >= 4;",
        "assign y = k == 3;",
    ],
    "index-range": [
        "assign y = a[8]; //!",
        "integer i; always @* for (i = 0; i <= 8; i++) q[i] = s; //!",
        "reg [7:0] mem [1:4]; always @(posedge clk) mem[0] <= a; //!",
        "for (genvar g = 0; g < 8; g++) assign y[g] = g > 0 ? a[g - 1] : s;",
        "integer i; always @* for (i = 0; i < 9; i++) if (i < 8) q[i] = s;",
    ],
    "port-width": [
        "c u (a, y[3:0]); //!",
        "c u (a[3:0], y); //!",
        "c u (16, y[3:0]); //!",
        "c u (0, y[3:0]);",
        "c u (a[3:0] + 1, y[3:0]);",
        "c u [1:0] (a, y);",
    ],
    "sensitivity": [
        "always @(a) q = a & b; //!",
        "always @(a or b) q = a & b;",
        "reg [7:0] t; always @(a) begin t = a; q = t; end",
        "always @(a) q = OFF ? b : a;",
    ],
    "blocking-race": [
        "always @(posedge clk) q = a; //!",
        "reg [7:0] t; always @(posedge clk) t = a; //!\nalways @(posedge clk) q <= t;",
        "reg [7:0] t; always @(posedge clk) begin t = a + b; q <= t; end",
        "reg half; always @(posedge clk) half = !half; always @(posedge half) q <= a;",
    ],
    "duplicate-state": [
        "localparam A = 0, B = 1,\nC = 1; //!\n" + FSM + "A: st <= B; B: st <= C; C: st <= A; endcase",
        "always @* case (k) 1: q = a;\n1: q = b; //!\ndefault: q = 0; endcase",
        STATES + FSM + "A: st <= B; B: st <= A; endcase",
    ],
    "unreachable-state": [
        STATES + FSM + "A: st <= B; B: st <= A;\nC: st <= A; //!\nendcase",
        STATES + FSM + "A: st <= B; B: st <= A;\nC: st <= D; //!\nD: st <= C; //!\nendcase",
        STATES + FSM + "A: st <= B; B: st <= s ? C : A; C: st <= A; endcase",
        STATES + FSM + "A: st <= B; B: st <= st + 1; C: st <= A; endcase",
    ],
    "clock-crossing": [
        SOURCE + "always @(posedge clk) if (f) q <= a; //!",
        SOURCE + "reg one; always @(posedge clk) one <= f; //!\nalways @(posedge clk) if (one) q <= a;",
        SOURCE + "wire [7:0] w = bus + 1;\nalways @(posedge clk) q <= w; //!",
        "reg [7:0] n, one; always @(posedge clk2) n <= n + 1;\nalways @(posedge clk) begin one <= n; q <= one; end //!",
        SOURCE + "reg one, two; always @(posedge clk) begin one <= f; two <= one; if (two) q <= bus; end",
        SOURCE + "reg [1:0] sync; always @(posedge clk) begin sync <= {sync[0], f}; if (sync[1]) q <= a; end",
        "reg [7:0] mem [0:3]; always @(posedge clk2) mem[k] <= a; always @(posedge clk) q <= mem[k];",
        "reg half, f; always @(posedge clk) begin half <= !half; f <= s; end always @(posedge half) if (f) q <= a;",
    ],
    "precedence": ["assign y = a & 1 == b; //!", "assign y = (a & 1) == b;"],
    "empty-body": ["always @(posedge clk) begin if (s); q <= a; end //!"],
    "suspect-expression": ["always @* case (k) 2'b1?: q = a; default: q = b; endcase //!"],
}


@pytest.mark.parametrize(("rule", "body"), [(rule, body) for rule, bodies in CASES.items() for body in bodies])
def test_a_rule_names_the_marked_lines_and_no_others(project, rule, body):
    text = f"{HEAD}{body}\nendmodule\n{CHILD.strip()}{' //!' if body.endswith('// c') else ''}\n{PAD}"
    project.write("m.sv", text)
    found = examine(gather(Index(project.workspace()), "m.sv", None, [], "m"), False)
    marked = {number for number, line in enumerate(text.split("\n"), 1) if re.search("//!$", line)}
    assert found.parses and {it.line for it in found.warnings if it.rule == rule} == marked


def test_a_testbench_is_not_held_to_the_rules_of_hardware(project):
    project.write(
        "tb.v",
        "module tb; reg clk = 0; reg [3:0] n, l; always #5 clk = !clk;\nalways @(posedge clk) n = 300; always @* if (clk) l = n; endmodule",
    )
    sources = with_portless_benches(gather(Index(project.workspace()), "tb.v"), Roles())
    assert examine(sources, True).warnings == []


def test_a_module_that_a_parameter_leaves_out_is_examined_too(project):
    project.write(
        "m.v",
        "module m #(parameter ON = 0) (input s); if (ON) l u (s, ); endmodule\nmodule l (input s, output reg q);\nalways @* if (s) q = 1; endmodule",
    )
    assert [(it.rule, it.line) for it in examine(gather(Index(project.workspace()), "m.v"), True).warnings] == [
        ("latch", 3)
    ]
