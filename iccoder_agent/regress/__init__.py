"""A regression: plan the tests, run them, cache the passes and trace the failures."""
