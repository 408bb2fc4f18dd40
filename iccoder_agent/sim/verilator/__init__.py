"""Verilator: every flag and message format of it, and the C++ that goes with it."""
