"""Icarus Verilog: run folders, diagnostics and verdicts."""
