"""The parts of `localise_benchmark.py` and `performance.py`. They drive the product from outside, as a user does."""
