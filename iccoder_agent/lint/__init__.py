"""Faults that can be found with no testbench."""
