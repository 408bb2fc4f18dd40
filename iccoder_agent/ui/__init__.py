"""The faces that people and editors see."""
