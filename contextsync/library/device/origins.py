"""Which conversations were forked or resumed from which, and what was forgotten in those."""

import hashlib
from collections.abc import Iterable

from contextsync.library.storage.database import Library
from contextsync.privacy.traces import Lineage
from sync_protocol.records import ConversationKey, Message

TITLE_MARK = "title"


def add(db: Library, digest: str, origin: str) -> None:
    if origin != digest:
        db.execute("INSERT OR IGNORE INTO origins VALUES (?, ?)", (digest, origin))


def add_lineage(db: Library, key: ConversationKey, lineage: Lineage, seen: int) -> None:
    """Of two that share a root, the origin was born first, or else seen first. In a tie each counts as the other's."""
    digest, age = key.digest(), f"{lineage.born or 0:020} {seen:020}"
    for name in lineage.origins:
        add(db, digest, ConversationKey(key.provider, name, key.qualifier).digest())
    for root in (hashlib.sha256(f"{key.provider} {root}".encode()).hexdigest()[:16] for root in lineage.roots):
        if db.execute("INSERT OR IGNORE INTO roots VALUES (?, ?, ?)", (root, digest, age)).rowcount:
            kin = db.execute("SELECT conversation, age FROM roots WHERE root = ? AND conversation != ?", (root, digest))
            for other, other_age in kin.fetchall():
                if other_age <= age:
                    add(db, digest, other)
                if other_age >= age:
                    add(db, other, digest)


def ancestors(db: Library, digest: str) -> list[str]:
    return _related(db, digest, "conversation", "origin")


def descendants(db: Library, digest: str) -> list[str]:
    return _related(db, digest, "origin", "conversation")


def _related(db: Library, digest: str, start: str, end: str) -> list[str]:
    found = [digest]
    for name in found:
        rows = db.execute(f"SELECT {end} FROM origins WHERE {start} = ?", (name,))
        found += [other for (other,) in rows if other not in found]
    return found[1:]


def mark_of(message: Message) -> str:
    """Recognise a copy of a message, which may have another key. 32 bits are too few to give its text away."""
    return hashlib.sha256(f"{message.kind} {message.time} {message.text[:32]}".encode()).hexdigest()[:8]


def add_forgotten(db: Library, digest: str, marks: Iterable[str], *, is_late: bool) -> None:
    """A mark is late if it comes from reading a transcript again, some time after the forget."""
    db.executemany("INSERT OR IGNORE INTO forgotten_marks VALUES (?, ?, ?)", [(digest, m, is_late) for m in marks])


def forgotten_before(db: Library, digest: str) -> dict[str, bool]:
    """Return the marks of what was forgotten in a conversation's ancestors, and whether each is late."""
    query = "SELECT mark, is_late FROM forgotten_marks WHERE conversation = ?"
    return {mark: bool(late) for origin in ancestors(db, digest) for mark, late in db.execute(query, (origin,))}


def clear_forgotten(db: Library, digest: str) -> None:
    db.execute("DELETE FROM forgotten_marks WHERE conversation = ?", (digest,))
