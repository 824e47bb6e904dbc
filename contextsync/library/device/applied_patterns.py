"""Track which of the user's redaction patterns have been applied to all stored text. Write in a transaction."""

import hashlib
from collections.abc import Iterable

from contextsync.library.storage import state
from contextsync.library.storage.database import Library


def covers(db: Library, patterns: Iterable[str]) -> bool:
    return _digests(patterns) <= state.hashes(db, "patterns")


def record(db: Library, patterns: Iterable[str]) -> None:
    state.set_hashes(db, "patterns", _digests(patterns))


def keep_only(db: Library, patterns: Iterable[str]) -> None:
    """Drop every other pattern from the applied list, since text is about to be stored without it."""
    applied = state.hashes(db, "patterns")
    if (remaining := applied & _digests(patterns)) != applied:
        state.set_hashes(db, "patterns", remaining)
        state.update(db, settings_stamp="")  # The settings may have changed since the caller read them.


def _digests(patterns: Iterable[str]) -> set[str]:
    """Hash the patterns, too briefly to confirm a guess, since a pattern may be a literal secret."""
    return {hashlib.sha256(pattern.encode()).hexdigest()[:4] + str(len(pattern)) for pattern in patterns}
