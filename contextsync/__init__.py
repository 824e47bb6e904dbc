"""One searchable history of your AI chats, synced end-to-end encrypted through Git.

The names exported here, and what they hand out, are the public API. Every module path is internal.
"""

from contextsync.errors import (
    ContextSyncError,
    IntegrityError,
    NotFoundError,
    PassphraseError,
    RemoteError,
    SourceError,
    UsageError,
)
from contextsync.history import History
from contextsync.results import Conversation, Hit, Message, SearchResults, Transcript

__version__ = "0.1.0"

__all__ = [
    "ContextSyncError",
    "Conversation",
    "History",
    "Hit",
    "IntegrityError",
    "Message",
    "NotFoundError",
    "PassphraseError",
    "RemoteError",
    "SearchResults",
    "SourceError",
    "Transcript",
    "UsageError",
]
