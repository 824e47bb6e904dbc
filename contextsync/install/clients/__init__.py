"""Register the MCP server with AI clients, changing nothing else in their files."""
