"""Store each conversation's evidence and verdict."""

import hashlib
from collections.abc import Callable, Iterable, Iterator

import msgspec
from msgspec.structs import replace

from contextsync.base import times
from contextsync.library.lookup.problems import Problem
from contextsync.library.storage import state
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import encode
from contextsync.privacy.verdict import Evidence, Place, Ruling
from contextsync.results import Verdict

_PLACE, _EVIDENCE = msgspec.json.Decoder(Place), msgspec.json.Decoder(Evidence)


def evidence_on(db: Library, digest: str) -> Evidence:
    row = db.execute("SELECT evidence FROM verdicts WHERE conversation = ?", (digest,)).fetchone()
    homes = db.execute(
        "SELECT p.place FROM conversation_places c JOIN places p ON p.id = c.place WHERE conversation = ?", (digest,)
    )
    evidence = _EVIDENCE.decode(row[0]) if row else Evidence()
    return replace(evidence, digest=digest, homes=frozenset(_PLACE.decode(text) for (text,) in homes))


def save_evidence(db: Library, digest: str, evidence: Evidence) -> None:
    """Homes are saved by add_places. Until it is judged, a new conversation may not leave."""
    db.execute(
        "INSERT INTO verdicts (conversation, evidence) VALUES (?, ?)"
        " ON CONFLICT (conversation) DO UPDATE SET evidence = excluded.evidence",
        (digest, msgspec.json.encode(replace(evidence, homes=frozenset(), digest="")).decode()),
    )


def verdict_on(db: Library, digest: str) -> Verdict | None:
    """Return nothing for a conversation that only other devices have read."""
    return ruling.verdict if (ruling := ruling_on(db, digest)) else None


def ruling_on(db: Library, digest: str) -> Ruling | None:
    query = "SELECT profile, may_leave, reason, stays_from, withdrawn_from FROM verdicts WHERE conversation = ?"
    if not (row := db.execute(query + " AND reason != ''", (digest,)).fetchone()):
        return None
    is_cut = not row[1] and row[4] != 0
    return Ruling(Verdict(profile=row[0], may_leave=bool(row[1]), reason=row[2], is_cut=is_cut), *row[3:])


def save_ruling(db: Library, digest: str, ruling: Ruling) -> None:
    verdict = ruling.verdict
    db.execute(
        "UPDATE verdicts SET profile = ?, may_leave = ?, reason = ?, stays_from = ?, withdrawn_from = ?"
        " WHERE conversation = ?",
        (verdict.profile, verdict.may_leave, verdict.reason, *ruling[1:], digest),
    )


def judged(db: Library) -> list[str]:
    return [digest for (digest,) in db.execute("SELECT conversation FROM verdicts")]


def held(db: Library) -> dict[int, str]:
    """Map the row of each conversation that may not leave to the reason."""
    return dict(
        db.execute(
            "SELECT id, reason FROM verdicts JOIN conversations ON digest = conversation WHERE NOT may_leave"
            " ORDER BY updated_at DESC"
        )
    )


def add_places(db: Library, digest: str | None, places: Iterable[Place]) -> bool:
    """Record where a conversation began, or just that a checkout exists. Tell whether any place is new."""
    is_new = False
    for place in places:
        text = encode(place)
        name = hashlib.sha256(text.encode()).hexdigest()[:12]
        is_new |= db.execute("INSERT OR IGNORE INTO places VALUES (?, ?)", (name, text)).rowcount > 0
        if digest:
            db.execute("INSERT OR IGNORE INTO conversation_places VALUES (?, ?)", (digest, name))
    return is_new


def all_places(db: Library) -> dict[str, Place]:
    return {name: _PLACE.decode(text) for name, text in db.execute("SELECT id, place FROM places")}


def relabel(db: Library, clean: Callable[[str], str]) -> None:
    """Pass every project's name that is kept outside the records through a redaction."""
    for name, place in all_places(db).items():
        if (labels := tuple(map(clean, place.labels))) != place.labels:
            db.execute("UPDATE places SET place = ? WHERE id = ?", (encode(replace(place, labels=labels)), name))
    for (project,) in db.execute("SELECT DISTINCT project FROM approvals").fetchall():
        db.execute("UPDATE approvals SET project = ? WHERE project = ?", (clean(project), project))
    db.execute("DELETE FROM cursors WHERE held_back IS NOT NULL")


def _withdrawn_lately(db: Library) -> int:
    """Count the synced conversations that turned out to be private, if the last did so within a week."""
    now = state.read(db)
    return now.withdrawn_count if times.now() - now.withdrawn_at < 7 * times.DAY else 0


def count_withdrawal(db: Library) -> None:
    state.update(db, withdrawn_at=times.now(), withdrawn_count=_withdrawn_lately(db) + 1)


def withdrawals(db: Library) -> Iterator[Problem]:
    if count := _withdrawn_lately(db):
        what = f"Withdrawn from the vault as private, and kept here: {count} conversation{'' if count == 1 else 's'}."
        yield Problem("withdrawn", what, "`contextsync sync push --dry-run` says why.", state.read(db).withdrawn_at)


def cuts(db: Library) -> Iterator[Problem]:
    """Tell of the conversations that went on within a week, and of which only the earlier turns have left."""
    rows = db.execute(
        "SELECT withdrawn_from IS NULL, count(*), min(updated_at)"
        " FROM verdicts JOIN conversations ON digest = conversation"
        " WHERE NOT may_leave AND withdrawn_from IS NOT 0 AND updated_at > ? GROUP BY 1",
        (times.now() - 7 * times.DAY,),
    )
    for is_by_others, count, since in rows:
        cause = "another device's rule, or an unreadable checkout" if is_by_others else "touching a private place"
        what = f"New turns of {count} conversation{'' if count == 1 else 's'} stay on this device, after {cause}."
        yield Problem("cut", what, "`contextsync sync push --dry-run` says why.", since)
