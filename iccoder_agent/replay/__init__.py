"""The design run again in Python from the dump's inputs, and checked against the dump."""
