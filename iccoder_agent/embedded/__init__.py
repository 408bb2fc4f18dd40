"""A backend served in this process, with the user's own model or with none."""
