"""Keep the full-text indexes in step with what is shown."""

from collections.abc import Iterable, Mapping
from functools import cache, cached_property

import msgspec

from contextsync.base.kinds import COMMIT, ERROR, PLAN, REPORT
from contextsync.library.fulltext import index_erasure, index_text
from contextsync.library.storage import state
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import decode_details
from contextsync.library.storage.schema import first_row
from sync_protocol.records import TURN

TAGS = "tags"
"""The header detail that is indexed with the title."""

GIVEN_TITLE = "iif(title_is_derived, '', title)"
"""A derived title is not indexed, since its words are those of a turn."""
TURNS, ACTIVITY, FINDINGS = TABLES = ("turn_index", "activity_index", "work_index")
"""Each has its own statistics, so that the words of errors and code do not make those of the talk look common."""
_TABLE_OF = {TURN: TURNS} | dict.fromkeys((ERROR, PLAN, REPORT, COMMIT), FINDINGS)
_REBUILD_BATCH_ROWS = 10_000
_IN_PLACE_CHARACTERS, _IN_PLACE_CHARACTERS_PER_PAGE = 50_000, 10


class Index:
    """Additions wait until the transaction ends: FTS5 starts a segment whenever other writes come between."""

    def __init__(self, db: Library, prepared: Mapping[str, bytes] | None = None) -> None:
        self._db = db
        self._prepared = prepared or {}
        self._waiting: dict[str, dict[int, str]] = {table: {} for table in TABLES}
        self._removed_characters = 0

    def add(self, row: int, kind: str, text: str) -> None:
        self._waiting[table_of(kind)][row] = text

    def remove(self, row: int, kind: str, text: str) -> None:
        table = table_of(kind)
        if self._waiting[table].pop(row, None) is None:
            self._removed_characters += len(text)
            if self._removed_characters > self._worth_erasing_in_place and index_erasure.is_clean(self._db, table):
                index_erasure.set_clean(self._db, table, clean=False)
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
        insert = self._insert_prepared if self._prepared else self._insert
        for table, texts in self._waiting.items():
            insert(table, texts)
            texts.clear()

    def _insert(self, table: str, texts: dict[int, str]) -> None:
        indexed = cache(index_text.indexed_text) if table == ACTIVITY else index_text.indexed_text  # Paths repeat.
        rows = sorted(texts)
        pairs = zip(rows, map(indexed, map(texts.__getitem__, rows)), strict=True)
        self._db.executemany(f"INSERT INTO {table} (rowid, text) VALUES (?, ?)", pairs)

    def _insert_prepared(self, table: str, texts: dict[int, str]) -> None:
        """One statement leaves the interpreter to the thread that prepares more. executemany takes it for each row."""
        parts = {row: self._prepared.get(texts[row]) or _indexed(texts[row]) for row in sorted(texts)}
        spans, start = {}, 1
        for row, part in parts.items():
            spans[row] = start << 32 | len(part)
            start += len(part)
        self._db.execute(
            f"INSERT INTO {table} (rowid, text) SELECT CAST(key AS INTEGER),"
            " CAST(substr(?, value >> 32, value & 0xffffffff) AS TEXT) FROM json_each(?)",
            (b"".join(parts.values()), msgspec.json.encode(spans).decode()),
        )

    @cached_property
    def _worth_erasing_in_place(self) -> int:
        """For more characters than this, merging the whole index is quicker."""
        [pages] = self._db.execute("PRAGMA page_count").fetchone()
        return _IN_PLACE_CHARACTERS + _IN_PLACE_CHARACTERS_PER_PAGE * int(pages)


def prepare(texts: Iterable[str]) -> dict[str, bytes]:
    """Do beforehand the part of indexing that needs no library, and so can run in any thread."""
    return {text: _indexed(text) for text in set(texts)}


def _indexed(text: str) -> bytes:
    return index_text.indexed_text(text).encode()


def heading(title: str, details: dict[str, str]) -> str:
    return f"{title} {details.get(TAGS, '')}".strip()


def is_current(db: Library) -> bool:
    if any(index_erasure.needs_newer_sqlite(db, table) for table in TABLES):
        return False
    return state.load(db, "index", int) == index_text.VERSION


def rebuild(db: Library) -> None:
    """Index everything anew. Call it in a transaction."""
    for table in TABLES:
        if not index_erasure.ERASES_IN_PLACE:
            index_erasure.unlock_for_older_sqlite(db, table)
        db.execute(f"INSERT INTO {table} ({table}) VALUES ('delete-all')")
        index_erasure.set_clean(db, table, clean=True)
    index = Index(db)
    for conversation, title, details in db.execute(f"SELECT id, {GIVEN_TITLE}, details FROM conversations").fetchall():
        index.retitle(conversation, "", heading(title, decode_details(details)))
    messages = db.execute("SELECT id, kind, text FROM messages WHERE shown")
    for count, (row, kind, text) in enumerate(messages, 1):
        index.add(row, kind, text)
        if count % _REBUILD_BATCH_ROWS == 0:
            index.flush()
    index.flush()
    state.save(db, "index", index_text.VERSION)


def table_of(kind: str) -> str:
    return _TABLE_OF.get(kind, ACTIVITY)
