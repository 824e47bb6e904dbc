"""Which conversations were made from which, and what was forgotten in those."""

import hashlib
import json
import time
from collections.abc import Iterable
from enum import IntEnum

from contextsync.base.sightings import Lineage
from contextsync.library.device import verdicts
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import find_conversation
from contextsync.library.storage.schema import SLOT_BITS, rows_of
from sync_protocol.records import TURN, ConversationKey, Message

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


def add(
    db: Library, digest: str, origin: str, basis: Basis = Basis.NAMED, shown_at: int = 0, *, since: int = -1
) -> None:
    """The first showing counts, but one after the time `since` replaces any before it."""
    if origin != digest:
        db.execute(
            "INSERT INTO origins VALUES (:digest, :origin, :basis, :new) ON CONFLICT DO UPDATE SET"
            " shown_at = iif((shown_at > :since) = (:new > :since), min(shown_at, :new), max(shown_at, :new))",
            {"digest": digest, "origin": origin, "basis": basis, "new": shown_at, "since": since},
        )


def add_quoted(db: Library, digest: str, quoted: Iterable[tuple[str, str, int]]) -> None:
    for provider, name, moment in quoted:
        shown = [(ConversationKey(provider, name).digest(),)] if provider else db.execute(_NAMED_BY_US, (name,) * 2)
        for (origin,) in list(shown):
            add(db, digest, origin, Basis.QUOTED, moment, since=verdicts.evidence_on(db, digest).released_until or -1)


def remove_quoted(db: Library, digest: str) -> None:
    db.execute("DELETE FROM origins WHERE conversation = ? AND basis = ?", (digest, Basis.QUOTED))


def parted_at(db: Library, digest: str, origin: str) -> int:
    """Return the time of a fork's first request that its origin lacks, or 0 if that is not known."""
    own, theirs = find_conversation(db, digest), find_conversation(db, origin)
    if not (own and theirs):
        return 0
    requests = f"SELECT time FROM messages WHERE id BETWEEN ? AND ? AND kind = '{TURN}' AND role = 'user' AND time"
    query = f"SELECT ifnull(min(time), 0) FROM ({requests} EXCEPT {requests})"
    return int(db.execute(query, (*rows_of(own), *rows_of(theirs))).fetchone()[0])


def shown_at(db: Library, digest: str) -> dict[str, int]:
    """Map each ancestor to the time when the conversation first held anything of it."""
    found = dict.fromkeys(ancestors(db, digest), 0)
    quoted = "SELECT origin, max(shown_at) FROM origins WHERE conversation = ? GROUP BY 1 HAVING min(shown_at) > 0"
    times = dict(db.execute(quoted, (digest,))) if found else {}
    if not times:
        return found
    parents = [name for (name,) in db.execute(_LINKED.format("conversation", "origin", ""), {"name": digest})]
    for parent in sorted(parents, key=lambda name: -times.get(name, 0)):
        found |= dict.fromkeys({parent, *ancestors(db, parent)} - {digest}, times.get(parent, 0))
    return found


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
        int(hashlib.sha256(f"{key.provider} {name} {moment}".encode()).hexdigest()[:15], 16): moment
        for name, moment in lineage.turns
    }
    db.executemany(
        "INSERT OR IGNORE INTO turn_holders VALUES (?, ?, ?, ?, ?)",
        [(turn, begun, seen, digest, moment < begun) for turn, moment in times.items()],
    )
    turns = json.dumps(list(times))
    kin = db.execute(
        "SELECT DISTINCT conversation FROM turn_holders WHERE turn IN (SELECT value FROM json_each(?))", (turns,)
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
