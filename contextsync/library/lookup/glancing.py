"""A hook's connection to the library. An agent waits for it, so it imports only what loads at once."""

from __future__ import annotations

import sqlite3
import time

from contextsync.base.kinds import IS_GUESTS
from contextsync.library.storage.schema import MIGRATIONS

WRITTEN = "written:"
"""Followed by a session's id, it names the state that `written_from` reads."""
_PATIENCE_SECONDS = 1


def connect(path: str) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=0.02)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    db.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
    db.execute("PRAGMA query_only = ON")
    is_current = db.execute("PRAGMA user_version").fetchone()[0] == len(MIGRATIONS)
    if not (is_current and db.execute("SELECT 1 FROM state WHERE name = 'judged by'").fetchone()):
        raise LookupError("the worker has yet to upgrade the library")
    return db


def digest_of(db: sqlite3.Connection, conversation: int) -> str:
    return str(db.execute("SELECT digest FROM conversations WHERE id = ?", (conversation,)).fetchone()[0])


def is_held(db: sqlite3.Connection, digest: str) -> bool:
    return bool(db.execute("SELECT 1 FROM verdicts WHERE conversation = ? AND NOT may_leave", (digest,)).fetchone())


def own_conversation(db: sqlite3.Connection, session: str) -> int | None:
    query = f"SELECT id FROM conversations WHERE provider_id = ? AND turns AND NOT {IS_GUESTS}"
    row = db.execute(query, (session,)).fetchone()
    return int(row[0]) if row else None


def written_from(db: sqlite3.Connection, session: str) -> tuple[int, int, str] | None:
    """For a session that `resume` wrote: its origin, the time of that one's last turn, and a hash of its notes."""
    row = db.execute(
        "SELECT c.id, json_extract(value, '$.until'), json_extract(value, '$.notes') FROM state"
        " JOIN conversations c ON digest = json_extract(value, '$.origin') WHERE name = ?",
        (WRITTEN + session,),
    ).fetchone()
    return (row[0], row[1], row[2]) if row else None


def written_projects(db: sqlite3.Connection) -> dict[str, str]:
    """Map each written session to the project that it was written into."""
    return dict(_of_each_written(db, "$.project"))


def written_sizes(db: sqlite3.Connection) -> dict[str, int]:
    """Map each written session to the size that its file had."""
    return dict(_of_each_written(db, "$.size"))


def _of_each_written(db: sqlite3.Connection, field: str) -> sqlite3.Cursor:
    return db.execute(
        "SELECT substr(name, length(:start) + 1), json_extract(value, :field) FROM state WHERE name GLOB :start || '*'",
        {"start": WRITTEN, "field": field},
    )
