"""Redact everything in a conversation that holds text."""

import msgspec
from msgspec.structs import replace

from contextsync.redaction import RULES_VERSION, Redactor
from contextsync.sources.model import Conversation, Tally
from sync_protocol.records import ConversationKey, Header, Message, Put
from sync_protocol.shards import MAX_MESSAGE_BYTES

_LONGEST_LABEL = 2000
_WORST_ESCAPING = 6


class Cleaned(msgspec.Struct, array_like=True, tag=True):
    """A conversation that may be stored."""

    key: ConversationKey
    header: Header
    messages: tuple[Message, ...]

    def size(self) -> int:
        return sum(len(message.text) + 200 for message in self.messages)


def clean(conversation: Conversation, redactor: Redactor, tally: Tally) -> Cleaned:
    messages = []
    for message in conversation.messages:
        message = _message(message, redactor)
        if _fits_a_shard(message):
            messages.append(message)
        else:
            tally.skipped[f"message over {MAX_MESSAGE_BYTES >> 20} MiB"] += 1
    return Cleaned(conversation.key, _header(conversation.header, redactor), tuple(messages))


def clean_asset(data: bytes, redactor: Redactor) -> bytes:
    """An upload may be a .env file. Pictures and other binary files are kept as they are."""
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8")
    except UnicodeDecodeError:
        text = data.decode("latin-1")
    is_binary = "\0" in text or text.startswith("%PDF")
    return data if is_binary else redactor.redact(text).encode()


def up_to_date(put: Put) -> Put:
    """Pass an older release's put through the built-in rules, which every device applies alike."""
    if put.rules >= RULES_VERSION:
        return put
    redactor = Redactor()
    messages = tuple(_message(message, redactor) for message in put.messages)
    return replace(put, rules=RULES_VERSION, header=_header(put.header, redactor), messages=messages)


def _header(header: Header, redactor: Redactor) -> Header:
    labels = {
        name: redactor.redact(label)[:_LONGEST_LABEL]
        for name in ("title", "project", "branch", "model", "url")
        if (label := getattr(header, name))
    }
    return replace(header, **labels, details=_details(header.details, redactor))


def _message(message: Message, redactor: Redactor) -> Message:
    text = redactor.redact(message.text)
    if text is message.text and not message.details:
        return message
    return replace(message, text=text, details=_details(message.details, redactor))


def _details(details: dict[str, str], redactor: Redactor) -> dict[str, str]:
    return {name: redactor.redact(value)[:_LONGEST_LABEL] for name, value in details.items()}


def _fits_a_shard(message: Message) -> bool:
    is_short = len(message.text) * _WORST_ESCAPING < MAX_MESSAGE_BYTES // 2 and not message.details
    return is_short or len(msgspec.json.encode(message)) <= MAX_MESSAGE_BYTES
