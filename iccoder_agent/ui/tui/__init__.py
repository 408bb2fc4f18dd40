"""The full-screen terminal face. It only draws the state of a turn."""
