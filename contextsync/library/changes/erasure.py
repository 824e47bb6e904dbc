"""Erase what has been removed from the files that held it."""

import logging
import os
import sqlite3
import time
from contextlib import suppress

from contextsync.library import scrubbing
from contextsync.library.fulltext import index, index_erasure
from contextsync.library.storage import state
from contextsync.library.storage.database import Library, is_out_of_space, patiently, transaction

PENDING = (
    "Removed text has yet to be erased from the library's file, which needs free disk space of up to twice its size. "
    "The next import, removal or sync will try again."
)
_CHECKPOINT_ATTEMPTS = 5
_SCRUB_ATTEMPTS = 2
"""Another writer may come between emptying the log and scrubbing."""
_FEWEST_SCRUBBED_PAGES = 1000
"""A smaller library is rewritten in less time than a process takes to start."""
_MOST_FREE_SHARE = 0.2


def purge(db: Library) -> None:
    """Erase removed text from the index, the file's free space and the WAL, if any awaits that."""
    request = state.load(db, "purge", int)
    if request is None:
        return
    try:
        with transaction(db):
            if not all(index_erasure.erase_remains(db, table) for table in index.TABLES):
                index.rebuild(db)
        is_erased = _erase_from_pages(db)
    except sqlite3.OperationalError as error:
        if not is_out_of_space(error):
            raise
        with suppress(sqlite3.OperationalError):
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # Give back the space, which the push needs.
        logging.getLogger("contextsync").warning(PENDING)
        return
    if not (is_erased and _log_emptied(db)):
        logging.getLogger("contextsync").warning(
            "Another program is reading the library, so removed text is still in its files. "
            "The next import, removal or sync will erase it."
        )
        return
    with transaction(db):
        # A removal made meanwhile needs a purge of its own.
        if state.load(db, "purge", int) == request:
            state.erase(db, "purge")


def _erase_from_pages(db: Library) -> bool:
    """Return False if a reader is in the way. After a large removal, rewriting also gives the space back."""
    pages, free, path = db.execute(
        "SELECT page_count, freelist_count, CAST(file AS BLOB) FROM pragma_page_count, "
        "pragma_freelist_count, pragma_database_list"
        " WHERE name = 'main'"
    ).fetchone()
    is_worth_scrubbing = pages >= _FEWEST_SCRUBBED_PAGES and free < _MOST_FREE_SHARE * pages
    for _ in range(_SCRUB_ATTEMPTS if is_worth_scrubbing else 0):
        if not _log_emptied(db):
            return False
        if scrubbing.scrub(os.fsdecode(path)):
            return True
    patiently(db, "VACUUM")
    return True


def _log_emptied(db: Library) -> bool:
    for _ in range(_CHECKPOINT_ATTEMPTS):
        if not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            return True
        time.sleep(0.1)  # SQLite waits for readers, but not for another process's checkpoint.
    return False
