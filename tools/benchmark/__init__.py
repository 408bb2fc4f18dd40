"""The parts of `localise_benchmark.py`. None imports the product, so that it is judged from outside."""
