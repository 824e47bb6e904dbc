"""Which conversations were made from which, and what was forgotten in those."""

import hashlib
import time
from collections.abc import Iterable
from enum import IntEnum

import msgspec

from contextsync.base.sightings import Lineage
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import SLOT_BITS
from sync_protocol.records import ConversationKey, Message

TITLE_MARK = "title"


class Basis(IntEnum):
    """Why one conversation counts as another's origin. The last two are inferred from turns that both hold."""

    NAMED = 0
    QUOTED = 1
    BEGUN_FIRST = 2
    TIED = 3


# To keep a conversation here loses nothing, so a doubtful link passes a verdict both ways.
_MUTUAL = f"basis = {Basis.TIED}"
_LINKED = "SELECT {1} FROM origins WHERE {0} = :name {2} UNION SELECT {0} FROM origins WHERE {1} = :name AND " + _MUTUAL
# A record that is in the vault makes nothing private, unless a later rule takes its conversation back.
_NAMED_BY_US = (
    f"SELECT digest FROM messages m JOIN conversations c ON c.id = m.id >> {SLOT_BITS} LEFT JOIN verdicts"
    " ON conversation = digest WHERE record_id = ? AND NOT ifnull(m.time < stays_from, 0)"
    " UNION SELECT digest FROM conversations WHERE provider_id = ?"
)
_COPIED_FROM = (
    f"SELECT origin FROM origins WHERE conversation = :name AND basis IN ({Basis.NAMED}, {Basis.BEGUN_FIRST})"
)


def add(db: Library, digest: str, origin: str, basis: Basis = Basis.NAMED, shown_at: int = 0) -> None:
    if origin != digest:
        db.execute("INSERT OR IGNORE INTO origins VALUES (?, ?, ?, ?)", (digest, origin, basis, shown_at))


def add_quoted(db: Library, digest: str, quoted: Iterable[tuple[str, str, int]]) -> None:
    for provider, name, moment in quoted:
        shown = [(ConversationKey(provider, name).digest(),)] if provider else db.execute(_NAMED_BY_US, (name,) * 2)
        for (origin,) in list(shown):
            add(db, digest, origin, Basis.QUOTED, moment)


def remove_quoted(db: Library, digest: str) -> None:
    db.execute("DELETE FROM origins WHERE conversation = ? AND basis = ?", (digest, Basis.QUOTED))


def share_quoted(db: Library, digest: str, original: str) -> None:
    query = "INSERT OR IGNORE INTO origins SELECT ?, origin, basis, shown_at FROM origins WHERE conversation = ?"
    db.execute(f"{query} AND basis = {Basis.QUOTED}", (digest, original))


def links(db: Library, digest: str) -> list[tuple[str, bool, int]]:
    """List each direct origin, whether it was only shown, and when. Time 0 is not known."""
    return db.execute(
        f"SELECT origin, basis = {Basis.QUOTED}, shown_at FROM origins WHERE conversation = :name"
        f" UNION SELECT conversation, 0, 0 FROM origins WHERE origin = :name AND {_MUTUAL}",
        {"name": digest},
    ).fetchall()


def add_lineage(db: Library, key: ConversationKey, lineage: Lineage, seen: int) -> None:
    digest = key.digest()
    for name in lineage.origins:
        add(db, digest, ConversationKey(key.provider, name, key.qualifier).digest())
    add_quoted(db, digest, lineage.quoted)
    if not lineage.turns:
        return
    age = db.execute("SELECT begun, seen FROM turn_holders WHERE conversation = ? LIMIT 1", (digest,)).fetchone()
    begun, seen = age or (lineage.begun or 0, seen)
    times = {
        int.from_bytes(hashlib.sha256(f"{key.provider} {name} {moment}".encode()).digest()[:8]) >> 4: moment
        for name, moment in lineage.turns
    }
    turns = msgspec.json.encode(times).decode()
    db.execute(
        "INSERT OR IGNORE INTO turn_holders SELECT CAST(key AS INTEGER), ?, ?, ?, value < ? FROM json_each(?)",
        (begun, seen, digest, begun, turns),
    )
    kin = db.execute(
        "SELECT DISTINCT conversation FROM json_each(?) CROSS JOIN turn_holders ON turn = CAST(key AS INTEGER)",
        (turns,),
    ).fetchall()
    if len(kin) > 1:
        for (holder,) in kin:
            _infer_origins(db, holder)


def _infer_origins(db: Library, digest: str) -> None:
    """Each turn comes from its oldest holder. So two forks of one conversation are not each other's origins."""
    db.execute("DELETE FROM origins WHERE conversation = ? AND basis >= ?", (digest, Basis.BEGUN_FIRST))
    oldest = db.execute(
        "SELECT DISTINCT first.conversation, first.begun < own.begun AND NOT first.is_copy"
        " FROM turn_holders own JOIN turn_holders first ON first.turn = own.turn AND first.conversation ="
        " (SELECT conversation FROM turn_holders WHERE turn = own.turn ORDER BY begun, seen, conversation LIMIT 1)"
        " WHERE own.conversation = ?",
        (digest,),
    )
    for origin, is_original in oldest.fetchall():
        add(db, digest, origin, Basis.BEGUN_FIRST if is_original else Basis.TIED)


def ancestors(db: Library, digest: str) -> list[str]:
    return _reached(db, digest, _LINKED.format("conversation", "origin", ""))


def descendants(db: Library, digest: str) -> list[str]:
    return _reached(db, digest, _LINKED.format("origin", "conversation", ""))


def copied_from(db: Library, digest: str) -> list[str]:
    """List the ancestors that are beyond doubt."""
    return _reached(db, digest, _COPIED_FROM)


def _reached(db: Library, digest: str, step: str) -> list[str]:
    found = [digest]
    for name in found:
        found += [other for (other,) in db.execute(step, {"name": name}) if other not in found]
    return found[1:]


def mark_of(message: Message) -> str:
    """Recognise a copy of a message, which may have another key. 32 bits are too few to give its text away."""
    return hashlib.sha256(f"{message.kind} {message.time} {message.text[:32]}".encode()).hexdigest()[:8]


def add_forgotten(db: Library, digest: str, marks: Iterable[str], *, is_late: bool, is_whole: bool) -> None:
    """A mark is late if it comes from reading a transcript again, some time after the forget."""
    rows = [(digest, mark, is_late, time.time_ns() if is_whole else 0) for mark in marks]
    db.executemany("INSERT OR IGNORE INTO forgotten_marks VALUES (?, ?, ?, ?)", rows)


def forgotten_before(db: Library, digest: str) -> dict[str, bool]:
    """Return the marks of what was forgotten in a conversation's possible originals, and whether each is late.

    If either could be the fork, the forget of a whole conversation does not erase what was stored before.
    """
    related = _reached(db, digest, _LINKED.format("conversation", "origin", f"AND basis != {Basis.QUOTED}"))
    if not related:
        return {}
    [seen] = db.execute("SELECT min(seen) FROM turn_holders WHERE conversation = ?", (digest,)).fetchone()
    query = "SELECT mark, is_late FROM forgotten_marks WHERE conversation = ? AND (? OR whole_since <= ?)"
    copied = copied_from(db, digest)
    rows = (row for origin in related for row in db.execute(query, (origin, origin in copied, seen or 0)))
    return {mark: bool(is_late) for mark, is_late in rows}


def clear_forgotten(db: Library, digest: str) -> None:
    db.execute("DELETE FROM forgotten_marks WHERE conversation = ?", (digest,))
