"""Erase what has been removed from the files that held it."""

import logging
import sqlite3
from contextlib import suppress

from contextsync.library import index, state
from contextsync.library.database import Library, is_out_of_space, patiently, transaction

PENDING = (
    "Removed text has yet to be erased from the library's file, which needs free disk space of twice its size. "
    "The next import, removal or sync will try again."
)
_CHECKPOINT_ATTEMPTS = 5


def purge(db: Library) -> None:
    """Erase removed text from the index, the file's free space and the WAL, if any awaits that."""
    request = state.load(db, "purge", int)
    if request is None:
        return
    try:
        with transaction(db):
            for table in index.TABLES:
                db.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
        # secure_delete misses the copies that splitting a page leaves behind.
        patiently(db, "VACUUM")
    except sqlite3.OperationalError as error:
        if not is_out_of_space(error):
            raise
        with suppress(sqlite3.OperationalError):
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # Give back the space, which the push needs.
        logging.getLogger("contextsync").warning(PENDING)
        return
    if all(db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] for _ in range(_CHECKPOINT_ATTEMPTS)):
        logging.getLogger("contextsync").warning(
            "Another program is reading the library, so removed text is still in its write-ahead log. "
            "The next import, removal or sync will erase it."
        )
        return
    with transaction(db):
        # A removal made meanwhile needs a purge of its own.
        if state.load(db, "purge", int) == request:
            state.erase(db, "purge")
