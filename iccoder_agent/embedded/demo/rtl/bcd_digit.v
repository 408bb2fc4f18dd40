// One decimal digit that counts from 0 to MAX. 十进制计数的一位
module bcd_digit #(
    parameter MAX = 9
) (
    input  wire       clk,
    input  wire       rst_n,
    input  wire       clear,
    input  wire       step,
    output reg  [3:0] value,
    output wire       carry
);
    wire at_max = (value == MAX);

    assign carry = at_max;

    always @(posedge clk or negedge rst_n) begin
        if (!rst_n)
            value <= 4'd0;
        else if (clear)
            value <= 4'd0;
        else if (step)
            value <= at_max ? 4'd0 : value + 4'd1;
    end
endmodule
