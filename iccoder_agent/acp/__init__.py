"""The conversation in the Agent Client Protocol, for editors."""
