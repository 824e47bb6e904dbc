"""Fill the gaps in an export's conversation from the library, so that what is missing is not taken as deleted."""

from collections.abc import Sequence

from msgspec.structs import replace

from contextsync.library.lookup import queries
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import find_conversation
from contextsync.sources.model import Conversation
from sync_protocol.records import TURN, Message


def completed(db: Library, conversation: Conversation) -> Conversation:
    has_gaps = conversation.is_excerpt or conversation.incomplete
    row = find_conversation(db, conversation.key.digest()) if has_gaps else None
    stored = [message for message in queries.everything_shown(db, row)[2] if message.kind == TURN] if row else []
    if not stored:
        return conversation
    if conversation.is_excerpt:
        return _joined(conversation, stored)
    texts = {message.key: message.text for message in stored if message.key in conversation.incomplete}
    messages = (replace(message, text=texts.get(message.key, message.text)) for message in conversation.messages)
    return replace(conversation, messages=tuple(messages))


def _joined(excerpt: Conversation, stored: Sequence[Message]) -> Conversation:
    """Put the turns of both in the order of their times. Where both have a turn, the later state wins."""
    is_older = excerpt.header.revision < max(message.time or 0 for message in stored)
    weakest_first = (*excerpt.messages, *stored) if is_older else (*stored, *excerpt.messages)
    turns = sorted({turn.key: turn for turn in weakest_first}.values(), key=lambda t: (t.time or 0, t.position))
    revision = max(excerpt.header.revision, turns[-1].time or 0)
    parents = [None, *(turn.key for turn in turns)]
    messages = (replace(turn, position=n, parent=parents[n], revision=revision) for n, turn in enumerate(turns))
    header = replace(
        excerpt.header, created_at=turns[0].time, updated_at=turns[-1].time, leaf=turns[-1].key, revision=revision
    )
    return replace(excerpt, header=header, messages=tuple(messages))
