"""Scheduled tasks that release 0.1 installed on Windows start the daemon by this name."""

from contextsync.daemon import process as daemon

__all__ = ["daemon"]
