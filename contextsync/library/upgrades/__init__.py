"""Bring what an earlier release stored up to this one. The tables' own migrations are in storage.schema."""
