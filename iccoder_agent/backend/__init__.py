"""The wire protocol: message types, the SSE parser and the HTTP client."""
