"""A hook's connection to the library. An agent waits for it, so it imports only what loads at once."""

from __future__ import annotations

import sqlite3
import time

from contextsync.library.storage.schema import MIGRATIONS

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
