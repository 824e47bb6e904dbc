"""Read other programs' SQLite stores. Login tokens lie in the same files: ask only for named tables and keys."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from contextsync.base.urls import sqlite_uri
from contextsync.errors import SourceError
from contextsync.sources.agent import Cursor

SUFFIXES = (".db", ".sqlite", ".vscdb")
_BUSY_SECONDS = 5


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def rows(self, query: str, *values: object) -> Iterator[dict[str, Any]]:
        return map(dict, self._connection.execute(query, values))

    def value(self, query: str, *values: object) -> object:
        row = self._connection.execute(query, values).fetchone()
        return row[0] if row else None

    def columns(self, table: str) -> set[str]:
        """Return nothing if there is no such table."""
        return {row["name"] for row in self.rows("SELECT name FROM pragma_table_info(?)", table)}


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    # With no WAL or journal nobody is writing. Open it as immutable, or even reading would create a WAL.
    is_idle = not any(path.with_name(path.name + ending).exists() for ending in ("-wal", "-journal"))
    uri = f"{sqlite_uri(path.absolute())}?mode=ro{'&immutable=1' if is_idle else ''}"
    try:
        with closing(sqlite3.connect(uri, uri=True, timeout=_BUSY_SECONDS)) as connection:
            connection.row_factory = sqlite3.Row
            connection.text_factory = lambda data: data.decode(errors="replace")
            connection.execute("BEGIN")
            yield Database(connection)
    except sqlite3.Error as error:
        raise SourceError(
            f"Cannot read the database {path}: {error}. If its agent is busy, try again; "
            "if its format has changed, upgrade contextsync."
        ) from error


def holds(path: Path, query: str, *values: object) -> bool:
    """Whether a database that may be missing or broken gives a row."""
    with suppress(SourceError), open_database(path) as database:
        return database.value(query, *values) is not None
    return False


class Changes:
    """Remembers a fingerprint of each conversation in a store, so that only changed ones are read again."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._before = msgspec.msgpack.decode(cursor.state, type=set[bytes]) if cursor.state else set()
        self._now: set[bytes] = set()

    def is_new(self, *facts: object) -> bool:
        fingerprint = hashlib.blake2b(ascii(facts).encode(), digest_size=12).digest()
        self._now.add(fingerprint)
        return fingerprint not in self._before

    def __enter__(self) -> "Changes":
        return self

    def __exit__(self, *_: object) -> None:
        self._cursor.state = msgspec.msgpack.encode(sorted(self._now))
