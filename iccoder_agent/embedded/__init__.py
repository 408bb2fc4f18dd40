"""A backend with no language model, served in this process."""
