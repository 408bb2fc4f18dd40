"""The user's folder: safe paths, encodings, atomic writes, history and settings."""
