"""The search at native speed: thousands of mutants, under the real testbench, in a few Verilator programs."""
