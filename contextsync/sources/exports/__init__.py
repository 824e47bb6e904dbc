"""Readers for the files that web chats export."""

from contextsync.sources.exports.errors import NotAnExportError
from contextsync.sources.exports.reading import PROVIDERS, read_export

__all__ = ["PROVIDERS", "NotAnExportError", "read_export"]
