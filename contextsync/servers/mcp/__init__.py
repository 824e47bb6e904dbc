"""The MCP server, through which assistants search the history."""
