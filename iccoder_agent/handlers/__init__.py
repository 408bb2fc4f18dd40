"""The tools, each declared once, and the gate that every call passes."""
