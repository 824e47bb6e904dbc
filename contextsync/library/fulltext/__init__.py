"""The FTS5 indexes: what goes into them, and how they are queried."""
