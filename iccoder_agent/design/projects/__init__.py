"""Reads the files in which other tools describe a design. Nothing here runs, downloads or writes anything."""
