"""Bring stored text up to this release's rules, and erase what has been removed."""

import logging
from collections.abc import Callable

from contextsync.library import index, outbox, state
from contextsync.library.conversation import request_purge
from contextsync.library.database import Library, patiently, transaction
from contextsync.library.rows import copies_where
from contextsync.library.schema import rows_of
from contextsync.library.writer import writing
from sync_protocol.records import Put

_CHECKPOINT_ATTEMPTS = 5


def upgrade(db: Library, rules: int, redact: Callable[[Put], Put]) -> None:
    """Rebuild an outdated index, and pass every copy through newer redaction rules."""
    with writing(db) as writer:
        if not index.is_current(db):
            index.rebuild(db)
        if (state.load(db, "rules", int) or 0) >= rules:
            return
        for copy in copies_where(db, "1"):
            rows = (copy.row, *rows_of(copy.conversation))
            unpublished = db.execute(
                "SELECT min(pending) FROM holdings WHERE copy = ? AND message BETWEEN ? AND ?", rows
            ).fetchone()[0]
            # Every device redacts for itself, so only what was unpublished before needs to be pushed.
            marks = copy.marks._replace(pending=copy.marks.pending or unpublished)
            for put in list(outbox.puts_of(db, copy)):
                if put.rules < rules:
                    writer.merge(redact(put), marks)
                    request_purge(db)
            writer.index.flush()
        state.save(db, "rules", rules)
    purge(db)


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
