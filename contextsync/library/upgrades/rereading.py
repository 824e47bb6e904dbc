"""What a better reader finds in a transcript that was imported before.

A forget names records and not the phrase that chose them, which a removed line or a refused edit may repeat. So old
work that is new to the library is left out if it has a word, or a pair of words, that only forgotten text had.
"""

import re
from collections.abc import Callable, Iterable, Sequence, Set
from itertools import pairwise

from contextsync.base.kinds import IN_LIST, OUTCOME, PLAN
from contextsync.library.changes import removal_records
from contextsync.library.changes.writer import Writer
from contextsync.library.fulltext.index import TABLES
from contextsync.library.lookup import queries
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import find_conversation
from contextsync.library.storage.schema import rows_of
from sync_protocol.records import TURN, Forget, Message, new_id, record_id


def without_forgotten_words(
    writer: Writer, digest: str, offered: Sequence[Message], lost_anywhere: Callable[[], Set[str]]
) -> Sequence[Message]:
    """`lost_anywhere` gives the phrases of every forgotten record. It is slow, and asked only after an upgrade."""
    db, forgotten = writer.db, _forgotten_in(writer.db, digest)
    row = find_conversation(db, digest)
    elsewhere = lost_anywhere() if row and _was_read_by_an_earlier_release(db, row) else set()
    if not (row and (forgotten or elsewhere)):
        return offered
    offered = _without_lists_of_forgotten_tasks(digest, offered, forgotten)
    _, header, messages = queries.everything_shown(db, row)
    stored = {message.key: message.text for message in messages}
    lost = phrases_forgotten(db, digest, offered) - _phrases(stored.values())
    # A plan that is restated later has the same key as before.
    read_before = (m for m in offered if m.kind != PLAN and (m.key in stored or record_id(digest, m.key) in forgotten))
    read_until = max([header.updated_at or 0, *(message.time or 0 for message in read_before)])
    kept = []
    for step in offered:
        is_news = step.kind != TURN and stored.get(step.key) != step.text and (step.time or 0) <= read_until
        phrases = _phrases([step.text] if is_news else [])
        if not phrases.isdisjoint(lost):
            continue
        if all(_is_stored(db, phrase) for phrase in phrases & elsewhere):
            kept.append(step)
        elif step.key not in stored:  # Later readings do not look elsewhere, so they need a forget.
            writer.merge(Forget(new_id(), digest, record_id(digest, step.key)), writer.unpublished)
    return kept


def phrases_forgotten(db: Library, digest: str, messages: Iterable[Message]) -> set[str]:
    forgotten = _forgotten_in(db, digest)
    return _phrases(message.text for message in messages if record_id(digest, message.key) in forgotten)


def _forgotten_in(db: Library, digest: str) -> set[str | None]:
    return {forget.message for forget in removal_records.standing_forgets(db, digest)}


def _was_read_by_an_earlier_release(db: Library, conversation: int) -> bool:
    query = (
        "SELECT 1 FROM verdicts v JOIN conversations c ON c.digest = v.conversation WHERE c.id = ?"
        " AND json_extract(evidence, '$.is_upgraded') AND NOT EXISTS"
        " (SELECT 1 FROM messages WHERE id BETWEEN ? AND ? AND json_extract(details, ?) IS NOT NULL)"
    )
    return db.execute(query, (conversation, *rows_of(conversation), f"$.{OUTCOME}")).fetchone() is not None


def _without_lists_of_forgotten_tasks(
    digest: str, offered: Sequence[Message], forgotten: Set[str | None]
) -> list[Message]:
    """Such a list is put together from its first calls each time, and would bring the task back."""
    lists = {m.details[IN_LIST] for m in offered if IN_LIST in m.details and record_id(digest, m.key) in forgotten}
    return [message for message in offered if message.details.get(IN_LIST) not in lists]


def _is_stored(db: Library, phrase: str) -> bool:
    return any(db.execute(f"SELECT 1 FROM {t} WHERE {t} MATCH ? LIMIT 1", (f'"{phrase}"',)).fetchone() for t in TABLES)


def _phrases(texts: Iterable[str]) -> set[str]:
    found = set[str]()
    for text in texts:
        words = re.findall(r"[^\W_]+", text.casefold())
        found.update(words, map(" ".join, pairwise(words)))
    return found
