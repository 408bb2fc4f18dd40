"""Questions about a design and about its dumps."""
