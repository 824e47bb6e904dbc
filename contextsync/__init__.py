"""One searchable history of your AI chats, synced end-to-end encrypted through Git.

The names exported here, and what they hand out, are the public API. Every module path is internal.
"""

from importlib import import_module

from contextsync.errors import (
    ContextSyncError,
    IntegrityError,
    NotFoundError,
    PassphraseError,
    RemoteError,
    SourceError,
    UsageError,
)

TYPE_CHECKING = False  # Defined here because importing `typing` would double this module's import time.
if TYPE_CHECKING:
    from contextsync.history import History
    from contextsync.results import Conversation, Hit, Message, SearchResults, Transcript

__version__ = "0.4.0"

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


def __getattr__(name: str) -> object:
    """Load the library on first use, so that a command which needs none of it starts fast."""
    if name not in __all__:
        raise AttributeError(f"module 'contextsync' has no attribute {name!r}")
    return getattr(import_module("contextsync.history" if name == "History" else "contextsync.results"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
