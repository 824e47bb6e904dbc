"""Read what happened between a conversation's turns."""

from collections.abc import Iterable

from contextsync.base.kinds import DELEGATED, EDIT, PATH
from contextsync.base.times import to_datetime
from contextsync.library.lookup.queries import Passage
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import decode_details
from contextsync.library.storage.schema import conversation_of, rows_of
from contextsync.results import Work
from sync_protocol.records import TURN

_SHORTEST_REQUEST = 25


def steps(db: Library, conversation: int) -> list[Passage]:
    """Return a conversation's activity in order. A changed file appears as its edit, and not also as a path."""
    rows = db.execute(
        "SELECT id, record_id, kind, role, time, key, parent, details, text FROM messages"
        f" WHERE id BETWEEN ? AND ? AND shown AND kind != '{TURN}' ORDER BY position, time, id",
        rows_of(conversation),
    )
    found = [Passage._make((*row[:7], decode_details(row[7]), row[8])) for row in rows]
    # Group by call: a command is rewritten when it ends, so its row can come after that of its error.
    calls: dict[str, list[Passage]] = {}
    for step in found:
        calls.setdefault(step.key.removesuffix(f"/{step.kind}"), []).append(step)
    return [
        step
        for key, call in calls.items()
        for step in sorted(call, key=lambda step: step.key != key)
        if step.kind != PATH or all(other.kind != EDIT for other in call)
    ]


def described(step: Passage, after: str | None) -> Work:
    path, _, added = step.text.partition("\n")
    return Work(
        record_id=step.record_id,
        kind=step.kind,
        after=after,
        timestamp=to_datetime(step.time),
        text=added if step.kind == EDIT else step.text,
        path=path if step.kind == EDIT else None,
        by_sub_agent=DELEGATED in step.details,
    )


def files(found: Iterable[Passage], kind: str) -> list[str]:
    """List the distinct files that were changed (EDIT) or read (PATH), the latest last."""
    paths = [step.text.partition("\n")[0] for step in found if step.kind == kind]
    return list(dict.fromkeys(reversed(paths)))[::-1]


def request_before(db: Library, step: Passage) -> str:
    """Return the request that led to a step. A bare "yes, go on" is preceded by the request before it."""
    rows = db.execute(
        f"SELECT text FROM messages WHERE id BETWEEN ? AND ? AND shown AND kind = '{TURN}' AND role = 'user'"
        " AND position <= (SELECT position FROM messages WHERE id = ?) ORDER BY position DESC LIMIT 6",
        (*rows_of(conversation_of(step.row)), step.row),
    )
    texts: list[str] = [text for (text,) in rows]
    telling = next((text for text in texts if len(text) >= _SHORTEST_REQUEST), None)
    return "\n[…]\n".join(dict.fromkeys(filter(None, [telling, *texts[:1]])))
