"""Redact everything in a conversation that holds text."""

import msgspec

from contextsync.base.kinds import WORK
from contextsync.importing.trimming import kept_of
from contextsync.library.device.places import Place, without_folder
from contextsync.redaction import Redactor
from contextsync.redaction.fields import redacted_header, redacted_message
from contextsync.sources.model import Conversation, Tally
from sync_protocol.records import ConversationKey, Header, Message
from sync_protocol.shards import MAX_MESSAGE_BYTES

_WORST_ESCAPING = 6


class Redacted(msgspec.Struct, array_like=True, tag=True):
    """A conversation that may be stored."""

    key: ConversationKey
    header: Header
    messages: tuple[Message, ...]
    places: tuple[Place, ...] = ()
    is_partial: bool = False
    is_placed_by_guess: bool = False
    """Whether the working folder is gone. The project name from an earlier import is then more reliable."""

    def size(self) -> int:
        return sum(len(message.text) + 200 for message in self.messages)


def redacted(conversation: Conversation, redactor: Redactor, tally: Tally, *places: Place) -> Redacted:
    messages = []
    for message in conversation.messages:
        message = kept_of(message, redactor) if message.kind in WORK else redacted_message(message, redactor)
        if not message.text and message.kind in WORK:
            continue
        if _fits_a_shard(message):
            messages.append(message)
        else:
            tally.skipped[f"message over {MAX_MESSAGE_BYTES >> 20} MiB"] += 1
    header = redacted_header(conversation.header, redactor)
    places = places or (without_folder(conversation.header.project, header.project),)
    return Redacted(conversation.key, header, tuple(messages), places, conversation.is_partial)


def _fits_a_shard(message: Message) -> bool:
    is_short = len(message.text) * _WORST_ESCAPING < MAX_MESSAGE_BYTES // 2 and not message.details
    return is_short or len(msgspec.json.encode(message)) <= MAX_MESSAGE_BYTES
