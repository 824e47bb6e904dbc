"""Carry conversations from their sources, through redaction, into the library."""
