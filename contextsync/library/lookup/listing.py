"""List passages with no query, and find what later sessions changed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from heapq import nlargest

from contextsync.base.kinds import OUTCOME
from contextsync.base.times import to_datetime
from contextsync.library.fulltext.matching import row_condition
from contextsync.library.lookup import queries, threads
from contextsync.library.lookup.filters import Filters, conversation_condition
from contextsync.library.lookup.projects import Projects, among
from contextsync.library.lookup.queries import Passage
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import EDITED_FILE, SLOT_BITS, rows_of
from contextsync.results import Later

_MOST_FILES, _MOST_EDITS_OF_A_FILE = 12, 100


def newest(db: Library, filters: Filters, kind: str, limit: int, *, outcome: str | None = None) -> list[Passage]:
    """Read conversations from the latest back, until none can hold anything newer. Memory is listed only by name."""
    of_conversation, values = conversation_condition(
        db, replace(filters, with_memory=bool(filters.provider or filters.conversations))
    )
    of_row, row_values = row_condition(db, Filters(role=filters.role, since=filters.since, until=filters.until), "m.id")
    conversations = db.execute(
        f"SELECT id, ifnull(updated_at, 0) FROM conversations c WHERE {of_conversation} AND ifnull(updated_at, 0) >= ?"
        " ORDER BY updated_at DESC",
        (*values, filters.since or 0),
    )
    found: list[tuple[int, int]] = []
    for conversation, updated in conversations.fetchall():
        if len(found) == limit and updated < found[-1][0]:
            break
        rows = db.execute(
            "SELECT ifnull(time, ?), id FROM messages m WHERE id BETWEEN ? AND ? AND shown AND kind = ?"
            f" AND (? IS NULL OR json_extract(details, '$.{OUTCOME}') = ?) AND {of_row}",
            (updated, *rows_of(conversation), kind, outcome, outcome, *row_values),
        ).fetchall()
        found = nlargest(limit, [*found, *rows]) if rows else found
    passages = queries.passages(db, (row for _, row in found))
    return [passages[row] for _, row in found]


def changed_later(db: Library, conversations: Iterable[int]) -> dict[int, Later]:
    """For each, find the later session of its project, outside its thread, that changed most of the same files."""
    found, projects = {}, None
    for conversation in conversations:
        files = db.execute(
            f"SELECT {EDITED_FILE}, max(time) FROM messages WHERE id BETWEEN ? AND ? AND kind = 'edit' AND shown"
            f" GROUP BY 1 ORDER BY count(*) DESC LIMIT {_MOST_FILES}",
            rows_of(conversation),
        ).fetchall()
        if not files:
            continue
        thread = threads.all_parts(db, conversation)
        projects = projects or Projects(db)
        in_project, labels = among(projects.labels_of(projects.of_conversation(threads.digest_of(db, conversation))))
        by_session: dict[int, dict[str, int]] = defaultdict(dict)
        for path, time in files:
            edits = db.execute(
                f"SELECT c.id, max(time) FROM (SELECT id, time FROM messages WHERE kind = 'edit' AND {EDITED_FILE} = ?"
                f" AND time > ? ORDER BY time LIMIT {_MOST_EDITS_OF_A_FILE}) m"
                f" CROSS JOIN conversations c ON c.id = m.id >> {SLOT_BITS}"
                f" WHERE {in_project} GROUP BY 1",
                (path, time, labels),
            )
            for later, changed in (row for row in edits if row[0] not in thread):
                by_session[later][path] = changed
        if by_session:
            later = max(by_session, key=lambda row: (len(by_session[row]), max(by_session[row].values())))
            found[conversation] = Later(
                files=tuple(path for path, _ in files if any(path in own for own in by_session.values())),
                conversation_id=threads.described(db, later).conversation_id,
                timestamp=to_datetime(max(by_session[later].values())),
            )
    return found
