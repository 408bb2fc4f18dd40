import pytest
from traced import replayed, simulate

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.design.slang_frontend import build_model
from iccoder_agent.replay import set_up
from iccoder_agent.replay.machine import Machine

pytestmark = pytest.mark.icarus

CELL = "module flop(input clk, d, output reg q); always @(posedge clk) q <= d; endmodule"
MEMORY = "reg [7:0] m [2:17]; always @(posedge clk) begin m[a[3:0] + 2] <= b; y <= m[b[4:0]]; end"
DESIGNS = {
    "memory": MEMORY,
    "large memory": """reg [31:0] m [0:65535]; always @(posedge clk) begin m[{a[1:0], 14'd0}] <= b;
        y <= m[b << 14 & 65535]; end""",
    "two dimensions": """reg [7:0] m [0:1][0:3]; always @(posedge clk) begin m[a[0]][a[2:1]] <= b;
        y <= m[b[0]][b[2:1]]; end""",
    "generate": """genvar i; wire [7:0] w; always @* y = w;
        if (0) begin wire n; end else begin reg r; always @(posedge clk) r <= a[0]; end
        for (i = 0; i < 8; i = i + 1) if (i % 2) flop f(clk, a[i], w[i]); else flop f(clk, b[i], w[i]);""",
    "instance array": "wire [7:0] w; flop f[7:0](clk, a, w); always @* y = w;",
    "function and task": """function [7:0] flip(input [7:0] v); integer i; for (i = 0; i < 8; i++) flip[i] = v[7 - i];
        endfunction
        task add(input [7:0] p, q, output [7:0] s); s = p + q; endtask
        reg [7:0] t; always @(posedge clk) begin add(flip(a), flip(b), t); y <= t; end""",
    "two clocks": "reg [7:0] r; always @(posedge clk) r <= a; always @(posedge clk2) y <= r;",
    "asynchronous reset": "always @(posedge clk2 or posedge rst) if (rst) y <= 0; else y <= y + a;",
    "gated clock": "reg e; always @* if (!clk) e = a[0]; wire g = clk & e; always @(posedge g) y <= b;",
    "divided clock": "reg h = 0; always @(posedge clk) h <= ~h; always @(posedge h) y <= a;",
    "clock from a counter bit": """reg [2:0] n = 0; always @(posedge clk) n <= n + 1;
        always @(negedge n[1]) y <= y === 8'bx ? 0 : y + 1;""",
    "delays": "wire [7:0] s; assign #1 s = a + b; always @(posedge clk) y <= #1 s;",
    "signed": "wire signed [3:0] p = a, q = b; always @* y = (p * q >>> 1) + (p < q ? p / 3 : -q);",
    "casez": "always @* casez (a[2:0]) 3'b1??: y = b; 3'b01?: y = ~b; default: y = a; endcase",
    "casez with joined wildcards": """always @* casez (a[3:0]) {2'b10, 2'b??}: y = b; {1'b0, {3{1'b?}}}: y = ~b;
        default: y = a; endcase""",
    "case items sized together": "always @* case (a[0] + b[0]) 1'd0: y = b; 2'd2: y = ~b; default: y = a; endcase",
    "signed case items": """wire signed [1:0] s = a; always @* case (s) -1: y = b; 4'sb1110: y = ~b; 1'sb0: y = 1;
        default: y = a; endcase""",
    "one unsigned case item": """wire signed [1:0] s = a; always @* case (s) -1: y = b; 4'sb1110: y = ~b; 3'd3: y = 1;
        default: y = a; endcase""",
    "casez on Z": """wire [2:0] s; assign s[1:0] = {a[0] ? 1'bz : a[1], a[2]};
        always @* casez (s) 3'b110: y = b; {2'b00, b[0]}: y = ~b; default: y = a; endcase""",
    "Z is not X": "wire [1:0] s = a[0] ? 2'bz1 : 2'bx1; always @* y = s === 2'bz1 ? a : (s & 2'd3) === 2'bx1 ? b : 0;",
    "X to Z is no edge": """reg g = 0; always @(posedge clk) g <= a[1] ? a[0] : a[0] ? 1'bz : 1'bx;
        always @(negedge g) y <= y === 8'bx ? 0 : y + 1;""",
    "a long chain with an X": "wire c = a[0] ? 1'bx : a[1]; always @* y = c ? a : "
        + "".join(f"b == {n} ? a + {n} : " for n in range(150)) + "b;",
    "a bit outside its word": """reg [7:0] m [0:3]; initial foreach (m[i]) m[i] = 0;
        always @(posedge clk) begin m[a[1:0]][a[5:2] +: 2] <= b; y <= m[b[1:0]]; end""",
    "<= wakes its own block": "reg [7:0] t; always @* begin t <= a | b; y <= t + a; end",
    "blocks that share a vector": """reg [8:0] c; always @* c[0] = b[0]; always @* y = c[8:1];
        for (genvar i = 7; i >= 0; i--) always @* c[i + 1] = c[i] ^ a[i];""",
    "static variable": "always @(posedge clk) begin : count static reg [7:0] n = 3; n = n + 1; y <= n - a; end",
    "static variable of a function": """function [7:0] total(input [7:0] v); static reg [7:0] n = 3; n = n + v; total = n;
        endfunction reg [7:0] t; always @(posedge clk) begin t = total(a); y <= total(b) - t; end""",
    "a delay that ends a branch": "always @(posedge clk) case (a[0]) 0: y <= b; default: #1; endcase",
    "a delay before sampling": "reg [7:0] r; always @(posedge clk) r <= a; always @(posedge clk) #1 y <= r ^ b;",
    "a delay in logic": "always @(a or b) #2 y = a + b;",
    "a parameter keeps its carry": """localparam P = 4'd9 + 4'd9; localparam [7:0] Q = P * 2; localparam R = Q + P;
        always @* y = a + R;""",
    "casex on X": "reg [1:0] s; always @(posedge clk) casex (s) 2'b1x: y <= a; default: y <= b; endcase",
    "enum and struct": """typedef enum logic [1:0] {P, Q, R} state_t; state_t s;
        typedef struct packed {logic [2:0] hi; logic signed [4:0] lo;} pair_t; pair_t p;
        always_ff @(posedge clk) begin p.hi <= a; p.lo <= b; if (rst || s == R) s <= P;
        else if (s == P) s <= Q; else s <= R; end
        always @* y = s == Q ? p : p.hi;""",
    "packed array": "logic [3:0][1:0] p; always @(posedge clk) begin p <= a; y <= p[b[1:0]]; end",
    "foreach": "reg [7:0] m [0:3]; always @(posedge clk) begin foreach (m[i]) m[i] <= a + i; y <= m[b[1:0]]; end",
    "do while": "integer n; always @(posedge clk) begin n = 0; do n = n + 3; while (n < a[2:0]); y <= n; end",

           "bit queries": """always @(posedge clk) y <= {$onehot(a), $onehot0(b),
        $isunknown(y), a ==? 8'b1???_???0} + $countones(b);""",
    "gates": "wire p, q; nand (p, a[0], b[0], a[1]); not (q, p); always @* y = {p, q, b[1]};",
}  # fmt: skip


def assert_faithful(project, time=595):
    run, recording, output = replayed(project, time)
    assert {signal.name: step for signal, step in run.disagreements().items()} == {}
    assert list(run.machine.skipped.values()) == []
    assert output in recording.dumped and output not in run.machine.inputs
    assert len({state[output.slot] for state in run.states}) > 3
    return run


@pytest.mark.parametrize("name", DESIGNS)
def test_the_replay_matches_the_dump(project, name):
    simulate(project, DESIGNS[name], others=CELL * ("flop" in DESIGNS[name]))
    assert not assert_faithful(project).sampled_after_the_edge


def test_a_pulse_made_by_a_delay_is_left_to_the_dump(project):
    simulate(project, "reg p; always @(posedge clk) begin p = 1; #2 p = 0; end always @(posedge p) y <= a;")
    run = replayed(project)[0]
    assert list(run.machine.skipped.values()) == ["it waits in the middle"]
    assert run.disagreements() == {}


def test_a_wrong_replay_is_noticed(project):
    simulate(project, "always @(posedge clk) y <= a + b;")
    project.write("dut.sv", (project.root / "dut.sv").read_text().replace("a + b", "a - b"))
    assert [signal.leaf for signal in replayed(project)[0].disagreements()] == ["y"]


@pytest.mark.parametrize(
    "drive",
    [
        "initial forever begin #5 a = $random; b = $random; #5; end",
        "initial forever begin #5 a = $random; #10 a <= $random; b = $random; #5; end",
    ],
)
def test_a_testbench_that_drives_at_the_edge(project, drive):
    simulate(project, "always @(posedge clk) y <= a ^ b;", drive=drive)
    assert assert_faithful(project).sampled_after_the_edge


@pytest.mark.parametrize(("bounds", "call"), [("0:7", '$readmemh("r.hex", m)'), ("7:0", "$readmemh(FILE, m, 1, 6)")])
def test_a_rom_is_read_from_its_file(project, bounds, call):
    project.write("r.hex", "// words\n1f 2_0 /* gap */ @4 x3\nA5 07\n")
    simulate(project, f'parameter FILE = "r.hex"; reg [7:0] m [{bounds}]; initial {call}; always @* y = m[a[2:0]];')
    assert_faithful(project)


def test_a_dump_of_the_top_level_alone(project):
    simulate(project, MEMORY, depth=1)
    assert_faithful(project)


def test_no_testbench_in_the_workspace(project):
    simulate(project, MEMORY)
    (project.root / "tb.sv").unlink()
    assert_faithful(project)


@pytest.mark.parametrize(
    "body",
    [
        "reg [7:0] m [0:255]; always @(posedge clk) begin if (&b[2:0]) m[a] <= a + b; y <= m[b]; end",
        "reg [7:0] sum; always @(posedge clk) sum <= rst ? 0 : sum + a; always @* y = sum ^ b;",
    ],
)
def test_a_late_window_has_the_undumped_state_from_before_it(project, monkeypatch, body):
    monkeypatch.setattr(set_up, "_SITE_STEPS", 200_000)
    simulate(project, body, length=45_000, depth=1)
    assert assert_faithful(project, 44_995).times[0] > 0


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("assign y = {a inside {[3:5], 9}, a inside {8'b1?0}, a inside {[6:7]}};", 0b110),
        ("always_comb case (a) inside 1, [2:3]: y = 1; [4:9]: y = 2; default: y = 3; endcase", 2),
        ("always_comb case (a[2] + a[2]) inside 1'd0: y = 1; [2'd2:2'd3]: y = 2; endcase", 2),
        ("always_comb case (a[2] + a[2]) inside [1'd0:1'd1]: y = 1; 2'd2: y = 2; endcase", 2),
        ("always_comb case ($signed(a[2:0])) inside -4: y = 1; 4'd4: y = 2; endcase", 2),
        ("always_comb case ($signed(a[2:0])) inside 4: y = 1; [-5:-3]: y = 2; endcase", 2),
        ("localparam logic [7:0] T [3:5] = '{7, 8, 9}; assign y = T[a + 1];", 9),
        ("logic [3:0] m [2]; assign m = '{a, 4'd1}; assign y = {m[1], m[0]};", 0x14),
        ("struct packed {logic [3:0] p, q;} s; assign s = '{q: a, p: 2}; assign y = s;", 0x24),
        ("link l(); source s(l, a); assign y = l.data;", 5),
    ],
)
def test_constructs_that_icarus_lacks(project, body, expected):
    others = """interface link; logic [7:0] data; modport out(output data); endinterface
        module source(link.out l, input [7:0] a); assign l.data = a + 1; endmodule"""
    project.write(
        "m.sv", f"module m(input [7:0] a, output logic [7:0] y); {body} endmodule\n" + others * ("link" in body)
    )
    model = build_model(gather(Index(project.workspace()), "m.sv", None, []))
    machine = Machine(model)
    machine.step(state := machine.blank_state(), [(model.by_name["m.a"].slot, 4)], (), machine.everything)
    assert state[model.by_name["m.y"].slot] == expected
