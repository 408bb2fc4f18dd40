"""Icarus Verilog: every flag and message format of it."""
