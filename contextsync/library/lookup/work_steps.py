"""Read what happened between a conversation's turns."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from contextsync.base.kinds import (
    ATTEMPT,
    COMMAND,
    DELEGATED,
    EDIT,
    ERROR,
    FAILURE,
    OUTCOME,
    PATH,
    REMOVED,
    SUCCEEDED,
    SUCCESS,
    UNKNOWN,
    VOID,
    call_of,
)
from contextsync.base.times import to_datetime
from contextsync.library.lookup.continuations import turns_up_to
from contextsync.library.lookup.queries import Passage
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import decode_details
from contextsync.library.storage.schema import conversation_of, rows_of
from contextsync.results import Work
from sync_protocol.records import TURN, record_id

_SHORTEST_REQUEST = 25


def steps(db: Library, conversation: int) -> list[Passage]:
    """Return a conversation's activity in order. A changed file appears as its edit, and not also as a path."""
    rows = db.execute(
        "SELECT id, record_id, kind, role, time, key, parent, details, text FROM messages"
        f" WHERE id BETWEEN ? AND ? AND shown AND kind NOT IN ('{TURN}', '{VOID}') ORDER BY position, time, id",
        rows_of(conversation),
    )
    found = [Passage._make((*row[:7], decode_details(row[7]), row[8])) for row in rows]
    # Group by call: a command is rewritten when it ends, so its row can come after that of its error.
    calls: dict[str, list[Passage]] = {}
    for step in found:
        calls.setdefault(call_of(step.key), []).append(step)
    return [step for key, call in calls.items() for step in _shown_of(key, call)]


def _shown_of(key: str, call: list[Passage]) -> Iterator[Passage]:
    has_failed = any(step.kind == ERROR and SUCCEEDED not in step.details for step in call)
    for step in sorted(call, key=lambda step: (step.key != key, step.kind == ERROR)):
        if step.kind == PATH and any(other.kind in (EDIT, ATTEMPT) for other in call):
            continue
        # Release 0.2 stored no outcome, but an error for a failure, and an edit only if it was made.
        earlier = SUCCESS if step.kind == EDIT else FAILURE if has_failed else UNKNOWN
        yield step._replace(details={OUTCOME: earlier} | step.details) if step.kind in (COMMAND, PATH, EDIT) else step


def described(found: Sequence[Passage], digest: str) -> list[Work]:
    """Give each edit its removed lines, which are a record of their own."""
    removed = {step.key: step.text.partition("\n")[2] for step in found if step.kind == REMOVED}
    return [
        Work(
            record_id=step.record_id,
            kind=step.kind,
            after=step.parent and record_id(digest, step.parent),
            timestamp=to_datetime(step.time),
            text=step.text.partition("\n")[2] if step.kind in (EDIT, ATTEMPT) else step.text,
            path=step.text.partition("\n")[0] if step.kind in (EDIT, ATTEMPT) else None,
            by_sub_agent=DELEGATED in step.details,
            outcome=step.details.get(OUTCOME),
            removed=removed.get(f"{step.key}/{REMOVED}", ""),
        )
        for step in found
        if step.kind != REMOVED
    ]


def files(found: Iterable[Passage], kind: str) -> list[str]:
    """List the distinct files that were changed (EDIT) or read (PATH), the latest last."""
    paths = [step.text.partition("\n")[0] for step in found if step.kind == kind]
    return list(dict.fromkeys(reversed(paths)))[::-1]


def request_before(db: Library, step: Passage) -> str:
    """Return the request that led to a step. A bare "yes, go on" is preceded by the request before it."""
    turns = turns_up_to(db, conversation_of(step.row), step.key if step.kind == TURN else step.parent)
    texts = list(islice((text for role, text in turns if role == "user"), 6))
    telling = next((text for text in texts if len(text) >= _SHORTEST_REQUEST), None)
    return "\n[…]\n".join(dict.fromkeys(filter(None, [telling, *texts[:1]])))
