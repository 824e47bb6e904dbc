"""Erase removed text from the library's files. It is already out of every answer, and searches go on meanwhile.

Only SQLite's documented commands are used, so the cost follows the size of the library and not of the removal.
"""

import logging
import sqlite3
import time
from contextlib import suppress

from contextsync.library.fulltext import index
from contextsync.library.storage import state
from contextsync.library.storage.database import Library, is_out_of_space, patiently, transaction

PENDING = (
    "Removed text has yet to be erased from the library's file, which needs free disk space of up to twice its size. "
    "The next import, removal or sync will try again."
)
_CHECKPOINT_ATTEMPTS = 5
_INDEX_PERCENT = 80
"""Roughly the share of the time that rebuilding the index takes."""


def request(db: Library) -> None:
    """Call it in the transaction that removes the text, so that a crash cannot lose the request."""
    state.update(db, erasure_requested=time.time_ns())  # The time identifies the request.


def is_pending(db: Library) -> bool:
    return bool(state.read(db).erasure_requested)


def purge(db: Library) -> None:
    """Erase removed text from the index, the file's free space and the WAL, if that has been requested."""
    requested = state.read(db).erasure_requested
    if not requested:
        return
    try:
        if state.read(db).erasure_rewritten != requested:
            _rewrite(db)
            with transaction(db):
                state.update(db, erasure_rewritten=requested)
        is_erased = _truncate_wal(db)
    except sqlite3.OperationalError as error:
        if not is_out_of_space(error):
            raise
        with suppress(sqlite3.OperationalError):
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # Give back the space, which the push needs.
        logging.getLogger("contextsync").warning(PENDING)
        return
    if not is_erased:
        logging.getLogger("contextsync").warning(
            "Another program is reading the library, so removed text is still in its files. "
            "The next import, removal or sync will erase it."
        )
        return
    with transaction(db):
        # A removal made meanwhile needs a purge of its own.
        if state.read(db).erasure_requested == requested:
            state.update(db, erasure_requested=0)


def _rewrite(db: Library) -> None:
    try:
        _report(0)
        # FTS5's `optimize` can keep deleted words, and its `secure-delete` keeps their prefixes as page keys.
        with transaction(db):
            index.rebuild(db, lambda done, total: _report(1 + _INDEX_PERCENT * done // total))
        # `PRAGMA secure_delete` misses the stale copies that moving a row between pages leaves behind.
        patiently(db, "VACUUM")
    finally:
        _report(100)


def _report(percent: int) -> None:
    """Any command may have an erasure to finish, so progress goes through a logger that the command line shows."""
    logging.getLogger("contextsync.progress").debug("Erasing removed text", extra={"percent": percent})


def _truncate_wal(db: Library) -> bool:
    """Return False if a reader is in the way."""
    for _ in range(_CHECKPOINT_ATTEMPTS):
        if not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            return True
        time.sleep(0.1)  # SQLite waits for readers, but not for another process's checkpoint.
    return False
