"""How far each of an agent's stores has been read."""

from collections.abc import Iterable
from typing import NamedTuple

from contextsync.library.storage.database import Library


class Seen(NamedTuple):
    stamp: str
    held_back: str | None
    """The projects in the store that were not approved, encoded by the importer."""


def stamps(db: Library, provider: str) -> dict[str, Seen]:
    rows = db.execute("SELECT store, stamp, held_back FROM cursors WHERE provider = ?", (provider,))
    return {store: Seen(stamp, held_back) for store, stamp, held_back in rows}


def held_back(db: Library) -> list[tuple[str, str]]:
    return db.execute("SELECT DISTINCT provider, held_back FROM cursors WHERE held_back IS NOT NULL").fetchall()


def reader_state(db: Library, store: str) -> bytes:
    row = db.execute("SELECT state FROM cursors WHERE store = ?", (store,)).fetchone()
    return bytes(row[0]) if row else b""


def save(db: Library, store: str, provider: str, seen: Seen, state: bytes, digests: Iterable[str]) -> None:
    db.execute("INSERT OR REPLACE INTO cursors VALUES (?, ?, ?, ?, ?)", (store, provider, *seen, state))
    db.executemany("INSERT OR IGNORE INTO store_contents VALUES (?, ?)", [(digest, store) for digest in digests])


def stores_holding(db: Library, digest: str) -> set[str]:
    return {store for (store,) in db.execute("SELECT store FROM store_contents WHERE conversation = ?", (digest,))}


def conversations_in(db: Library, stores: Iterable[str]) -> set[str]:
    wanted = set(stores)
    return {digest for digest, store in db.execute("SELECT conversation, store FROM store_contents") if store in wanted}


def reset(db: Library, digest: str) -> None:
    """Have every store that holds the conversation read from its start."""
    reset_stores(db, stores_holding(db, digest))


def reset_stores(db: Library, stores: Iterable[str]) -> None:
    db.executemany("DELETE FROM cursors WHERE store = ?", [(store,) for store in stores])


def reset_held_back(db: Library) -> None:
    db.execute("DELETE FROM cursors WHERE held_back IS NOT NULL")


def reset_all(db: Library) -> None:
    db.execute("DELETE FROM cursors")
