"""The database file: its schema, connections, rows and simple tables."""
