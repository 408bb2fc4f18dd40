"""Verilog sources: finding them, parsing them, and their dataflow graph."""
