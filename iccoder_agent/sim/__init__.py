"""A `TestCase` in, a `RunResult` out. Every command and tool that simulates comes through `run`."""
