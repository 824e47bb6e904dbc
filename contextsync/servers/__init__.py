"""The MCP server and the viewer, both front ends over History."""
