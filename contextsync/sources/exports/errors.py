"""Failures of reading an export, by how much they cost."""

from contextsync.errors import SourceError


class NotAnExportError(SourceError):
    """The file or folder holds nothing that looks like an export."""
