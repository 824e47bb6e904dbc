"""Erase what has been removed from the files that held it."""

import logging

from contextsync.library import index, state
from contextsync.library.database import Library, patiently, transaction

_CHECKPOINT_ATTEMPTS = 5


def purge(db: Library) -> None:
    """Erase removed text from the index, the file's free space and the WAL, if any awaits that."""
    request = state.load(db, "purge", int)
    if request is None:
        return
    with transaction(db):
        for table in index.TABLES:
            db.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
    # secure_delete misses the copies that splitting a page leaves behind.
    patiently(db, "VACUUM")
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
