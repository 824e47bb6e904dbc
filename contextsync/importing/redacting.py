"""Redact everything in a conversation that holds text."""

import msgspec

from contextsync.redaction import Redactor
from contextsync.redaction.records import redacted_header, redacted_message
from contextsync.sources.model import Conversation, Tally
from sync_protocol.records import ConversationKey, Header, Message
from sync_protocol.shards import MAX_MESSAGE_BYTES

_WORST_ESCAPING = 6


class Redacted(msgspec.Struct, array_like=True, tag=True):
    """A conversation that may be stored."""

    key: ConversationKey
    header: Header
    messages: tuple[Message, ...]

    def size(self) -> int:
        return sum(len(message.text) + 200 for message in self.messages)


def redacted(conversation: Conversation, redactor: Redactor, tally: Tally) -> Redacted:
    messages = []
    for message in conversation.messages:
        message = redacted_message(message, redactor)
        if _fits_a_shard(message):
            messages.append(message)
        else:
            tally.skipped[f"message over {MAX_MESSAGE_BYTES >> 20} MiB"] += 1
    return Redacted(conversation.key, redacted_header(conversation.header, redactor), tuple(messages))


def _fits_a_shard(message: Message) -> bool:
    is_short = len(message.text) * _WORST_ESCAPING < MAX_MESSAGE_BYTES // 2 and not message.details
    return is_short or len(msgspec.json.encode(message)) <= MAX_MESSAGE_BYTES
