"""Embedding vectors of turns. They are never synced, and are deleted with their turn."""

from collections.abc import Iterable, Iterator

from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import SLOT_BITS
from sync_protocol.records import TURN

_LACKING = f"m.shown AND m.kind = '{TURN}' AND m.id NOT IN (SELECT message FROM vectors)"
_ROWS_AT_ONCE = 8192


def count(db: Library) -> int:
    return int(db.execute("SELECT count(*) FROM vectors").fetchone()[0])


def lacking(db: Library) -> list[int]:
    """List the turns that have no vector, the newest first."""
    rows = db.execute(
        f"SELECT m.id FROM messages m CROSS JOIN conversations c ON c.id = m.id >> {SLOT_BITS}"
        f" WHERE {_LACKING} ORDER BY ifnull(m.time, c.updated_at) DESC"
    )
    return [row for (row,) in rows]


def save(db: Library, vectors: Iterable[tuple[int, str, bytes]]) -> None:
    """Store vectors, each only if its row still has the text that was embedded."""
    db.executemany(
        "INSERT OR REPLACE INTO vectors SELECT id, ? FROM messages WHERE id = ? AND shown AND text = ?",
        [(vector, row, text) for row, text, vector in vectors],
    )


def in_batches(db: Library, condition: str, values: list[object]) -> Iterator[list[tuple[int, bytes]]]:
    """Yield stored vectors in batches. The SQL condition may refer to `message`, the row id."""
    rows = db.execute(f"SELECT message, vector FROM vectors WHERE {condition}", values)
    return iter(lambda: rows.fetchmany(_ROWS_AT_ONCE), [])


def clear(db: Library) -> None:
    db.execute("DELETE FROM vectors")
