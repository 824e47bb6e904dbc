"""Take removed words out of the full-text indexes for good.

FTS5 usually only notes a deletion, and the words stay until the whole index is merged. With its option
`secure-delete` it takes them out at once. That option is on only while an index holds no such notes.
"""

import sqlite3

from contextsync.library.storage.database import Library

ERASES_IN_PLACE = sqlite3.sqlite_version_info >= (3, 46, 1)
"""The option came with 3.42, and had faults until this release."""

# From the section "FTS5 Data Structures" of SQLite's manual.
_LEAF_OF_KEY = "(segid << 37) + (pgno >> 1)"
_STRUCTURE = 10
_EMPTY_LEVEL = b"\0\0"
_FORMAT_BEFORE_SECURE_DELETE = 4


def is_clean(db: Library, table: str) -> bool:
    return db.execute(f"SELECT 1 FROM {table}_config WHERE k = 'secure-delete' AND v").fetchone() is not None


def set_clean(db: Library, table: str, *, clean: bool) -> None:
    if ERASES_IN_PLACE:
        db.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('secure-delete', ?)", (clean,))


def needs_newer_sqlite(db: Library, table: str) -> bool:
    """Whether the index was set to erase in place by a SQLite that can, and this one cannot."""
    traces = f"SELECT 1 FROM {table}_config WHERE (k = 'secure-delete' AND v) OR (k = 'version' AND v > ?)"
    return not ERASES_IN_PLACE and db.execute(traces, (_FORMAT_BEFORE_SECURE_DELETE,)).fetchone() is not None


def erase_remains(db: Library, table: str) -> bool:
    """Return False if only rebuilding the index can do it."""
    if is_clean(db, table):
        _renew_page_keys(db, table)
        return True
    db.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
    # A merge drops the notes only if it ends on the top level. It may not, after a change as large as the index.
    [structure] = db.execute(f"SELECT block FROM {table}_data WHERE id = {_STRUCTURE}").fetchone()
    has_pages = db.execute(f"SELECT 1 FROM {table}_data WHERE id > {_STRUCTURE}").fetchone()
    if has_pages and structure.endswith(_EMPTY_LEVEL):
        return False
    set_clean(db, table, clean=True)
    return True


def unlock_for_older_sqlite(db: Library, table: str) -> None:
    """An older SQLite refuses even to empty an index that was erased in place. It must be rebuilt afterwards."""
    db.execute(f"DELETE FROM {table}_config WHERE k = 'secure-delete'")
    db.execute(f"UPDATE {table}_config SET v = ? WHERE k = 'version'", (_FORMAT_BEFORE_SECURE_DELETE,))


def _renew_page_keys(db: Library, table: str) -> None:
    """A page is filed under the beginning of its first word, and stays so when that word is erased."""
    outdated = db.execute(
        f"SELECT segid, term, block FROM {table}_idx LEFT JOIN {table}_data ON id = {_LEAF_OF_KEY}"
        " WHERE length(term) AND NOT ifnull(instr(block, term), 0)"
    )
    for segment, key, page in outdated.fetchall():
        if page:
            db.execute(
                f"UPDATE {table}_idx SET term = ? WHERE segid = ? AND term = ?", (_first_word(page), segment, key)
            )
        else:  # A merge that is under way has consumed the page.
            db.execute(f"DELETE FROM {table}_idx WHERE segid = ? AND term = ?", (segment, key))


def _first_word(page: bytes) -> bytes:
    """The header points to the footer, and that to the word's length and bytes."""
    place, _ = _varint(page, int.from_bytes(page[2:4]))
    length, start = _varint(page, place)
    return page[start : start + length]


def _varint(data: bytes, place: int) -> tuple[int, int]:
    """Return the number, and the place after it."""
    number = 0
    while data[place] & 0x80:
        number, place = number << 7 | data[place] & 0x7F, place + 1
    return number << 7 | data[place], place + 1
