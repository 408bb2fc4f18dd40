"""Reads what testbenches print, in English and Chinese. `reader.read_log` is the one way in."""
