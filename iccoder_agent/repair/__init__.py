"""Searches for edits with which a test case passes, and validates them."""
