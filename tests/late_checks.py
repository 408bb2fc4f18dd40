"""One design with a rare fault, under testbenches that each find it late and in another way.

Words go through a queue. A word is scaled as it enters, wrongly if its low six bits are all ones.
"""

DESIGN = """module queue(input clk, rst, put, input [7:0] d, input take, output valid, output [7:0] q);
  reg [7:0] ram [0:7];
  reg [3:0] head, tail;
  reg [7:0] next;
  always @* begin
    next = d + 8'd1;
    if (d[5:0] == 6'h3f)
      next = ~d;
  end
  always @(posedge clk) if (put) ram[head[2:0]] <= next;
  always @(posedge clk) if (rst) head <= 0;
    else if (put) head <= head + 4'd1;
  always @(posedge clk) if (rst) tail <= 0;
    else if (take && valid) tail <= tail + 4'd1;
  assign valid = head != tail;
  assign q = ram[tail[2:0]];
endmodule
"""
FAULTY, WRITE = {7, 8}, 10
WRONG_WORD = 63  # The words count up from 0, and 100 are sent.
BENCH = """module tb;
  reg clk = 0, rst = 1, put = 0, take = 0; reg [7:0] d, word; wire [7:0] q; wire valid;
  integer errors = 0, sent = 0, got = 0, cycle = 0, i, k;
  queue dut(clk, rst, put, d, take, valid, q);
  always #5 clk = ~clk;
  always @(posedge clk) begin
    cycle <= cycle + 1; rst <= cycle < 2; put <= 0;
    if (!rst && cycle %% 8 == 0 && sent < 100) begin put <= 1; d <= sent; sent <= sent + 1; end
  end
  task receive(output [7:0] value);
    begin
      @(negedge clk); while (valid !== 1) @(negedge clk);
      repeat (3) @(negedge clk);
      value = q; take = 1; @(negedge clk) take = 0;
    end
  endtask
  task finish; begin if (errors != 0) $display("FAILED: %%0d errors", errors); $finish; end endtask
  initial begin $dumpfile("w.vcd"); $dumpvars(0, tb); end
%s
endmodule
"""
COMPARE_MEMORY = """for (i = 0; i < 100; i = i + 1) if (mem[i] !== i + 1) begin
    $display("ERROR at address %h: got %h", {i[7:0], 2'b00}, mem[i]); errors = errors + 1; end finish;"""
STYLES = {
    "a memory that a clocked model fills": """reg [7:0] mem [0:4095];
  always @(posedge clk) begin take <= cycle % 8 == 5; if (take && valid) begin mem[got] <= q; got <= got + 1; end end
  initial begin #9000 """
    + COMPARE_MEMORY
    + " end",
    "a memory that a task fills": """reg [7:0] mem [0:4095];
  initial begin for (k = 0; k < 100; k = k + 1) begin receive(word); mem[k] = word; end #50 """
    + COMPARE_MEMORY
    + " end",
    "a digest of each frame": """reg [15:0] sum;
  initial begin for (k = 0; k < 25; k = k + 1) begin
    sum = 0; for (i = 0; i < 4; i = i + 1) begin receive(word); sum = sum + word; end
    @(negedge clk) if (sum !== 16 * k + 10) begin $display("ERROR: frame %0d is bad", k); errors = errors + 1; end
  end finish; end""",
    "only a count": """reg [7:0] want [0:4095]; initial for (k = 0; k < 100; k = k + 1) want[k] = k + 1;
  always @(posedge clk) begin take <= cycle % 8 == 5;
    if (take && valid) begin if (q !== want[got]) errors = errors + 1; got = got + 1; end end
  initial #9000 finish;""",
    "a count that a task keeps": """initial begin for (k = 0; k < 100; k = k + 1) begin
    receive(word); if (word !== k + 1) errors = errors + 1; end finish; end""",
    "a monitor on the other edge": """always @(posedge clk) take <= cycle % 8 == 5;
  always @(negedge clk) if (take && valid) begin
    got = got + 1; if (q !== got) begin $display("ERROR: word %0d is bad", got); errors = errors + 1; end end
  initial #9000 finish;""",
}


def words_written(spectrum, found):
    """Those whose write into the queue lies on the data's own path."""
    model = spectrum.probe.run.model
    [site] = (it for it in model.drivers[model.by_name["tb.dut.ram"]] if it.span.line == WRITE)
    mask, bits = found.instants(site, 0), spectrum.samples.read(model.by_name["tb.d"])
    instants = [at for at in range(mask.bit_length()) if mask >> at & 1]
    return {sum((bit >> at & 1) << position for position, bit in enumerate(bits)) for at in instants}
