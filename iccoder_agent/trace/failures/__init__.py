"""Stage 1: what the log and the testbench say went wrong, placed in the dump."""
