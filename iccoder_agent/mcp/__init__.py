"""The tools, served to any MCP host. Only the `mcp` command imports this, since the SDK is slow to load."""
