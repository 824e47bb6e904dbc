"""Keep the full-text indexes in step with what is shown."""

import sqlite3
from collections.abc import Callable, Iterable

import msgspec

from contextsync.base.kinds import COMMIT, ERROR, PLAN, REPORT, USAGE
from contextsync.base.streams import batches
from contextsync.library.fulltext import index_text
from contextsync.library.storage import state
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import decode_details
from contextsync.library.storage.schema import first_row
from sync_protocol.records import TURN, Message

TAGS = "tags"
"""The header detail that is indexed with the title."""

GIVEN_TITLE = "iif(title_is_derived, '', title)"
"""A derived title is not indexed, since its words are those of a turn."""
TURNS, ACTIVITY, FINDINGS = TABLES = ("turn_index", "activity_index", "work_index")
"""Three indexes, so that words common in code and errors do not lower the BM25 weight of those words in turns."""
_TABLE_OF = {TURN: TURNS, USAGE: ""} | dict.fromkeys((ERROR, PLAN, REPORT, COMMIT), FINDINGS)
_STATEMENT_BYTES = 8 << 20
_ROW_BYTES = 100
"""About what a row takes besides its text."""
_TOKENISER = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'"
# Larger buffers and later merges make bulk writing quicker.
_OPTIONS = {
    TURNS: {"hashsize": 16_000_000, "automerge": 16, "crisismerge": 32},
    ACTIVITY: {"hashsize": 4_000_000, "automerge": 16, "crisismerge": 32},
    FINDINGS: {"hashsize": 4_000_000},
}


class Index:
    """Additions wait until the transaction ends: FTS5 starts a segment whenever other writes come between."""

    def __init__(self, db: Library) -> None:
        self._db = db
        self._waiting: dict[str, dict[int, str]] = {table: {} for table in TABLES}
        self.prepared: dict[str, str] = {}
        """What `prepared_texts` has worked out ahead."""

    def add(self, row: int, kind: str, text: str) -> None:
        if table := table_of(kind):
            self._waiting[table][row] = text

    def add_all(self, rows: Iterable[int], messages: Iterable[Message]) -> None:
        for row, message in zip(rows, messages, strict=True):
            if table := table_of(message.kind):
                self._waiting[table][row] = message.text

    def remove(self, row: int, kind: str, text: str) -> None:
        table = table_of(kind)
        if table and self._waiting[table].pop(row, None) is None:
            self._db.execute(
                f"INSERT INTO {table} ({table}, rowid, text) VALUES ('delete', ?, ?)",
                (row, index_text.indexed_text(text)),
            )
        self._db.execute("DELETE FROM vectors WHERE message = ?", (row,))

    def retitle(self, conversation: int, old: str, new: str) -> None:
        if old != new:
            if old:
                self.remove(first_row(conversation), TURN, old)
            if new:
                self.add(first_row(conversation), TURN, new)

    def flush(self) -> None:
        """In few statements, so that other threads can run meanwhile."""
        for table, texts in self._waiting.items():
            for rows in batches(sorted(texts.items()), lambda row: len(row[1]), most_bytes=_STATEMENT_BYTES):
                self._db.execute(
                    f"INSERT INTO {table} (rowid, text)"
                    " SELECT CAST(key AS INTEGER), value FROM json_each(CAST(? AS TEXT))",
                    (msgspec.json.encode({row: self.prepared.get(text) or _prepared(text) for row, text in rows}),),
                )
            texts.clear()


def prepared_texts(messages: Iterable[Message]) -> dict[str, str]:
    return {text: _prepared(text) for text in {message.text for message in messages if message.kind != USAGE}}


def _prepared(text: str) -> str:
    # SQLite's JSON functions end a string at a NUL, which to the tokeniser is like a space.
    return index_text.indexed_text(text).replace("\0", " ")


def heading(title: str, details: dict[str, str]) -> str:
    return f"{title} {details.get(TAGS, '')}".strip()


def is_current(db: Library) -> bool:
    return state.read(db).index_version == index_text.VERSION


def is_readable(db: Library) -> bool:
    """Release 0.2 used FTS5's `secure-delete` where it could. SQLite before 3.42 cannot even drop such an index."""
    try:
        for table in TABLES:
            db.execute(f"SELECT rowid FROM {table} LIMIT 1").fetchall()
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
            raise
        return False
    return True


def rebuild(db: Library, progress: Callable[[int, int], None] | None = None) -> None:
    """Index everything anew, in new tables. Call it in a transaction."""
    for table, options in _OPTIONS.items():
        db.execute(f"DROP TABLE {table}")
        db.execute(f"CREATE VIRTUAL TABLE {table} USING fts5 (text, content = '', tokenize = \"{_TOKENISER}\")")
        db.executemany(f"INSERT INTO {table} ({table}, rank) VALUES (?, ?)", options.items())
    index = Index(db)
    for conversation, title, details in db.execute(f"SELECT id, {GIVEN_TITLE}, details FROM conversations").fetchall():
        index.retitle(conversation, "", heading(title, decode_details(details)))
    [total] = db.execute("SELECT count(*) FROM messages").fetchone()
    rows, done = db.execute("SELECT id, kind, text FROM messages WHERE shown"), 0
    for batch in batches(rows, lambda row: len(row[2]) + _ROW_BYTES):
        for row, kind, text in batch:
            index.add(row, kind, text)
        index.flush()
        if progress:
            progress(done := done + len(batch), total)
    index.flush()
    state.update(db, index_version=index_text.VERSION)


def table_of(kind: str) -> str:
    """Return nothing for a kind that is not indexed."""
    return _TABLE_OF.get(kind, ACTIVITY)
