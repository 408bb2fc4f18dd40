"""The user's own language model, on a server that speaks OpenAI's chat API."""
