"""Tie contextsync into this machine's clients and service manager, and check the result."""
