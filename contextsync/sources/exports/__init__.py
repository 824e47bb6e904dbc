"""Readers for the files that web chats export."""

from contextsync.sources.exports.entries import PROVIDERS, PRUNABLE, read_export
from contextsync.sources.exports.locate import NotAnExportError

__all__ = ["PROVIDERS", "PRUNABLE", "NotAnExportError", "read_export"]
