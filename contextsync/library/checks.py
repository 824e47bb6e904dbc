"""Whether the library is sound."""

import sqlite3
from contextlib import suppress

from contextsync.library.fulltext import index_text
from contextsync.library.fulltext.index import GIVEN_TITLE, TABLES, TURNS, heading, table_of
from contextsync.library.storage.database import Library, transaction
from contextsync.library.storage.rows import decode_details
from contextsync.library.storage.schema import first_row

SQLITE_VERSION = sqlite3.sqlite_version
_SAMPLED_ROWS = 100


def is_intact(db: Library) -> bool:
    return bool(db.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok")


def index_agrees(db: Library) -> bool:
    """FTS5 can check only its own structure, so also compare its rows, and look some messages up."""
    with suppress(sqlite3.DatabaseError), transaction(db):
        conversations = db.execute(f"SELECT id, {GIVEN_TITLE}, details FROM conversations")
        titles = {first_row(row) for row, title, details in conversations if heading(title, decode_details(details))}
        shown = db.execute("SELECT id, kind FROM messages WHERE shown").fetchall()
        for table in TABLES:
            db.execute(f"INSERT INTO {table} ({table}) VALUES ('integrity-check')")
            rows = [row for row, kind in shown if table_of(kind) == table]
            if {row for (row,) in db.execute(f"SELECT rowid FROM {table}")} != {
                *rows,
                *(titles if table == TURNS else ()),
            }:
                return False
            if not all(_is_findable(db, table, row) for row in rows[:: len(rows) // _SAMPLED_ROWS + 1]):
                return False
        return True
    return False


def _is_findable(db: Library, table: str, row: int) -> bool:
    [text] = db.execute("SELECT text FROM messages WHERE id = ?", (row,)).fetchone()
    word = next((word for word in index_text.fold(text).split() if word.isascii() and word.isalnum()), None)
    query = f"SELECT 1 FROM {table} WHERE {table} MATCH ? AND rowid = ?"
    return word is None or db.execute(query, (f'"{word}"', row)).fetchone() is not None
