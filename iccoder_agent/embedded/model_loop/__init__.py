"""The embedded backend with the user's own model."""
