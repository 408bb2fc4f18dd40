"""A conversation: the state of a turn, and the dispatch of its events."""
