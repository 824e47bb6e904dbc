"""Read records back out of the library, and track which of them the vault holds."""

from collections.abc import Iterator
from functools import cache

from contextsync.library.changes.writer import removals_where
from contextsync.library.storage import state
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import MESSAGE_COLUMNS, Copy, copies_where, decode_details
from contextsync.library.storage.schema import MARKED_TABLES, SLOT_BITS, rows_of
from contextsync.results import Count
from sync_protocol.records import TURN, Clear, ConversationKey, Header, Message, Put, Record

_SHARED = "(pending IS NOT NULL OR generation IS NOT NULL)"
_UNPUBLISHED = "(pending IS NOT NULL OR id IN (SELECT copy FROM holdings WHERE pending IS NOT NULL))"
"""Of copies."""
_COPY_BATCH = 500


def latest_change(db: Library) -> int:
    return state.read(db).changes


def count_unpublished(db: Library) -> int:
    """Count conversations and removals."""
    return int(
        db.execute(
            "SELECT (SELECT count(*) FROM removals WHERE pending IS NOT NULL) + count(DISTINCT conversation)"
            f" FROM copies WHERE {_UNPUBLISHED}"
        ).fetchone()[0]
    )


def count_unpublished_removals(db: Library) -> int:
    return int(db.execute("SELECT count(*) FROM removals WHERE pending IS NOT NULL").fetchone()[0])


def by_project(db: Library, *, leaving: bool) -> dict[str, Count]:
    """Count what the next push would send, or else what is local-only."""
    held = f"h.message BETWEEN c.id << {SLOT_BITS} AND ((c.id + 1) << {SLOT_BITS}) - 1 AND h.pending IS NOT NULL"
    sent = (
        f"(SELECT count(*) FROM holdings h CROSS JOIN messages m ON m.id = h.message WHERE {held} AND kind = '{TURN}')"
    )
    rows = db.execute(
        f"SELECT ifnull(nullif(project, ''), '(' || provider || ')'), count(*), sum({sent if leaving else 'turns'})"
        " FROM conversations c WHERE id IN"
        f" (SELECT conversation FROM copies WHERE {_UNPUBLISHED if leaving else f'NOT {_SHARED}'})"
        " GROUP BY 1 ORDER BY 2 DESC"
    )
    return {name: Count(conversations=count, messages=turns) for name, count, turns in rows}


def removes_something(db: Library, *, only_unpublished: bool) -> bool:
    removals = removals_where(db, "pending IS NOT NULL" if only_unpublished else _SHARED)
    return any(not isinstance(removal, Clear) for removal in removals)


def unpublished_records(db: Library) -> Iterator[Record]:
    """Removals come first, so that a reader never stores what they ban."""
    yield from removals_where(db, "pending IS NOT NULL")
    for copy in _copies(db, _UNPUBLISHED):
        yield from _puts(db, copy, "h.pending IS NOT NULL")


def shared_records(db: Library) -> Iterator[Record]:
    """Yield every live record that is not local-only."""
    yield from removals_where(db, _SHARED)
    for copy in _copies(db, _SHARED):
        yield from puts_of(db, copy)


def puts_of(db: Library, copy: Copy) -> Iterator[Put]:
    return _puts(db, copy, "h.message BETWEEN {} AND {}".format(*rows_of(copy.conversation)))


def mark_published(db: Library, *, up_to: int, generation: int) -> None:
    for table in MARKED_TABLES:
        db.execute(
            f"UPDATE {table} SET pending = NULL, generation = ? WHERE pending IS NOT NULL AND pending <= ?",
            (generation, up_to),
        )


def mark_rewritten(db: Library, *, up_to: int, generation: int) -> None:
    for table in MARKED_TABLES:
        db.execute(f"UPDATE {table} SET generation = ? WHERE generation IS NOT NULL", (generation,))
    mark_published(db, up_to=up_to, generation=generation)


def mark_all_unpublished(db: Library) -> None:
    change = state.next_change(db)
    for table in MARKED_TABLES:
        db.execute(f"UPDATE {table} SET pending = ?, generation = NULL WHERE {_SHARED}", (change,))


def count_missing(db: Library, generation: int) -> int:
    """Count the records that were published once, but are missing from the vault's current generation."""
    missing = "pending IS NULL AND generation < ?"
    return sum(
        db.execute(f"SELECT count(*) FROM {rows} {missing}", (generation,)).fetchone()[0]
        for rows in ("removals WHERE", "copies WHERE header IS NOT NULL AND", "holdings WHERE")
    )


def _copies(db: Library, condition: str) -> Iterator[Copy]:
    rows = [row for (row,) in db.execute(f"SELECT id FROM copies WHERE {condition} ORDER BY conversation")]
    for start in range(0, len(rows), _COPY_BATCH):
        yield from copies_where(db, f"id IN ({','.join(map(str, rows[start : start + _COPY_BATCH]))})")


def _puts(db: Library, copy: Copy, condition: str) -> Iterator[Put]:
    """Build a copy's puts: one for each version of the redaction rules that its messages have passed."""
    key = ConversationKey(
        *db.execute(
            "SELECT provider, provider_id, qualifier FROM conversations WHERE id = ?", (copy.conversation,)
        ).fetchone()
    )
    by_rules: dict[int, list[Message]] = {copy.rules: []} if copy.header else {}
    rows = db.execute(
        f"SELECT {MESSAGE_COLUMNS}, h.rules FROM holdings h CROSS JOIN messages m ON m.id = h.message"
        f" WHERE h.copy = ? AND {condition} ORDER BY h.message",
        (copy.row,),
    )
    decoded = cache(decode_details)  # Most repeat.
    for name, role, text, position, parent, time, revision, kind, details, rules in rows:
        message = Message(name, role, text, position, parent, time, revision, kind, decoded(details))
        by_rules.setdefault(rules, []).append(message)
    for rules, messages in by_rules.items():
        # The header goes only in the put of its own rules' version. Other puts get an empty one, which never wins.
        header = copy.header if copy.header and rules == copy.rules else Header(revision=-1)
        yield Put(copy.id, copy.device, key, rules, header, tuple(messages), copy.cleared)
