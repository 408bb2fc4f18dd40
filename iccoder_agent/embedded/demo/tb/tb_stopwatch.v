`timescale 1ns/1ps
module tb_stopwatch;
    reg        clk = 0, rst_n = 0, run = 0, clear = 0;
    wire [7:0] seconds;
    wire       minute;

    stopwatch dut (.clk(clk), .rst_n(rst_n), .run(run), .clear(clear), .seconds(seconds), .minute(minute));

    always #5 clk = ~clk;

    integer   clocks = 0, errors = 0, seed = 1, cycle;
    reg [7:0] want_seconds = 0;
    reg       want_minute = 0;

    always @(posedge clk) if (rst_n) begin
        want_minute  = run && !clear && clocks == 239;
        clocks       = clear ? 0 : (clocks + run) % 240;
        want_seconds = 16 * (clocks / 40) + clocks / 4 % 10;
    end

    initial begin
        repeat (2) @(negedge clk);
        rst_n = 1;
        for (cycle = 0; cycle < 900 && errors < 10; cycle = cycle + 1) begin
            @(negedge clk);
            if (seconds !== want_seconds) begin
                errors = errors + 1;
                $display("ERROR at %0d ns: seconds = %h, expected %h", $time, seconds, want_seconds);
            end
            if (minute !== want_minute) begin
                errors = errors + 1;
                $display("ERROR at %0d ns: minute = %b, expected %b", $time, minute, want_minute);
            end
            run   = {$random(seed)} % 5 != 0;
            clear = cycle == 400;
        end
        if (errors == 0) $display("TEST PASSED");
        else $display("TEST FAILED with %0d errors", errors);
        $finish;
    end
endmodule
