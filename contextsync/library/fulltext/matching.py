"""Ask the full-text indexes. Expressions come from contextsync.search, which quotes every word."""

import atexit
import sqlite3
import threading
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import repeat
from operator import rshift
from typing import NamedTuple

import msgspec

from contextsync.library.fulltext.index import table_of
from contextsync.library.lookup.filters import Filters, conversation_condition
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import encode_list
from contextsync.library.storage.schema import SLOT_BITS
from sync_protocol.records import TURN

_STEMMING = threading.Lock()
_NUMBERS = msgspec.json.Decoder(list[int])


class Facts(NamedTuple):
    """What ranking needs to know of a conversation."""

    provider: str
    provider_id: str
    turns: int
    created_at: int | None
    updated_at: int | None
    project: str
    project_keys: str


class Postings:
    def __init__(self, rows: list[int]) -> None:
        self.rows = rows

    @cached_property
    def spread(self) -> Counter[int]:
        """Count the rows in each conversation."""
        return Counter(map(rshift, self.rows, repeat(SLOT_BITS)))

    def among(self, rows: Container[int]) -> Iterator[int]:
        return filter(rows.__contains__, self.rows)


class Matcher:
    """Queries one index, under filters. Without a `kind`, it searches every kind in the index that holds `among`."""

    def __init__(self, db: Library, filters: Filters, kind: str | None = None, *, among: str = TURN) -> None:
        self._db = db
        self._table = table_of(kind or among)
        self._condition, self._values = row_condition(db, filters, "f.rowid", kind)
        self.is_filtered = bool(self._values)

    def best(self, expression: str, limit: int, *, among: Sequence[int] | None = None) -> list[tuple[int, float]]:
        """Return rows with their BM25 score, highest first."""
        # Unary plus hides the rowid test from FTS5, which would otherwise run the query once for each row.
        listed = "1" if among is None else "f.rowid >= ? AND +f.rowid IN (SELECT value FROM json_each(?))"
        rows = [] if among is None else [min(among, default=0), encode_list(among)]
        return self._db.execute(
            f"SELECT f.rowid, -bm25({self._table}) AS score FROM {self._table} f WHERE {self._table} MATCH ?"
            f" AND {self._condition} AND {listed} ORDER BY score DESC, f.rowid DESC LIMIT ?",
            (expression, *self._values, *rows, limit),
        ).fetchall()

    def newest(self, expression: str, limit: int) -> list[int]:
        rows = self._db.execute(
            f"SELECT f.rowid FROM {self._table} f CROSS JOIN messages ON id = f.rowid WHERE {self._table} MATCH ?"
            f" AND {self._condition} ORDER BY time DESC, record_id LIMIT ?",
            (expression, *self._values, limit),
        )
        return [row for (row,) in rows]

    def among(self, expression: str, rows: Iterable[int]) -> set[int]:
        """Return those of the rows that match."""
        found = self._db.execute(
            f"SELECT rowid FROM {self._table} WHERE {self._table} MATCH ?"
            " AND +rowid IN (SELECT value FROM json_each(?))",
            (expression, encode_list(rows)),
        )
        return {row for (row,) in found}

    def postings(self, expression: str, limit: int) -> Postings:
        """List a term's matches, ignoring the filters so that they do not change how rare it seems."""
        return self._postings(expression, "ORDER BY rowid DESC LIMIT ?", limit)

    def postings_from(self, first: int, expression: str) -> Postings:
        """List every match from a row on. FTS5 reads forwards more quickly than backwards."""
        return self._postings(expression, "AND rowid >= ?", first)

    def _postings(self, expression: str, bound: str, value: int) -> Postings:
        rows = f"SELECT rowid FROM {self._table} WHERE {self._table} MATCH ? {bound}"
        [found] = self._db.execute(f"SELECT json_group_array(rowid) FROM ({rows})", (expression, value)).fetchone()
        return Postings(sorted(_NUMBERS.decode(found)))

    def count(self, expression: str, at_most: int = -1) -> int:
        [count] = self._db.execute(
            f"SELECT count(*) FROM (SELECT 1 FROM {self._table} WHERE {self._table} MATCH ? LIMIT ?)",
            (expression, at_most),
        ).fetchone()
        return int(count)

    def stems_starting(self, prefix: str) -> list[str]:
        self._db.execute(
            f"CREATE VIRTUAL TABLE IF NOT EXISTS temp.vocabulary USING fts5vocab (main, {self._table}, row)"
        )
        rows = self._db.execute(
            "SELECT term FROM vocabulary WHERE term >= ? AND term <= ?", (prefix, prefix + "\U0010ffff")
        )
        return [term for (term,) in rows]


def row_condition(db: Library, filters: Filters, row: str, kind: str | None = None) -> tuple[str, list[object]]:
    """Return SQL that holds for the index rows which pass the filters."""
    conditions = ["1"]
    condition, values = conversation_condition(db, filters)
    if values:
        conditions.append(f"{row} >> {SLOT_BITS} IN (SELECT id FROM conversations c WHERE {condition})")
    for field, wanted in (("role", filters.role), ("kind", kind)):
        if wanted:
            conditions.append(f"(SELECT {field} FROM messages WHERE id = {row}) = ?")
            values.append(wanted)
    # Titles, and turns that the provider left undated, have their conversation's time.
    time = (
        f"ifnull((SELECT time FROM messages WHERE id = {row}),"
        f" (SELECT updated_at FROM conversations WHERE id = {row} >> {SLOT_BITS}))"
    )
    for comparison, bound in ((">=", filters.since), ("<", filters.until)):
        if bound is not None:
            conditions.append(f"{time} {comparison} ?")
            values.append(bound)
    return " AND ".join(conditions), values


def passing(db: Library, filters: Filters, rows: Iterable[int]) -> set[int]:
    condition, values = row_condition(db, filters, "j.value")
    found = db.execute(f"SELECT j.value FROM json_each(?) j WHERE {condition}", (encode_list(rows), *values))
    return {row for (row,) in found}


def facts(db: Library, conversations: Iterable[int]) -> dict[int, Facts]:
    rows = db.execute(
        "SELECT c.id, provider, provider_id, turns, created_at, updated_at, project, project_keys"
        " FROM json_each(?) j CROSS JOIN conversations c ON c.id = j.value",
        (encode_list(conversations),),
    )
    return {row[0]: Facts._make(row[1:]) for row in rows}


def with_activity(db: Library, conversations: Iterable[int]) -> set[int]:
    """Return the conversations that have tool activity as well as turns."""
    rows = db.execute(
        "SELECT c.id FROM json_each(?) j CROSS JOIN conversations c ON c.id = j.value WHERE (SELECT max(id)"
        f" FROM messages WHERE id < (c.id + 1) << {SLOT_BITS}) - (c.id << {SLOT_BITS}) > turns",
        (encode_list(conversations),),
    )
    return {row for (row,) in rows}


def totals(db: Library) -> tuple[int, int]:
    """Count the conversations and their turns."""
    conversations, turns = db.execute("SELECT count(*), total(turns) FROM conversations").fetchone()
    return conversations, int(turns)


def stems(words: Sequence[str]) -> dict[str, str]:
    """Ask SQLite how the index would spell each word."""
    with _STEMMING, _stemmer() as db:
        db.executemany("INSERT INTO words (rowid, word) VALUES (?, ?)", enumerate(words))
        found = {words[number]: stem for number, stem in db.execute("SELECT doc, term FROM stems WHERE offset = 0")}
        db.rollback()
    return found


@cache
def _stemmer() -> sqlite3.Connection:
    """Return an in-memory FTS5 table for stemming. Cached, since creating it costs far more than using it."""
    db = sqlite3.connect(":memory:", check_same_thread=False)
    db.execute("CREATE VIRTUAL TABLE words USING fts5 (word, tokenize = 'porter unicode61 remove_diacritics 2')")
    db.execute("CREATE VIRTUAL TABLE stems USING fts5vocab (words, instance)")
    atexit.register(db.close)
    return db
