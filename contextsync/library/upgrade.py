"""Bring the index and the stored text up to this release."""

from contextsync.library import index, outbox, state
from contextsync.library.database import Library
from contextsync.library.editor import request_purge
from contextsync.library.purge import purge
from contextsync.library.rows import copies_where
from contextsync.library.schema import rows_of
from contextsync.library.writer import writing
from contextsync.redaction import RULES_VERSION
from contextsync.redaction.records import up_to_date


def upgrade(db: Library) -> None:
    """Rebuild an outdated index, and pass every copy through newer redaction rules."""
    with writing(db) as writer:
        if not index.is_current(db):
            index.rebuild(db)
        if (state.load(db, "rules", int) or 0) >= RULES_VERSION:
            return
        for copy in copies_where(db, "1"):
            rows = (copy.row, *rows_of(copy.conversation))
            unpublished = db.execute(
                "SELECT min(pending) FROM holdings WHERE copy = ? AND message BETWEEN ? AND ?", rows
            ).fetchone()[0]
            # Every device redacts for itself, so only what was unpublished before needs to be pushed.
            marks = copy.marks._replace(pending=copy.marks.pending or unpublished)
            for put in list(outbox.puts_of(db, copy)):
                if put.rules < RULES_VERSION:
                    writer.merge(up_to_date(put), marks)
                    request_purge(db)
            writer.index.flush()
        state.save(db, "rules", RULES_VERSION)
    purge(db)
