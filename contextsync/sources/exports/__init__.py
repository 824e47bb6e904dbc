"""Readers for the files that web chats export."""

from contextsync.sources.exports.errors import NotAnExportError
from contextsync.sources.exports.reading import PROVIDERS, PRUNABLE, read_export

__all__ = ["PROVIDERS", "PRUNABLE", "NotAnExportError", "read_export"]
