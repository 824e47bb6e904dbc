"""Read-only queries about conversations, turns and work."""
