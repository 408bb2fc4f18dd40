"""Confined child processes, and the worker that runs native parsers."""
