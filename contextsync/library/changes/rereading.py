"""What a better reader finds in a transcript that was imported before."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from contextsync.base.kinds import PLAN, VOID
from contextsync.library.changes import removal_records
from contextsync.library.changes.editing import holdings_of
from contextsync.library.lookup import queries
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import find_conversation
from sync_protocol.records import TURN, Message, record_id


def without_needless_voids(db: Library, digest: str, offered: Sequence[Message]) -> tuple[Message, ...]:
    """A void is stored only in place of a record that exists."""
    names = {message.key: record_id(digest, message.key) for message in offered if message.kind == VOID}
    held = holdings_of(db, names.values()) if names else {}
    return tuple(message for message in offered if message.kind != VOID or names[message.key] in held)


def without_forgotten_words(db: Library, digest: str, offered: Sequence[Message]) -> Sequence[Message]:
    """Leave out old work that is new to the library, if it has a word or a pair of words that only forgotten text had.

    A forget names records and not the phrase that chose them, which a removed line or a refused edit may repeat.
    """
    forgotten = {forget.message for forget in removal_records.standing_forgets(db, digest)}
    if not forgotten or not (row := find_conversation(db, digest)):
        return offered
    _, header, messages = queries.everything_shown(db, row)
    stored = {message.key: message.text for message in messages}
    lost = _phrases(m.text for m in offered if record_id(digest, m.key) in forgotten) - _phrases(stored.values())

    # A plan that is restated later has the same key as before.
    read_before = (
        m.time or 0 for m in offered if m.kind != PLAN and (m.key in stored or record_id(digest, m.key) in forgotten)
    )
    read_until = max([header.updated_at or 0, *read_before])

    def brings_back(step: Message) -> bool:
        is_news = step.kind != TURN and stored.get(step.key) != step.text
        return is_news and (step.time or 0) <= read_until and not lost.isdisjoint(_phrases([step.text]))

    return [message for message in offered if not brings_back(message)]


def _phrases(texts: Iterable[str]) -> set[str]:
    found = set[str]()
    for text in texts:
        words = re.findall(r"[^\W_]+", text.casefold())
        found.update(words, map(" ".join, pairwise(words)))
    return found
